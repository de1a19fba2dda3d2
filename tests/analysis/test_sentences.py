import pytest

from tests.report.records import COST, FEW, LESS, LOSES, MANY, SAVES, runs, with_rival, words


def test_the_saving_comes_first_and_the_factor_second():
    assert words(runs("reactive", MANY, COST) + with_rival(runs("mine", FEW, LESS), MANY, SAVES)).startswith(
        "At the same SLO misses, mine has a saving of +11.0 % (95 %: +8.5 to +13.5), or +5.27 a month, "
        "against the best rival "
        "(rate 70, minReplicas 2). At the same cost, the best rival misses 30.00 %, and mine has 2.73× fewer misses. "
        "mine wins."
    )


@pytest.mark.parametrize("floor", [2, 8])
def test_a_rival_that_does_better_is_said_to_and_so_is_its_hindsight(floor):
    said = words(with_rival(runs("mine", MANY, COST), FEW, LOSES, floor))
    assert "The rival wins." in said
    assert ("a higher minReplicas, which was chosen knowing" in said) == (floor == 8)


def test_the_side_of_the_frontier_is_said():
    assert "It costs less than any rival." in words(with_rival(runs("mine", FEW, COST), None, SAVES))
    assert "it costs less than any CPU-only HPA" in words(runs("mine", FEW, COST, frontier="below"))


def test_a_factor_that_rests_on_the_least_miss_ratio_says_so():
    said = words(with_rival(runs("mine", [0] * 3, COST), MANY, SAVES))
    assert "has at least 300.00× fewer misses." in said
    assert said.startswith("At the same SLO misses (taken as 0.1 %)")
    assert "at least" not in words(with_rival(runs("mine", FEW, COST), MANY, SAVES))


def test_an_interpolated_rival_is_never_passed_off_as_one_setting():
    records = with_rival(runs("mine", FEW, COST), MANY, SAVES)
    for record in records:
        low = record.best_rival.between[0]
        between = (low.model_copy(update={"description": "CPU 65 %"}), low)
        record.best_rival = record.best_rival.model_copy(update={"between": between, "saving_between": between})
    assert "the best rival (near CPU 65 %)." in words(records)


@pytest.mark.parametrize(
    ("worst", "has_room", "fails"), [(0.001, True, False), (0.04, False, False), (0.06, False, True)]
)
def test_room_to_spare_heeds_the_worst_window(worst, has_room, fails):
    fields = {"overrides": ["slo.window=1m"], "summary": {"worst_window_miss_ratio": worst}}
    said = words(runs("reactive", [0.0002], [1000], **fields) + runs("mine", [0.0001], [900], **fields))
    assert ("room to spare" in said, "not in every 1m window, by reactive, mine" in said) == (has_room, fails)


def test_one_seed_says_how_to_get_a_winner():
    assert "--repeats" in words(runs("reactive", [0.3], [10]) + runs("mine", [0.1], [10]))


def test_where_no_mode_misses_more_seeds_are_not_asked_for():
    said = words([*runs("reactive", [0.0002], [1000]), *with_rival(runs("mine", [0.0002], [1000]), [0], [0])])
    assert "mine changes nothing on this load" in said
    assert "No winner: both miss under 0.1 %." in said
    assert "Every mode meets the SLO with room to spare: 5 % of requests may miss it." in said
    assert "--repeats" not in said


def test_larger_pods_in_the_same_number_are_a_change():
    larger = runs("mine", FEW, COST, overrides=["workload.cpu_limit=2", "workload.cpu_request=2"])
    assert "changes nothing" not in words([*runs("reactive", FEW, COST), *larger])


def test_with_a_window_the_saving_is_at_the_worst_and_the_misses_are_the_whole_runs():
    fields = {"overrides": ["slo.window=2m"], "summary": {"worst_window_miss_ratio": 0.004}}
    said = words(with_rival(runs("mine", [0.0005] * 3, COST, **fields), MANY, SAVES))
    assert said.startswith("At the same SLO misses in the worst 2m window, mine has a saving of +11.0 %")
    assert "the best rival misses 30.00 % over the whole run" in said


def test_a_run_that_never_had_a_pod_is_not_blamed_on_the_peak():
    summary = {"time_out_of_slo_s": 60}
    said = words(runs("reactive", [1], [0], summary=summary) + runs("mine", [0.5], [900], summary=summary))
    assert "a cost of +38.46 a month." in said  # 900 / 540 pods at 0.031611 for 730 hours
    assert "reactive never had a pod" in said
    assert "demand is unknown for mine." in said
