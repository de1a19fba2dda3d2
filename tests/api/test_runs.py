import json
import shutil
from pathlib import Path

import pytest

import capsim

LIVE = sorted((Path(__file__).parents[2] / "reports/examples").glob("spike-*.csv"))


def test_live_runs_say_so_in_every_table_and_typeset_as_the_command_does(cli):
    runs = capsim.read_runs(LIVE, price=0.04)
    assert {*runs.summary.backend, *runs.rows.backend, *runs.verdict.backend} == {"cluster"}
    assert "live" in repr(runs)
    assert runs.to_latex() == cli("compare", *LIVE, "--price", 0.04, "--format", "latex").stdout
    assert runs.to_markdown() == cli("compare", *LIVE, "--price", 0.04, "--format", "markdown").stdout
    assert runs.sentences == cli("compare", *LIVE, "--price", 0.04, "--json").json["verdict"]["sentences"]


@pytest.mark.slow
def test_plot_returns_the_figure_that_it_saves(tmp_path):
    runs = capsim.read_runs(LIVE)
    assert "live" in runs.plot(tmp_path / "spike.pdf").get_suptitle()
    assert (tmp_path / "spike.pdf").read_bytes().startswith(b"%PDF")
    assert "live" in runs.plot_trade_off().get_suptitle()
    with pytest.raises(capsim.InputError, match="No run has the seed 9"):
        runs.plot(seed=9)


def test_changing_a_table_changes_no_other():
    runs = capsim.read_runs(LIVE[0])
    rows = runs.rows
    rows["requests"] *= 0
    assert runs.rows.requests.sum() == runs.summary.requests[0] > 0


def test_an_invalid_run_warns_and_is_marked(tmp_path):
    csv = Path(shutil.copy(LIVE[0], tmp_path))
    record = json.loads(LIVE[0].with_suffix(".json").read_text()) | {"valid": False, "problems": ["k6 was late"]}
    csv.with_suffix(".json").write_text(json.dumps(record))
    with pytest.warns(capsim.CapsimWarning, match="is invalid: k6 was late"):
        summary = capsim.read_runs(csv).summary
    assert (summary.valid[0], summary.problems[0]) == (False, "k6 was late")


def test_a_pattern_that_matches_nothing_is_refused(tmp_path):
    with pytest.raises(capsim.InputError, match="csvs is empty"):
        capsim.read_runs(tmp_path.glob("*.csv"))


@pytest.mark.slow
def test_pairs_and_rivals_have_frames_of_their_own():
    load = {"load.duration": "4m", "hpa.maxReplicas": 10}
    runs = capsim.run("spike", ["reactive", "rate", "adaptive"], repeats=2, set=load, equal_cost=True)
    assert runs.pairs[["mode", "against"]].to_numpy().tolist() == [
        ["rate", "reactive"],
        ["adaptive", "reactive"],
        ["adaptive", "rate"],
    ]
    best = runs.best_rival.set_index("mode")
    assert best.saving.to_dict() == pytest.approx(runs.summary.groupby("mode").saving.mean().to_dict())
    assert set(runs.rivals.family) == {"cpu", "rate", "in_flight"}
    assert set(best.description) <= set(runs.rivals.description)


def test_runs_of_the_last_release_have_the_cpu_hpa_and_no_best_rival():
    runs = capsim.read_runs((Path(__file__).parents[1] / "released/stored/equal-cost").glob("*.csv"))
    assert runs.equal_cost.target.tolist() == [62, 45]
    with pytest.raises(capsim.InputError, match="equal_cost=True"):
        _ = runs.best_rival
