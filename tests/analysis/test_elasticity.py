import numpy as np
import pytest

from capsim.analysis.elasticity import elasticity, supply_of
from capsim.records.cost import PodTiming
from tests.report.steps import OLD, steps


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
