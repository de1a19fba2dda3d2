"""What nodes add to the time of a simulated day: `python -m benchmarks.nodes [OVERRIDE...]`."""

import sys
import time

from benchmarks.days import EXAMPLES
from benchmarks.tables import print_table
from capsim.experiment.recording import summarise
from capsim.inputs.layers import Layers
from capsim.scenario.arms import Run
from capsim.sim.backend import prepare_arm

POOL = "{name: general, cpu: 4, memory: 16Gi, price: 0.19, max: 200, boot: 90s, daemonsets: {cpu: 300m}}"
BUSY_CORES = 360
"""At the peak. At a target of 60 % that takes 600 pods, which fill the 200 nodes."""
DAYS = (("taxi", 0.5), ("load-balancer", 0.05), ("load-balancer", 0.5))
"""With the seconds of work a request. The longer it is, the less of the time goes to requests."""
SPREAD = (
    "node_pools.0.zones=[a, b, c]",
    "workload.scheduling={labels: {app: web}, topologySpreadConstraints: [{maxSkew: 1,"
    " whenUnsatisfiable: DoNotSchedule, topologyKey: topology.kubernetes.io/zone,"
    " labelSelector: {matchLabels: {app: web}}}]}",
    "workload.disruption_budget={maxUnavailable: 10%}",
)
ROUNDS = 3
"""The least time counts, since whatever else the machine does can only add to it."""


def timed(day: str, service_time: float, *settings: str) -> float:
    scale = [f"load.peak_rps={BUSY_CORES / service_time}", f"workload.service_time={service_time}s"]
    overrides = [*scale, "hpa.maxReplicas=600", f"slo.p95={5 * service_time}s", *settings, *sys.argv[1:]]
    arm = prepare_arm(Layers(overrides=overrides).load(EXAMPLES / f"{day}.yaml", "reactive").arms[0])
    started = time.process_time()
    summarise(Run(arm, 0))
    return time.process_time() - started


def row(day: str, service_time: float, *rules: str) -> list[str]:
    pools = [(f"node_pools=[{POOL}]", f"node_autoscaler={one}", *rules) for one in ("cluster-autoscaler", "karpenter")]
    rounds = [[timed(day, service_time, *settings) for settings in ((), *pools)] for _ in range(ROUNDS)]
    alone, *others = map(min, zip(*rounds, strict=True))
    name = f"`{day}`, {service_time * 1000:g} ms" + ", zone spread, PDB" * bool(rules)
    return [name, *(f"{seconds / alone:.2f}×" for seconds in others)]


if __name__ == "__main__":
    headings = ("Day, CPU a request", "cluster-autoscaler", "Karpenter")
    print_table(headings, [*(row(*day) for day in DAYS), row(*DAYS[-1], *SPREAD)])
