"""PodDisruptionBudgets. The cases follow from upstream's rules, which a live test holds them to as well."""

import math

import pytest

from capsim.errors import InputError
from capsim.scheduling import AddBudget, Budget, Drain, Ending, Uncordon, save_workload
from capsim.scheduling.files import read_cluster, read_workload
from capsim.scheduling.pods import LONGEST_TIME
from tests.scheduling.stories import bare_pod, lives, node, pod, status, story, told, workload

KEY = "default/web"


def manifest(name="web", **spec):
    spec = {"selector": {"matchLabels": {"app": "web"}}} | spec
    return {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": name}, "spec": spec}


def budget(name="web", **spec):
    return 0, AddBudget(Budget.from_manifest(manifest(name, **spec)))


def web(name, at=0, startup=0, kind="ReplicaSet", seconds=LONGEST_TIME, cpu=1, **spec):
    owners = [{"kind": kind, "name": "web", "controller": True}] if kind else []
    metadata = {"labels": {"app": "web"}, "annotations": {"simStartupSeconds": str(startup)}, "ownerReferences": owners}
    return at, pod(name, cpu, seconds, metadata=metadata, **spec)


def evictions(*budgets, ready=4, kind="ReplicaSet"):
    """Of four pods, those that are not Ready first."""
    pods = [web(f"p{number}", startup=999 * (number < 4 - ready), kind=kind) for number in range(4)]
    simulation = told([node()], *budgets, *pods, until=10)
    return "".join("y" if simulation.cluster.evict(one, simulation.now) else "-" for one in simulation.cluster.history)


@pytest.mark.parametrize(
    ("spec", "more", "expected"),
    [
        ({"minAvailable": 2}, {}, "yy--"),
        ({"minAvailable": "60%"}, {}, "y---"),
        ({"maxUnavailable": 1}, {}, "y---"),
        ({"maxUnavailable": "30%"}, {}, "yy--"),
        ({"maxUnavailable": 0}, {}, "----"),
        ({}, {}, "----"),
        ({"minAvailable": 2}, {"ready": 2}, "yy--"),
        ({"minAvailable": 3}, {"ready": 2}, "----"),
        ({"minAvailable": 3, "unhealthyPodEvictionPolicy": "AlwaysAllow"}, {"ready": 2}, "yy--"),
        ({"maxUnavailable": "100%"}, {"ready": 0}, "----"),
        ({"minAvailable": 3}, {"kind": None}, "y---"),
        ({"maxUnavailable": 1}, {"kind": None}, "----"),
        ({"minAvailable": 3}, {"kind": "Job"}, "y---"),
        ({"minAvailable": "50%"}, {"kind": "Job"}, "----"),
        ({"minAvailable": 3, "selector": {}}, {}, "y---"),
        ({"minAvailable": 3, "selector": None}, {}, "yyyy"),
    ],
)
def test_what_the_eviction_api_allows(spec, more, expected):
    assert evictions(budget(**spec), **more) == expected


def test_a_pod_under_two_budgets_cannot_be_evicted():
    assert evictions(budget(minAvailable=0), budget("other", minAvailable=0)) == "----"


def test_a_controller_s_scale_is_what_is_expected():
    simulation = told([node()], budget(maxUnavailable=2), *map(web, "abc"), until=10)
    budgets = simulation.cluster.budgets
    assert budgets.spare(KEY, simulation.now) == 2
    budgets.replicas["default/ReplicaSet/web"] = 6
    assert budgets.spare(KEY, simulation.now) == -1


def draining(*timed, **settings):
    there = [web(name, nodeName="a") for name in "pq"]
    return story([node("a"), node("b")], budget(maxUnavailable=1), *there, (10, Drain("a")), *timed, **settings)


@pytest.mark.parametrize(("event_driven", "second"), [(True, 65), (False, 70)])
def test_a_drain_goes_on_at_the_first_retry_after_the_replacement_is_ready(event_driven, second):
    simulation = draining(web("new", at=20, startup=42), event_driven=event_driven)
    simulation.run()
    assert [status(simulation, name).deleted - simulation.start for name in "pq"] == [10, second]


def test_an_uncordon_calls_a_drain_off():
    simulation = draining((15, Uncordon("a")), web("new", at=20))
    simulation.run(1000)
    assert status(simulation, "q").deleted is None


def test_a_drain_that_is_blocked_for_good_says_so_and_keeps_no_clock_going(caplog):
    simulation = draining()
    simulation.run(100)
    assert simulation.cluster.next_eviction == math.inf
    assert simulation.run() is Ending.FINISHED
    assert lives(simulation) == {"p": ("a", 0, 40), "q": ("a", 0, LONGEST_TIME)}
    assert caplog.text.count("The drain of node a is held up by PodDisruptionBudget default/web") == 1


def victims(*timed):
    simulation = told([node("a"), node("b")], *timed, until=20)
    return [one.name for one in simulation.cluster.history if one.status.reason == "Preempted"]


def other(name, host, cpu, priority):
    return 0, pod(name, cpu, priority=priority, nodeName=host)


@pytest.mark.parametrize(
    ("spec", "expected"),
    [({"minAvailable": 0}, "web"), ({"minAvailable": 1}, "other"), ({"minAvailable": 1, "selector": {}}, "web")],
)
@pytest.mark.parametrize("is_beside", [False, True])
def test_preemption_takes_a_higher_priority_before_it_violates_a_budget(spec, expected, is_beside):
    cpu = 2 if is_beside else 4
    there = [web("web", cpu=cpu, nodeName="a"), other("other", "a" if is_beside else "b", cpu, 1)]
    there += [other("top", "b", 4, 99)] * is_beside
    assert victims(budget(**spec), *there, (10, pod("urgent", cpu, priority=9))) == [expected]


def test_preemption_violates_a_budget_when_there_is_no_other_way():
    there = [web("web", cpu=4, nodeName="a"), other("top", "b", 4, 99)]
    assert victims(budget(minAvailable=1), *there, (10, pod("urgent", 4, priority=9))) == ["web"]


def test_the_victims_of_one_turn_use_a_budget_up():
    nodes, there = [node(name) for name in "abc"], [web(name, cpu=4, nodeName=name) for name in "ab"]
    urgent = [(10, pod(name, 4, priority=9)) for name in "xy"]
    simulation = told(nodes, budget(minAvailable=1), *there, other("c", "c", 4, 1), *urgent, until=20)
    assert [status(simulation, name).nominated_node for name in "xy"] == ["a", "c"]


def test_budgets_are_read_beside_nodes_or_pods_and_from_a_saved_workload(file, tmp_path):
    timed, saved = [budget(maxUnavailable=1)], tmp_path / "saved.jsonl"
    exported = manifest(maxUnavailable=1) | {"status": {"disruptionsAllowed": 1}}
    cluster = read_cluster(file([node().as_manifest(), exported]))
    assert (cluster.config.budgets, cluster.notes) == ([timed[0][1].budget], [])
    assert story([], budgets=cluster.config.budgets).cluster.budgets
    assert read_workload(file([bare_pod(), exported]), run_time=1).events[:1] == timed
    save_workload(workload(timed), saved)
    assert read_workload(saved).events == timed


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"minAvailable": 1, "maxUnavailable": 1}, "either minAvailable or maxUnavailable"),
        ({"minAvailable": "half"}, "write it like 2 or 10%"),
        ({"minAvailible": 1}, "Did you mean 'minAvailable'"),
    ],
)
def test_a_mistake_in_a_budget_is_named(file, spec, words):
    with pytest.raises(InputError, match=words):
        read_workload(file([bare_pod(), manifest(**spec)]), run_time=1)
