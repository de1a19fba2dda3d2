"""The replicas that the metrics ask for, before any window or limit: upstream's replica_calculator.go.

Values are whole thousandths. The order of the integer and float operations is upstream's, and changes the answers:
124 % against a target of 60 % on 15 pods gives 32, where exact arithmetic gives 31.
"""

import math
from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import NamedTuple

from capsim.autoscalers.contract import Census
from capsim.autoscalers.hpa.spec import MetricTarget
from capsim.units import millicores as thousandths


class Reason(StrEnum):
    """Why the HPA moved replicas or left them, in the same words on a real cluster and in the simulator."""

    NOT_YET = "the HPA has not run yet"
    DISABLED = "autoscaling is off at zero replicas"
    NO_METRICS = "no metrics yet"
    NO_REQUEST = "a container has no CPU request"
    WITHIN_TOLERANCE = "within tolerance"
    ROUNDS_TO_CURRENT = "off target but rounds to the same replicas"
    AWAITING_PODS = "waiting for metrics of new pods"
    HELD_BY_WINDOW = "held by the window"
    RAISED_BY_WINDOW = "scaled up to an earlier proposal in the window"
    LIMITED_BY_POLICY = "limited by a policy"
    RAISED_TO_FLOOR = "raised to the floor"
    AT_FLOOR = "held at the floor"
    AT_MAXIMUM = "at maximum"
    SCALED_UP = "scaled up: above target"
    SCALED_DOWN = "scaled down: below target"


class Proposal(NamedTuple):
    replicas: int | None
    """None if the metric cannot be computed."""
    reason: Reason


class Tolerance(NamedTuple):
    down: float
    up: float

    def covers(self, ratio: float) -> bool:
        return 1.0 - self.down <= ratio <= 1.0 + self.up  # not abs(1 - ratio), which rounding puts outside at 66/60


_NO_METRICS = Proposal(None, Reason.NO_METRICS)


def per_pod(target: MetricTarget, census: Census, request: int | None, current: int, tolerance: Tolerance) -> Proposal:
    """For a Resource, ContainerResource or Pods metric. `request` is one pod's, which only Utilization needs."""
    if not census.ready:
        return _NO_METRICS
    if target.type == "AverageValue":
        value = thousandths(target.average_value or 0)
        return _from_pods(lambda usage, pods: usage // pods / value, value, census, current, tolerance)
    if not request:
        return Proposal(None, Reason.NO_REQUEST)
    percent = target.average_utilization or 0
    busy = request * max(100, percent) // 100
    return _from_pods(lambda usage, pods: 100 * usage // (request * pods) / percent, busy, census, current, tolerance)


def total(target: MetricTarget, usage: int | None, ready_pods: int, current: int, tolerance: Tolerance) -> Proposal:
    """For an Object or External metric, which has one value for the whole service."""
    if usage is None:
        return _NO_METRICS
    if target.type == "Value":
        ratio = usage / thousandths(target.value or 0)
        wanted = ratio * ready_pods
    else:
        value = thousandths(target.average_value or 0)
        ratio = usage / (value * current)
        wanted = usage / value
    return Proposal(current, Reason.WITHIN_TOLERANCE) if tolerance.covers(ratio) else _rounded_up(wanted, current)


def combine(proposals: Sequence[Proposal], current: int) -> Proposal:
    """The highest proposal. A metric that failed might have asked for more, so it blocks any scale-down."""
    highest = failed = None
    most = -1
    for proposal in proposals:
        if proposal.replicas is None:
            failed = failed or proposal
        elif proposal.replicas > most:
            highest, most = proposal, proposal.replicas
    if failed and most < current:
        return failed
    return highest or _NO_METRICS


def _from_pods(
    ratio_of: Callable[[int, int], float], assumed_usage: int, census: Census, current: int, tolerance: Tolerance
) -> Proposal:
    pods, unready, missing, usage = census
    ratio = ratio_of(usage, pods)
    on_target = tolerance.covers(ratio)
    if not missing and not (unready and ratio > 1):
        return Proposal(current, Reason.WITHIN_TOLERANCE) if on_target else _rounded_up(ratio * pods, current)

    # Pods without a usable sample are assumed to argue against the move: idle going up, busy going down.
    if ratio > 1:
        pods += missing + unready
    elif ratio < 1:
        pods += missing
        usage += missing * assumed_usage
    cautious = ratio_of(usage, pods)
    replicas = math.ceil(cautious * pods)
    changes_side = ratio < 1 < cautious or cautious < 1 < ratio
    moves_backwards = (cautious < 1 and replicas > current) or (cautious > 1 and replicas < current)
    if tolerance.covers(cautious) or changes_side or moves_backwards:
        return Proposal(current, Reason.WITHIN_TOLERANCE if on_target else Reason.AWAITING_PODS)
    return _rounded_up(replicas, current)


def _rounded_up(wanted: float, current: int) -> Proposal:
    replicas = math.ceil(wanted)
    if replicas == current:
        return Proposal(current, Reason.ROUNDS_TO_CURRENT)
    return Proposal(replicas, Reason.SCALED_UP if replicas > current else Reason.SCALED_DOWN)
