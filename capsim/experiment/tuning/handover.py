"""The tuned settings as a file for `--settings`, and the commands that use it."""

import json
from dataclasses import dataclass
from datetime import date
from typing import Any

from capsim.control.registry import Mode, policy_settings
from capsim.inputs.layers import Layers, parse_override
from capsim.scenario.changes import dotted_settings
from capsim.scenario.model import Scenario


@dataclass(frozen=True, kw_only=True)
class TuneRequest(Layers):
    source: str

    @property
    def changes(self) -> list[tuple[str, Any]]:
        """Of `--settings` and `--set`, by dotted key."""
        return [*dotted_settings(self.settings_data), *map(parse_override, self.overrides)]


def settings_data(request: TuneRequest, loaded: Scenario, mode: Mode, tuned: Scenario) -> dict[str, Any]:
    """All that turns the scenario into `tuned`, with what `--set`, `--settings` and an arm changed but the traffic.

    Left on the command line, those would be laid over the tuned values.
    """
    # Settings merge, so only a null removes a rule that the scenario has and the tuned HPA lacks.
    data: dict[str, Any] = {"hpa": tuned.hpa.as_manifest() | {"behavior": tuned.hpa.as_data()["behavior"]}}
    before, after = loaded.as_data(), tuned.as_data()
    policies = after["policies"]
    if mode.acts:
        policies[mode.policy] = policy_settings(mode.policy, policies.get(mode.policy, {})).as_data()
    data |= {"policies": policies} if policies else {}
    given = {tuple(key.split(".")[:2]) for key, _ in request.changes}
    if tuned.workload.cpu_limit is None:  # `run` would let the pod count on more
        given.add(("workload", "cpu_available"))
    for section in ("workload", "scaler", "cluster"):
        if changed := {
            name: value
            for name, value in after[section].items()
            if value != before[section][name] or given & {(section,), (section, name)}
        }:
            data[section] = changed
    for section in ("signals", "slo", "nodes", "scheduler", "maintenance"):
        if after[section] != before[section] or any(key[0] == section for key in given):
            data[section] = after[section]
    return data


def beyond_scaling(data: dict[str, Any]) -> list[str]:
    """As `KEY=VALUE`, what a settings file says of the pod, the cluster and the SLO."""
    return as_overrides({section: data[section] for section in data if section not in ("hpa", "policies", "scaler")})


def as_overrides(settings: dict[str, Any]) -> list[str]:
    return [
        f"{key}={value if isinstance(value, str | date) else json.dumps(value)}"
        for key, value in dotted_settings(settings)
    ]
