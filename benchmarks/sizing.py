"""Measures the p95 of `capsim size` against the simulator: `python -m benchmarks.sizing [ROUTING]...`."""

import itertools
import sys
from collections import deque
from statistics import median
from typing import get_args

from benchmarks.tables import print_table
from capsim.control.registry import REACTIVE
from capsim.experiment.sizing.advice import advise
from capsim.experiment.sizing.demand import Demand
from capsim.inputs.loads import load_curve
from capsim.kube.workload import Distribution, Routing
from capsim.records.histogram import LatencyHistogram
from capsim.scenario.arms import Arm, Run
from capsim.scenario.model import Scenario
from capsim.sim.backend import SimRun, prepare_arm

LOADS = ((120, 0.25), (30, 0.18), (1000, 1))
"""Requests a second, and the SLO in seconds."""
FIRST_SEED = 1000  # clear of the seeds that sizing itself runs
TIMEOUT = 5


def simulated_p95(demand, pods, requests, placements=1):
    """Of the scenario that a user would write, pooled over runs. A sticky run is one placement, so it takes many."""
    runs = placements if demand.routing == "sticky" else 1
    seconds = max(120, round(requests / runs / demand.rps))
    scenario = Scenario.parse(
        {
            "name": "agreement",
            "load": {
                "start_rps": demand.rps,
                "stages": [{"duration": f"{seconds}s", "rps": demand.rps}],
                "arrivals": demand.arrivals,
            },
            "workload": {
                **demand.model_dump(include={"routing", "distribution", "variation", "connections"}),
                "service_time": f"{demand.service_time}s",
                "timeout": f"{TIMEOUT}s",
            },
            "hpa": {"minReplicas": pods, "maxReplicas": pods},
        },
        "The reference scenario",
    )
    pooled = LatencyHistogram(TIMEOUT)
    arm = prepare_arm(Arm(REACTIVE, scenario, load_curve(scenario)))
    for seed in range(FIRST_SEED, FIRST_SEED + runs):
        run = SimRun(Run(arm, seed))
        deque(run.rows(), maxlen=0)
        latencies = run.outcome().latencies
        pooled.counts += latencies.counts
        pooled.failures += latencies.failures
    return pooled.quantile(0.95)


def difference(rps: int, slo: float, routing: str, distribution: str, arrivals: str) -> float:
    kind = {"routing": routing, "distribution": distribution, "arrivals": arrivals}
    demand = Demand(rps=rps, service_time=0.05, slo=slo, max_utilization=0.9, connections=max(100, rps), **kind)
    sizing = advise(demand).routed
    simulated = simulated_p95(demand, sizing.replicas, 4_000 * rps + 1_000_000, 100_000 // demand.connections)
    return 100 * abs(sizing.p95 / simulated - 1)


def row(routing: str) -> list[str]:
    cases = itertools.product(LOADS, get_args(Distribution), ("poisson", "even"))
    differences = [difference(*load, routing, distribution, arrivals) for load, distribution, arrivals in cases]
    return [f"`{routing}`", f"{median(differences):.1f}", f"{max(differences):.1f}"]


def main() -> None:
    print_table(("Routing", "Median difference, %", "Largest"), map(row, sys.argv[1:] or get_args(Routing)))


if __name__ == "__main__":
    main()
