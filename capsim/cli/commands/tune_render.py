"""The command that turns an answer of `capsim tune` into the objects of metric delivery."""

import json
from collections.abc import Iterator
from typing import Any

from capsim.experiment.tuning.candidates import Step
from capsim.experiment.tuning.checks import harmed
from capsim.experiment.tuning.choosing import TunedArm
from capsim.experiment.tuning.findings import is_worth_setting_up
from capsim.experiment.tuning.results import Standing, Tuning
from capsim.inputs.layers import TEXT_KEYS, Layers, parse_override
from capsim.scenario.changes import dotted_settings
from capsim.scenario.load import BUILTIN_PREFIX, builtin_scenarios

IMAGE = "capsim=IMAGE"
_QUERIES = {"live.queries.rate": "RATE_QUERY", "live.queries.service_time": "SERVICE_TIME_QUERY"}


def to_render(tuning: Tuning) -> TunedArm | None:
    """The choice if it is a metric, or else that step if it is worth it. None that failed or would be refused."""
    if (choice := tuning.choice) is None or tuning.failures or tuning.request.loaded.source in builtin_scenarios():
        return None
    further = (arm for arm in tuning.answers if arm.candidate.step is Step.AS_METRIC)
    worth_it = (arm for arm in further if is_worth_setting_up(tuning, arm, choice))
    arm = choice if choice.candidate.arm.is_followed else next(worth_it, None)
    if arm is None or arm.candidate.step is Step.TIMETABLE:  # its dates are the trace's
        return None
    identity = arm.candidate.identity
    has_failed = tuning.fails_unsplit or tuning.reports[arm].held_out.standing(tuning.allowed) is Standing.FAILS
    is_refused = identity.owner or identity.scale_target["kind"] != "Deployment"
    return None if has_failed or is_refused or harmed(tuning, arm) else arm


def render_overrides(layers: Layers, arm: TunedArm) -> list[str]:
    """What `--render` needs that no settings file holds. A word in capitals stands for what nobody stated."""
    stated = [(key, value) for key, value in dotted_settings(layers.settings_data) if _is_live(key) and value]
    given = [f"{key}={value if key in TEXT_KEYS else json.dumps(value)}" for key, value in stated]
    given += [one for one in layers.overrides if _is_live(parse_override(one)[0])]
    return [*given, *(f"{key}={value}" for key, value in _unstated(arm))]


def _is_live(key: str) -> bool:
    return key.partition(".")[0] == "live"


def _unstated(arm: TunedArm) -> Iterator[tuple[str, Any]]:
    scenario, identity = arm.scenario, arm.candidate.identity
    if scenario.live is None:
        name, target = identity.metadata["name"], identity.scale_target["name"]
        yield "live.deployment", "DEPLOYMENT" if identity.is_guessed else target
        if name != target:
            yield "live.hpa", name
        yield "live.namespace", identity.metadata.get("namespace", "NAMESPACE")
        yield from _QUERIES.items()
    if not (scenario.live and scenario.live.prometheus):
        yield "live.prometheus", "PROMETHEUS"
    for name in ("service_time", "cpu_request", "cpu_limit"):
        if name not in scenario.workload.model_fields_set:
            yield f"workload.{name}", name.upper()
    load = scenario.load
    is_own_trace = load.trace and not load.trace.startswith(BUILTIN_PREFIX)
    if not (scenario.scaler.fallback_replicas or load.peak_rps or is_own_trace):
        yield "scaler.fallback_replicas", arm.arm.following().fallback_replicas
