import numpy as np
import pytest

from capsim.analysis.elasticity import Jump, Steps, elasticity, find_jumps, responses, supply_of
from capsim.records.cost import PodTiming

OLD = [PodTiming("old", -70, ready=-60)] * 2


def steps(text):
    return Steps.of(*np.array([pair.split(":") for pair in text.split()], dtype=float).T)


def pods(*created, startup=10):
    return [*OLD, *(PodTiming("new", time, ready=time + startup) for time in created)]


def test_the_worked_example():
    supply, demand = steps("0:1 2:2 3:1 5:3 9:7 11:6 12:8 14:2"), steps("0:1 7:5 16:3 17:2 19:4")
    assert elasticity(supply, demand, 20) == pytest.approx((13 / 20, 16 / 20, 6 / 20, 8 / 20, (17 - 9) / 20 * 60))


def test_supply_is_pods_from_ready_until_deleted():
    lives = [
        PodTiming("a", 1, ready=4, deleted=8, gone=10),
        PodTiming("b", 2, deleted=3),
        PodTiming("c", 2, ready=5, gone=6),
    ]
    assert np.array(supply_of([*OLD, *lives])).tolist() == [[0, 4, 5, 6, 8], [2, 3, 4, 3, 2]]


@pytest.mark.parametrize(
    ("rates", "jumps"),
    [
        ([10, 10, 120, 120, 10, 60], [(10, 10, 12), (25, 25, 6)]),
        ([10, 40, 80, 120, 120], [(5, 15, 12)]),
        ([120, 120, 10], []),
        ([100, 130], []),  # under a half more
        ([10, 20], []),  # one pod more
        (np.linspace(10, 120, 49), []),  # over four minutes
    ],
)
def test_a_jump_is_a_short_steep_climb_that_needs_more_pods(rates, jumps):
    rates = np.array(rates, dtype=float)
    assert find_jumps(5.0 * np.arange(len(rates)), rates, np.ceil(rates / 10)) == jumps


@pytest.mark.parametrize(
    ("lives", "asked", "parts"),
    [
        pytest.param(pods(130, 160, 175), "0:0", [(30, 30, 0, 10)], id="the HPA alone, in steps"),
        pytest.param(pods(118, 118), "0:2 110:4", [(10, 8, 0, 10)], id="a floor waits for the tick"),
        pytest.param(pods(107, 107), "0:2 110:4", [(7, 0, 0, 10)], id="pods come before the row that shows the wish"),
        pytest.param(pods(96, 96), "0:2 95:4", [(0, 0, 0, 6)], id="ordered ahead, still starting"),
        pytest.param(pods(50, 50), "0:4", [(0, 0, 0, 0)], id="there already"),
        pytest.param(pods(130), "0:4", [], id="never enough"),
        pytest.param(pods(195, 195), "0:0", [], id="enough only after the load has gone"),
    ],
)
def test_time_to_capacity_is_noticing_deciding_and_starting(lives, asked, parts):
    assert list(responses([Jump(100, 100, 4)], steps("0:1 100:4 200:1"), lives, steps(asked), 300)) == parts


def test_each_jump_is_timed_from_its_own_start():
    jumps, demand = [Jump(100, 100, 4), Jump(200, 200, 6)], steps("0:1 100:4 200:6")
    assert list(responses(jumps, demand, pods(120, 120, 205, 220), steps("0:0"), 300)) == [
        (20, 0, 0, 10),
        (5, 15, 0, 10),
    ]


def test_the_wait_for_a_node_is_that_of_the_pod_that_completes_capacity():
    late = PodTiming("late", created=120, bound=180, ready=190)
    found = responses([Jump(100, 100, 4)], steps("0:1 100:4"), [*pods(120), late], steps("0:0"), 300)
    assert list(found) == [(20, 0, 60, 10)]
