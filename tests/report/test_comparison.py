import os
from dataclasses import replace

import pytest

from capsim.records.reading import read_run
from capsim.report.comparison import comparison_figure
from capsim.report.figures import COLOURS
from capsim.scenario.changes import change_scenario


def test_whatever_the_title_the_figure_says_simulated_and_tells_modes_apart_in_grey(csvs):
    figure = comparison_figure([read_run(csv) for csv in csvs], "Costs $5")
    assert figure.get_suptitle() == "Costs $5 (simulated)"
    assert [line.get_linestyle() for line in figure.axes[1].lines[:2]] == ["--", "-"]
    assert list(figure.axes[1].lines[2].get_ydata()) == [250, 250]


@pytest.mark.slow
def test_many_modes_get_panels_of_their_own_on_one_scale_and_a_seer_is_labelled(csvs):
    report = read_run(csvs[0])
    changes = [{"mode": f"m{number}"} for number in range(6)] + [{"mode": "seer", "is_bound": True}]
    reports = [replace(report, record=report.record.model_copy(update=change)) for change in changes]
    reports[3] = replace(reports[3], rows=report.rows.assign(p95_ms=4000.0, ready_replicas=40.0))
    figure = comparison_figure(reports)
    latencies, replicas = figure.axes[2::2], figure.axes[3::2]
    assert [axes.get_title("left") for axes in latencies] == ["m0", "m1", "m2", "m3", "m4", "m5", "seer (clairvoyant)"]
    assert all(axes.get_ylim()[0] < 50 and axes.get_ylim()[1] > 4000 for axes in latencies)
    assert all(axes.get_ylim()[1] >= 40 for axes in replicas)


@pytest.mark.parametrize(("slo", "drawn"), [("p50", "p50"), ("p90", "p95"), ("p99.9", "p99")])
def test_the_latency_that_is_drawn_is_the_nearest_to_the_slos(csvs, slo, drawn):
    report = read_run(csvs[0])
    report.record.scenario = change_scenario(report.record.scenario, {"slo": {slo: "1s"}})
    latency = comparison_figure([report]).axes[1]
    assert latency.get_ylabel() == f"{drawn} latency (ms)"
    assert latency.lines[0].get_ydata().tolist() == report.rows[f"{drawn}_ms"].tolist()


def test_a_title_keeps_no_character_that_cannot_be_drawn(csvs):
    title = os.fsdecode(b"caf\xe9\x1bbar")
    assert comparison_figure([read_run(csvs[0])], title).get_suptitle() == "caf  bar (simulated)"


def variant(report, rows=None, **record):
    return replace(report, rows=report.rows.assign(**rows or {}), record=report.record.model_copy(update=record))


def keys(figure):
    return [text.get_text() for text in figure.legends[0].get_texts() if not text.get_text().startswith("floor")]


def test_the_order_of_the_files_does_not_matter_even_without_records(csvs):
    reports = [replace(read_run(csv), record=None) for csv in reversed(csvs)]
    figure = comparison_figure(reports)
    assert keys(figure) == ["reactive", "predictive"]
    assert [line.get_color() for line in figure.axes[1].lines] == list(COLOURS[:2])


def test_seeds_are_drawn_as_their_median_and_range_and_an_invalid_one_apart(csvs):
    report = read_run(csvs[0])
    seeds = [variant(report, {"ready_replicas": pods}, seed=seed) for seed, pods in enumerate((2.0, 3.0, 10.0), 1)]
    invalid = variant(report, {"ready_replicas": 50.0}, seed=4, valid=False, problems=["pods restarted"])
    figure = comparison_figure([invalid, *seeds], "")
    replicas = figure.axes[2]
    assert [set(line.get_ydata()) for line in replicas.lines] == [{3}, {50}]
    assert [set(band.get_paths()[0].vertices[:, 1]) for band in replicas.collections] == [{2, 10}]
    assert keys(figure) == ["reactive, 3 seeds", "reactive, invalid, seed 4"]
    assert figure.axes[0].get_title("left") == "reactive, invalid, seed 4: pods restarted"
    assert (figure.get_suptitle(), figure.get_figwidth()) == ("Simulated", 3.5)
    assert "median" in figure.texts[-1].get_text()


@pytest.mark.parametrize(
    ("title", "expected"), [(None, "ramp (simulated, seed 3)"), ("ramp, seed 3", "ramp, seed 3 (simulated)")]
)
def test_a_seed_picked_out_of_repeats_is_named_once(csvs, title, expected):
    report = variant(read_run(csvs[0]), seed=3, seeds=[1, 2, 3, 4, 5])
    assert comparison_figure([report], title).get_suptitle() == expected


def test_a_followed_policys_count_is_drawn_within_the_bounds_in_place_of_the_floor(csvs):
    report = read_run(csvs[0])
    scenario = change_scenario(report.record.scenario, {"scaler.delivery": "metric"})
    record = report.record.model_copy(update={"policy": "adaptive", "scenario": scenario})
    rows = report.rows.assign(predicted_replicas=[0.0] + [500.0] * (len(report.rows) - 1))
    figure = comparison_figure([replace(report, record=record, rows=rows)])
    assert figure.legends[0].get_texts()[-1].get_text() == "policy's count"
    assert set(figure.axes[2].lines[-1].get_ydata()) == {scenario.hpa.min_replicas, scenario.hpa.max_replicas}
