import pytest

from capsim.analysis.verdict import Doubt, judge
from capsim.report.tables import verdict_table
from tests.report.records import COST, FEW, LESS, MANY, MORE, runs, with_hpa, words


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
        (FEW, LESS, {"is_bound": True}, None, Doubt.BOUND),
        (FEW, LESS, {"first_seed": 2}, None, Doubt.UNPAIRED),
        (FEW, LESS, {"overrides": ["workload.service_time=10ms"]}, None, Doubt.OTHER_WORK),
        (FEW, COST, {"overrides": ["workload.cpu_request=4", "workload.cpu_limit=4"]}, None, Doubt.OTHER_PODS),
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


def test_a_policy_wins_at_equal_cost():
    records = with_hpa(runs("mine", FEW, COST), MANY, min_replicas=5)
    ((_, match),) = judge(records).equal_cost
    assert (match.winner, match.miss_factor) == ("mine", pytest.approx(0.3 / 0.11))
    assert "(CPU 70 %, minReplicas 5) misses 30.00 %. mine has 2.73× fewer misses" in words(records)
    assert "hindsight" not in words(records)


@pytest.mark.parametrize(
    ("fields", "doubt"),
    [
        ({"backend": "cluster"}, Doubt.SIMULATED_RIVAL),
        ({"is_bound": True}, Doubt.BOUND),
        ({"valid": False}, Doubt.INVALID),
    ],
)
def test_at_equal_cost_too_some_runs_cannot_win(fields, doubt):
    ((_, match),) = judge(with_hpa(runs("mine", FEW, COST, **fields), MANY)).equal_cost
    assert (match.winner, match.doubt) == (None, doubt)


def test_an_hpa_matched_to_the_mean_of_other_seeds_is_not_called_equal():
    records = with_hpa(runs("mine", FEW, COST), MANY)
    for record in records:
        record.equal_cost_hpa = record.equal_cost_hpa.model_copy(update={"replica_seconds": 1100})
    assert judge(records).equal_cost
    assert not judge(records[:2]).equal_cost
    assert "is for other seeds" in words(records[:2])


def test_hpas_from_separate_searches_are_not_pooled():
    first, later = runs("mine", FEW, COST), runs("mine", FEW, COST, first_seed=4)
    assert judge(with_hpa(first, MANY) + with_hpa(later, MANY)).equal_cost
    records = first + with_hpa(later, MANY, target=60)
    assert not judge(records).equal_cost
    assert "is for other seeds" in words(records)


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
