"""With a thread for every request none waits, and by Little's law 200 req/s of 0.5 s keep 100 in flight."""

from statistics import fmean

import pytest

from capsim.control.registry import REACTIVE
from capsim.sim.backend import SimRun
from tests.experiment.arms import arm_of, run_of


@pytest.mark.parametrize("kind", ["Pods", "External"])
@pytest.mark.parametrize("opening", [None, 3])
def test_it_settles_at_the_requests_in_flight_over_the_target(kind, opening):
    source = "{metric: {name: busy}, target: {type: AverageValue, averageValue: 10.5}}"
    arm = arm_of(
        "spike",
        "load={start_rps: 200, stages: [{duration: 4m, rps: 200}], arrivals: even}",
        "workload={service_time: 1ms, wait_time: 499ms, concurrency: 200, routing: round-robin}",
        f"hpa={{minReplicas: 1, maxReplicas: 40, metrics: [{{type: {kind}, {kind.lower()}: {source}}}]}}",
        "signals.busy=in_flight",
        f"cluster.initial_replicas={opening or 'null'}",
    )
    rows = list(SimRun(run_of(arm, REACTIVE, 1)).rows())
    assert fmean(row.ready_replicas for row in rows[-10:]) == pytest.approx(10, abs=1)
    assert opening or {row.ready_replicas for row in rows} == {10}
