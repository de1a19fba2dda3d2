"""How closely pods follow demand: SPEC's elasticity metrics, and the time from a jump in load to capacity."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from capsim.records.cost import PodTiming
from capsim.scenario.curve import Floats

_STEEP = 1.03
"""From one row's rate to the next: about 40 % a minute."""
_LONGEST_CLIMB = 120
_LEAST_GROWTH = 1.5
_LEAST_PODS = 2


class Steps(NamedTuple):
    """A number of pods over time: each value holds from its time until the next. The first time is zero."""

    times: Floats
    values: Floats

    @classmethod
    def of(cls, times: ArrayLike, values: ArrayLike) -> Self:
        """With only the times at which the value changes."""
        levels = np.asarray(values, dtype=np.float64)
        changes = np.r_[True, levels[1:] != levels[:-1]]
        return cls(np.asarray(times, dtype=np.float64)[changes], levels[changes])

    @classmethod
    def counting(cls, spans: Sequence[tuple[float, float | None]]) -> Self:
        """How many of `spans` are open. One that ends in None stays open."""
        starts = np.sort([start for start, _ in spans])
        ends = np.sort([end for _, end in spans if end is not None])
        times = np.unique(np.r_[0, starts, ends].clip(0))
        return cls.of(times, np.searchsorted(starts, times, "right") - np.searchsorted(ends, times, "right"))

    def at(self, times: ArrayLike) -> Floats:
        return np.asarray(self.values[np.searchsorted(self.times, np.asarray(times), "right") - 1])


class Elasticity(NamedTuple):
    accuracy_under: float
    """The mean number of pods missing, over the whole run."""
    accuracy_over: float
    timeshare_under: float
    """The share of the run with too few pods."""
    timeshare_over: float
    jitter_per_min: float
    """The summed steps of supply less those of demand. Above zero supply is restless; below, it is sluggish."""


def supply_of(pods: Sequence[PodTiming], failing: Steps | None = None) -> Steps:
    """The pods that have turned Ready and are not deleted, less those that are `failing` their probes."""
    ready = Steps.counting([(pod.ready, pod.left) for pod in pods if pod.ready is not None and pod.served])
    if failing is None:
        return ready
    times = np.union1d(ready.times, failing.times)
    return Steps.of(times, (ready.at(times) - failing.at(times)).clip(0))


def elasticity(supply: Steps, demand: Steps, duration: float) -> Elasticity:
    times = np.union1d(supply.times, demand.times)
    times = times[times < duration]
    shares = np.diff(times, append=duration) / duration
    supplied, demanded = supply.at(times), demand.at(times)
    spare = supplied - demanded
    return Elasticity(
        accuracy_under=float(np.sum(shares * np.maximum(-spare, 0))),
        accuracy_over=float(np.sum(shares * np.maximum(spare, 0))),
        timeshare_under=float(shares[spare < 0].sum()),
        timeshare_over=float(shares[spare > 0].sum()),
        jitter_per_min=float(np.abs(np.diff(supplied)).sum() - np.abs(np.diff(demanded)).sum()) / duration * 60,
    )


class Jump(NamedTuple):
    began: float
    time: float
    """When demand reached its top. For a step, the same as `began`."""
    pods: float


class Response(NamedTuple):
    noticing: float
    deciding: float
    waiting_for_node: float
    starting: float


def find_jumps(starts: Floats, rates: Floats, demand: Floats) -> list[Jump]:
    """From each row's start, offered rate and demand. They depend on the load, and not on how it was met."""
    is_steep = np.r_[False, rates[1:] > rates[:-1] * _STEEP, False]
    climbs = np.flatnonzero(is_steep[1:] != is_steep[:-1]).reshape(-1, 2)
    return [
        Jump(starts.item(foot + 1), starts.item(foot + int(demand[foot : top + 1].argmax())), demand.item(top))
        for foot, top in climbs.tolist()
        if starts[top] - starts[foot + 1] <= _LONGEST_CLIMB
        and rates[top] >= rates[foot] * _LEAST_GROWTH
        and demand[top] >= demand[foot] + _LEAST_PODS
    ]


def responses(
    jumps: Sequence[Jump],
    demand: Steps,
    pods: Sequence[PodTiming],
    asked: Steps,
    duration: float,
    failing: Steps | None = None,
) -> Iterator[Response]:
    """One for each jump at which capacity was reached. `asked` is what a policy that acts wanted."""
    supply = supply_of(pods, failing)
    ordered = Steps.counting([(pod.created, pod.left) for pod in pods])
    creations = np.r_[np.sort([pod.created for pod in pods]), math.inf]
    by_ready = {pod.ready: pod for pod in sorted(pods, key=lambda pod: pod.created) if pod.served}
    times = np.union1d(supply.times, demand.times)
    covered = Steps.of(times, supply.at(times) - demand.at(times))
    for jump in jumps:
        # Once falling load has ended the shortage, pods that come later have not met this jump.
        deadline = min(duration, _first_at_least(covered, 0, jump.time, duration))
        if (reached := _first_at_least(supply, jump.pods, jump.time, deadline)) > deadline:
            continue
        last = by_ready.get(reached)
        decided = max(jump.time, last.created) if last else jump.time
        placed = max(decided, last.bound) if last and last.bound is not None else decided
        first_pod = creations.item(np.searchsorted(creations, jump.began))
        first_wish = _first_at_least(asked, float(ordered.at(jump.began)) + 1, jump.began, decided)
        noticed = max(jump.time, min(first_pod, first_wish, decided))
        yield Response(noticed - jump.time, decided - noticed, placed - decided, reached - placed)


def _first_at_least(steps: Steps, level: float, start: float, end: float) -> float:
    """Infinite if `steps` stays under `level` from `start` to `end`."""
    first, last = np.searchsorted(steps.times, (start, end), "right")
    hits = np.flatnonzero(steps.values[first - 1 : last] >= level)
    return max(start, steps.times.item(first - 1 + hits[0])) if hits.size else math.inf
