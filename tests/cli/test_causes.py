"""Causes, called services and queues, from the command to each kind of output."""

import json
from pathlib import Path

import pandas as pd
import pytest
import yaml

import capsim
from capsim.records.reading import read_run
from capsim.report.comparison import comparison_figure
from tests.report.html.saved_runs import TIERS

MESSAGES = ("--set", "queue={}", "--set", "slo={p95: 5s}", "--set", "hpa={minReplicas: 4, maxReplicas: 4}")


@pytest.fixture
def tiers(cli):
    Path("tiers.yaml").write_text(yaml.safe_dump(TIERS))
    return lambda *flags, **expected: cli("run", "tiers.yaml", "--mode", "reactive", "--no-plot", *flags, **expected)


def test_the_json_the_record_and_the_api_agree_on_the_causes_and_the_services(tiers):
    answer = tiers("--repeats", 2, "--json").json
    runs, (mode,) = answer["runs"], answer["verdict"]["modes"]
    for run in runs:
        assert sum(run["miss_causes"].values()) == run["slo_misses"]
        assert sum(one["misses_caused"] for one in run["services"].values()) == run["miss_causes"]["dependency"] > 0
        assert json.loads(Path(run["json"]).read_text())["summary"]["miss_causes"] == run["miss_causes"]
    assert sum(mode["miss_causes"].values()) == pytest.approx(mode["slo_misses"])
    assert sum(one["replica_seconds"] for one in mode["services"].values()) == pytest.approx(
        mode["called_replica_seconds"]
    )
    saved = capsim.read_runs([run["csv"] for run in runs])
    assert list(saved.summary.miss_causes_dependency) == [run["miss_causes"]["dependency"] for run in runs]
    assert saved.verdict.miss_causes_dependency[0] == mode["miss_causes"]["dependency"]
    assert list(saved.services.service) == [*TIERS["services"]] * 2
    assert set(saved.rows.dependency.dropna()) <= set(TIERS["services"])


def test_the_terminal_names_the_service_and_a_gate_takes_a_cause(tiers):
    answer = tiers(
        "--repeats=1", "--details", "--fail-if=miss_causes_dependency>0", "--fail-if=miss_causes_retries>0", expect=3
    )
    assert "come from calls to db (" in answer.stdout
    assert "Give db more capacity" in answer.stdout
    assert "Misses caused" in answer.stdout
    assert "miss_causes_dependency is" in answer.stderr
    assert "miss_causes_retries is" not in answer.stderr


def test_the_figure_shows_scaling_reach_the_called_service_later(tiers):
    (run,) = tiers("--repeats", 1, "--json").json["runs"]
    _, _, front, called = comparison_figure([read_run(Path(run["csv"]))]).axes
    assert called.get_title("left") == "db"  # the cache is of a fixed size, and has no panel
    peaks = [line.get_xdata()[line.get_ydata().argmax()] for line in (front.lines[0], called.lines[0])]
    assert peaks[0] < peaks[1]
    assert called.lines[0].get_ydata().max() == run["services"]["db"]["peak_replicas"]


def test_a_queue_is_told_in_messages_with_its_backlog(cli):
    text = cli("run", "steady", "--mode", "reactive", "--repeats", 1, "--no-plot", "--details", *MESSAGES).stdout
    assert "from arrival to done" in text
    assert "Requests" not in text
    saved = read_run(next(Path("reports").glob("steady-*.csv")))
    # Four pods do 80 of the 120 that come in a second, and have since the warm-up began.
    seconds = saved.record.scenario.load.warmup + 180
    assert saved.record.summary.peak_backlog == pytest.approx(40 * seconds, rel=0.05)
    assert f"{saved.record.summary.peak_backlog:,.0f}" in text
    assert comparison_figure([saved]).axes[-1].lines[0].get_ydata().max() == saved.record.summary.peak_backlog


def test_a_sweep_has_a_column_for_each_cause(cli):
    answer = cli(
        "sweep",
        "steady",
        "--mode",
        "reactive",
        "--vary",
        "hpa.maxReplicas=4,12",
        "--repeats",
        1,
        "--no-plot",
        "--jobs",
        1,
        "--json",
    )
    table = pd.read_csv(answer.json["csv"])
    assert list(table.filter(like="miss_causes_").sum(axis=1)) == list(table.slo_misses)
    assert list(table.miss_causes_ceiling) == [table.slo_misses[0], 0]
