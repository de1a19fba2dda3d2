"""Questions on a real terminal, and traces from pipes."""

import gzip
import json
import os
import pty
import subprocess
import sys
import threading
from io import BytesIO, TextIOWrapper
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import capsim
from capsim.cli import asking
from capsim.errors import shell_join
from tests.inputs.traces.builders import START, access_line, table

PANEL = "time,Requests\n0,60\n1000,120\n2000,60\n"
RUN = ("--mode=reactive", "--repeats=1", "--no-plot", "--json")


def on_a_terminal(folder, typed, *arguments):
    """The exit code, stdout, and what the terminal shows."""
    ours, theirs = pty.openpty()
    os.write(ours, typed.encode())
    done = subprocess.run(
        [sys.executable, "-m", "capsim", *arguments],
        stdin=theirs,
        stderr=theirs,
        stdout=subprocess.PIPE,
        cwd=folder,
        timeout=120,
    )
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    return done.returncode, done.stdout, shown


@pytest.mark.slow
def test_a_terminal_is_asked_in_place_and_given_the_flags(tmp_path):
    (tmp_path / "a.csv").write_text(PANEL)
    code, out, shown = on_a_terminal(tmp_path, "6\nsoon\n6\n60ms\n9\n2\n", "trace", "show", "a.csv", "--json")
    assert (code, json.loads(out)["peak_rps"], json.loads(out)["duration_s"]) == (0, 2, 180)
    assert "Next time, add: --time-unit 60ms --unit count" in shown


@pytest.mark.slow
def test_a_runs_record_holds_the_answers(tmp_path):
    (tmp_path / "a.csv").write_text(table("Requests", [6, 12, 6]))
    _, out, shown = on_a_terminal(tmp_path, "rate\n", "run", "a.csv", *RUN)
    record = json.loads((tmp_path / json.loads(out)["runs"][0]["json"]).read_text())
    assert "--set load.unit=rate" in record["command"]
    assert "--set load.unit=rate" in shown


@pytest.mark.slow
def test_no_answer_is_a_default(tmp_path):
    (tmp_path / "a.csv").write_text(PANEL)
    assert on_a_terminal(tmp_path, "\n", "trace", "show", "a.csv")[:2] == (2, b"")


def test_a_suggested_flag_holds_a_name_as_text_that_a_shell_reads_back():
    name = "it's \x1b]0;é\x07 $(a)"
    line = shell_join(["printf", "%s", name])
    assert line.isprintable()
    assert subprocess.check_output(["bash", "-c", line]).decode() == name


def test_ctrl_c_at_a_question_ends_quietly(cli, monkeypatch):
    def interrupted():
        raise KeyboardInterrupt

    Path("a.csv").write_text(PANEL)
    monkeypatch.setattr(asking, "_has_a_terminal", lambda: True)
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(readline=interrupted))
    assert cli("trace", "show", "a.csv", expect=130).stdout == ""


@pytest.fixture
def piped(monkeypatch):
    return lambda content: monkeypatch.setattr(sys, "stdin", TextIOWrapper(BytesIO(content)))


def parquet():
    return pd.DataFrame({"time": range(START, START + 3), "rps": 5}).to_parquet()


@pytest.mark.parametrize(
    "content",
    [table("rps", [5] * 3).encode("utf-16"), gzip.compress(table("rps", [5] * 3).encode()), parquet()],
    ids=["utf-16", "gzip", "parquet"],
)
def test_standard_input_is_read_like_a_file(cli, piped, content):
    piped(content)
    assert cli("trace", "show", "-", "--json").json["mean_rps"] == 5


def test_a_pipe_is_asked_about_like_a_file(cli, piped):
    piped(PANEL.encode())
    assert "standard input leaves 2 questions open" in cli("trace", "show", "-", expect=2).stderr


def test_a_log_from_standard_input_is_replayed(cli, piped):
    piped("".join(access_line(START + at // 2) for at in range(120)).encode())
    (run,) = cli("run", "-", *RUN).json["runs"]
    assert run["requests"] == 120
    assert json.loads(Path(run["json"]).read_text())["command"].startswith("capsim run - ")


def test_a_command_that_reads_its_trace_twice_takes_a_pipe(cli, piped):
    piped(table("rps", [5 + at % 7 for at in range(60)]).encode())
    assert cli("backtest", "-", "--step=2m", "--forecaster=last-value", "--json").json["trace"]["step_s"] == 120


def test_a_named_pipe_is_read_anew_by_each_call(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    for rate in (5, 9):
        threading.Thread(target=path.write_text, args=[table("rps", [rate] * 2)]).start()
        assert capsim.read_trace(path)["rps"].tolist() == [rate] * 2


def test_endless_input_is_refused_at_once(cli):
    assert "is not text" in cli("trace", "show", "/dev/zero", expect=2).stderr


def test_standard_input_cannot_be_both_the_trace_and_a_manifest(cli):
    assert "cannot both be standard input" in cli("run", "-", "--manifest", "-", expect=2).stderr
