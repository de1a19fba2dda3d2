"""The attempts that the scheduler skips change nothing, and those that it makes grow with the queue and no faster."""

import random

import pytest

from benchmarks.pending import CASES, simulation_of
from capsim.kube.placement import ZONE
from capsim.scheduling import (
    DEFAULT_PREDICATES,
    KUBE_PRIORITIZERS,
    AddNode,
    Cordon,
    Delete,
    Drain,
    FifoQueue,
    GenericScheduler,
    NodeTable,
    PriorityQueue,
    RemoveNode,
    Uncordon,
    Update,
    create_scheduler,
)
from capsim.scheduling.shortlist import Filters
from tests.scheduling.rules import any_labels, any_rules
from tests.scheduling.stories import lives, node, pod, status, story, table, told, why_pending
from tests.scheduling.test_budgets import budget

OWNER = [{"kind": "ReplicaSet", "name": "web", "controller": True}]


def world(rng):
    def any_node(name):
        labels = {ZONE: rng.choice("xyz")} | rng.choice([{}, {"rack": "1"}, {"rack": "2"}])
        taints = rng.choice([[], [], [], [{"key": "t", "effect": "NoSchedule"}]])
        return node(
            name, rng.choice([2, 4]), gpu=rng.choice([0, 2]), pods=rng.choice([3, 9]), labels=labels, taints=taints
        )

    def any_kind():
        ports = [{"name": "main", "ports": [{"hostPort": 80}]}]
        wishes = [{"tolerations": [{"operator": "Exists"}]}, {"nodeSelector": {ZONE: "x"}}, {"containers": ports}]
        spec = rng.choice([{}, {}, {}, {"preemptionPolicy": "Never"}, *wishes]) | {"priority": rng.randrange(3)}
        return spec | (any_rules(rng, ["default"]) if rng.random() < 0.7 else {})

    def any_pod(name):
        size = {"cpu": rng.choice([0.5, 1, 2, 3]), "gpu": rng.choice([None, None, None, 0.4, 1])}
        times = {"seconds": rng.choice([7, 40, 150]), "grace": rng.choice([0, 5, 30])}
        return pod(
            name, **size, **times, metadata={"labels": any_labels(rng), "ownerReferences": OWNER}, **rng.choice(kinds)
        )

    nodes, kinds = [any_node(f"n{number}") for number in range(4)], [any_kind() for _ in range(4)]
    templates = [any_pod("template") for _ in range(10)]
    timed = [(rng.randrange(100), rng.choice(templates).named(f"p{number}")) for number in range(40)]
    timed += [(at + rng.randrange(90), Delete("default", one.name)) for at, one in rng.sample(timed, 4)]
    timed += [(at + 9, Update("default", one.name, any_pod(one.name))) for at, one in rng.sample(timed[:40], 2)]
    timed += [(rng.randrange(200), event) for event in (AddNode(any_node("late")), RemoveNode("n0"), Drain("n1"))]
    timed += [(at := rng.randrange(99), Cordon("n2")), (at + 50, Uncordon("n2"))]
    return nodes, [budget(minAvailable=2, selector={"matchLabels": {"app": "a"}}), *timed]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(14))
def test_pods_land_as_if_every_one_were_tried_at_every_turn(seed):
    nodes, timed = world(random.Random(seed))

    def outcome(*more):
        predicates, queue = [*DEFAULT_PREDICATES, *more], FifoQueue() if seed % 5 == 4 else PriorityQueue()
        scheduler = GenericScheduler(predicates, KUBE_PRIORITIZERS, preemption=True, pass_over=seed % 7 != 6)
        simulation = told(nodes, *timed, scheduler=scheduler, queue=queue, event_driven=seed % 2 == 0)
        return lives(simulation), [why_pending(simulation, one.name) for one in list(queue)[:1]]

    assert outcome() == outcome(lambda pod, info: (True, ()))  # nothing is skipped for a user's predicate


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_a_long_queue_costs_a_few_filters_a_pod(case, monkeypatch):
    """With preemption's dry runs. Trying each waiting pod at each change would cost over a hundred."""
    calls, shortlist = [], Filters.shortlist
    monkeypatch.setattr(Filters, "shortlist", lambda *given: calls.append(None) or shortlist(*given))
    simulation = simulation_of(CASES[case], 400)
    simulation.run()
    assert all(one.status.bound is not None for one in simulation.cluster.history)
    assert len(calls) < 10 * 400


def test_a_waiting_pod_tells_of_the_nodes_as_they_are_and_a_deleted_one_as_they_were():
    timed = [(0, pod(name, 8)) for name in "pq"] + [(10, Delete("default", "q")), (20, AddNode(node("b")))]
    simulation = told([node("a")], *timed)
    assert why_pending(simulation) == "0/2 nodes are available: 2 Insufficient cpu."
    assert why_pending(simulation, "q") == "0/1 nodes are available: 1 Insufficient cpu."
    assert status(simulation).conditions["PodScheduled"].last_transition == simulation.start


def test_one_scheduler_may_serve_one_simulation_after_another():
    scheduler, timed = create_scheduler("kube"), [(0, pod(name, 4)) for name in "pq"]
    story([node()], *timed, scheduler=scheduler).run(50)
    assert lives(told([node()], *timed, scheduler=scheduler))["q"][1] == 100


def test_a_table_that_is_changed_node_by_node_scores_as_a_new_one():
    rng, scheduler, nodes = random.Random(1), create_scheduler("kube"), table()
    pods = [
        pod(cpu=0.2, metadata={"labels": any_labels(rng), "ownerReferences": OWNER}, **any_rules(rng, ["default"]))
        for _ in range(20)
    ]
    for step in range(150):
        name, one = rng.choice("abcdef"), rng.choice(pods).named(str(step))
        if name not in nodes or rng.random() < 0.1:
            size = {"cpu": rng.choice([2, 4]), "gpu": int(step > 70), "unschedulable": rng.random() < 0.2}
            nodes = nodes.with_node(table(node(name, **size, labels={ZONE: rng.choice("xy")}))[name])
        elif rng.random() < 0.15:
            nodes = nodes.without_node(name)
        else:
            nodes.put(nodes[name].with_pod(one))
        assert scheduler.rank(one, nodes) == scheduler.rank(one, NodeTable(nodes.infos))
