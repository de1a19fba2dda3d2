import numpy as np
import pytest

from capsim.analysis.elasticity import Jump, find_jumps, responses
from capsim.records.cost import PodTiming
from tests.report.steps import OLD, steps


def pods(*created, startup=10):
    return [*OLD, *(PodTiming("new", time, ready=time + startup) for time in created)]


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
        pytest.param(pods(130, 160, 175), "0:0", [(30, 30, 10)], id="the HPA alone, in steps"),
        pytest.param(pods(118, 118), "0:2 110:4", [(10, 8, 10)], id="a floor waits for the tick"),
        pytest.param(pods(107, 107), "0:2 110:4", [(7, 0, 10)], id="pods come before the row that shows the wish"),
        pytest.param(pods(96, 96), "0:2 95:4", [(0, 0, 6)], id="ordered ahead, still starting"),
        pytest.param(pods(50, 50), "0:4", [(0, 0, 0)], id="there already"),
        pytest.param(pods(130), "0:4", [], id="never enough"),
        pytest.param(pods(195, 195), "0:0", [], id="enough only after the load has gone"),
    ],
)
def test_time_to_capacity_is_noticing_deciding_and_starting(lives, asked, parts):
    assert list(responses([Jump(100, 100, 4)], steps("0:1 100:4 200:1"), lives, steps(asked), 300)) == parts


def test_each_jump_is_timed_from_its_own_start():
    jumps, demand = [Jump(100, 100, 4), Jump(200, 200, 6)], steps("0:1 100:4 200:6")
    assert list(responses(jumps, demand, pods(120, 120, 205, 220), steps("0:0"), 300)) == [(20, 0, 10), (5, 15, 10)]
