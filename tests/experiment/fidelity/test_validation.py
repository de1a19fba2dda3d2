"""The simulator against what happened: recorded live runs that it was not calibrated on, and a period of production."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from capsim.cli.commands.validation_output import _winners
from capsim.errors import InputError
from capsim.experiment.fidelity.validation import Contest, simulated_arm, validate_runs
from capsim.inputs.settings_file import read_settings
from capsim.records.reading import read_run
from tests.experiment.fidelity.recorded import EXAMPLES, MACHINE, calibration_record, run_with


def live_runs(scenario):
    return [*EXAMPLES.glob(f"{scenario}-*.csv"), *EXAMPLES.glob(f"fidelity/{scenario}-*.csv")]


@pytest.mark.slow
@pytest.mark.parametrize("scenario", ["steady", "spike", "ramp", "diurnal"])
def test_the_simulator_meets_every_target_on_runs_it_was_not_calibrated_on(scenario):
    runs = validate_runs(live_runs(scenario), read_settings(MACHINE), seeds=30)
    assert {one.record.mode: one.missed_targets for one in runs.agreements} == {"reactive": [], "predictive": []}
    assert [contest.agrees for contest in runs.contests] == [True, True]


@pytest.fixture
def timer_bursts(tmp_path, monkeypatch):
    """The trace is not where the runs name it, but in the current folder."""
    monkeypatch.chdir(tmp_path)
    return Path(shutil.copy(EXAMPLES.parents[1] / "examples/timer-bursts/invocations.csv", "."))


@pytest.mark.slow
def test_a_policy_is_simulated_with_the_history_that_it_had_live(timer_bursts):
    runs = validate_runs(sorted(EXAMPLES.glob("timer-bursts/*-adaptive-*.csv")), {}, seeds=3)
    # In the third, a request took more CPU than the scenario says: see docs/method/results.md.
    assert [one.missed_targets for one in runs.agreements] == [[], [], ["replica_seconds"]]


@pytest.mark.parametrize("change", [Path.unlink, lambda trace: trace.write_text(trace.read_text().replace(",", ",1"))])
def test_a_run_whose_history_is_gone_or_changed_is_refused(timer_bursts, change):
    change(timer_bursts)
    with pytest.raises(InputError, match=r"load.history of 'examples/timer-bursts/invocations.csv', which is gone"):
        validate_runs(sorted(EXAMPLES.glob("timer-bursts/*-adaptive-*seed1.csv")), {}, seeds=1)
    (rival,) = validate_runs(sorted(EXAMPLES.glob("timer-bursts/*-dearer-rival-*seed1.csv")), {}, seeds=1).agreements
    assert rival.simulated.replica_seconds.mean == 7 * 600


def test_a_change_to_the_history_alone_is_refused(cli, timer_bursts):
    scenario = shutil.copy(EXAMPLES.parents[1] / "examples/timer-bursts/timer-bursts.yaml", ".")
    cli("run", scenario, "--mode", "adaptive", "--backend", "sim", "--repeats", 1, "--no-plot", "--out", "made")
    (made,), (live,) = Path("made").glob("*.json"), EXAMPLES.glob("timer-bursts/*-adaptive-*seed1.csv")
    record = json.loads(live.with_suffix(".json").read_text())
    record["load_curve"] = json.loads(made.read_text())["load_curve"]
    Path("run.json").write_text(json.dumps(record))
    run = Path(shutil.copy(live, "run.csv"))
    assert simulated_arm(read_run(run), {}).curve.history.duration == 7 * 86_400
    calls = pd.read_csv(timer_bursts)
    calls.iloc[:1000, 1] = 1
    calls.to_csv(timer_bursts, index=False)
    with pytest.raises(InputError, match="gone or has changed"):
        simulated_arm(read_run(run), {})


@pytest.mark.slow
def test_the_command_gives_the_targets_the_winners_and_a_figure(cli):
    answer = cli("validate", *live_runs("steady"), "--settings", MACHINE, "--repeats", 5, "--json").json
    assert {run["mode"]: run["missed_targets"] for run in answer["runs"]} == {"reactive": [], "predictive": []}
    assert [winner["agrees"] for winner in answer["winners"]] == [True, True]
    assert Path(answer["figure"]).stat().st_size > 10_000


@pytest.mark.slow
@pytest.mark.usefixtures("no_figure", "timer_bursts")
def test_each_pair_of_modes_has_one_line_for_each_measure(cli):
    answer = cli("validate", *EXAMPLES.glob("timer-bursts/*.csv"), "--repeats", 3)
    winners = re.findall(r"Fewer ([\w -]+) on timer-bursts \((.+?)\): live, (.+?);", " ".join(answer.stdout.split()))
    assert sorted(winners) == [  # by the table in docs/method/results.md
        ("SLO misses", "adaptive against dearer-rival", "adaptive"),
        ("SLO misses", "adaptive against rival", "adaptive"),
        ("SLO misses", "dearer-rival against rival", "dearer-rival"),
        (
            "replica-seconds",
            "adaptive against dearer-rival",
            "adaptive in 6 and dearer-rival in 3 of the pairs of runs",
        ),
        ("replica-seconds", "adaptive against rival", "rival"),
        ("replica-seconds", "dearer-rival against rival", "rival"),
    ]


def test_repeats_that_disagree_are_counted():
    pairs = [Contest("spike", ("a", "b"), "replica_seconds", live, None) for live in ("b", "a", "b")]
    assert list(_winners(pairs)) == [
        "Fewer replica-seconds on spike (a against b): live, b in 2 and a in 1 of the pairs of runs; "
        "simulated, the bands overlap."
    ]


@pytest.mark.slow
@pytest.mark.usefixtures("no_figure")
def test_a_wrong_model_misses_the_targets(cli):
    answer = cli("validate", *live_runs("spike"), "--set", "workload.startup=90s", "--repeats", 5)
    assert "spike, predictive misses the target: SLO misses" in answer.stdout


@pytest.mark.slow
@pytest.mark.usefixtures("no_figure")
def test_settings_that_replace_what_a_run_chose_are_named(cli):
    record = calibration_record()
    record["scenario"]["workload"]["startup"] = "45s"
    csv = run_with(record)
    assert "workload.startup=45s" in cli("validate", csv, "--settings", MACHINE, "--repeats", 3).stderr
    assert "workload.startup=45s" in cli("calibrate", csv).stderr


@pytest.mark.slow
@pytest.mark.usefixtures("no_figure")
def test_a_run_that_changed_the_hpas_target_opens_and_is_not_held_to_a_policy_that_does_not(cli):
    adaptive, predictive = sorted((Path(__file__).parents[2] / "runs-0.1").glob("*.csv"))
    assert "CPU target changed to 90 and 200 %" in cli("validate", adaptive, expect=2).stderr
    answer = cli("validate", adaptive, predictive, "--repeats", 3, "--json").json
    assert [run["mode"] for run in answer["runs"]] == ["predictive"]
    assert answer["left_out"] == [str(adaptive)]
    assert cli("calibrate", adaptive, "--json").json["settings"]


@pytest.mark.usefixtures("no_figure")
def test_a_policy_of_another_version_is_not_taken_for_the_same(cli):
    record = calibration_record()
    record["versions"]["capsim"] = "0.0.1"
    [warning] = cli("validate", run_with(record), "--repeats", 3, "--json").json["warnings"]
    assert "predictive ran live in capsim 0.0.1" in warning


@pytest.mark.slow
def test_validate_follows_the_real_replicas(calibrate, cli):
    assert "capsim validate web.yaml" in calibrate().stdout
    right = cli("validate", "web.yaml", "--repeats", 3, "--json").json
    assert right["ready_replicas_error"] < 0.6
    assert Path(right["figure"]).stat().st_size > 10_000


@pytest.mark.slow
@pytest.mark.usefixtures("no_figure")
def test_validate_shows_a_wrong_model(calibrate, cli):
    calibrate()
    wrong = cli("validate", "web.yaml", "--repeats", 3, "--set", "workload.service_time=40ms", "--json").json
    assert wrong["replica_seconds_error"] == pytest.approx(-0.5, abs=0.07)


@pytest.mark.slow
@pytest.mark.usefixtures("no_figure")
def test_a_history_saved_by_a_spreadsheet_with_unknown_replicas_validates_alike(calibrate, cli):
    calibrate()
    command = ("validate", "web.yaml", "--repeats", 3, "--set", "load.duration=30m", "--json")
    history = pd.read_csv("web-history.csv")
    history.loc[5:20, "ready_replicas"] = None
    history.to_csv("web-history.csv", sep=";", decimal=",", index=False, encoding="utf-16")
    assert cli(*command).json["mean_replicas"] == pytest.approx(history.ready_replicas[:61].mean())


def test_a_record_cannot_have_a_module_imported_that_its_run_did_not_use(cli):
    Path("marker.py").write_text("open('imported', 'w').close()")
    for file in (Path(__file__).parents[3] / "reports/examples").glob("spike-reactive-*"):
        shutil.copy(file, f"run{file.suffix}")
    record = json.loads(Path("run.json").read_text())
    for section, exit_code in (
        ({"policies": {"marker:X": {}}}, 0),
        ({"custom_autoscaler": {"kind": "marker:X", "maxReplicas": 3}}, 2),
    ):
        Path("run.json").write_text(json.dumps(record | {"scenario": record["scenario"] | section}))
        cli("validate", "run.csv", "--repeats", 3, expect=exit_code)
    assert not Path("imported").exists()
