import pytest

from capsim.scheduling import Annotate, State, create_scheduler
from tests.scheduling.stories import hosts, lives, node, pod, status, table, told, why_pending

KEY = "scheduling.example.com/maintenance-start"


@pytest.mark.parametrize(("name", "expected"), [("kube", "abab"), ("classic", "abab"), ("bin-pack", "aaab")])
def test_spreading_and_packing(name, expected):
    pods = [(0, pod(f"p{number}", 1, memory="2Gi")) for number in range(4)]
    simulation = told([node("a", 3, "6Gi"), node("b", 3, "6Gi")], *pods, scheduler=create_scheduler(name))
    assert hosts(simulation) == list(expected)


def announcing(name, start, **size):
    return node(name, annotations={KEY: start}, **size)


def test_it_is_the_only_score_and_refuses_from_30_minutes():
    times = {"past": "07:00", "cutoff": "08:30", "31": "08:31", "60": "09:00", "195": "11:15", "300": "13:00"}
    nodes = [announcing(name, f"2030-03-01T{time}:00Z") for name, time in times.items()]
    ranked = create_scheduler("maint").rank(pod(), table(*nodes, node("none", cpu=1)))
    assert ranked == {"31": 0, "60": 9, "195": 50, "300": 81, "none": 100}


@pytest.mark.parametrize("value", ["tomorrow", ""])
def test_an_unparsable_value_rejects_only_its_node(value):
    nodes, pods = [announcing("a", value), node("b")], [(0, pod("free")), (0, pod(nodeName="a"))]
    simulation = told(nodes, *pods, scheduler=create_scheduler("maint"))
    assert hosts(simulation) == ["b", None]
    assert f"{value!r} is not an RFC 3339 time" in why_pending(simulation)


def test_a_refused_pod_keeps_its_status_preempts_nothing_and_runs_once_the_annotation_goes():
    timed = [(0, pod("low", 2, 9000)), (600, pod("p", 2, priority=9)), (600, pod("big", 4, priority=5))]
    timed += [(700, Annotate("n", {"other": "change"})), (900, Annotate("n", {KEY: None}))]
    nodes = [announcing("n", "2030-03-01T08:35:00Z")]
    simulation = told(nodes, *timed, scheduler=create_scheduler("maint"), until=610)
    assert why_pending(simulation).endswith("1 node will start maintenance at 2030-03-01T08:35:00Z.")
    version = status(simulation).version
    simulation.run(until=900)
    assert (status(simulation).version, status(simulation, "low").state) == (version, State.RUNNING)
    simulation.run()
    assert lives(simulation)["p"] == ("n", 900, 1000)
