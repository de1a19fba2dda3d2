"""Policies by name, and the modes of an experiment that use them."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from capsim.control.policy import Policy, Service
from capsim.control.predictive import Predictive, PredictiveSettings
from capsim.errors import InputError, suggest
from capsim.settings import Settings

_POLICIES: dict[str, tuple[Callable[[Service, Any], Policy], type[Settings]]] = {
    "predictive": (Predictive, PredictiveSettings),
}


class Mode(NamedTuple):
    """One arm of an experiment."""

    name: str
    policy: str
    acts: bool
    """False if the policy only watches: its predictions are recorded while the floor stays at base."""


MODES = {
    "reactive": Mode("reactive", policy="predictive", acts=False),
    "predictive": Mode("predictive", policy="predictive", acts=True),
}


def parse_modes(text: str) -> list[Mode]:
    """The modes in a list such as `reactive,predictive`, for which `both` is short."""
    names = [name.strip() for name in ("reactive,predictive" if text == "both" else text).split(",")]
    for name in names:
        if name not in MODES:
            raise InputError(f"Unknown mode '{name}'. {suggest(name, [*MODES, 'both'] if len(names) == 1 else MODES)}")
        if names.count(name) > 1:
            raise InputError(f"Mode '{name}' is listed twice. List it once; --repeats runs it again.")
    return [MODES[name] for name in names]


def policy_settings(name: str, settings: Mapping[str, Any], source: str = "The scenario") -> Settings:
    if name not in _POLICIES:
        raise InputError(f"{source} has settings for an unknown policy, '{name}'. {suggest(name, _POLICIES)}")
    return _POLICIES[name][1].parse(dict(settings), source, ("policies", name))


def create_policy(name: str, service: Service, settings: Mapping[str, Any]) -> Policy:
    parsed = policy_settings(name, settings)
    return _POLICIES[name][0](service, parsed)
