"""The annotations that a search may try."""

import math
from collections.abc import Iterator

from capsim.autoscalers.contract import OPENING_SHARE, Axis, Signal, Switch, target_at
from capsim.autoscalers.knative.spec import LEAST_TARGET, KnativeSpec
from capsim.kube.workload import Workload
from capsim.units import format_duration

_SHARES = [0.95 / 1.02**step for step in range(115)]
"""Of what a pod can do, down to a tenth. Each runs 2 % more pods than the one before."""
_WINDOWS = (6, 10, 20, 30, 60, 120, 300, 600)
_DELAYS = (0, 30, 60, 120, 300, 600, 900)
_PANIC_THRESHOLDS = (110, 125, 150, 200, 400, 1000)


def target_axis(spec: KnativeSpec, workload: Workload) -> Axis:
    axis = Axis.of_numbers("target", (_target(spec, workload, share) for share in _SHARES), spec.total)
    return axis._replace(lax=len(axis.values) - 1, is_target=True)


def timing_axes(spec: KnativeSpec) -> Iterator[Axis]:
    for axis in (
        Axis.of_numbers("window", _WINDOWS, spec.window),
        Axis.of_numbers("scale-down-delay", _DELAYS, spec.scale_down_delay)._replace(lax=0),
    ):
        yield axis._replace(values=list(map(format_duration, axis.values)))
    yield Axis.of_numbers(
        "panic-threshold-percentage", _PANIC_THRESHOLDS, spec.panic_threshold_percentage, is_minor=True
    )


def on_the_other_metric(spec: KnativeSpec, workload: Workload) -> Switch:
    """CPU would take Knative's other class, which is an HPA."""
    other = spec.changed(metric="rps" if spec.metric == "concurrency" else "concurrency")
    settings = {"knative.metric": other.metric, "knative.target": _target(other, workload, OPENING_SHARE)}
    return Switch(other.signal, settings)


def _target(spec: KnativeSpec, workload: Workload, share: float) -> float:
    """The annotation that keeps a pod this busy. Past `containerConcurrency` it would make no difference."""
    total = float(f"{target_at(workload, spec.signal, share) * 100 / spec.target_utilization_percentage:.3g}")
    most = spec.container_concurrency if spec.signal is Signal.IN_FLIGHT else 0
    return min(max(total, LEAST_TARGET), most or math.inf)
