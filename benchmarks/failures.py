"""What a failure costs a policy that is delivered as a metric, simulated: `python -m benchmarks.failures`."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from statistics import fmean
from typing import Any
from unittest.mock import patch

from benchmarks.tables import print_table, signed
from capsim.control.policy import Decision, Observation, Policy
from capsim.sim.delivery import MetricDelivery
from tests.sim import test_failures as model
from tests.sim.test_delivery import METRIC, asks_for_one_pod

Failure = Callable[[Policy, Observation], Decision | None]
SPIKES = (12, 5)
SCRAPES_AND_STARTUPS = (("15s", "10s"), ("30s", "10s"), ("30s", "60s"))
WAITS = (0, 60, 300)
KUBELET = {"kubelet_sample_min": "1s", "kubelet_sample_max": "1s"}
"""Otherwise the moment at which the kubelet samples a pod moves one run by 7 points either way."""


@contextmanager
def prometheus_outage() -> Iterator[Failure]:
    """A failure from whose first call on the query has no answer, until the next run begins."""
    since, start, evaluate = math.inf, MetricDelivery.__init__, MetricDelivery._evaluate

    def afresh(*arguments: Any) -> None:
        nonlocal since
        since = math.inf
        start(*arguments)

    def answer(delivery: MetricDelivery, now: float) -> Any:
        return evaluate(delivery, now) if now < since else None

    def fail(_: Policy, observation: Observation) -> Decision:
        nonlocal since
        since = min(since, observation.time)
        return Decision(None, "Prometheus is down")

    with patch.multiple(MetricDelivery, __init__=afresh, _evaluate=answer):
        yield fail


def worst(spike: int, failures: Sequence[Failure]) -> str:
    """The worst mean over the moments of failure, and the worst run, in points of misses above the HPA's."""
    cases = []
    with patch.object(model, "SPIKE", spike * model.QUIET):
        for failure, (scrape, startup), wait in product(failures, SCRAPES_AND_STARTUPS, WAITS):
            sections = {"cluster": {"scrape_interval": scrape, **KUBELET}, "workload": {"startup": startup}}
            cases.append(list(model.extra_misses("adaptive", failure, wait, scaler=METRIC, **sections)))
    return ", ".join(signed(100 * max(map(summary, cases)), 0) for summary in (fmean, max))


def main() -> None:
    with prometheus_outage() as outage:
        failures: dict[str, Sequence[Failure]] = {
            "Predictor dies or hangs": (model.predictor_is_killed, model.scaler_is_killed),
            "Prometheus is down": (outage,),
            "Policy asks too little": (asks_for_one_pod, model.rate_reads_zero),
        }
        rows = ([label, *(worst(spike, some) for spike in SPIKES)] for label, some in failures.items())
        print_table(("Failure", *(f"{spike}× spike" for spike in SPIKES)), rows)


if __name__ == "__main__":
    main()
