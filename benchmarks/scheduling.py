"""The built-in plugins against the same rules node by node: `python -m benchmarks.scheduling [CLUSTER PODS]`.

Without files it makes up 1,523 nodes and 2,000 pods, in sizes that are common in Alibaba's GPU trace.
"""

import gc
import random
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from benchmarks.per_node import per_node_kube
from benchmarks.tables import print_table
from capsim.errors import CapsimError
from capsim.scheduling import (
    Config,
    GenericScheduler,
    PriorityQueue,
    Replay,
    Simulation,
    Submit,
    create_scheduler,
    make_node,
    make_pod,
)
from capsim.scheduling.files import read_cluster, read_workload
from capsim.scheduling.workloads import Timed

TARGET = 20
NODE_SIZES = ((32, 256, 0), (96, 512, 0), (64, 256, 2), (104, 512, 2), (96, 384, 8), (96, 384, 8), (128, 768, 8))
POD_SIZES = ((12, 16, 1), (6, 12, 0.46), (4, 15, 0.22), (16, 64, 1), (3, 5, 0.81), (32, 48, 0), (88, 320, 8))
"""Cores, GiB and GPUs."""


class Measurement(NamedTuple):
    placements: list[tuple[str, str | None, float | None]]
    placing: float
    """CPU seconds within the scheduler."""
    simulating: float
    """CPU seconds in all, with the clock, the queue and the pods' status."""


def made_up(nodes: int = 1523, pods: int = 2000) -> tuple[Config, list[Timed]]:
    def sized(sizes):
        cores, memory, gpus = rng.choice(sizes)
        return {"cpu": cores, "memory": f"{memory}Gi"} | ({"nvidia.com/gpu": gpus} if gpus else {})

    rng = random.Random(1)
    config = Config([make_node(f"node-{n}", sized(NODE_SIZES)) for n in range(nodes)], event_driven=True)
    made = (make_pod(f"pod-{n}", sized(POD_SIZES), rng.randint(60, 20_000)) for n in range(pods))
    return config, [Timed(10 * n, Submit(pod)) for n, pod in enumerate(made)]


def measure(scheduler: GenericScheduler, config: Config, workload: Sequence[Timed]) -> Measurement:
    placing, schedule = 0.0, scheduler.schedule

    def timed(*arguments):
        nonlocal placing
        began = time.process_time()
        decisions = schedule(*arguments)
        placing += time.process_time() - began
        return decisions

    scheduler.schedule = timed
    config = replace(config, start_clock=datetime(2030, 1, 1, tzinfo=UTC), metrics_loggers=())
    simulation = Simulation(config, PriorityQueue(), scheduler, {"workload": Replay(workload)})
    gc.collect()
    began = time.process_time()
    simulation.run()
    simulating = time.process_time() - began
    placements = [(pod.key, pod.status.node, pod.status.bound) for pod in simulation.cluster.history]
    return Measurement(placements, placing, simulating)


def main() -> None:
    if len(files := sys.argv[1:]) not in (0, 2):
        sys.exit("Give a cluster and its pods, as for capsim schedule, or neither.")
    try:
        config, workload = (read_cluster(files[0]).config, read_workload(files[1]).events) if files else made_up()
    except CapsimError as error:
        sys.exit(str(error))
    fast, slow = (measure(scheduler, config, workload) for scheduler in (create_scheduler("kube"), per_node_kube()))
    pods = len(fast.placements)
    print(f"{pods:,} pods on {len(config.nodes):,} nodes, in CPU time")
    rows = [
        (name, f"{1000 * one.placing / pods:.3f}", f"{one.simulating:.2f}")
        for name, one in (("Built in", fast), ("Node by node", slow))
    ]
    speed_up = slow.placing / fast.placing
    rows.append(("Speed-up", f"{speed_up:.1f}×", f"{slow.simulating / fast.simulating:.1f}×"))
    print_table(("Plugins", "Placing, ms a pod", "Whole simulation, s"), rows)
    if fast.placements != slow.placements:
        sys.exit("The placements differ.")
    print(f"\nThe placements are identical. The target of {TARGET}× is {'met' if speed_up >= TARGET else 'missed'}.")


if __name__ == "__main__":
    main()
