"""Scaling on a queue's backlog, by an HPA or by KEDA: where it settles, which targets make sense, and what misleads."""

import math
from collections.abc import Iterator

from capsim.autoscalers.contract import OPENING_SHARE, ScaleTarget
from capsim.errors import Answer, OpenQuestion
from capsim.questions import amount, setting
from capsim.units import format_duration

_STEP = 1.05
"""Coarser than for other signals: a backlog grows until it has its pods, so its target moves the wait most."""


def pods_for(target: ScaleTarget, each: float, rps: float) -> float:
    """The fewest that hold the backlog to `each` a pod. Infinite if a pod cannot keep up with one partition."""
    pods = rps / target.workload.rate_with_in_flight(each)
    if not (rps and (partitions := target.partitions)):
        return pods
    most_for_one = math.floor(round(partitions * target.workload.capacity / rps, 6))
    return max(pods, partitions / most_for_one) if most_for_one else math.inf


def within_slo(target: ScaleTarget) -> float:
    """The backlog that one pod works off within the SLO's latency."""
    return target.workload.capacity * target.slo_latency


def targets(target: ScaleTarget, pods: int = 1) -> list[float]:
    """From the backlog of a pod that is a tenth busy, to what this many work off within the SLO."""
    least = target.workload.in_flight_at(0.1)
    most = pods * max(within_slo(target), target.workload.in_flight_at(OPENING_SHARE))
    return [_rounded(most / _STEP**step) for step in range(math.ceil(math.log(most / least, _STEP)) + 1)]


def opening_target(target: ScaleTarget) -> float:
    return _rounded(max(target.workload.in_flight_at(OPENING_SHARE), within_slo(target) / 10))


def meaning(target: ScaleTarget, where: str = "") -> str:
    """Of the answer `backlog` to what a metric measures."""
    more = "" if target.queue else "; add --set queue.partitions=N, or --set 'queue={}' if it has none"
    return f"all the messages of a queue that are not done{where}{more}"


def queue_question(name: str, ignoring: Answer, *, is_kafka: bool = False) -> OpenQuestion:
    unpartitioned = setting({"queue": "{}"}, "it has none, and any pod takes any message, as in SQS or RabbitMQ")
    return amount(
        f"How many partitions does the {'topic' if is_kafka else 'queue'} of {name} have? To scale on a backlog, the "
        "scenario needs `queue: {partitions: N}`. Its load is then the messages that pods pull.",
        "queue.partitions",
        {"12": "for example"},
        *[unpartitioned] * (not is_kafka),
        ignoring,
    )


def on_target(description: str, each: float, target: ScaleTarget) -> Iterator[str]:
    if each > (most := within_slo(target)) and target.slo_latency > target.workload.unqueued_time:
        yield (
            f"The target of {description} is {format_duration(_rounded(each / target.workload.capacity))} of work, "
            f"and the SLO is {format_duration(target.slo_latency)}, so messages are late before a pod is added. Lower "
            f"it to well under {_rounded(most):g}, or check the slo and workload.service_time."
        )


def _rounded(value: float) -> float:
    return max(0.001, round(float(f"{value:.3g}"), 3))
