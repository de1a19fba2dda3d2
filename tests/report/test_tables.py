from capsim.analysis.statements import verdict_data
from capsim.analysis.verdict import judge
from capsim.report.tables import brief_table, verdict_table
from tests.report.records import COST, FEW, LESS, MANY, runs, with_hpa


def test_a_clairvoyant_mode_is_labelled_and_is_not_the_baseline():
    records = runs("seer", FEW, LESS, is_bound=True, caveats=["It knows."]) + runs("mine", MANY, COST)
    table = verdict_table(judge(records))
    assert table.headers == ["", "mine", "seer (clairvoyant)"]
    assert table.sentences.count("It knows.") == 1


def test_an_invalid_run_has_no_difference_at_equal_cost():
    verdict = judge(with_hpa(runs("mine", FEW, COST, valid=False), MANY))
    assert "×" not in str(verdict_table(verdict))
    assert "points" not in str(verdict_table(verdict))
    (match,) = verdict_data(verdict)["equal_cost"]
    assert (match["miss_factor"], match["slo_miss_ratio_change"]) == (None, None)


def test_a_mean_of_peaks_has_one_decimal():
    records = runs("mine", FEW[:2], COST[:2]) + runs("mine", [0.1], [9], first_seed=3, summary={"peak_replicas": 11})
    rows = verdict_table(judge(runs("reactive", MANY, COST) + records)).rows
    assert ["Peak replicas", "12", "11.7"] in rows


def test_the_brief_table_has_each_mean_with_half_its_interval():
    table = brief_table(judge(with_hpa(runs("mine", [0.10, 0.11, 0.12], [1000, 1100, 1200]), [0.2, 0.22, 0.24])))
    assert dict(table.rows) == {
        "SLO misses (%)": "11.00 ± 2.48",  # 4.303 × 1 / √3
        "Replica-seconds": "1,100 ± 248",
        "Plain HPA (%)": "22.00 ± 4.97",
        "Miss factor": "2.00×",
        "  95 % interval": "2.00 to 2.00",
    }
    assert "simulated" in table.title
