"""The same service in pods of other sizes, for `--pod-size`."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from capsim.autoscalers.contract import MAX_REPLICAS
from capsim.control.registry import REACTIVE
from capsim.errors import InputError
from capsim.experiment.axes import HEADROOM, headroom_axes, search_space
from capsim.experiment.tuning.candidates import Candidate, Step
from capsim.kube.workload import Workload
from capsim.scenario.arms import Arm
from capsim.scenario.changes import change_scenario
from capsim.scenario.model import Scenario
from capsim.scenario.nodes import requested_millicores
from capsim.scenario.pools import pools_in_force
from capsim.sim.backend import prepare_arm
from capsim.units import format_cpu, millicores

FACTORS = (0.25, 0.5, 2, 4)


def check_can_resize(arms: list[Arm]) -> None:
    if (scenario := next((arm.scenario for arm in arms if arm.mode == REACTIVE), None)) is None:
        raise InputError("--pod-size searches the sizes under your own autoscaler. Add reactive to --mode.")
    if scenario.prices.replica is not None and not scenario.node_pools:
        raise InputError(
            "--pod-size needs a cost that follows a pod's size, and at --price or prices.replica every pod costs the "
            "same. Give prices.cpu and prices.memory in its place, or node_pools."
        )
    if scenario.workload.cpu_request is None:
        raise InputError("--pod-size searches around the CPU request, and the pod has none. Set workload.cpu_request.")


def other_sizes(numbers: Candidate, arm: Arm, peak_rps: float) -> tuple[list[Candidate], list[str]]:
    """Each is searched as `numbers` is, with targets of its own and with headroom. Then why any was left out."""
    sizes, left_out = [], dict[str, list[str]]()
    for factor in FACTORS:
        request = f"{_times(arm.scenario.workload.cpu_request or 0, factor):g}"
        try:
            scenario, given = resized(arm.scenario, factor)
            space = search_space(scenario, arm.mode, peak_rps, headroom_axes(scenario, peak_rps))
            changed = prepare_arm(arm.with_scenario(scenario))
        except InputError as error:
            left_out.setdefault(" ".join(str(error).split()).rstrip("."), []).append(request)
            continue
        name = f"{request}-CPU pods"
        sizes.append(replace(numbers, step=Step.POD_SIZE, name=name, arm=changed, space=space, given=given))
    return sizes, [
        f"Pods of {' and '.join(requests)} CPU are not searched. {why}." for why, requests in left_out.items()
    ]


def resized(scenario: Scenario, factor: float) -> tuple[Scenario, dict[str, Any]]:
    """And the settings that make it so. The floor keeps its count of pods, and the ceiling what it can serve."""
    own, spec = scenario.workload, scenario.autoscaler
    given: dict[str, Any] = {f"workload.{key}": format_cpu(cores) for key, cores in _cpu(own, factor)}
    if own.idle_cpu >= _times(own.cpu_ceiling, factor):
        raise InputError("workload.idle_cpu would leave them nothing to serve with.")
    _check_fits(scenario, own.changed(**dict(_cpu(own, factor))))
    service = change_scenario(scenario, given).service
    if (pods := scenario.service.alone.capacity / service.alone.capacity) >= 1 and factor > 1:
        raise InputError(
            f"With a workload.concurrency of {service.workload.concurrency} they would serve no more than yours do. "
            "Raise that if your server can run more requests at once."
        )

    def as_many(count: int) -> int:
        return min(math.ceil(round(count * pods, 6)), MAX_REPLICAS)

    ceiling = max(spec.min_replicas, as_many(spec.max_replicas))
    given[f"{scenario.autoscaler_section}.{spec.ceiling_key}"] = ceiling
    if scenario.headroom:
        given[HEADROOM] = as_many(scenario.headroom)
    if opening := scenario.cluster.initial_replicas:
        given["cluster.initial_replicas"] = min(max(spec.min_replicas, as_many(opening)), ceiling)
    return change_scenario(scenario, given, "That size"), given


def _cpu(workload: Workload, factor: float) -> Iterator[tuple[str, float]]:
    """With no limit, a smaller pod counts on less spare CPU, and a larger one on no more than was stated."""
    yield "cpu_request", _times(workload.cpu_request or 0, factor)
    if workload.cpu_limit:
        yield "cpu_limit", _times(workload.cpu_limit, factor)
    elif workload.cpu_available and factor < 1:
        yield "cpu_available", _times(workload.cpu_available, factor)


def _times(cores: float, factor: float) -> float:
    return millicores(cores * factor) / 1000


def _check_fits(scenario: Scenario, workload: Workload) -> None:
    """The simulator gives a pod its limit on any node, so a limit that grows must not outgrow them."""
    rooms = [*(pool.cpu - pool.daemonsets.cpu for pool in pools_in_force(scenario)), *(n.cpu for n in scenario.nodes)]
    if not rooms:
        return
    if requested_millicores(workload) > millicores(max(rooms)):
        raise InputError("They fit no node.")
    if workload.cpu_ceiling > max(*rooms, scenario.workload.cpu_ceiling):
        raise InputError("No node has the CPU for their limit.")
