"""What a reviewer would say of a scenario before it runs. Each remark names a cause, its effect and the fix."""

import math
from collections.abc import Iterator

from capsim.control.published.method import Method
from capsim.control.queries import readable_window
from capsim.control.queueing import Work
from capsim.control.registry import PUBLISHED, mode_named
from capsim.kube.workload import Workload
from capsim.scenario.arms import Arm
from capsim.scenario.curve import LoadCurve
from capsim.scenario.model import Scenario
from capsim.units import format_cpu, format_duration

_UNBOUNDED = 10**12


def review(scenario: Scenario, curve: LoadCurve, policy: str = "predictive", *, acts: bool = True) -> list[str]:
    """A policy that only watches changes no result, so its settings get no remark."""
    remarks = [
        *(on_metrics := list(scenario.service.new_autoscaler().review())),
        *([] if any("is below the limit" in remark for remark in on_metrics) else _on_limit(scenario.workload)),
        *_on_unused_hpa(scenario),
        *_on_peak(scenario, curve.peak_rps),
        *_on_nodes(scenario, curve, policy),
        *_on_latency(scenario),
        *_on_ignored_settings(scenario),
        *(_on_rate_window(scenario, policy) if acts else ()),
        *(_on_history(scenario, curve, policy) if acts and policy in PUBLISHED else ()),
    ]
    return list(dict.fromkeys(remarks))


def _on_limit(workload: Workload) -> Iterator[str]:
    if workload.cpu_request and workload.cpu_limit and workload.cpu_request != workload.cpu_limit:
        yield (
            f"The CPU request ({format_cpu(workload.cpu_request)}) differs from the limit "
            f"({format_cpu(workload.cpu_limit)}), so what a pod can serve may depend on what else runs on its node. "
            "Set them equal for results that repeat."
        )
    usable = round(workload.serving_cores + workload.idle_cpu, 6)
    if workload.cpu_limit is None and (request := workload.cpu_request) and usable > request:
        yield (
            f"With no limit a pod may use {format_cpu(usable)} here, and only its request of {format_cpu(request)} "
            f"is certain. --set workload.cpu_available={format_cpu(request)} shows it on a node with no CPU to spare."
        )


def _on_unused_hpa(scenario: Scenario) -> Iterator[str]:
    keys = dict.fromkeys(key for key, _ in scenario.origin.overrides if key.partition(".")[0] == "hpa")
    if keys and not scenario.is_on_hpa:
        section = scenario.autoscaler_section
        yield f"{section} takes the place of the HPA, so {', '.join(keys)} changes nothing. Set {section}'s own keys."


def _on_peak(scenario: Scenario, peak_rps: float) -> Iterator[str]:
    bounds, workload = scenario.autoscaler, scenario.workload
    busy_pods = round(peak_rps * workload.cpu_per_request / workload.serving_cores, 6)
    if busy_pods > bounds.max_replicas:
        yield (
            f"The peak of {peak_rps:,.5g} req/s needs at least {math.ceil(busy_pods):,} pods just to keep up, and "
            f"{bounds.ceiling_key} is {bounds.max_replicas}, so every mode is overloaded there. Raise "
            f"{scenario.autoscaler_section}.{bounds.ceiling_key}, or check workload.service_time and load.peak_rps."
        )
        return
    wanted = math.ceil(round(min(scenario.service.new_autoscaler().replicas_at(peak_rps), _UNBOUNDED), 6))
    asker = "the HPA's target" if scenario.is_on_hpa else "the autoscaler"
    if bounds.min_replicas < bounds.max_replicas < wanted < _UNBOUNDED:
        yield (
            f"At the peak of {peak_rps:,.5g} req/s {asker} asks for {wanted:,} pods, and {bounds.ceiling_key} is "
            f"{bounds.max_replicas}, so it runs at its maximum there."
        )


def _on_nodes(scenario: Scenario, curve: LoadCurve, policy: str) -> Iterator[str]:
    room = sum(len(group.names) * group.room(scenario.workload) for group in scenario.nodes)
    if scenario.nodes and room < (bounds := scenario.autoscaler).max_replicas:
        yield (
            f"The nodes have room for {room:,} of the {bounds.max_replicas:,} pods that {bounds.ceiling_key} "
            "allows. Any more stay Pending, and still count in replica-seconds. "
            f"Add nodes, or lower {scenario.autoscaler_section}.{bounds.ceiling_key}."
        )
    if scenario.maintenance and all(window.start > curve.duration for window in scenario.maintenance):
        yield (
            f"The load ends at {format_duration(round(curve.duration, 3))}, before any maintenance starts, so no node "
            "is drained. Lengthen the load, or start a window sooner."
        )
    elif scenario.maintenance and policy == "oracle":
        yield "The oracle foresees the load and not the maintenance, so evictions take it by surprise."


def _on_latency(scenario: Scenario) -> Iterator[str]:
    workload, slo = scenario.workload, scenario.slo
    work = workload.service_time * Work(workload.distribution, workload.variation).quantile(slo.percentile / 100)
    best = work + workload.overhead + workload.wait_time + scenario.cluster.network_latency
    if round(best, 9) > slo.latency:
        yield (
            f"No number of pods can meet the SLO of {format_duration(slo.latency)}: with no queueing at all the "
            f"{slo.label} is {format_duration(round(best, 4))}. Relax the SLO, or check workload.service_time."
        )
    period = scenario.cluster.cfs_period
    if (
        workload.cpu_limit
        and workload.cpu_limit < 1
        and workload.cpu_per_request > round(workload.cpu_limit * period, 9)
    ):
        yield (
            f"A limit of {format_cpu(workload.cpu_limit)} allows "
            f"{format_duration(round(workload.cpu_limit * period, 6))} of CPU every {format_duration(period)}, "
            "less than one request takes, so even an idle pod is throttled. Raise the limit to cut latency."
        )


def _on_ignored_settings(scenario: Scenario) -> Iterator[str]:
    workload = scenario.workload
    if workload.shutdown > workload.grace_period:
        yield (
            f"workload.shutdown is cut short: a pod is killed {format_duration(workload.grace_period)} after its "
            "deletion. Raise workload.grace_period."
        )


def _on_history(scenario: Scenario, curve: LoadCurve, policy: str) -> Iterator[str]:
    if isinstance(method := Arm(mode_named(policy), scenario, curve).new_policy(seed=0), Method):
        yield from method.warnings()


def _on_rate_window(scenario: Scenario, policy: str) -> Iterator[str]:
    if policy in ("static", "scheduled", "oracle"):
        return
    created = scenario.policy(policy)
    window, warmup = readable_window(max(created.rate_windows), scenario.cluster.scrape_interval), scenario.load.warmup
    if warmup < window:
        yield (
            f"The predictor is silent for the first {format_duration(round(window - warmup, 3))}, until its rate "
            f"window has filled. Raise load.warmup to {format_duration(window)} or more."
        )
