import json
from pathlib import Path

import pytest
import yaml

from tests.experiment.fidelity.recorded import CALIBRATION_RUN, MACHINE, calibration_record, run_with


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
    settings = yaml.safe_load(Path(cli("calibrate", csv, "--json").json["settings_yaml"]).read_text())
    assert [settings["workload"][key] for key in ("startup", "shutdown")] == ["15s", "3s"]
    assert settings["cluster"]["container_start"] == "2s"


@pytest.mark.parametrize("command", ["calibrate", "validate"])
def test_only_a_whole_valid_live_run_is_evidence(cli, command):
    assert "is simulated" in cli(command, run_with(calibration_record() | {"backend": "sim"}), expect=2).stderr
    Path("run.json").unlink()

    Path("run.csv").write_text("".join(CALIBRATION_RUN.read_text().splitlines(keepends=True)[:20]))
    assert "no .json beside it" in cli(command, "run.csv", expect=2).stderr
    record = calibration_record()
    Path("run.json").write_text(json.dumps(record))
    assert "has lost rows" in cli(command, "run.csv", expect=2).stderr
    Path("run.json").write_text(json.dumps(record | {"valid": False, "problems": ["pods restarted"]}))
    assert "not a valid run: pods restarted" in cli(command, "run.csv", expect=2).stderr


def test_the_share_of_overhead_that_a_dropped_request_costs_is_a_setting_once_measured(cli):
    record = calibration_record()
    record["measurements"]["intake_share"] = 0.347
    cli("calibrate", run_with(record), "-o", "machine.yaml")
    assert yaml.safe_load(Path("machine.yaml").read_text())["workload"]["intake_share"] == 0.35
