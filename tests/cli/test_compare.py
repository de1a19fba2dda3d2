import json
import shutil
from pathlib import Path
from statistics import fmean

import pandas as pd
import pytest

LIVE = sorted((Path(__file__).parents[2] / "reports/examples").glob("*.csv"))
JUMP = "load={start_rps: 10, stages: [{duration: 20s, rps: 10}, {duration: 0s, rps: 60}, {duration: 2m, rps: 60}]}"
RUN = ("run", "spike", "--set", JUMP, "--set", "hpa.maxReplicas=6", "--no-plot", "--repeats", 2)


@pytest.fixture
def ran(cli, tmp_path_factory):
    """It is run once, and each test gets a copy of its files."""
    original = tmp_path_factory.getbasetemp() / "a-jump"
    if not original.exists():
        Path("answer.json").write_text(cli(*RUN, "--json").stdout)
        shutil.copytree(".", original)
    shutil.copytree(original, ".", dirs_exist_ok=True)
    return json.loads(Path("answer.json").read_text())


def csvs(answer):
    return [Path(run["csv"]) for run in answer["runs"]]


def edit(csv, change):
    record = json.loads(csv.with_suffix(".json").read_text())
    change(record)
    csv.with_suffix(".json").write_text(json.dumps(record))


@pytest.mark.slow
def test_it_prints_what_the_run_did_whatever_the_order_of_the_files(cli):
    printed = cli(*RUN, "--price", 2, "--details").stdout
    assert printed.startswith(cli("compare", *sorted(Path("reports").glob("*.csv")), "--price", 2).stdout)
    assert "95 % interval" in printed


def test_the_live_example_names_no_winner_from_one_run(cli):
    answer = cli("compare", *LIVE, "--format", "json").json
    assert answer["verdict"]["comparisons"][0]["why_no_winner"] == "one run gives no interval"
    # The load jumped at 180 s. Pods eight and nine were created at about 213 s, and Ready at 224.4 s.
    assert (answer["runs"][0]["time_to_capacity_s"], answer["runs"][0]["starting_s"]) == pytest.approx(
        (44.4, 11.4), abs=0.3
    )
    for style in ("table", "markdown", "latex"):
        assert "live, seed 1" in cli("compare", *LIVE, "--format", style).stdout


@pytest.mark.slow
def test_equal_cost_is_saved_by_run_and_found_again_by_compare(cli, ran):
    searched = cli(*RUN, "--equal-cost", "--jobs", 1, "--json").json
    assert [run["equal_cost_hpa"] for run in ran["runs"]] == [None] * 4
    own = [run for run in searched["runs"] if run["mode"] == "predictive"]
    assert set(own[0]["equal_cost_hpa"]) >= {"target", "min_replicas", "replica_seconds", "slo_miss_ratio"}
    theirs = fmean(run["equal_cost_hpa"]["replica_seconds"] for run in own)
    assert theirs == pytest.approx(fmean(run["replica_seconds"] for run in own))

    assert cli("compare", *csvs(searched), "--json").json["verdict"] == searched["verdict"]
    before = [csv.with_suffix(".json").read_bytes() for csv in csvs(ran)]
    assert cli("compare", *csvs(ran), "--equal-cost", "--jobs", 1, "--json").json["verdict"] == searched["verdict"]
    assert [csv.with_suffix(".json").read_bytes() for csv in csvs(ran)] == before


@pytest.mark.parametrize(("cost", "side"), [(100, "below"), (2000, "above")])
def test_a_cost_that_no_plain_hpa_has_is_outside_the_frontier(cli, ran, cost, side):
    changed = {"replica_seconds": cost, "cost": cost / 3600 * 0.031611}  # 2 to 6 pods for 140 s
    edit(csv := csvs(ran)[1], lambda record: record["summary"].update(changed))
    assert "replica_seconds and" in cli("compare", csv, expect=2).stderr
    rows = pd.read_csv(csv)
    rows.assign(replica_seconds=cost / len(rows)).to_csv(csv, index=False)
    (run,) = cli("compare", csv, "--equal-cost", "--jobs", 1, "--json").json["runs"]
    assert (run["equal_cost_hpa"], run["frontier"]) == (None, side)


def test_a_gate_or_an_invalid_run_exits_3(cli, ran):
    assert "reactive fails" in cli("compare", *csvs(ran), "--fail-if", "slo_miss_ratio>0.01", expect=3).stderr
    edit(csvs(ran)[1], lambda record: record.update(valid=False, problems=["pods restarted"]))
    answer = cli("compare", *csvs(ran), "--format", "markdown", expect=3)
    assert "predictive (invalid)" in answer.stdout
    assert "pods restarted" in answer.stdout


@pytest.mark.slow
def test_what_cannot_be_compared_is_refused_by_file(cli, ran):
    first, second, third, fourth = csvs(ran)

    def refusal(*arguments):
        answer = cli("compare", *arguments, expect=2)
        assert not answer.stdout
        return answer.stderr

    assert f"{first} and {LIVE[0]} cannot be compared: one is simulated" in refusal(first, LIVE[0])
    assert "would count twice" in refusal(first, second, first)
    assert "Drop one" in refusal(first, "--json", "--format", "latex")
    shutil.copy(first, second)
    assert "not of one run" in refusal(second)
    edit(fourth, lambda record: record.update(status="running", summary=None))
    assert "was killed" in refusal(fourth)
    third.with_suffix(".json").unlink()
    assert "beside it" in refusal(first, third)


@pytest.mark.parametrize("modes", ["static,rate", "static, rate"])
@pytest.mark.slow
def test_the_baseline_is_the_runs_own_though_a_shell_sorts_the_files(cli, modes):
    verdict = cli(*RUN, "--mode", modes, "--backend", "sim", "--json").json["verdict"]
    assert verdict["baseline"] == "static"
    assert cli("compare", *sorted(Path("reports").glob("*.csv")), "--json").json["verdict"] == verdict


@pytest.mark.slow
def test_three_modes_have_a_table_of_pairs_in_every_format(cli, monkeypatch):
    from capsim.cli import output

    monkeypatch.setattr(output.out, "_width", 80)
    answer = cli(*RUN, "--mode", "reactive,predictive,oracle", "--backend", "sim", "--json").json
    assert [pair["against"] for pair in answer["verdict"]["pairs"]] == ["reactive", "reactive", "predictive"]
    cli("report", *csvs(answer), "-o", "page.html")
    typeset = [cli("compare", *csvs(answer), "--format", style).stdout for style in ("markdown", "latex")]
    assert all("oracle (clairvoyant) vs predictive" in text for text in (*typeset, Path("page.html").read_text()))
    _, pairs, *_ = cli("compare", *csvs(answer)).stdout.partition("Every pair")[2].split("\n\n")
    assert (pairs.count("±"), "…" in pairs) == (6, False)
    assert max(map(len, pairs.splitlines())) <= 80
