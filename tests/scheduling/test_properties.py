"""What holds for any cluster and any workload."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.per_node import per_node_kube
from benchmarks.scheduling import made_up, measure
from capsim.scheduling import (
    DEFAULT_PREDICATES,
    KUBE_PRIORITIZERS,
    AddNode,
    Delete,
    Drain,
    Ending,
    FailNode,
    FailPod,
    FifoQueue,
    GenericScheduler,
    Pod,
    PriorityQueue,
    RecoverNode,
    State,
    Uncordon,
    create_scheduler,
)
from tests.scheduling.stories import GPU, lives, node, pod, story, told

examples = settings(max_examples=40, deadline=None)
TAINTS = [[], [], [], [{"key": "t", "effect": "NoSchedule"}], [{"key": "t", "effect": "PreferNoSchedule"}]]
WISHES = [{}, {}, {}, {"tolerations": [{"operator": "Exists"}]}, {"nodeSelector": {"pool": "x"}}]


@st.composite
def worlds(draw):
    """A few small nodes and many pods, so that pods queue and preempt."""
    rng = draw(st.randoms(use_true_random=True))

    def any_node(name):
        size = (rng.choice([2, 4, 8]), rng.choice(["4Gi", "8Gi"]), rng.choice([0, 1, 2]), rng.choice([2, 3, 110]))
        return node(name, *size, labels={"pool": rng.choice("xy")}, taints=rng.choice(TAINTS))

    nodes = [any_node(f"n{number}") for number in range(draw(st.integers(1, 3)))]
    timed = [(rng.randrange(200), AddNode(any_node("late")))]
    for number in range(draw(st.integers(1, 30))):
        size = {"memory": rng.choice([None, "1Gi", "3Gi"]), "gpu": rng.choice([None, None, None, 0.3, 0.6, 1, 2])}
        size |= {"cpu": rng.choice([None, 0.5, 1, 2, 4]), "seconds": rng.choice([0, 7, 40, 150])}
        made = pod(f"p{number}", **size, grace=rng.choice([0, 5, 30]), priority=rng.randrange(3), **rng.choice(WISHES))
        timed.append((at := rng.randrange(100), made))
        if rng.random() < 0.2:
            timed.append((at + rng.randrange(60), rng.choice([Delete, FailPod])("default", made.name)))
    for harm, cure in rng.sample([(Drain, Uncordon), (FailNode, RecoverNode)], draw(st.integers(0, 2))):
        name, at = rng.choice(nodes).name, rng.randrange(150)
        timed += [(at, harm(name)), (at + rng.randrange(60), cure(name))]
    return nodes, timed


@pytest.mark.slow
@examples
@given(worlds(), st.booleans(), st.booleans(), st.sampled_from([FifoQueue, PriorityQueue]), st.booleans())
def test_no_node_is_ever_overfilled_and_every_pod_is_accounted_for(world, preemption, pass_over, queue, event_driven):
    nodes, timed = world
    scheduler = GenericScheduler(DEFAULT_PREDICATES, KUBE_PRIORITIZERS, preemption=preemption, pass_over=pass_over)
    simulation = story(nodes, *timed, scheduler=scheduler, queue=queue(), event_driven=event_driven)
    ending = simulation.run()
    pods = simulation.cluster.history

    assert Counter(one.key for one in pods) == Counter(what.key for _, what in timed if isinstance(what, Pod))
    waiting = {one for one in pods if one.status.ended is None}
    assert waiting == set(simulation.cluster.queue) == {one for one in pods if one.status.state is State.QUEUED}
    assert ending is (Ending.STALLED if waiting else Ending.FINISHED)
    assert not any(info.pods for info in simulation.nodes.values())
    if pass_over:
        assert not any(scheduler.rank(one, simulation.nodes) for one in waiting)

    # From the pods' own times, and not from the simulator's bookkeeping.
    bound = [one for one in pods if one.status.bound is not None]
    for one in bound:
        assert one.status.started
        assert one.created <= one.status.bound <= one.status.ended
        if one.status.state is State.SUCCEEDED:
            assert one.status.ended - one.status.bound == one.run_time
        host, moment = simulation.nodes[one.status.node].node, one.status.bound
        there = [p for p in bound if p.status.node == host.name and p.status.bound <= moment < p.status.ended]
        assert len(there) <= host.max_pods
        for resource in ("cpu", "memory", GPU):
            assert sum(p.requests.get(resource, 0) for p in there) <= host.allocatable.get(resource, 0)
        assert sum(p.requests.get(GPU, 0) == 600 for p in there) <= host.allocatable.get(GPU, 0) // 1000


@pytest.mark.slow
@examples
@given(worlds(), st.booleans())
def test_the_built_in_plugins_and_their_skipped_retries_place_as_per_node_python_does(world, event_driven):
    nodes, timed = world
    fast, slow = (
        told(nodes, *timed, scheduler=scheduler, event_driven=event_driven)
        for scheduler in (create_scheduler("kube"), per_node_kube())
    )
    assert lives(fast) == lives(slow)


@pytest.mark.slow
@examples
@given(worlds(), st.sampled_from(["kube", "classic"]))
def test_skipping_idle_ticks_changes_nothing(world, name):
    nodes, timed = world
    restless = create_scheduler(name)
    restless.idle_until = lambda clock: clock
    skipping, ticking = (told(nodes, *timed, scheduler=one, until=900) for one in (create_scheduler(name), restless))
    assert lives(skipping) == lives(ticking)


@pytest.mark.slow
def test_the_benchmark_s_two_schedulers_agree_on_its_workload():
    world = made_up(nodes=20, pods=100)
    fast, slow = (measure(one, *world).placements for one in (create_scheduler("kube"), per_node_kube()))
    assert fast == slow
    assert len({host for _, host, _ in fast}) > 10
