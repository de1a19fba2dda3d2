import pytest

from capsim.analysis.verdict import PLAIN_HPA, judge
from tests.report.records import COST, FEW, MANY, runs, with_hpa, words


@pytest.mark.parametrize("floor", [2, 8])
def test_a_plain_hpa_that_does_better_is_said_to_and_so_is_its_hindsight(floor):
    records = with_hpa(runs("mine", MANY, COST), FEW, min_replicas=floor)
    assert judge(records).equal_cost[0].rival.winner == PLAIN_HPA
    assert "The plain HPA wins at equal cost." in words(records)
    assert ("a floor fixed in hindsight" in words(records)) == (floor == 8)


def test_the_side_of_the_frontier_is_said():
    assert "it costs less than any plain HPA" in words(runs("mine", FEW, COST, frontier="below"))


def test_a_factor_that_rests_on_the_least_miss_ratio_says_so():
    assert "300.00× fewer misses if under 0.1 % counts as 0.1 %" in words(with_hpa(runs("mine", [0] * 3, COST), MANY))
    assert "counts as" not in words(with_hpa(runs("mine", FEW, COST), MANY))


def test_an_interpolated_hpa_is_never_passed_off_as_one_setting():
    records = with_hpa(runs("mine", FEW, COST), MANY)
    for record in records:
        low = record.equal_cost_hpa.between[0]
        between = (low, low.model_copy(update={"target": 65, "min_replicas": 3}))
        record.equal_cost_hpa = record.equal_cost_hpa.model_copy(update={"between": between})
    assert "(interpolated between CPU 70 %, minReplicas 2 and CPU 65 %, minReplicas 3)" in words(records)


def test_one_seed_says_how_to_get_a_winner():
    assert "--repeats" in words(runs("reactive", [0.3], [10]) + runs("mine", [0.1], [10]))


def test_where_no_mode_misses_more_seeds_are_not_asked_for():
    said = words([*runs("reactive", [0.0002], [1000]), *with_hpa(runs("mine", [0.0002], [1000]), [0])])
    assert "mine changes nothing on this load" in said
    assert "No winner: both miss under 0.1 %." in said
    assert "Every mode meets the SLO with room to spare: 5 % of requests may miss it." in said
    assert "--repeats" not in said


def test_larger_pods_in_the_same_number_are_a_change():
    larger = runs("mine", FEW, COST, overrides=["workload.cpu_limit=2", "workload.cpu_request=2"])
    assert "changes nothing" not in words([*runs("reactive", FEW, COST), *larger])
