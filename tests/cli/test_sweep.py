import csv
import io
import json
import math
import shlex
import sys
from pathlib import Path
from statistics import fmean, geometric_mean, stdev

import pytest

SMALL = """
name: '{name}'
load:
  start_rps: 8
  stages: [{{duration: 30s, rps: 8}}, {{duration: 30s, rps: {peak}}}, {{duration: 1m, rps: {peak}}}]
hpa: {{minReplicas: 2, maxReplicas: 5}}
arms:
  slow: {{set: {{workload.startup: 40s}}}}
"""
STUDENT_T_OF_THREE = 4.3027


def small(file="small.yaml", name="small", peak=50):
    Path(file).write_text(SMALL.format(name=name, peak=peak))
    return file


def rows_of(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
def test_each_row_is_the_run_that_capsim_run_gives(cli):
    grid = ["--vary", "workload.startup=5s,30s", "--vary", "slo={p95: 250ms},{p99: 80ms}", "--set", "hpa.maxReplicas=4"]
    grid += ["--repeats", 3]
    swept = cli("sweep", small(), *grid, "--seed", 7, "--price", 36, "--json").json
    rows = rows_of(swept["csv"])
    assert [(row["workload.startup"], row["slo"], row["mode"], row["seed"], row["backend"]) for row in rows] == [
        (startup, slo, mode, seed, "sim")
        for startup in ("5s", "30s")
        for slo in ("{p95: 250ms}", "{p99: 80ms}")
        for mode in ("reactive", "predictive")
        for seed in "789"
    ]
    assert sorted(map(str, Path("reports").iterdir())) == [swept["csv"], swept["json"], swept["figure"]]
    assert Path(swept["figure"]).read_bytes().startswith(b"\x89PNG")

    same = ["--set", "workload.startup=30s", "--set", "slo.p99=80ms", "--set", "hpa.maxReplicas=4", "--seed", 9]
    alone = cli("run", "small.yaml", *same, "--mode", "predictive", "--repeats", 1, "--no-plot", "--json").json["runs"][
        0
    ]
    for measure in ("requests", "slo_miss_ratio", "p95_ms", "replica_seconds"):
        assert float(rows[-1][measure]) == swept["runs"][-1][measure] == alone[measure]
    assert float(rows[-1]["cost"]) == pytest.approx(alone["replica_seconds"] / 100)

    ratios = [float(row["slo_miss_ratio"]) for row in rows[-3:]]
    reach = STUDENT_T_OF_THREE * stdev(ratios) / math.sqrt(3)
    table = cli("sweep", "small.yaml", *grid, "--seed", 7, "--no-plot").stdout
    assert table.startswith("Simulated, mean of 3 seeds")
    assert f" {100 * fmean(ratios):.2f} ± {100 * reach:.2f} " in table


@pytest.mark.slow
def test_equal_cost_gives_factors_and_their_geometric_mean(cli):
    command = ["sweep", small(), "--vary", "workload.startup=5s,30s", "--mode", "predictive,oracle", "--repeats", 2]
    swept = cli(*command, "--equal-cost", "--no-plot", "--jobs", 1, "--json").json
    rows = rows_of(swept["csv"])
    for overall in swept["modes"]:
        factors, savings = [], []
        for startup in ("5s", "30s"):
            own = [row for row in rows if (row["mode"], row["workload.startup"]) == (overall["mode"], startup)]
            assert {row["is_bound"] for row in own} == {"true" if overall["mode"] == "oracle" else "false"}
            hpa, mode = (
                [fmean(float(row[prefix + name]) for row in own) for name in ("replica_seconds", "slo_miss_ratio")]
                for prefix in ("best_rival_", "")
            )
            savings += [float(row["best_rival_saving"]) for row in own if row["best_rival_saving"]]
            assert hpa[0] == pytest.approx(mode[0], abs=1e-3)
            factors.append(max(hpa[1], 0.001) / max(mode[1], 0.001))
        assert overall["miss_factor"] == pytest.approx(geometric_mean(factors))
        assert overall["saving"] == pytest.approx(fmean(savings))
    assert rows[-1]["caveats"].startswith("oracle knows the load in advance")


@pytest.mark.slow
def test_a_window_and_churn_are_in_the_table_and_one_seed_is_said_to_show_nothing(cli):
    table = cli("sweep", small(), "--set", "slo.window=1m", "--mode", "reactive", "--repeats", 1, "--no-plot").stdout
    assert all(said in table for said in ("in every 1m", "Worst window", "Pods started", "One seed gives no interval"))


def test_scenarios_of_one_name_stay_apart_and_a_name_stays_text(cli):
    files = [small("a.yaml", peak=20), small("b.yaml"), small("c.yaml", name="=1+$x^$[/b]")]
    answer = cli("sweep", *files, "--mode", "reactive", "--repeats", 1)
    rows = rows_of(next(Path("reports").glob("*.csv")))
    assert [row["scenario"] for row in rows] == ["a.yaml", "b.yaml", "'=1+$x^$[/b]"]
    assert int(rows[0]["requests"]) < int(rows[1]["requests"])
    assert "\n=1+$x^$[/b] " in answer.stdout


def test_every_cell_is_checked_before_any_runs(cli):
    said = cli("sweep", small(), "spyke", "--vary", "hpa.minReplicas=2,9", expect=2).stderr
    assert "small.yaml, hpa.minReplicas=9: " in said
    assert "is above maxReplicas" in said
    assert "Did you mean 'spike'?" in said
    said = cli("sweep", "spike", "--vary", "load.peak_rps=50,0.0001", "--equal-cost", expect=2).stderr
    assert "load.peak_rps=0.0001: --equal-cost compares SLO misses" in said
    assert not Path("reports").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["spike"], "listed twice"),
        (["--price", "nan"], "--price is 'nan'"),
        (["--jobs", "2", "--dask", "127.0.0.1:0"], "Drop one"),
        ([f"--vary=a{n}=1,2,3,4" for n in range(7)], "16,384 combinations"),
    ],
)
@pytest.mark.slow
def test_bad_flags_are_refused(cli, arguments, cause):
    assert cause in cli("sweep", "spike", *arguments, expect=2).stderr


def test_values_that_mean_the_same_and_an_arms_that_gives_way_are_pointed_out(cli):
    said = cli(
        "sweep", small(), "--vary", "workload.startup=60s,1m", "--mode", "reactive,slow", "--repeats", 1, "--no-plot"
    ).stderr
    assert "slow has the same settings in" in said
    assert "slow: The arm's own workload.startup gives way to --set or --vary." in said


@pytest.mark.slow
def test_a_piped_manifest_reaches_every_cell(cli, monkeypatch):
    manifest = Path(__file__).parents[2] / "examples/tutorial/app.yaml"
    command = [
        "sweep",
        small(),
        "--vary",
        "workload.service_time=10ms,20ms",
        "--repeats=1",
        "--no-plot",
        "--json",
        "--manifest",
    ]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(manifest.read_bytes())))
    assert cli(*command, "-").json["runs"] == cli(*command, manifest).json["runs"]


@pytest.mark.slow
def test_a_cell_has_the_verdict_of_capsim_run_and_the_table_fits_80_columns(cli, monkeypatch):
    from capsim.cli import output

    monkeypatch.setattr(output.out, "_width", 80)
    command = [small(), "--mode", "slow,oracle", "--repeats", 2, "--equal-cost", "--price", 1, "--jobs", 1, "--no-plot"]
    verdict = cli("run", *command, "--backend", "sim", "--json").json["verdict"]
    for cell, match in zip(cli("sweep", *command, "--json").json["cells"], verdict["best_rival"], strict=True):
        assert {"mode": cell["mode"]} | cell["best_rival"] == match
    printed = cli("sweep", *command).stdout
    lines = [line for line in printed.splitlines() if line.startswith(("Scenario", "small"))]
    assert max(map(len, lines)) <= 80
    assert all(header in "".join(lines) for header in ("SLO misses", "Cost", "Saving", "Miss factor"))


@pytest.mark.slow
def test_it_gives_a_papers_table_and_figure_and_saves_the_command_that_repeats_it(cli):
    answer = cli("sweep", small(), "--vary=workload.startup=5s,9s", "--format=latex", "--plot-format=pdf")
    assert answer.stdout.startswith(r"\begin{table*}")
    assert r"\begin{tabular}{lllrrrr}" in answer.stdout
    saved = json.loads(next(Path("reports").glob("*.json")).read_text())
    assert Path(saved["figure"]).read_bytes().startswith(b"%PDF")
    assert "--seed 1 --repeats 5" in saved["command"]
    assert cli(*shlex.split(saved["command"])[1:], "--json", "--no-plot").json["runs"] == saved["runs"]
    assert "`capsim sweep`, with --format" in cli("plot", saved["csv"], "-o", "a.pdf", expect=2).stderr


@pytest.mark.slow
def test_pods_of_different_sizes_are_pointed_out(cli):
    command = ["sweep", small(), "--mode", "reactive", "--repeats", 1, "--no-plot", "--vary"]
    assert "counts every pod alike" in cli(*command, "workload.cpu_request=500m,1", "--price", 1).stdout
    assert "counts every pod alike" not in cli(*command, "workload.cpu_request=500m,1").stdout
    assert "counts every pod alike" not in cli(*command, "workload.startup=5s,9s").stdout
