import pytest

from capsim.analysis.doubts import Doubt
from capsim.analysis.verdict import judge
from capsim.report.tables import verdict_table
from tests.report.records import COST, FEW, LESS, MANY, MORE, runs, words


@pytest.mark.parametrize(
    ("misses", "costs", "fields", "winner", "doubt"),
    [
        (FEW, LESS, {}, "mine", None),
        (FEW, COST, {}, "mine", None),
        ([0.5, 0.41, 0.62], MORE, {}, "reactive", None),
        (FEW, MORE, {}, None, Doubt.COSTS_MORE),
        ([0.5, 0.41, 0.62], LESS, {}, None, Doubt.COSTS_MORE),
        (FEW, [900, 1150, 1100], {}, None, Doubt.MAY_COST_MORE),
        ([0.1, 0.21, 0.3], LESS, {}, None, Doubt.SPANS_ZERO),
        (MANY, LESS, {}, None, Doubt.SPANS_ZERO),
        ([0.2, 0.1, 0.3], LESS, {}, None, Doubt.NO_SPREAD),
        (FEW, LESS, {"valid": False}, None, Doubt.INVALID),
        (FEW, LESS, {"is_bound": True}, None, Doubt.CLAIRVOYANT),
        (FEW, LESS, {"first_seed": 2}, None, Doubt.UNPAIRED),
        (FEW, LESS, {"overrides": ["workload.service_time=10ms"]}, None, Doubt.OTHER_WORK),
        (FEW, COST, {"overrides": ["workload.cpu_request=4", "workload.cpu_limit=4"]}, None, Doubt.COSTS_MORE),
        (FEW, MORE, {"overrides": ["workload.cpu_request=500m"]}, "mine", None),
        (FEW, LESS, {"overrides": ["prices.cpu=0.01"]}, None, Doubt.OTHER_PRICES),
    ],
)
def test_a_winner_has_fewer_misses_at_no_more_cost_beyond_doubt(misses, costs, fields, winner, doubt):
    records = runs("mine", misses, costs, **fields)[::-1] + runs("reactive", MANY, COST)
    (comparison,) = judge(records).comparisons
    assert (comparison.winner, comparison.doubt) == (winner, doubt)
    assert (f"{winner} wins" if winner else "No winner") in words(records)
    assert ("wins" in words(records)) == bool(winner)


@pytest.mark.parametrize(("seeds", "doubt"), [(1, Doubt.ONE_RUN), (5, Doubt.NO_SPREAD), (6, None)])
def test_identical_differences_count_once_a_sign_test_accepts_them(seeds, doubt):
    records = runs("reactive", [0.3] * seeds, [9] * seeds) + runs("mine", [0.1] * seeds, [8] * seeds)
    assert judge(records).comparisons[0].doubt is doubt


def test_a_handful_of_misses_decides_nothing():
    records = runs("reactive", [0.0008, 0.0009, 0.0008], COST) + runs("mine", [0, 0, 0], LESS)
    assert "No winner: both miss under 0.1 %, though mine costs less." in words(records)


def test_three_modes_are_compared_in_every_pair_and_only_the_winners_are_said():
    records = runs("reactive", MANY, COST) + runs("dear", [0.1, 0.01, 0.2], MORE) + runs("mine", FEW, LESS)
    verdict = judge(records)
    assert [(pair.arm.name, pair.other.name, pair.winner) for pair in verdict.pairs] == [
        ("dear", "reactive", None),
        ("mine", "reactive", "mine"),
        ("mine", "dear", None),
    ]
    assert verdict.comparisons == verdict.pairs[:2]
    assert verdict_table(verdict).details[0].rows[:2] == [  # +500 ± 25 and -102 ± 19 times 0.031611 × 730 / 540
        ["dear vs reactive", "-19.67 ± 1.43", "+21.37 ± 1.06", "none: dear misses less, but costs more"],
        ["mine vs reactive", "-19.00 ± 2.48", "-4.34 ± 0.81", "mine"],
    ]
    assert words(records).startswith("mine wins against reactive: fewer misses at no more cost. More pods")
    assert not verdict_table(judge(records[:6])).details


def test_time_to_capacity_is_not_compared_if_one_never_got_there():
    quick = {"jumps": 2, "jumps_reached": 1, "time_to_capacity_s": 5}
    slow = {"jumps": 2, "jumps_reached": 2, "time_to_capacity_s": 50}
    verdict = judge(runs("reactive", MANY, COST, summary=slow) + runs("mine", FEW, LESS, summary=quick))
    assert verdict.comparisons[0].time_to_capacity is None
    assert ["Jumps met with capacity", "6 of 6", "3 of 6"] in verdict_table(verdict).rows


def test_a_disturbed_host_is_said_with_the_table():
    assert "withheld up to 40%" in words(runs("mine", [0.1], [9], measurements={"host_steal_peak": 0.4}))


def test_a_win_on_other_settings_than_the_baselines_names_them():
    quick = runs("mine", FEW, LESS, overrides=["workload.startup=1s"])
    assert "mine differs from reactive in workload.startup=1s." in words(runs("reactive", MANY, COST) + quick)
    tuned = runs("predictive", FEW, LESS, overrides=["policies.predictive.horizon=9s"])
    assert "differs" not in words(runs("reactive", MANY, COST) + tuned)
