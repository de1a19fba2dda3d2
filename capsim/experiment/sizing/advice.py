"""The fewest pods that meet an SLO: by the textbook, and under the routing that the service really has."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

from capsim.autoscalers.contract import MAX_REPLICAS
from capsim.control import queueing
from capsim.errors import InputError
from capsim.experiment.sizing.demand import QUANTILE, Demand, Method, best_p95, model_for, overloaded_share
from capsim.kube.cluster import ClusterSettings
from capsim.units import format_duration

_MOST_OVERLOADED = 0.01
"""The share of requests that sticky routing may leave on pods that cannot keep up. Nearer 5 %, the p95 sits on a cliff,
where it depends on the client's timeout and the length of the run."""
_MOST_PODS = 1_000_000
_METHODS = {
    "formula": "the exact M/M/c formula",
    "numerical": "Lindley's equation, solved numerically",
    "sampling": "Lindley's recursion on sampled requests",
    "simulation": "the simulator at a fixed number of pods",
}
_NEAR_BEST = 0.05

Bound = Literal["slo", "utilization", "overload"]


class Sizing(NamedTuple):
    replicas: int
    p95: float
    """Seconds."""
    utilization: float
    set_by: Bound
    """What rules out one pod fewer. Unless that is the SLO, fewer pods may meet it."""

    @property
    def cpu_target(self) -> int:
        """The highest `averageUtilization` at which the HPA, with its tolerance, cannot rest on fewer pods."""
        percent = round(self.utilization * 100, 6)
        if self.replicas == 1:
            return max(1, math.floor(percent))
        one_fewer = math.floor(round(min(100, percent * self.replicas / (self.replicas - 1)), 6))
        passed = math.ceil(round(one_fewer / (1 + ClusterSettings().hpa_tolerance), 6)) - 1
        return max(1, min(math.floor(percent), passed))

    def as_data(self) -> dict[str, Any]:
        return {
            "replicas": self.replicas,
            "p95_ms": _milliseconds(self.p95),
            "cpu_utilization": self.utilization,
            "cpu_target_percent": self.cpu_target,
            "set_by": self.set_by,
        }


class Advice(NamedTuple):
    demand: Demand
    routed: Sizing
    method: Method
    standard_error: float | None
    """Of a simulated p95, as a share of it."""
    textbook: Sizing
    p95_at_textbook_size: float
    """What the routing given makes of the textbook's pods. Infinite if over 5 % of requests never finish."""
    best_p95: float

    def notes(self) -> Iterator[str]:
        """What qualifies the answer, and then how it was found."""
        demand, routed, textbook = self.demand, self.routed, self.textbook
        if textbook.replicas != routed.replicas:
            p95 = self.p95_at_textbook_size
            result = f"a p95 of {format_ms(p95)}" if math.isfinite(p95) else "no finite p95: some pods are overloaded"
            yield f"With {demand.routing} routing, the textbook's count gives {result}."
        if routed.set_by == "utilization":
            ceiling = demand.max_utilization * 100
            yield f"Pods are held to {ceiling:g} % busy (--max-utilization); fewer may meet the SLO."
        elif routed.set_by == "overload":
            yield f"Fewer pods would leave over {_MOST_OVERLOADED * 100:g} % of requests on pods that cannot keep up."
        elif routed.replicas > 1 and demand.slo < self.best_p95 * (1 + _NEAR_BEST):
            yield (
                f"The SLO is close to the best possible p95, {format_ms(self.best_p95)}, "
                "so a small error in either can change the number of pods a lot."
            )
        if demand.routing == "sticky":
            connections = demand.connections
            yield f"The p95 is over all placements of {connections:,} connections; one may be far better or worse."

        yield "textbook: Erlang C wait plus mean service time, as the predictive policy sizes."
        error = "" if self.standard_error is None else f", with a standard error of {self.standard_error * 100:.1f} %"
        yield f"{demand.routing}: {_METHODS[self.method]}{error}."
        yield "Each pod has one full core, as its request and its limit, and serves one request at a time."

    def as_data(self) -> dict[str, Any]:
        demand = self.demand
        return {
            **self.routed.as_data(),
            "method": self.method,
            "p95_relative_error": self.standard_error,
            "best_p95_ms": _milliseconds(self.best_p95),
            "textbook": {**self.textbook.as_data(), "routed_p95_ms": _milliseconds(self.p95_at_textbook_size)},
            "rps": demand.rps,
            "service_time_ms": _milliseconds(demand.service_time),
            "slo_ms": _milliseconds(demand.slo),
            "routing": demand.routing,
            "distribution": demand.distribution,
            "variation": demand.variation if demand.distribution == "lognormal" else None,
            "arrivals": demand.arrivals,
            "connections": demand.connections if demand.routing == "sticky" else None,
            "max_utilization": demand.max_utilization,
        }


def advise(demand: Demand) -> Advice:
    best = best_p95(demand)
    _refuse_the_impossible(demand, best)
    model = model_for(demand)
    most = MAX_REPLICAS if model.method == "simulation" else _MOST_PODS
    fewest = _fewest_without_overload(demand)
    replicas = _first_where(lambda pods: _meets(model.p95(pods), demand), fewest, most)
    if replicas is None:
        raise InputError(
            f"This needs more than {most:,} pods, the most that capsim sizes for {demand.routing} routing. "
            f"Check --rps and --service-time, or relax --slo: the best possible p95 is {format_ms(best)}."
        )
    routed = Sizing(replicas, model.p95(replicas), demand.erlangs / replicas, _bound(demand, replicas, fewest))
    textbook = _textbook(demand)
    error = model.standard_error(replicas) if model.standard_error else None
    return Advice(demand, routed, model.method, error, textbook, model.p95(textbook.replicas), best)


def format_ms(seconds: float) -> str:
    milliseconds = seconds * 1000
    return f"{milliseconds:,.0f} ms" if milliseconds >= 1000 else f"{milliseconds:.4g} ms"


def _milliseconds(seconds: float) -> float | None:
    return float(f"{seconds * 1000:.6g}") if math.isfinite(seconds) else None


def _textbook(demand: Demand) -> Sizing:
    """Exactly what the predictive policy would ask for."""
    tail = 1 - QUANTILE
    replicas = queueing.size(demand.rps, demand.service_time, demand.slo, tail, demand.max_utilization).servers
    p95 = queueing.latency_quantile(replicas, demand.rps, demand.service_time, tail)
    return Sizing(replicas, p95, demand.erlangs / replicas, _bound(demand, replicas))


def _meets(p95: float, demand: Demand) -> bool:
    return p95 <= demand.slo * (1 + 1e-9)  # 3 × 50 ms is within 150 ms, whatever the last bit says


def _bound(demand: Demand, replicas: int, fewest_without_overload: int = 0) -> Bound:
    if replicas == 1:
        return "slo"
    if replicas == queueing.fewest_under_ceiling(demand.erlangs, demand.max_utilization):
        return "utilization"
    return "overload" if replicas == fewest_without_overload else "slo"


def _refuse_the_impossible(demand: Demand, best: float) -> None:
    if demand.erlangs > _MOST_PODS * demand.max_utilization:
        raise InputError(
            f"This load keeps {demand.erlangs:,.0f} cores busy, and capsim sizes up to {_MOST_PODS:,} pods. "
            "Check --rps and --service-time."
        )
    if _meets(best, demand):
        return
    refusal = f"No number of pods meets a p95 of {format_duration(demand.slo)}"
    if math.isinf(best):
        raise InputError(
            f"{refusal}: each of the {demand.connections:,} connections carries more than one pod can serve. "
            f"Raise --connections well above {demand.erlangs:,.0f}, or choose another --routing."
        )
    if demand.service_time * demand.work.quantile(QUANTILE) <= demand.slo:
        raise InputError(
            f"{refusal}: the best possible is {format_ms(best)}, with a pod for each of the {demand.connections:,} "
            "connections. Raise --connections or --slo, or choose another --routing."
        )
    raise InputError(
        f"{refusal}: the best possible is {format_ms(best)}, with {demand.distribution} work of "
        f"{format_ms(demand.service_time)} and no queueing. Raise --slo, or cut --service-time."
    )


def _fewest_without_overload(demand: Demand) -> int:
    fewest = queueing.fewest_under_ceiling(demand.erlangs, demand.max_utilization)
    if demand.routing != "sticky":
        return fewest
    enough = _first_where(lambda pods: overloaded_share(demand, pods) <= _MOST_OVERLOADED, fewest, _MOST_PODS)
    return enough or _MOST_PODS + 1


def _first_where(holds: Callable[[int], bool], low: int, most: int) -> int | None:
    """The least count from `low` to `most` that `holds`, given that every larger one then holds too."""
    if low > most:
        return None
    high, stride = low, max(1, low // 8)
    while not holds(high):
        if high == most:
            return None
        low, high, stride = high + 1, min(most, high + stride), 2 * stride
    return bisect_left(range(high), True, low, key=holds)
