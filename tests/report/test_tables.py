import pytest

from capsim.analysis.statements import verdict_data
from capsim.analysis.verdict import judge
from capsim.report.tables import brief_table, verdict_table
from tests.report.records import COST, FEW, LESS, MANY, SAVES, runs, saving_on_own, with_hpa, with_rival


def test_a_clairvoyant_mode_is_labelled_and_is_not_the_baseline():
    records = runs("seer", FEW, LESS, is_bound=True, caveats=["It knows."]) + runs("mine", MANY, COST)
    table = verdict_table(judge(records))
    assert table.headers == ["", "mine", "seer (clairvoyant)"]
    assert table.sentences.count("It knows.") == 1


def test_an_invalid_run_has_no_difference_at_equal_cost():
    verdict = judge(with_rival(runs("mine", FEW, COST, valid=False), MANY, SAVES))
    assert "×" not in str(verdict_table(verdict))
    assert "points" not in str(verdict_table(verdict))
    (match,) = verdict_data(verdict)["best_rival"]
    assert (match["saving"], match["miss_factor"], match["slo_miss_ratio_change"]) == (None, None, None)
    assert "+11.0" not in str(verdict_table(verdict))


def test_a_mean_of_peaks_has_one_decimal():
    records = runs("mine", FEW[:2], COST[:2]) + runs("mine", [0.1], [9], first_seed=3, summary={"peak_replicas": 11})
    rows = verdict_table(judge(runs("reactive", MANY, COST) + records)).rows
    assert ["Peak replicas", "12", "11.7"] in rows


def test_the_brief_table_has_each_mean_with_half_its_interval():
    table = brief_table(judge(with_rival(runs("mine", [0.10, 0.11, 0.12], COST), [0.2, 0.22, 0.24], SAVES)))
    assert dict(table.rows) == {
        "SLO misses (%)": "11.00 ± 2.48",  # 4.303 × 1 / √3
        "Replica-seconds": "1,100 ± 248",
        "Cost a month": "47.01 ± 10.62",  # 1,100 / 540 pods of one core, at 0.031611 for 730 hours
        "Saving (%)": "+11.0 ± 2.5",
        "Rival's misses (%)": "22.00 ± 4.97",
        "Miss factor": "2.00×",
        "  95 % interval": "2.00 to 2.00",
    }
    assert "simulated" in table.title


def test_each_family_has_its_best_and_the_best_of_all_its_flags():
    (rivals,) = verdict_table(judge(with_rival(with_hpa(runs("mine", FEW, COST), [0.9] * 3), MANY, SAVES))).details
    assert rivals.rows == [
        ["mine", "", "", ""],
        ["  CPU", "CPU 70 %", "60.00", "+16.0 ± 2.5"],
        ["  rate", "rate 70, minReplicas 2", "* 30.00", "* +11.0 ± 2.5"],
        ["  CPU, own behavior", "CPU 70 %, minReplicas 2", "90.00", "-"],
    ]
    assert rivals.sentences[0].endswith("--mode reactive --set hpa.minReplicas=2")


def test_the_two_kinds_of_rival_never_share_a_line():
    verdict = judge(with_hpa(runs("old", FEW, COST), MANY) + with_rival(runs("new", FEW, COST), FEW, SAVES))
    rows = verdict_table(verdict).rows
    assert ["Miss factor", "-", "1.00×"] in rows
    assert ["Miss factor against that HPA", "2.73×", "-"] in rows


def test_churn_and_the_worst_window_are_shown_where_they_are_known():
    records = [
        runs("mine", [0.01], [9], first_seed=seed, overrides=["slo.window=2m"], summary=summary)[0]
        for seed, summary in enumerate({"worst_window_miss_ratio": worst, "pod_starts": 7} for worst in (0.05, 0.07))
    ]
    table = verdict_table(judge(records))
    rows = dict(table.rows)
    assert table.title.endswith("SLO p95 ≤ 250ms in every 2m")
    assert (rows["  in the worst 2m"], rows["SLO met in every window"]) == ("6.00%", "1 of 2 seeds")
    assert rows["Pods started"] == "7"
    assert verdict_data(judge(records))["modes"][0]["meets_slo_in_every_window"] is False
    assert (
        not {"Pods started", "SLO met in every window"} & dict(verdict_table(judge(runs("old", FEW, COST))).rows).keys()
    )


@pytest.mark.parametrize(("settings", "flags"), [({}, ""), ({"knative.min-scale": 4}, " --set knative.min-scale=4")])
def test_the_flags_are_those_of_the_rival_behind_the_saving(settings, flags):
    (rivals,) = verdict_table(judge(saving_on_own(with_rival(runs("mine", FEW, COST), MANY, SAVES), settings))).details
    assert rivals.sentences == [f"To run the best rival behind the saving of mine: --mode reactive{flags}"]
    assert [row[0] for row in rivals.rows] == ["mine", "  rate", "  own autoscaler"]


def test_with_no_saving_the_flags_are_those_at_equal_cost():
    (rivals,) = verdict_table(judge(with_rival(runs("mine", FEW, COST), MANY, None))).details
    assert rivals.sentences == ["To run the best rival at the cost of mine: --mode reactive --set hpa.minReplicas=2"]
