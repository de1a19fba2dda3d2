import itertools
import math

import pytest

from capsim.analysis.frontier import MeanScore
from capsim.autoscalers import Axis
from capsim.control.registry import REACTIVE
from capsim.experiment.search import Measurement, Space, evaluate
from capsim.experiment.tuning.axes import search_space
from capsim.experiment.tuning.surrogate import Finalists, SurrogateSearch
from capsim.experiment.workers import open_workers
from capsim.records.summary import Score
from tests.experiment.arms import arm_of

FLOOR, CEILING = "hpa.minReplicas", "hpa.maxReplicas"


def searched(space, result, budget, seed=1):
    search = SurrogateSearch(space, lambda points: [result(point) for point in points], seed)
    search.spread(budget // 4)
    search.refine(budget, 0.05)
    return search


def cheapest_within(scores):
    return min(cost for cost, misses in scores if misses <= 0.05)


def trade_off(point):
    """Two settings buy fewer misses, with diminishing returns; two have a best value; one does nothing."""
    a, b, c, d, _ = point
    return MeanScore(20 + a + 2 * b + (c - 5) ** 2 / 4, math.exp(-math.sqrt((a + 1) * (b + 1)) / 3 + abs(d - 1) / 4))


FIVE_AXES = Space(tuple(Axis(str(n), range(size), 0, n > 2) for n, size in enumerate((20, 15, 8, 4, 3))))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_under_one_percent_of_a_grid_comes_within_three_percent_of_its_best(seed):
    grid = itertools.product(*(axis.values for axis in FIVE_AXES.axes))
    search = searched(FIVE_AXES, trade_off, 200, seed)
    assert len(search.found) == 200 < FIVE_AXES.size / 100
    assert cheapest_within(search.found.values()) <= 1.03 * cheapest_within(map(trade_off, grid))


@pytest.mark.slow
def test_on_simulated_runs_a_third_of_the_grid_finds_its_best():
    arm = arm_of("diurnal", "load.speedup=3")
    space = Space(search_space(arm.scenario, REACTIVE, arm.curve.peak_rps).axes[:2])
    with open_workers(jobs=1) as workers:

        def score(points):
            return [one.mean for one in evaluate(workers, [(space.apply(point, arm), [0]) for point in points])]

        whole = SurrogateSearch(space, score, 1)
        whole.try_all()
    part = searched(space, whole.found.get, space.size // 3)
    assert len(whole.found) == space.size
    assert cheapest_within(part.found.values()) <= 1.01 * cheapest_within(whole.found.values())


def test_the_seed_alone_decides_what_is_tried():
    first, again, other = (list(searched(FIVE_AXES, trade_off, 40, seed).found) for seed in (1, 1, 2))
    assert first == again != other


def test_a_floor_above_the_ceiling_and_a_refused_point_are_left_out():
    space = Space((Axis(FLOOR, range(1, 21), 0), Axis(CEILING, range(10, 21), 10)))
    found = searched(space, lambda point: None if point[0] == 5 else MeanScore(point[0] + 1, 0.9 ** point[0]), 80).found
    assert all(values[FLOOR] <= values[CEILING] and values[FLOOR] != 6 for values in map(space.values, found))


def test_a_saving_that_needs_several_settings_at_their_lax_ends_at_once_is_found():
    axes = (*(Axis(str(n), range(16), 8, lax=15) for n in range(3)), Axis("policy", range(12), 6))

    def result(point):
        return MeanScore(50 + point[3] if point[:3] == (15, 15, 15) else 100, 0.1 / (1 + point[3]))

    assert cheapest_within(searched(Space(axes), result, 60).found.values()) == 51


def measured(cost, *misses):
    return Measurement({seed: Score(1000, count, cost, 0, count / 1000) for seed, count in enumerate(misses)})


class Table:
    """Given results: by point, the cost, the misses in the search, and those on further seeds."""

    def __init__(self, axes, rows):
        self.space, self.rows = Space(tuple(axes)), rows

    def measure(self, points):
        return [measured(self.rows[point][0], *self.rows[point][2]) for point in points]

    def choice(self):
        search = SurrogateSearch(
            self.space, lambda ps: [MeanScore(self.rows[p][0], self.rows[p][1] / 1000) for p in ps], 1
        )
        search.try_all()
        finalists = Finalists(search, self.measure, 0.05)
        return (best := finalists.choose()), finalists.passes(best)


def test_lucky_and_erratic_points_lose_to_a_dearer_one_that_holds():
    rows = {(n,): (100 + n, 45, (70, 72, 71)) for n in range(5)}
    rows |= {(5,): (110, 20, (5, 48, 30)), (6,): (120, 21, (30, 31, 32)), (7,): (200, 0, (0, 0, 0))}
    assert Table([Axis(FLOOR, range(8), 0)], rows).choice() == ((6,), True)


def test_the_closest_is_named_when_none_holds():
    rows = {(0,): (1, 300, (300, 301, 302)), (1,): (2, 80, (80, 81, 82)), (2,): (3, 90, (90, 91, 92))}
    assert Table([Axis(FLOOR, range(3), 0)], rows).choice() == ((1,), False)


@pytest.mark.parametrize(
    ("key", "cost_unchanged", "is_kept"),
    [("window", 100.5, False), ("window", 103, True), (CEILING, 103, False), (CEILING, 108, True)],
)
def test_a_change_is_kept_only_if_it_pays_and_a_lower_ceiling_must_pay_more(key, cost_unchanged, is_kept):
    failing, holding = (500, (500, 500, 500)), (10, (10, 11, 12))
    rows = {(0, 0): (50, *failing), (0, 1): (51, *failing), (1, 0): (100, *holding), (1, 1): (cost_unchanged, *holding)}
    best, _ = Table([Axis(FLOOR, (1, 2), 0), Axis(key, (10, 20), 1)], rows).choice()
    assert best == (1, 0 if is_kept else 1)
