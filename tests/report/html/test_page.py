import html
import json
import os
import re
import shlex
from pathlib import Path

import pytest

from capsim.control.registry import POLICIES
from capsim.report.html.page import MEANINGS
from tests.report.html.saved_runs import PREDICTIVE, REACTIVE, copy_run


def written(cli, *arguments):
    """The page without its scripts."""
    cli("report", *arguments, "-o", "page.html")
    return Path("page.html").read_text(encoding="utf-8").partition("<script")[0]


def blocks(page, kind):
    return [html.unescape(text) for text in re.findall(f'<pre class="{kind}">(.*?)</pre>', page, re.DOTALL)]


@pytest.mark.parametrize("name", ["run.csv", "run.json", "symbolic.html", "hard.html"])
def test_no_input_is_overwritten(cli, name):
    csv = copy_run(REACTIVE, "run")
    Path("symbolic.html").symlink_to("run.json")
    Path("hard.html").hardlink_to(csv)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "would overwrite the input" in cli("report", csv, "-o", name, expect=2).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "page.pdf"], "End the name in .html"),
        (["-o", "."], "is a folder"),
        (["-o", "run.csv/page.html"], "Cannot write"),
        (["absent.csv", "-o", "page.html"], "There is no file absent.csv"),
        (["-o", "page.html", "--price", "-1"], "--price"),
        (["-o", "page.html", "--price", "nan"], "--price"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(cli, arguments, message):
    assert message in cli("report", copy_run(REACTIVE, "run"), *arguments, expect=2).stderr
    assert sorted(path.name for path in Path().iterdir()) == ["run.csv", "run.json"]


def test_a_killed_run_and_a_lone_csv_are_left_out_of_the_verdict_by_name(cli):
    killed = copy_run(PREDICTIVE, "killed", lambda rows: rows[:20], status="running", valid=False, summary=None)
    lone = copy_run(PREDICTIVE, "lone")
    Path("lone.json").unlink()
    page = written(cli, REACTIVE, killed, lone)
    assert "<bdi>killed.csv</bdi> is partial" in page
    assert "<bdi>lone.csv</bdi> has no .json" in page
    assert "Against reactive" not in page
    assert "There is no verdict" in written(cli, lone)


def test_a_disturbed_host_is_named_beside_the_verdict(cli):
    page = written(cli, REACTIVE, copy_run(PREDICTIVE, "a", measurements={"host_steal": 0.06, "host_steal_peak": 0.4}))
    assert page.partition("<table")[0].count("hypervisor withheld") == 1
    assert "40 % at worst" in page


def test_a_title_that_is_not_utf_8_still_gives_a_page(cli):
    assert "<title>caf? (live)</title>" in written(cli, REACTIVE, "--title", os.fsdecode(b"caf\xe9"))


@pytest.mark.parametrize("killed", [{}, {"summary": None, "status": "running"}], ids=["complete", "killed"])
def test_simulated_and_live_runs_do_not_share_a_page(cli, killed):
    simulated = copy_run(PREDICTIVE, "simulated", backend="sim", **killed)
    assert "one is live and the other simulated" in cli("report", REACTIVE, simulated, "-o", "a.html", expect=2).stderr


def test_a_partial_run_says_so_and_wins_nothing(cli):
    problem = "the run stopped after 100 s"
    partial = copy_run(PREDICTIVE, "cut", lambda rows: rows[:20], status="partial", valid=False, problems=[problem])
    page = written(cli, REACTIVE, partial)
    assert '<span class="doubtful">partial</span>' in page
    assert problem in page
    assert "No winner" in page
    assert "1 of 2 runs is complete and valid" in page


def test_a_csv_that_lost_rows_is_not_passed_off_as_whole(cli):
    cut = copy_run(REACTIVE, "cut", lambda rows: rows[:50])
    assert "one was edited" in cli("report", cut, "-o", "page.html", expect=2).stderr
    cut = copy_run(REACTIVE, "cut", lambda rows: rows[:50], status="partial", valid=False)
    assert "the CSV has 50 of the run&#39;s 108 rows" in written(cli, cut)


def test_every_built_in_mode_has_a_meaning():
    built_in = {name for name in POLICIES.names() if POLICIES.find(name).__module__.startswith("capsim.control.")}
    assert set(MEANINGS) == {"reactive", *built_in}


def test_the_page_explains_each_arm_by_its_policy_and_gives_each_note_once_by_the_verdict(cli):
    page = written(
        cli,
        copy_run(PREDICTIVE, "a", mode="<eager>", policy="predictive", notes=["Start-up is 10s.", "One <sidecar>."]),
        copy_run(PREDICTIVE, "b", mode="adaptive", policy="mine", notes=["Start-up is 10s."]),
        copy_run(REACTIVE, "c", notes=["Start-up is 10s."]),
    )
    assert f"<bdi>&lt;eager&gt;</bdi></strong>: {MEANINGS['predictive']}" in page
    assert "(HPA) alone" in page
    assert MEANINGS["adaptive"] not in page
    assumed = page.partition("What was assumed")[2].partition('<section id="validity">')[0]
    for note in ("Start-up is 10s.", "One &lt;sidecar&gt;."):
        assert page.count(note) == assumed.count(note) == 1


def test_a_recorded_command_is_shown_once_and_oracle_is_called_clairvoyant(cli):
    command = "capsim run 'my spike.yaml' --mode reactive,oracle"
    oracle = copy_run(PREDICTIVE, "b", mode="oracle", is_bound=True, command=command)
    page = written(cli, copy_run(REACTIVE, "a", command=command), oracle)
    assert blocks(page, "command") == [command]
    assert "no command" not in page
    assert "oracle (clairvoyant)" in page


@pytest.mark.slow
def test_without_a_command_the_page_gives_one_that_makes_the_same_rows(cli):
    arguments = ("ramp", "--set", "load.duration=60s", "--set", "hpa.minReplicas=3", "--seed", 7, "--repeats", 2)
    csvs = [Path(run["csv"]) for run in cli("run", *arguments, "--json", "--no-plot").json["runs"]]
    for record in (csv.with_suffix(".json") for csv in csvs):
        record.write_text(json.dumps(json.loads(record.read_text()) | {"command": None}))
    page = written(cli, *csvs)
    assert "The records hold no command" in page
    assert "<title>ramp (simulated)</title>" in page
    searched = written(cli, *csvs, "--equal-cost", "--jobs", 1)
    assert all(said in searched for said in ("The best rival of each family", "The settings on the frontier"))
    assert ("--equal-cost adds" in page, "--equal-cost adds" in searched) == (True, False)

    (command,), (scenario,) = blocks(page, "command"), blocks(page, "scenario")
    Path("scenario.yaml").write_text(scenario)
    again = cli(*shlex.split(command)[1:], "--json", "--no-plot").json["runs"]
    assert sorted(Path(run["csv"]).read_text() for run in again) == sorted(csv.read_text() for csv in csvs)
