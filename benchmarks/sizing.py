"""Measures the p95 of `capsim size` against the simulator: `python -m benchmarks.sizing [ROUTING]...`."""

import itertools
import sys
import time
from collections import deque
from typing import get_args

from capsim.control.registry import REACTIVE
from capsim.experiment.sizing.advice import advise
from capsim.experiment.sizing.demand import Demand
from capsim.inputs.loads import load_curve
from capsim.kube.workload import Distribution, Routing
from capsim.records.histogram import LatencyHistogram
from capsim.scenario.arms import Arm, Run
from capsim.scenario.model import Scenario
from capsim.sim.backend import SimRun, prepare_arm

KINDS = list(itertools.product(get_args(Routing), get_args(Distribution), ("poisson", "even")))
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


def main():
    print("routing,distribution,arrivals,rps,slo_ms,pods,p95_ms,simulated_ms,difference,seconds")
    for (rps, slo), (routing, distribution, arrivals) in itertools.product([(120, 0.25), (30, 0.18), (1000, 1)], KINDS):
        if routing not in (sys.argv[1:] or [routing]):
            continue
        kind = {"routing": routing, "distribution": distribution, "arrivals": arrivals}
        demand = Demand(rps=rps, service_time=0.05, slo=slo, max_utilization=0.9, connections=max(100, rps), **kind)
        started = time.process_time()
        sizing = advise(demand).routed
        seconds = time.process_time() - started
        simulated = simulated_p95(demand, sizing.replicas, 4_000 * rps + 1_000_000, 100_000 // demand.connections)
        print(
            f"{routing},{distribution},{arrivals},{rps},{slo * 1000:g},{sizing.replicas},{sizing.p95 * 1000:.1f},"
            f"{simulated * 1000:.1f},{sizing.p95 / simulated - 1:+.4f},{seconds:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
