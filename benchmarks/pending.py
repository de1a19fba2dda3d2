"""How the scheduler's time grows with its queue: `python -m benchmarks.pending [PODS ...]`."""

import gc
import random
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache

from benchmarks.tables import print_table
from capsim.kube.placement import HOSTNAME, ZONE
from capsim.scheduling import (
    AddNode,
    Config,
    Node,
    Pod,
    PriorityQueue,
    Replay,
    Simulation,
    Submit,
    create_scheduler,
    make_node,
    make_pod,
)

SIZES = (1750, 14_000)
Case = Callable[[int, random.Random], list]
"""The timed events for so many pods, on 20 nodes of 4 cores."""


def node(number: int) -> Node:
    name = f"node-{number}"
    return make_node(name, {"cpu": 4, "memory": "16Gi"}, labels={HOSTNAME: name, ZONE: f"zone-{number % 3}"})


@cache
def template(app: int, seconds: int, millicores: int = 1000, priority: int = 0, rule: str = "") -> Pod:
    labels = {"app": f"app-{app}"}
    selector = {"labelSelector": {"matchLabels": labels}}
    apart = {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": HOSTNAME, **selector}]}
    even = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", **selector}
    spec = {"": {}, "apart": {"affinity": {"podAntiAffinity": apart}}, "even": {"topologySpreadConstraints": [even]}}
    metadata = {
        "labels": labels,
        "ownerReferences": [{"kind": "ReplicaSet", "name": labels["app"], "controller": True}],
    }
    requests = {"cpu": f"{millicores}m", "memory": "1Gi"}
    return make_pod("pod", requests, seconds, metadata=metadata, priority=priority, **spec[rule])


def submitted(pods, gap: float = 0) -> list:
    return [(gap * number, Submit(pod.named(f"pod-{number}"))) for number, pod in enumerate(pods)]


def lasting(rng: random.Random) -> int:
    return rng.randrange(601, 1200, 14)


def one_slot_at_a_time(count, rng):
    return submitted(template(0, lasting(rng)) for _ in range(count))


def trickling_in(count, rng):
    return submitted((template(0, lasting(rng)) for _ in range(count)), gap=1)


def many_sizes(count, rng):
    def sized():
        requests = {"cpu": f"{rng.randrange(200, 3000)}m", "memory": f"{rng.randrange(500, 9000)}Mi"}
        return make_pod("pod", requests, lasting(rng))

    return submitted((sized() for _ in range(count)), gap=1)


def preempting(count, rng):
    """Each fifth of the pods outranks those before it."""
    pods = (template(0, lasting(rng), rng.choice([500, 1000, 2000]), 5 * n // count) for n in range(count))
    return submitted(pods, gap=1)


def nodes_being_added(count, rng):
    added = [(5 * number, AddNode(node(20 + number))) for number in range(count // 4)]
    return submitted(template(0, 10**6) for _ in range(count)) + added


def spread_and_anti_affinity(count, rng):
    """An app has 50 pods, so that the rules grow in number with the queue."""
    return submitted(
        (template(app := n // 50, 600 + 97 * (n % 5), 500, rule=("even", "apart")[app % 2]) for n in range(count)), 1
    )


CASES: dict[str, Case] = {
    "One slot freed at a time": one_slot_at_a_time,
    "Pods trickling in": trickling_in,
    "Each pod of another size": many_sizes,
    "Priorities, with preemption": preempting,
    "Nodes being added": nodes_being_added,
    "Spread and anti-affinity": spread_and_anti_affinity,
}


def simulation_of(case: Case, count: int, scheduler=None) -> Simulation:
    config = Config([node(n) for n in range(20)], start_clock=datetime(2030, 1, 1, tzinfo=UTC), event_driven=True)
    workload = Replay(case(count, random.Random(1)))
    return Simulation(config, PriorityQueue(), scheduler or create_scheduler("kube"), {"workload": workload})


def measure(case: Case, count: int) -> float:
    simulation = simulation_of(case, count)
    gc.collect()
    began = time.process_time()
    simulation.run()
    return time.process_time() - began


def main() -> None:
    if not all(text.isdecimal() and int(text) for text in sys.argv[1:]):
        sys.exit("Give numbers of pods, such as 1000 2000, or nothing.")
    sizes = [int(text) for text in sys.argv[1:]] or SIZES
    rows = [(name, *(f"{measure(case, size):.1f}" for size in sizes)) for name, case in CASES.items()]
    print_table(("CPU s", *(f"{size:,} pods" for size in sizes)), rows)


if __name__ == "__main__":
    main()
