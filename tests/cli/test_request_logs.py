"""A log's own times reach every command that simulates it."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from capsim.experiment.tuning.planning import split
from capsim.inputs.layers import load_scenario
from capsim.inputs.loads import load_curve
from capsim.scenario import stamps
from tests.experiment.arms import arm_of
from tests.experiment.workers.builders import resumed, runs_of
from tests.inputs.traces.builders import START, table
from tests.scenario.test_log_replay import BURSTS, sent

RUN = ("run", "logs/bursts.csv", "--set=hpa.maxReplicas=2", "--mode=reactive", "--repeats=1", "--no-plot", "--json")


@pytest.fixture
def saved(cli):
    Path("logs").mkdir()
    shutil.copy(BURSTS, "logs")
    (run,) = cli(*RUN).json["runs"]
    stamps.in_use.clear()  # as in another process
    return run


def test_a_saved_run_is_simulated_again_on_the_same_requests_wherever_the_log_is(cli, saved):
    record = json.loads(Path(saved["json"]).read_text())
    assert record["scenario"]["load"]["arrivals"] == "logged"
    assert len(json.dumps(record["load_curve"])) < 1000
    Path("logs/bursts.csv").rename("bursts.csv")
    (run,) = cli("compare", saved["csv"], "--equal-cost", "--jobs=1", "--json").json["runs"]
    assert run["equal_cost_hpa"]["slo_miss_ratio"] == pytest.approx(saved["slo_miss_ratio"])


@pytest.mark.parametrize("change", ["deleted", "edited"])
def test_without_its_log_a_saved_run_opens_but_is_not_simulated(cli, saved, change):
    log = Path("logs/bursts.csv")
    log.unlink() if change == "deleted" else log.write_text(log.read_text().replace("20.036Z", "20.037Z"))
    assert cli("compare", saved["csv"], "--json").json["runs"][0]["requests"] == 750
    assert "gone or has changed" in cli("compare", saved["csv"], "--equal-cost", "--jobs=1", expect=2).stderr


def test_a_record_that_lacks_the_unit_of_its_logs_times_is_simulated_again(cli):
    Path("log.csv").write_text("time\n" + "".join(f"{at * at / 100}\n" for at in range(99)))
    (run,) = cli("run", "log.csv", *RUN[2:], "--set=load.time_unit=s").json["runs"]
    Path(run["json"]).write_text(Path(run["json"]).read_text().replace('"time_unit": "s"', '"time_unit": null'))
    stamps.in_use.clear()
    assert cli("compare", run["csv"], "--equal-cost", "--jobs=1", "--json").json["runs"][0]["requests"] == 99


def test_logs_with_the_same_minutes_are_different_loads(cli, saved):
    plan = arm_of("logs/bursts.csv")
    Path("logs/bursts.csv").write_text(BURSTS.read_text().replace(":21.", ":41."))
    other = load_curve(plan.scenario)
    assert other.rates.tolist() == plan.curve.rates.tolist()
    assert [resumed(runs_of(one)) for one in (plan, plan, replace(plan, curve=other))] == [0, 2, 0]
    (run,) = cli(*RUN, "--seed=2").json["runs"]
    assert "their loads differ" in cli("compare", saved["csv"], run["csv"], expect=2).stderr


def test_tune_splits_a_trace_whose_short_gap_is_large_in_one_part(tmp_path):
    (path := tmp_path / "a.csv").write_text(table("rps", [20] * 100 + [""] * 10 + [20] * 10))
    scenario = load_scenario(path)
    searched, later, _ = split(scenario, load_curve(scenario), 0.3)
    assert searched.curve.duration + later.curve.duration == 7200


def test_tune_splits_a_log_between_its_requests(tmp_path):
    times = [60 * minute + 20 + n / 64 for minute in range(20) for n in range(100 + minute)]
    (path := tmp_path / "log").write_text("".join(f"{START + time}\n" for time in times))
    scenario = load_scenario(path)
    searched, later, _ = split(scenario, load_curve(scenario), 0.3)
    assert [*sent(searched.curve), *sent(later.curve)] == pytest.approx(times, abs=1e-5)
