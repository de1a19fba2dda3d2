"""The simulator against recorded live runs: calibrated on one, and held to all the others."""

from pathlib import Path

import pytest

from capsim.experiment.fidelity.validation import compare_with_simulation, contests
from capsim.inputs.settings_file import read_settings
from capsim.records.reading import read_run
from tests.experiment.fidelity.recorded import EXAMPLES, MACHINE, calibration_record, run_with


def live_runs(scenario):
    return [*EXAMPLES.glob(f"{scenario}-*.csv"), *EXAMPLES.glob(f"fidelity/{scenario}-*.csv")]


@pytest.mark.parametrize("scenario", ["steady", "spike", "ramp", "diurnal"])
def test_the_simulator_meets_every_target_on_runs_it_was_not_calibrated_on(scenario):
    settings = read_settings(MACHINE)
    agreements = [compare_with_simulation(read_run(csv), settings, seeds=30) for csv in live_runs(scenario)]
    assert {one.record.mode: one.missed_targets for one in agreements} == {"reactive": [], "predictive": []}
    assert [contest.agrees for contest in contests(agreements)] == [True, True]


def test_the_command_gives_the_targets_the_winners_and_a_figure(cli):
    answer = cli("validate", *live_runs("steady"), "--settings", MACHINE, "--repeats", 5, "--json").json
    assert {run["mode"]: run["missed_targets"] for run in answer["runs"]} == {"reactive": [], "predictive": []}
    assert [winner["agrees"] for winner in answer["winners"]] == [True, True]
    assert Path(answer["figure"]).stat().st_size > 10_000


@pytest.mark.usefixtures("no_figure")
def test_a_wrong_model_misses_the_targets(cli):
    answer = cli("validate", *live_runs("spike"), "--set", "workload.startup=90s", "--repeats", 5)
    assert "spike, predictive misses the target: SLO misses" in answer.stdout


@pytest.mark.usefixtures("no_figure")
def test_settings_that_replace_what_a_run_chose_are_named(cli):
    record = calibration_record()
    record["scenario"]["workload"]["startup"] = "45s"
    csv = run_with(record)
    assert "workload.startup=45s" in cli("validate", csv, "--settings", MACHINE, "--repeats", 3).stderr
    assert "workload.startup=45s" in cli("calibrate", csv).stderr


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
