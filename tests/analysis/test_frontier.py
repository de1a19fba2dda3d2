import pytest

from capsim.analysis.frontier import MeanScore, bracket, bracket_misses, frontier

RESULTS = [(3, 0.1), (1, 0.5), (2, 0.5), (3, 0.2), (4, 0.0), (5, 0.0)]
FOUND = {(place,): MeanScore(*result) for place, result in enumerate(RESULTS)}


def test_the_frontier_drops_what_is_beaten_or_merely_equalled():
    assert frontier(FOUND) == [(1,), (0,), (4,)]


@pytest.mark.parametrize(
    ("cost", "sides"), [(0.5, (None, (1,))), (2.5, ((2,), (0,))), (3, ((0,), (4,))), (9, ((5,), None))]
)
def test_a_cost_lies_between_the_best_within_it_and_the_cheapest_beyond_that_is_as_good(cost, sides):
    assert bracket(FOUND, cost, preference=lambda point: point) == sides


@pytest.mark.parametrize(("misses", "sides"), [(0.6, (None, (1,))), (0.3, ((1,), (0,))), (-1, ((4,), None))])
def test_misses_lie_between_the_cheapest_within_them_and_the_one_before_on_the_frontier(misses, sides):
    assert bracket_misses(FOUND, misses) == sides
