import base64
import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from capsim.analysis.timelines import name_arms
from capsim.records.reading import RunFiles, read_run
from capsim.report.html.chart_data import chart_data
from tests.report.html.saved_runs import PREDICTIVE, REACTIVE, copy_run


def run_of(mode="mine", **columns):
    rows = pd.DataFrame(columns).assign(mode=mode)
    if "elapsed_s" not in rows:
        rows["elapsed_s"] = 5.0 * (rows.index + 1)
    return RunFiles(Path("run.csv"), rows, None)


def unpacked(drawn):
    return json.loads(gzip.decompress(base64.b64decode(drawn["packed"])))


def data_of(mode="mine", **columns):
    """What the script gets for one run that has these columns."""
    (view,) = chart_data(name_arms([run_of(mode, **columns)]))["views"]
    return unpacked(view["runs"][0])


@pytest.mark.slow
def test_a_day_keeps_every_row_and_a_month_keeps_its_peak_and_its_gap():
    latencies = np.random.default_rng(1).uniform(50, 60, 30 * 17_280)
    day = data_of(p95_ms=latencies[:17_280])["lines"]["latency"]
    assert (day["values"], day["stretch"]) == (latencies[:17_280].tolist(), 0)

    latencies[300_001], latencies[1000:2000] = 4000, np.nan
    month = data_of(p95_ms=latencies)["lines"]["latency"]
    assert month["stretch"] == 260
    assert len(month["times"]) <= 20_002
    assert month["times"][month["values"].index(4000)] == 5 * 300_002
    assert None in month["values"]


def test_a_count_of_pods_is_kept_as_its_changes_and_unknown_is_not_zero():
    line = data_of(ready_replicas=[2, 2, None, None, 2, 0, 0, 0])["lines"]["ready"]
    assert list(zip(line["times"], line["values"], strict=True)) == [(5, 2), (15, None), (25, 2), (30, 0), (40, 0)]


def test_missing_rows_are_a_gap():
    line = data_of(elapsed_s=[5.0, 10, 40, 42], p95_ms=[1, 2, 3, 4])["lines"]["latency"]
    assert (line["times"], line["values"]) == ([5, 10, 15, 35, 40, 42], [1, 2, None, None, 3, 4])


def test_a_decision_is_a_change_from_the_last_known_value():
    run = data_of(
        floor_replicas=[2, 2, 5, None, 5, 5],
        desired_replicas=[None, 2, 2, None, 5, 4],
        cpu_target_percent=[None, None, None, None, 60, 90],
        policy_reason=["quiet", "quiet", "a burst", None, None, "backstop"],
        reason=list("abcdef"),
    )
    assert run["decisions"] == [
        [5, ["minReplicas at 2"], "quiet", "a", False],
        [10, ["desired at 2"], "quiet", "b", False],
        [15, ["minReplicas 2 → 5"], "a burst", "c", False],
        [25, ["desired 2 → 5", "CPU target at 60\xa0%"], "", "e", False],
        [30, ["desired 5 → 4", "CPU target 60 → 90\xa0%"], "backstop", "f", True],
    ]


def test_advice_that_was_only_recorded_is_not_given_as_a_reason():
    run = data_of("reactive", desired_replicas=[2], policy_reason=["wants 9"], reason=["within tolerance"])
    assert run["decisions"] == [[5, ["desired at 2"], "", "within tolerance", False]]


def test_the_worst_minutes_are_of_separate_incidents_and_a_minute_has_each_new_reason():
    misses = np.repeat([0, 5, 9, 8, 0, 1, 0, 3, 3, 0, 2], 12)
    run = data_of(slo_misses=misses, requests=10, reason=["quiet"] * 30 + ["waiting"] * 102)
    assert run["worst"] == [2, 7, 10]
    assert run["minutes"]["2"] == {
        "misses": 108,
        "requests": 120,
        "reasons": [[125, "", "quiet"], [155, "", "waiting"]],
    }
    assert data_of(slo_misses=[0, 0])["worst"] == data_of(p95_ms=[1])["worst"] == []


def test_each_run_is_in_one_view_under_the_name_that_the_verdict_gives_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    csvs = [
        copy_run(PREDICTIVE, "orphan"),
        copy_run(PREDICTIVE, "killed", summary=None, status="running"),
        copy_run(PREDICTIVE, "again"),
        copy_run(REACTIVE, "second", seed=2),
        copy_run(REACTIVE, "first"),
        copy_run(REACTIVE, "roomy", scenario={"hpa": {"minReplicas": 6, "maxReplicas": 12}}),
    ]
    for number, csv in enumerate(csvs):  # to know each run by
        pd.read_csv(csv).assign(p95_ms=number).to_csv(csv, index=False)
    Path("orphan.json").unlink()
    data = chart_data(name_arms([read_run(csv) for csv in csvs]))

    def files(view):
        numbers = {run["arm"]: int(unpacked(run)["lines"]["latency"]["values"][0]) for run in view["runs"]}
        return {data["arms"][arm]["name"]: csvs[number].stem for arm, number in numbers.items()}

    assert {view["label"]: files(view) for view in data["views"]} == {
        "seed 1": {"reactive #1": "first", "reactive #2": "roomy", "predictive": "again"},
        "seed 1, run 2": {"predictive": "killed"},
        "seed 2": {"reactive #1": "second", "predictive": "orphan"},
    }


def test_more_arms_than_colours_still_differ():
    arms = chart_data(name_arms([run_of(f"arm {number}", p95_ms=[1]) for number in range(14)]))["arms"]
    assert len({(arm["colour"], *arm["dashes"]) for arm in arms}) == 14
