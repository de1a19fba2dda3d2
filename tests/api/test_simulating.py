import logging
import shlex
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import capsim
from capsim import plugins
from capsim.control.policy import Decision, Policy

SHORT = {"load.duration": "3m"}
APP = Path(__file__).parents[2] / "examples/tutorial/app.yaml"


@pytest.mark.slow
def test_run_gives_the_commands_numbers_and_a_command_that_repeats_them(cli):
    settings = {"load": {"duration": timedelta(minutes=3)}, "hpa.maxReplicas": np.int64(9), "workload.idle_cpu": 0}
    runs = capsim.run("spike", ["adaptive", "reactive"], seed=7, repeats=2, set=settings, manifest=APP, price=0.04)
    assert not list(Path().iterdir())

    summary = runs.summary
    printed = pd.DataFrame(cli(*shlex.split(summary.command[0])[1:], "--json", "--no-plot").json["runs"])
    columns = ["mode", "backend", "seed", "requests", "p95_ms", "slo_miss_ratio", "replica_seconds", "cost"]
    pd.testing.assert_frame_equal(summary[columns], printed[columns])
    assert list(summary.seed) == [7, 7, 8, 8]
    assert summary.peak_replicas.max() <= 9
    assert list(summary.duration_s) == [180] * 4


def test_rows_add_up_to_the_summary_and_the_verdict_holds_its_means():
    runs = capsim.run("spike", set=SHORT, repeats=3)
    totals = runs.rows.groupby(["mode", "seed"])[["requests", "slo_misses"]].sum()
    assert (totals == runs.summary.set_index(["mode", "seed"]).loc[totals.index, totals.columns]).all(axis=None)

    verdict, costs = runs.verdict.set_index("mode"), runs.summary.pivot(index="seed", columns="mode")["replica_seconds"]
    assert list(verdict.index) == ["reactive", "predictive"]
    assert verdict.replica_seconds.to_dict() == pytest.approx(costs.mean().to_dict())
    change = costs.predictive - costs.reactive
    assert verdict.replica_seconds_change_high["predictive"] == pytest.approx(
        change.mean() + 4.3027 * change.sem(), 1e-4
    )
    assert np.isnan(verdict.replica_seconds_change["reactive"])


@pytest.mark.slow
def test_equal_cost_is_kept_with_the_files_in_out(tmp_path):
    runs = capsim.run("steady", "static", set={"load.duration": "1m"}, repeats=1, out=tmp_path)
    with pytest.raises(capsim.InputError, match="equal_cost=True"):
        _ = runs.equal_cost

    runs = capsim.run("spike", "adaptive", set=SHORT, repeats=1, equal_cost=True, out=tmp_path / "searched")
    (match,) = runs.equal_cost.itertuples()
    assert (match.mode, match.backend) == ("adaptive", "sim")
    assert match.replica_seconds == pytest.approx(runs.summary.replica_seconds[0], rel=0.02)
    assert np.isnan(match.miss_factor_low)  # one seed gives no interval
    pd.testing.assert_frame_equal(capsim.read_runs((tmp_path / "searched").glob("*.csv")).equal_cost, runs.equal_cost)


def test_sweep_gives_the_commands_csv_with_the_values_as_given(cli):
    table = capsim.sweep("spike", "reactive", vary={"hpa.minReplicas": np.arange(2, 4)}, set=SHORT, repeats=2)
    flags = ("--mode=reactive", "--vary=hpa.minReplicas=2,3", "--set=load.duration=3m", "--repeats=2", "--no-plot")
    written = pd.read_csv(cli("sweep", "spike", *flags, "--json").json["csv"])
    assert list(table["hpa.minReplicas"]) == [2, 2, 3, 3]
    text = ["caveats", "warnings", "notes"]
    pd.testing.assert_frame_equal(table.drop(columns=text), written.drop(columns=text))


def test_sweep_varies_whole_sections():
    bounds = [{"minReplicas": count, "maxReplicas": count} for count in (8, 9)]
    table = capsim.sweep("steady", "reactive", vary={"hpa": bounds}, set={"load.duration": "100s"}, repeats=1)
    assert list(table.hpa) == bounds
    assert list(table.replica_seconds) == [800, 900]


def test_warnings_point_at_the_caller_remarks_are_logged_and_nothing_is_printed(caplog, capsys):
    with caplog.at_level(logging.INFO, "capsim"), pytest.warns(capsim.CapsimWarning, match="maxReplicas") as caught:
        capsim.run("steady", "reactive", set=SHORT | {"hpa.maxReplicas": 3})
    assert caught[0].filename == __file__
    assert "5 seeds" in caplog.text
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: capsim.run("spoke"), "Did you mean 'spike'"),
        (lambda: capsim.run("spike", []), "Unknown mode ''"),
        (lambda: capsim.run("spike", repeats=0), "repeats: should be greater than or equal to 1"),
        (lambda: capsim.run("spike", price=float("nan")), "price: should be a finite number"),
        (lambda: capsim.run(pd.DataFrame()), "scenario is of type DataFrame"),
        (lambda: capsim.run("spike", set="hpa.maxReplicas=3"), "Give a dict"),
        (lambda: capsim.run("spike", set={"workload.startup": 60}), "60 is not a duration"),
        (lambda: capsim.run("spike", set={"workload.startup": object()}), "cannot be of type object"),
        (lambda: capsim.run("spike", settings=3), "settings is of type int"),
        (lambda: capsim.run("spike", out=3), "out is of type int"),
        (lambda: capsim.sweep("steady", set={"load.peak_rps": 0.0001}, equal_cost=True), "has no requests"),
        (lambda: capsim.run("spike", [Path]), "Write 'pathlib.*:Path'"),
        (lambda: capsim.sweep([]), "scenarios is empty"),
        (lambda: capsim.sweep("spike", vary={"workload.startup": "10s,60s"}), "a list of values"),
        (lambda: capsim.sweep("spike", vary={"workload.startup": []}), "empty"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(capsim.InputError, match=message):
        call()


def test_a_policy_that_a_notebook_defines_anew_is_the_one_that_runs(monkeypatch):
    def cost_with(pods):
        mine = type("Mine", (Policy,), {"decide": lambda self, observation: Decision(pods, "fixed")})
        monkeypatch.setattr(sys.modules["__main__"], "Mine", mine, raising=False)
        return capsim.run("spike", "__main__:Mine", set={"load.duration": "1m"}, repeats=1).summary.peak_replicas[0]

    monkeypatch.setattr(plugins, "loaded", set())
    assert [cost_with(4), cost_with(6)] == [4, 6]


def test_numpys_durations_and_scalars_are_settings():
    changes = {"load.duration": np.timedelta64(1, "m"), "load.warmup": "0s", "hpa.minReplicas": np.array(12)}
    (row,) = capsim.run("steady", "reactive", set=changes, repeats=1).summary.itertuples()
    assert (row.duration_s, row.replica_seconds) == (60, 12 * 60)


@pytest.mark.slow
def test_an_hpa_that_was_saved_for_other_seeds_counts_nowhere(cli):
    whole = capsim.run("spike", "adaptive", repeats=3, equal_cost=True, out="saved")
    assert set(whole.summary.equal_cost_hpa_backend) == {"sim"}
    apart = (whole.summary.replica_seconds - whole.summary.equal_cost_hpa_replica_seconds).abs()
    one = sorted(Path("saved").glob("*.csv"))[apart.idxmax()]
    assert capsim.read_runs(one).summary[["miss_factor", "equal_cost_hpa_target"]].isna().all(axis=None)
    with pytest.raises(capsim.InputError, match="equal_cost=True"):
        _ = capsim.read_runs(one).equal_cost
    answer = cli("compare", one, "--fail-if", "miss_factor<0", "--json", expect=3).json
    assert "miss_factor is unknown" in answer["failures"][0]
    assert (answer["runs"][0]["miss_factor"], answer["runs"][0]["equal_cost_hpa"]) == (None, None)
