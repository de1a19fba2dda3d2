"""On landscapes whose best point is known from a formula, or from trying every point."""

import math
from itertools import product
from random import Random

import pytest

from capsim.analysis.frontier import MeanScore
from capsim.autoscalers.contract import Axis
from capsim.experiment.descent import Descent, Goal
from capsim.experiment.search import Lever, Space
from capsim.experiment.workers.plans import pause

TARGET = Lever(0, 1)
SPACE = Space(
    (
        Axis("target", range(10, 86), 50, is_target=True),
        Axis("hpa.minReplicas", range(2, 41), 0),
        Axis("window", range(9), 5, lax=0),
        Axis("rate", range(4), 3, is_minor=True),
    )
)


def valley(point):
    """A longer window and a higher floor both remove misses, up to a point for less than the target does."""
    target, floor, window, rate = SPACE.values(point).values()
    pods = math.hypot(1000 / target, floor / 2) * (1 + window**2 / 200) * (1 + (rate - 1) ** 2 / 100)
    return MeanScore(pods, min(1, math.exp((target - 90) / 8 - window / 6 - floor / 15)))


def descent(landscape, space=SPACE, delays=None, pod_cost=1, **more):
    async def measure(points):
        for _ in range(delays.randrange(4) if delays else 0):
            await pause()
        return [landscape(point) for point in points]

    return Descent(space, measure, pod_cost, **more)


def finish(plan):
    while True:
        try:
            plan.send(None)
        except StopIteration as end:
            return end.value


EVERY = [valley(point) for point in product(*(range(len(axis.values)) for axis in SPACE.axes))]


@pytest.mark.parametrize("misses", [0.05, 0.01, 0.001])
def test_a_thousandth_of_the_grid_gives_its_cheapest_point_within_two_percent(misses):
    search = descent(valley, prices=[0] * 4)
    best = finish(search.search(Goal(misses), SPACE.starts, 100))[0]
    assert search.spent < 120
    assert valley(best.safe).slo_miss_ratio <= misses
    assert valley(best.safe).cost <= 1.02 * min(cost for cost, missed in EVERY if missed <= misses)


def test_at_a_cost_it_finds_the_fewest_misses():
    best = finish(descent(valley).search(Goal(cost=20), SPACE.starts, 100))[0]
    assert valley(best.lean).cost <= 20 < valley(best.safe).cost
    assert math.exp(best.worth) <= 1.05 * min(missed for cost, missed in EVERY if cost <= 20)


@pytest.mark.parametrize("price", [2**-40, 2**30])
@pytest.mark.parametrize("goal", [Goal(0.01), Goal(cost=20)], ids=["misses", "cost"])
def test_the_currency_has_no_say(goal, price):
    usual = descent(valley)
    priced = descent(lambda point: valley(point)._replace(cost=valley(point).cost * price), pod_cost=price)
    finish(usual.search(goal, SPACE.starts, 60))
    finish(priced.search(goal._replace(cost=goal.cost and goal.cost * price), SPACE.starts, 60))
    assert list(priced.found) == list(usual.found)


def in_nodes(point):
    """Each holds four pods."""
    return valley(point)._replace(cost=4 * math.ceil(valley(point).cost / 4))


@pytest.mark.parametrize(("misses", "steps_lost"), [(0.05, 0), (0.01, 0), (0.001, 1)])
def test_where_cost_moves_in_steps_it_gets_within_one_of_the_lowest_and_takes_the_safest_target(misses, steps_lost):
    """At 0.001 the lowest step has room for hardly any shape, and no move on the step above shows the way there."""
    search = descent(in_nodes, prices=[0] * 4)
    best = finish(search.search(Goal(misses), SPACE.starts, 100))[0].safe
    least = in_nodes(best).cost
    assert least <= min(4 * math.ceil(cost / 4) for cost, missed in EVERY if missed <= misses) + 4 * steps_lost
    safest = min(place for place in range(76) if in_nodes((place, *best[1:])).cost <= least)
    assert finish(search.safest_within(least, best, TARGET)) == (safest, *best[1:])


@pytest.mark.parametrize("start", [0, 33, 75])
def test_a_lever_settles_between_neighbours_in_a_few_runs(start):
    search = descent(valley)
    safe, lean, *_ = finish(search.settle(Goal(0.02), (start, 0, 5, 3), TARGET))
    assert valley(safe).slo_miss_ratio <= 0.02 < valley(lean).slo_miss_ratio
    assert (lean[0] - safe[0], search.spent <= 6) == (1, True)


def test_a_lever_that_ends_before_the_goal_leaves_one_side_open():
    assert finish(descent(valley).settle(Goal(1e-9), SPACE.origin, TARGET))[:2] == (None, (0, 0, 5, 3))
    assert finish(descent(valley).settle(Goal(0.9), SPACE.origin, TARGET))[:2] == ((75, 0, 5, 3), None)


def test_only_safer_leaves_a_point_that_meets_the_goal_where_it_is():
    assert finish(descent(valley).settle(Goal(0.9), SPACE.origin, TARGET, only_safer=True)).safe == SPACE.origin


def test_a_change_that_saves_less_than_its_price_is_not_made():
    """The best rate saves 4 %."""
    rates = [
        finish(descent(valley, prices=[0, 0, 0, price]).search(Goal(0.05), SPACE.starts, 100))[0] for price in (0, 0.05)
    ]
    assert [best.safe[3] for best in rates] == [1, 3]


def test_a_combination_that_cannot_run_is_left_out():
    search = descent(lambda point: None if point[2] < 3 else valley(point))
    assert all(shape.point[2] >= 3 for shape in finish(search.search(Goal(0.05), SPACE.starts, 60)))


def test_the_order_in_which_runs_end_has_no_say():
    searches = [descent(valley, delays=Random(seed)) for seed in range(4)]
    shapes = [finish(search.search(Goal(0.01), SPACE.starts, 80)) for search in searches]
    assert all(list(search.found) == list(searches[0].found) for search in searches)
    assert shapes == shapes[:1] * 4
