import pytest

from capsim.experiment.tuning.confirming import Finals
from capsim.experiment.tuning.measuring import Measurement, Standing
from capsim.experiment.tuning.search import Estimate, Search
from capsim.experiment.tuning.space import CEILING, FLOOR, Axis, Space
from capsim.records.summary import Score


def measured(cost, *misses):
    return Measurement([Score(1000, count, cost) for count in misses])


@pytest.mark.parametrize(
    ("misses", "standing"),
    [((30, 40, 35), Standing.MEETS), ((30, 60, 45), Standing.UNCLEAR), ((49, 53, 51), Standing.FAILS)],
)
def test_meeting_the_slo_takes_the_whole_interval(misses, standing):
    assert measured(1, *misses).standing(0.05) is standing


class Table:
    """A bench whose results are given: by point, the cost, the misses in the search, and those on further seeds."""

    def __init__(self, axes, rows):
        self.space, self.rows = Space(tuple(axes)), rows

    def measure(self, points, seeds):
        return [measured(self.rows[point][0], *self.rows[point][2]) for point in points]

    def choice(self):
        search = Search(self.space, lambda ps: [Estimate(self.rows[p][0], self.rows[p][1] / 1000) for p in ps], 1)
        search.try_all()
        finals = Finals(self, search, range(3), 0.05)
        return (best := finals.choose()), finals.passes(best)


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
