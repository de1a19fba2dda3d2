"""Holds a fitted service to the end of its history, which the fit has not seen: CPU, replicas and latency."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from capsim.errors import InputError
from capsim.experiment.fidelity.cpu_fit import SATURATED
from capsim.experiment.fidelity.service import ServiceCalibration
from capsim.experiment.fidelity.young_pods import settled_usage
from capsim.experiment.scan.findings import Comparison
from capsim.experiment.scan.runs import SIMULATED_REQUESTS, Stretch, stretch
from capsim.experiment.tuning.wording import percent_text
from capsim.experiment.workers import Workers
from capsim.inputs.history import ServiceHistory
from capsim.inputs.history.latency import Latency
from capsim.records.histogram import MIDPOINTS
from capsim.scenario.arms import Arm
from capsim.scenario.changes import change_scenario
from capsim.scenario.curve import Floats
from capsim.units import format_duration

_WITHIN = 0.10
"""Of the mean CPU and of the mean replicas."""
_CPU_SCATTER = 0.12
_PODS_APART, _SHARE_APART = 0.6, 0.12
_PARTS = 48
_SHORTEST_PART = 120
_SLICES = 6
_SLOWER, _JITTER = 1.25, 0.002
"""Latencies agree within this factor and these seconds, and a point of the requests."""
_A_POINT = 0.01
_FEWEST_SAMPLES = 6


class Replay(NamedTuple):
    comparisons: list[Comparison]
    cause: str | None
    """The likely one, if they do not all agree."""
    ready_replicas: Floats
    """Simulated, at the times of the whole history."""
    unexplained: float
    """The share of requests that really missed, beyond the simulated."""


def replay(workers: Workers, history: ServiceHistory, calibration: ServiceCalibration, arm: Arm, cut: float) -> Replay:
    """`arm` has the whole period's traffic, and the fit ended at `cut`."""
    usage = history.usage
    simulated = _opening_as_it_was(history, arm, 0, arm.curve.duration).ready_at(usage.times - arm.curve.epoch)
    checks = [*_cpu(history, calibration, cut), *_replicas(history, arm, simulated, cut)]
    unexplained = 0.0
    if history.latency and calibration.latency:
        if len((later := history.latency.between(cut, usage.times[-1])).times) < _FEWEST_SAMPLES:
            raise InputError("The last third of the period has too little of its histogram to check the latency on.")
        checks += [*_latency(history, later, arm, calibration), misses := _misses(workers, history, later, arm)]
        unexplained = max(0, misses[0].real - misses[0].simulated)
    cause = next((cause for comparison, cause in checks if not comparison.agrees), None)
    return Replay([comparison for comparison, _ in checks], cause, simulated, unexplained)


_Check = tuple[Comparison, str]
"""With what would most likely be the cause if it failed."""


def _cpu(history: ServiceHistory, calibration: ServiceCalibration, cut: float) -> Iterator[_Check]:
    fit, workload = calibration.fit, calibration.scenario.workload
    usage = settled_usage(history, workload.warmup)
    costs = [cost[:2] for cost in fit.by_container.values()] or [(fit.per_request.value, fit.idle.value)]
    per_request, idle = np.sum(costs, axis=0)
    expected = per_request * usage.rps + idle * usage.pods
    known = ~np.isnan(expected + usage.cpu) & (expected < SATURATED * usage.pods * (workload.cpu_limit or math.inf))
    if (later := known & (usage.times > cut)).sum() < _FEWEST_SAMPLES:
        raise InputError("The last third of the period has too few samples of CPU, below its limit, to check a fit on.")
    real, simulated = float(usage.cpu[later].mean()), float(expected[later].mean())
    scatter = _scatter(usage.cpu[known], expected[known])
    unrelated = (
        f"Its CPU does not follow its requests: it is typically {percent_text(scatter)} off the fit. It may do other "
        "work, such as jobs or a queue's messages, or the counter may miss some requests; --query gives another."
    )
    rps, pods, cpu = usage.rps[known], usage.pods[known], usage.cpu[known]
    curved = np.column_stack([rps, pods, rps**2, rps**2 / pods])
    if _scatter(cpu, curved @ np.linalg.lstsq(curved, cpu)[0]) < scatter / 2:
        unrelated = "A request's CPU changes with the load, as with a cache or a lock, and capsim takes it as constant."
    moved = (
        f"The same requests took {percent_text(abs(real / simulated - 1))} {'more' if real > simulated else 'less'} "
        "CPU in the last third, as after a release. Scan the time since then, with --since."
    )
    is_steady = abs(real / simulated - 1) <= _WITHIN
    mean = Comparison(measure="Cores in use", real=real, simulated=simulated, is_share=False, agrees=is_steady)
    yield mean, moved if fit.relative_error <= _CPU_SCATTER else unrelated
    measure = "CPU that the requests do not explain"
    yield (
        Comparison(measure=measure, real=scatter, simulated=0, is_share=True, agrees=scatter <= _CPU_SCATTER),
        unrelated,
    )


def _scatter(real: Floats, expected: Floats) -> float:
    """Of all but the worst hundredth, which restarts and lost scrapes take."""
    squares = np.sort((real - expected) ** 2)[: math.ceil(0.99 * len(real))]
    return float(np.sqrt(squares.mean()) / real.mean())


def _replicas(history: ServiceHistory, arm: Arm, simulated: Floats, cut: float) -> Iterator[_Check]:
    usage, spec = history.usage, arm.scenario.autoscaler
    later = (usage.times > cut) & ~np.isnan(usage.ready_replicas + usage.rps)
    real, simulated = usage.ready_replicas[later], simulated[later]
    # Over stretches, since two runs of one HPA do not move in the same minute either.
    parts = np.array_split(real - simulated, max(1, min(_PARTS, int(len(real) * usage.step // _SHORTEST_PART))))
    apart, mean, replayed = float(np.mean([abs(part.mean()) for part in parts])), real.mean(), simulated.mean()
    if changed := [note for note in history.notes if "changed during" in note or "moved between" in note]:
        cause = f"{changed[0].partition(';')[0]}. Scan a time in which nothing else changed it, with --since."
    elif real.max() > 1.3 * spec.max_replicas + 1:
        cause = f"It ran up to {real.max():.0f} pods, past its {spec.ceiling_key}, so something else scales it."
    elif mean < replayed * (1 - _WITHIN / 2):
        cause = (
            "It ran fewer pods than its autoscaler would ask for. Some may have been Pending, over a quota or not "
            "Ready, or its metric may count only a part of the requests."
        )
    elif mean > replayed * (1 + _WITHIN / 2):
        cause = (
            "It ran more pods than its autoscaler would ask for. A job or a person may scale it too, or memory, "
            "another metric or bursts between scrapes may hold them up."
        )
    else:
        cause = "Its pods came and went at other times. The controller's flags may differ: see the `cluster` settings."
    agrees = bool(abs(replayed - mean) <= _WITHIN * mean)
    yield Comparison(measure="Ready pods", real=mean, simulated=replayed, is_share=False, agrees=agrees), cause
    measure, agrees = "Pods apart at a time", bool(apart <= max(_PODS_APART, _SHARE_APART * mean))
    yield Comparison(measure=measure, real=apart, simulated=0, is_share=False, agrees=agrees), cause


def _latency(history: ServiceHistory, later: Latency, arm: Arm, calibration: ServiceCalibration) -> Iterator[_Check]:
    """Request by request: all of the last third, or slices from its beginning to its end."""
    requests = float(later.rps.sum() * later.window)
    each = max(2, int(len(later.times) * SIMULATED_REQUESTS / requests / _SLICES))
    firsts = np.linspace(0, len(later.times) - each, _SLICES).astype(int)
    spans = [(first, first + each - 1) for first in firsts] if _SLICES * each < len(later.times) else [(0, -1)]
    real, simulated, weights = [], [], []
    for first, last in spans:
        start, end = float(later.times[first] - later.window), float(later.times[last])
        part, epoch = later.between(start, end), arm.curve.epoch
        histogram = _opening_as_it_was(history, arm, start - epoch, end - epoch, simulated=True).latencies()
        if histogram.total:
            real.append(part.shares)
            simulated.append(1 - np.cumsum(histogram.counts) / histogram.total)
            weights.append(part.rps.sum())
    slower = np.average(simulated, axis=0, weights=weights)
    fitted = history.latency.between(0, later.times[0]).shares if history.latency else later.shares
    cause = (
        "Its latency changed in the last third and its CPU did not, as when something that it calls slows down."
        if np.abs(later.shares - fitted).max() > 5 * _A_POINT and calibration.latency and calibration.latency.is_close
        else "Its latency does not follow its load as that of any simulated pod does. A pool, a lock or something "
        "that it calls may set it."
    )
    for edge, share in zip(later.edges, np.average(real, axis=0, weights=weights), strict=True):
        most, own, least = np.interp([edge / _SLOWER - _JITTER, edge, edge * _SLOWER + _JITTER], MIDPOINTS, slower, 1)
        slack = _A_POINT + 0.25 * min(share, 1 - share)
        if min(share, own) < 0.999 and max(share, own) > 0.001:
            agrees, measure = bool(least - slack <= share <= most + slack), f"Requests over {_time(edge)}, in slices"
            yield Comparison(measure=measure, real=share, simulated=own, is_share=True, agrees=agrees), cause


def _misses(workers: Workers, history: ServiceHistory, later: Latency, arm: Arm) -> _Check:
    """At the bucket that is nearest to the SLO, and in all of the last third, so that no burst is left out."""
    edges = later.edges[later.edges <= arm.scenario.service.longest_wait]
    place = int(np.abs(np.log(edges / arm.scenario.slo.latency)).argmin()) if len(edges) else 0
    at_edge = arm.with_scenario(change_scenario(arm.scenario, {"slo.p95": format_duration(later.edges[place])}))
    start, end = later.times[0] - later.window - arm.curve.epoch, later.times[-1] - arm.curve.epoch
    load = _opening_as_it_was(history, at_edge, start, end)
    real, simulated = float(later.shares[place]), workers.drive(load.measure(workers, [load.arm]))[0].misses.mean
    agrees = abs(real - simulated) <= _A_POINT + max(real, simulated) / 2
    cause = (
        "More requests were slow than its load explains. Bursts between scrapes, restarts or something that it calls "
        "may be why."
        if real > simulated
        else "Fewer requests were slow than its load should make. It may shed load, or leave failures out of its count."
    )
    measure = f"Requests over {_time(later.edges[place])}"
    return Comparison(measure=measure, real=real, simulated=simulated, is_share=True, agrees=agrees), cause


def _opening_as_it_was(history: ServiceHistory, arm: Arm, start: float, end: float, simulated: bool = False) -> Stretch:
    usage, known = history.usage, ~np.isnan(history.usage.ready_replicas)
    pods = float(np.interp(arm.curve.epoch + start, usage.times[known], usage.ready_replicas[known]))
    opening = arm.scenario.cluster.changed(initial_replicas=max(1, round(pods)))
    curve = arm.curve.between(max(0, start), min(end, arm.curve.duration))
    return stretch(arm.with_scenario(arm.scenario.changed(cluster=opening)), curve, simulated=simulated)


def _time(seconds: float) -> str:
    return format_duration(float(f"{seconds:.3g}"))
