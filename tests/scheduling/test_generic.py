import pytest

from capsim.errors import CapsimError
from capsim.scheduling import (
    DEFAULT_PREDICATES,
    Bind,
    Cordon,
    Delete,
    Extender,
    FifoQueue,
    FilterResult,
    GenericScheduler,
    Incurable,
    Prioritizer,
    ScheduleResult,
    State,
)
from capsim.scheduling.pods import PodStatus
from tests.scheduling.stories import ABC, by_name, hosts, lives, never, node, pod, status, table, told, why_pending


def test_with_no_predicates_every_node_passes_and_ties_rotate():
    simulation = told(ABC, *((0, pod(name)) for name in "vwxyz"), scheduler=GenericScheduler())
    assert hosts(simulation) == ["a", "b", "c", "a", "b"]


def test_predicates_run_in_order_on_nodes_in_order_and_the_first_failure_rejects():
    calls = []

    def refusing(reason, names):
        return lambda pod, info: (calls.append(f"{reason} {info.name}") or info.name not in names, [reason])

    scheduler = GenericScheduler([refusing("z", "b"), refusing("y", "abc")])
    simulation = told(ABC[::-1], (0, pod()), scheduler=scheduler)
    assert calls == ["z c", "z b", "z a", "y c", "y a"]
    assert why_pending(simulation) == "0/3 nodes are available: 1 z, 2 y."


def test_no_fit_is_told_in_the_pod_s_condition():
    nodes = [node("a", cpu=1), node("b", cpu=1), node("c", memory="1Gi")]
    simulation = told(nodes, (0, pod(cpu=2, memory="2Gi")))
    condition = status(simulation).conditions["PodScheduled"]
    assert (condition.status, condition.reason) == (False, "Unschedulable")
    assert condition.message == "0/3 nodes are available: 1 Insufficient memory, 2 Insufficient cpu."


def test_a_single_survivor_is_not_scored_and_does_not_turn_the_counter():
    scheduler = GenericScheduler(DEFAULT_PREDICATES, [Prioritizer("never", never)])
    assert hosts(told(ABC, (0, pod(nodeName="c")), scheduler=scheduler)) == ["c"]
    pods = [(0, pod("x")), (0, pod("y", nodeName="c")), (0, pod("z"))]
    assert hosts(told(ABC, *pods, scheduler=GenericScheduler(DEFAULT_PREDICATES))) == ["a", "c", "b"]


def test_the_total_is_the_weighted_sum_over_prioritizers_and_extenders():
    upside_down = by_name(3, lambda pod, scores: [max(scores) - score for score in scores], a=4, b=1)
    extender = Extender("e", prioritize=lambda arguments: [("b", 7)], weight=5)
    scheduler = GenericScheduler([], [by_name(2, a=10, c=1), upside_down], [extender])
    assert scheduler.rank(pod(), table(*ABC)) == {"a": 2 * 10, "b": 3 * 3 + 5 * 7, "c": 2 * 1 + 3 * 4}


def test_a_fractional_score_is_refused_and_not_rounded_away():
    with pytest.raises(CapsimError, match="by-name must give each node one whole number"):
        GenericScheduler([], [by_name(a=0.9)]).rank(pod(), table(*ABC))


def test_a_binding_counts_the_nodes_and_later_pods_of_the_tick_see_it():
    queue, nodes = FifoQueue(), table(node("a"), node("b"), node("small", cpu=1))
    for one in (pods := [pod(name, 3).admitted(name, 0, PodStatus()) for name in "xyz"]):
        queue.push(one)
    decisions = GenericScheduler(DEFAULT_PREDICATES).schedule(0, queue, nodes.nodes, nodes)
    assert decisions == [Bind(pods[0], ScheduleResult("a", 3, 2)), Bind(pods[1], ScheduleResult("b", 3, 1))]
    assert list(queue) == pods[2:]


@pytest.mark.parametrize(("pass_over", "start"), [(False, 200), (True, 0)])
def test_the_front_pod_blocks_the_rest_unless_it_is_passed_over(pass_over, start):
    scheduler = GenericScheduler(DEFAULT_PREDICATES, pass_over=pass_over)
    simulation = told([node()], (0, pod("first", 3)), (0, pod("big", 4)), (0, pod("small", 1)), scheduler=scheduler)
    assert lives(simulation)["small"][1] == start


@pytest.mark.parametrize(
    ("plugins", "words"),
    [
        ({"predicates": [lambda pod, info: True]}, r"returned True. Return \(fits, reasons\)"),
        ({"prioritizers": [lambda pod, info: 1]}, "Wrap a function as Prioritizer"),
        ({"prioritizers": [Prioritizer("half", lambda pod, info: 1, weight=0.5)]}, "half has a weight of 0.5"),
    ],
)
def test_a_plugin_of_the_wrong_shape_is_told_the_right_one(plugins, words):
    with pytest.raises(CapsimError, match=words):
        told(ABC, (0, pod()), scheduler=GenericScheduler(**plugins))


URGENT = (10, pod("urgent", 4, priority=100))


def running(host, name, cpu=4, priority=0, **more):
    return 0, pod(name, cpu, 1000, priority=priority, nodeName=host, **more)


def victims(simulation):
    return {one.name for one in simulation.cluster.history if one.status.reason == "Preempted"}


def test_the_victim_is_deleted_at_10_s_and_the_preemptor_bound_at_40_s():
    simulation = told([node()], running("n", "low"), URGENT, until=20)
    assert simulation.pods["default/urgent"].as_manifest()["status"]["nominatedNodeName"] == "n"
    assert status(simulation, "low").state is State.TERMINATING
    simulation.run()
    assert lives(simulation) == {"low": ("n", 0, 40), "urgent": ("n", 40, 140)}
    assert status(simulation, "urgent").nominated_node is None


@pytest.mark.parametrize(("event_driven", "start"), [(False, 20), (True, 10)])
def test_without_grace_the_preemptor_binds_at_the_next_step(event_driven, start):
    simulation = told([node()], running("n", "low", grace=0), URGENT, event_driven=event_driven)
    assert lives(simulation)["urgent"][1] == start


@pytest.mark.parametrize(
    ("newcomer", "scheduler"),
    [
        (pod("urgent", 4, priority=0), None),
        (pod("urgent", 4, priority=9, preemptionPolicy="Never"), None),
        (pod("urgent", 4, priority=9), GenericScheduler(DEFAULT_PREDICATES)),
    ],
    ids=["equal priority", "never", "off"],
)
def test_no_preemption(newcomer, scheduler):
    assert lives(told([node()], running("n", "low"), (10, newcomer), scheduler=scheduler))["urgent"][1] == 1000


def test_pods_are_spared_from_the_highest_priority_down():
    there = [running("n", "one", 1, 1), running("n", "two", 3, 2), running("n", "three", 3, 3)]
    assert victims(told([node(cpu=8)], *there, URGENT)) == {"two"}


@pytest.mark.parametrize(
    ("on_a", "on_b", "chosen"),
    [([5], [4, 4], "b"), ([5, 4], [5, 3], "b"), ([5, -9], [5], "b"), ([5, -(2**31)], [5], "b"), ([5], [5], "a")],
    ids=["top priority", "sum", "offset", "count", "first"],
)
def test_the_node_with_the_least_harm_is_chosen(on_a, on_b, chosen):
    there = [
        running(host, f"{host}{number}", 4 // len(priorities), priority)
        for host, priorities in (("a", on_a), ("b", on_b))
        for number, priority in enumerate(priorities)
    ]
    simulation = told([node("a"), node("b")], *there, URGENT)
    assert {name[0] for name in victims(simulation)} == {chosen}


def test_no_more_victims_are_taken_while_the_first_are_leaving():
    simulation = told(
        [node("a"), node("b")], running("a", "x", 4, 1), running("b", "y", 4, 2), URGENT, (20, Cordon("a")), until=40
    )
    assert victims(simulation) == {"x"}
    simulation.run()
    assert lives(simulation)["urgent"][:2] == ("b", 70)


def test_nodes_that_no_eviction_can_cure_are_left_alone():
    def only_if_empty(reason):
        return lambda pod, info: (not info.pods, [reason])

    for reason, expected in (("busy", {"low"}), (Incurable("busy"), set())):
        scheduler = GenericScheduler([only_if_empty(reason)], preemption=True)
        assert victims(told([node()], running("n", "low"), URGENT, scheduler=scheduler)) == expected


def test_a_nomination_is_cleared_when_no_node_can_be_cured():
    simulation = told([node()], running("n", "low"), URGENT, (20, Cordon("n")))
    assert (status(simulation, "urgent").state, status(simulation, "urgent").nominated_node) == (State.QUEUED, None)


def test_a_node_that_only_an_extender_refused_yields_no_victims():
    scheduler = GenericScheduler(
        DEFAULT_PREDICATES,
        extenders=[Extender("e", lambda given: FilterResult(given.nodes if given.pod.name == "low" else []))],
        preemption=True,
    )
    simulation = told([node(cpu=8)], running("n", "low"), URGENT, scheduler=scheduler)
    assert (victims(simulation), status(simulation, "urgent").nominated_node) == (set(), None)


def test_a_nominee_s_room_is_held_from_lower_and_equal_priorities_but_not_from_higher():
    def start_of(priority):
        return lives(told([node()], running("n", "low", 3), URGENT, (20, pod("small", 1, priority=priority))))["small"][
            1
        ]

    assert [start_of(priority) for priority in (0, 100, 101)] == [140, 140, 20]


def test_a_node_must_pass_without_its_nominees_too():
    def beside_urgent(pod, info):
        return pod.name != "friend" or any(other.name == "urgent" for other in info.pods), ["alone"]

    scheduler = GenericScheduler([*DEFAULT_PREDICATES, beside_urgent], preemption=True, pass_over=True)
    simulation = told([node()], running("n", "low"), URGENT, (20, pod("friend", 0)), scheduler=scheduler)
    assert lives(simulation)["friend"][1] == 40


def test_deleting_a_nominee_frees_its_room():
    timed = [running("n", "low", 3), URGENT, (20, pod("small", 1)), (30, Delete("default", "urgent"))]
    assert lives(told([node()], *timed))["small"][1] == 30


def test_a_higher_preemptor_clears_lower_nominations_on_its_node():
    simulation = told([node()], running("n", "low"), URGENT, (20, pod("top", 4, priority=200)), until=30)
    assert [status(simulation, name).nominated_node for name in ("urgent", "top")] == [None, "n"]
    simulation.run()
    assert [lives(simulation)[name][1] for name in ("top", "urgent")] == [40, 140]


def test_a_nominee_that_lost_its_room_for_good_holds_none():
    timed = [running("n", "low", 3), URGENT, (20, pod("top", 1, 1000, priority=200)), (50, pod("small", 1))]
    assert lives(told([node()], *timed))["small"][1] == 50


def test_the_preemptor_may_bind_elsewhere():
    timed = [running("a", "low"), (0, pod("brief", 4, 20, priority=200, nodeName="b")), URGENT]
    simulation = told([node("a"), node("b")], *timed)
    assert (lives(simulation)["urgent"][:2], victims(simulation)) == (("b", 20), {"low"})
