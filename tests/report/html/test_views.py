from pathlib import Path

from capsim.records.reading import read_run
from capsim.report.html.runs import name_arms
from capsim.report.html.views import arm_styles, group_by_seed
from tests.report.html.saved_runs import PREDICTIVE, REACTIVE, copy_run, run_of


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
    Path("orphan.json").unlink()
    views = group_by_seed(name_arms([read_run(csv) for csv in csvs]))
    assert {view.label: {arm: run.path.stem for arm, run in view.runs.items()} for view in views} == {
        "seed 1": {"reactive #1": "first", "reactive #2": "roomy", "predictive": "again"},
        "seed 1, run 2": {"predictive": "killed"},
        "seed 2": {"reactive #1": "second", "predictive": "orphan"},
    }


def test_more_arms_than_colours_still_differ():
    styles = arm_styles([run_of(f"arm {number}", p95_ms=[1]) for number in range(14)])
    assert len({(style.colour, *style.dashes) for style in styles.values()}) == 14
