import json
from pathlib import Path

import pytest
import yaml

from capsim.experiment.fidelity.validation import simulated_arm
from capsim.records.reading import read_run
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


def calling_record():
    """The front calls `back` twice, and `back` calls `slow`, which states a start-up of its own."""
    record = calibration_record()
    scenario = record["scenario"]
    scenario["services"] = {
        "back": {"workload": scenario["workload"] | {"calls": [{"service": "slow"}]}},
        "slow": {"workload": scenario["workload"] | {"startup": "40s"}},
    }
    scenario["workload"]["calls"] = [{"service": "back", "count": 2}]
    return record


@pytest.mark.parametrize(
    "effect", [{"warmup": {"factor": 2}}, {"routing": "sticky"}, {"readiness": {}}, {"liveness": {}}], ids=str
)
def test_an_effect_is_not_taken_for_the_machine(cli, effect):
    record = calibration_record()
    record["scenario"]["workload"] |= effect
    refusal = cli("calibrate", run_with(record), "-o", "machine.yaml", expect=2).stderr
    assert f"ran with workload.{next(iter(effect))}" in refusal
    assert not Path("machine.yaml").exists()


def test_calls_are_not_taken_for_the_machine(cli):
    assert "ran with workload.calls" in cli("calibrate", run_with(calling_record()), expect=2).stderr


@pytest.mark.usefixtures("cli")
def test_a_machines_settings_reach_called_services_and_each_call_costs_an_overhead():
    settings = {
        "workload": {"overhead": "0.2ms", "startup": "12s", "idle_cpu": "2m", "wait_time": "7ms"},
        "services": {"slow": {"workload": {"idle_cpu": "5m"}}},
    }
    arm = simulated_arm(read_run(Path(run_with(calling_record()))), settings)
    workloads = [service.workload for service in arm.scenario.all_services]
    assert [one.overhead for one in workloads] == pytest.approx([0.0006, 0.0004, 0.0002])
    assert [one.startup for one in workloads] == [12, 12, 40]
    assert [one.idle_cpu for one in workloads] == [0.002, 0.002, 0.005]
    assert [one.wait_time for one in workloads] == [0.007, 0, 0]
