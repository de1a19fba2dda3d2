"""The simulator against recorded live runs: calibrated on one, and held to all the others."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

EXAMPLES = Path(__file__).parents[2] / "reports/examples"
(CALIBRATION_RUN,) = EXAMPLES.glob("fidelity/azure*.csv")
MACHINE = EXAMPLES / "fidelity/machine.yaml"


def live_runs(scenario):
    return [*EXAMPLES.glob(f"{scenario}-*.csv"), *EXAMPLES.glob(f"fidelity/{scenario}-*.csv")]


def calibration_record():
    return json.loads(CALIBRATION_RUN.with_suffix(".json").read_text())


def run_with(record):
    Path("run.json").write_text(json.dumps(record))
    return shutil.copy(CALIBRATION_RUN, "run.csv")


def test_the_shipped_settings_are_what_calibration_gives(cli):
    cli("calibrate", CALIBRATION_RUN, "-o", "machine.yaml")
    assert Path("machine.yaml").read_text() == MACHINE.read_text()


def test_calibration_recovers_known_timings(cli):
    record = calibration_record()
    record["pods"] = [
        {"name": "before-the-load", "created": -70, "started": -69, "ready": -68},
        {"name": "a", "created": 10, "started": 11, "ready": 30, "deleted": 100, "gone": 103},
        {"name": "b", "created": 50, "started": 53, "ready": 60},
    ]
    csv = run_with(record)
    settings = yaml.safe_load(Path(cli("calibrate", csv, "--json").json["file"]).read_text())
    assert [settings["workload"][key] for key in ("startup", "shutdown")] == ["15s", "3s"]
    assert settings["cluster"]["container_start"] == "2s"


@pytest.mark.parametrize("scenario", ["steady", "spike", "ramp", "diurnal"])
def test_the_simulator_meets_every_target_on_runs_it_was_not_calibrated_on(cli, scenario):
    answer = cli("validate", *live_runs(scenario), "--settings", MACHINE, "--json").json
    assert {run["mode"]: run["missed_targets"] for run in answer["runs"]} == {"reactive": [], "predictive": []}
    assert [winner["agrees"] for winner in answer["winners"]] == [True, True]
    assert Path(answer["figure"]).stat().st_size > 10_000


def test_a_wrong_model_misses_the_targets(cli):
    answer = cli("validate", *live_runs("spike"), "--set", "workload.startup=90s", "--seeds", 5)
    assert "spike, predictive misses the target: SLO misses" in answer.stdout


@pytest.mark.parametrize("command", ["calibrate", "validate"])
def test_only_a_whole_valid_live_run_is_evidence(cli, command):
    simulated = cli("run", "steady", "--set", "load.duration=10s", "--json", "--no-plot").json["runs"][0]["csv"]
    assert "is simulated" in cli(command, simulated, expect=2).stderr

    Path("run.csv").write_text("".join(CALIBRATION_RUN.read_text().splitlines(keepends=True)[:20]))
    assert "no .json beside it" in cli(command, "run.csv", expect=2).stderr
    record = calibration_record()
    Path("run.json").write_text(json.dumps(record))
    assert "has lost rows" in cli(command, "run.csv", expect=2).stderr
    Path("run.json").write_text(json.dumps(record | {"valid": False, "problems": ["pods restarted"]}))
    assert "not a valid run: pods restarted" in cli(command, "run.csv", expect=2).stderr


def test_settings_that_replace_what_a_run_chose_are_named(cli):
    record = calibration_record()
    record["scenario"]["workload"]["startup"] = "45s"
    csv = run_with(record)
    assert "workload.startup=45s" in cli("validate", csv, "--settings", MACHINE, "--seeds", 3).stderr
    assert "workload.startup=45s" in cli("calibrate", csv).stderr
