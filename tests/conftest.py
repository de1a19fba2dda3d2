import gc
import json
import shutil
import signal
import sys
from typing import NamedTuple

import pytest

from capsim import plugins
from capsim.cli.app import main
from capsim.experiment import search

# A shell starts a background job with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
gc.set_threshold(50_000)  # as the command does


class Answer(NamedTuple):
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture(autouse=True)
def _brief_searches(request, monkeypatch):
    """Most tests need a rival, and not the best one."""
    if not request.node.get_closest_marker("full_search"):
        monkeypatch.setattr(search, "_BUDGET", 8)


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Runs the command in this process, in an empty folder and with no cluster set up, and checks its exit code."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CAPSIM_HOME", str(tmp_path / "home"))
    handler = signal.getsignal(signal.SIGTERM)

    def run(*arguments, expect=0):
        monkeypatch.setattr(sys, "argv", ["capsim", *map(str, arguments)])
        capsys.readouterr()
        plugins.loaded.clear()  # as in a new process
        with pytest.raises(SystemExit) as ended:
            main()
        answer = Answer(*capsys.readouterr())
        assert (ended.value.code or 0) == expect, answer.stderr
        return answer

    yield run
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture
def csvs(cli, tmp_path, tmp_path_factory):
    """A simulated minute of each mode, reactive first. It is run once, and each test gets a copy."""
    original = tmp_path_factory.getbasetemp() / "a-simulated-minute"
    if not original.exists():
        cli("run", "ramp", "--set", "load.duration=60s", "--no-plot", "--repeats", 1, "--out", original)
    copy = shutil.copytree(original, tmp_path / "reports")
    return [next(copy.glob(f"ramp-{mode}-*.csv")) for mode in ("reactive", "predictive")]
