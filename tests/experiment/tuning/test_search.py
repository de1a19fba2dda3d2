import itertools
import math

import pytest

from capsim.control.registry import REACTIVE
from capsim.experiment.tuning.axes import search_space
from capsim.experiment.tuning.measuring import Bench
from capsim.experiment.tuning.search import Estimate, Search, frontier
from capsim.experiment.tuning.space import CEILING, FLOOR, Axis, Space
from capsim.experiment.workers import open_workers
from capsim.scenario.arms import Arm
from tests.experiment.plans import plan_of


def searched(space, result, budget, seed=1):
    search = Search(space, lambda points: [result(point) for point in points], seed)
    search.spread(budget // 4)
    search.refine(budget, 0.05)
    return search


def cheapest_within(estimates):
    return min(cost for cost, misses in estimates if misses <= 0.05)


def trade_off(point):
    """Two settings buy fewer misses, with diminishing returns; two have a best value; one does nothing."""
    a, b, c, d, _ = point
    return Estimate(20 + a + 2 * b + (c - 5) ** 2 / 4, math.exp(-math.sqrt((a + 1) * (b + 1)) / 3 + abs(d - 1) / 4))


FIVE_AXES = Space(tuple(Axis(str(n), range(size), 0, n > 2) for n, size in enumerate((20, 15, 8, 4, 3))))


@pytest.mark.parametrize("seed", range(3))
def test_under_one_percent_of_a_grid_comes_within_three_percent_of_its_best(seed):
    grid = itertools.product(*(axis.values for axis in FIVE_AXES.axes))
    search = searched(FIVE_AXES, trade_off, 200, seed)
    assert len(search.found) == 200 < FIVE_AXES.size / 100
    assert cheapest_within(search.found.values()) <= 1.03 * cheapest_within(map(trade_off, grid))


def test_on_simulated_runs_a_third_of_the_grid_finds_its_best():
    plan = plan_of("diurnal", "load.speedup=3")
    space = Space(search_space(plan.scenario, REACTIVE, plan.curve.peak_rps).axes[:2])
    with open_workers(jobs=1) as workers:
        bench = Bench(workers, Arm(REACTIVE, plan), space)
        whole = Search(space, lambda points: bench.estimate(points, range(1)), 1)
        whole.try_all()
    part = searched(space, whole.found.get, space.size // 3)
    assert len(whole.found) == space.size
    assert cheapest_within(part.found.values()) <= 1.01 * cheapest_within(whole.found.values())


def test_the_seed_alone_decides_what_is_tried():
    first, again, other = (list(searched(FIVE_AXES, trade_off, 40, seed).found) for seed in (1, 1, 2))
    assert first == again != other


def test_a_floor_above_the_ceiling_and_a_refused_point_are_left_out():
    space = Space((Axis(FLOOR, range(1, 21), 0), Axis(CEILING, range(10, 21), 10)))
    found = searched(space, lambda point: None if point[0] == 5 else Estimate(point[0] + 1, 0.9 ** point[0]), 80).found
    assert all(values[FLOOR] <= values[CEILING] and values[FLOOR] != 6 for values in map(space.values, found))


def test_the_frontier_drops_what_is_beaten_or_merely_equalled():
    found = {(0,): (3, 0.1), (1,): (1, 0.5), (2,): (2, 0.5), (3,): (3, 0.2), (4,): (4, 0.0), (5,): (5, 0.0)}
    assert frontier({point: Estimate(*result) for point, result in found.items()}) == [(1,), (0,), (4,)]


def test_a_saving_that_needs_several_settings_at_their_lax_ends_at_once_is_found():
    axes = (*(Axis(str(n), range(16), 8, lax=15) for n in range(3)), Axis("policy", range(12), 6))

    def result(point):
        return Estimate(50 + point[3] if point[:3] == (15, 15, 15) else 100, 0.1 / (1 + point[3]))

    assert cheapest_within(searched(Space(axes), result, 60).found.values()) == 51
