import multiprocessing
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from capsim.errors import CapsimError, InputError
from capsim.experiment.workers import open_workers
from capsim.experiment.workers.processes import usable_cores
from capsim.sim.backend import score
from tests.experiment.arms import arm_of
from tests.experiment.workers.builders import runs_of, write_policy

STUCK = """
import os, pathlib, time
from capsim.control.policy import Decision, Policy

class Stuck(Policy):
    def decide(self, observation):
        while os.path.exists("hold"):
            pathlib.Path(f"stuck-{os.getpid()}").touch()
            time.sleep(0.05)
        return Decision(5, "free")
"""


@pytest.mark.slow
def test_processes_give_the_same_scores_and_errors_as_this_one():
    write_policy("pooled", 7)
    runs = runs_of(arm_of(), "reactive", "predictive", "pooled:Fixed")
    with open_workers(2) as workers:
        assert workers.score(runs) == [score(run) for run in runs]
        assert len(multiprocessing.active_children()) == 2
        with pytest.raises(InputError, match="no floor today"):
            workers.score(runs_of(arm_of(), "pooled:Failing"))
        with pytest.raises(CapsimError, match="A worker process died"):
            workers.score(runs_of(arm_of(), "pooled:Dying"))
    assert not multiprocessing.active_children()


def test_little_work_starts_no_process():
    with open_workers() as workers:
        workers.score(runs_of(arm_of(), seeds=range(10)))
        assert not multiprocessing.active_children()


@pytest.mark.parametrize(
    ("files", "limited"),
    [
        ({"cpu.max": "50000 100000\n"}, True),
        ({"cpu.max": "max 100000\n"}, False),
        ({"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"}, True),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, False),
    ],
)
def test_a_containers_cpu_limit_counts(tmp_path, files, limited):
    unlimited = usable_cores(tmp_path)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == (1 if limited else unlimited)


@pytest.mark.parametrize("how", ["Ctrl-C", "kill -9"])
@pytest.mark.slow
def test_a_stopped_sweep_leaves_no_process_and_resumes(cli, how):
    module = f"stuck{len(how)}"
    Path(f"{module}.py").write_text(STUCK)
    Path("hold").touch()
    # Runs of one length start in order, so the first two finish.
    Path("flat.yaml").write_text("load: {start_rps: 9, stages: [{duration: 2m, rps: 9}]}")
    command = ["sweep", "flat.yaml", "--mode", f"predictive,{module}:Stuck", "--repeats", "2", "--no-plot", "--jobs"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    sweep = subprocess.Popen([sys.executable, "-m", "capsim", *command, "2"], **pipes, start_new_session=True)
    try:
        while len(list(Path().glob("stuck-*"))) < 2 or _journal_lines() < 2:
            assert sweep.poll() is None, sweep.stderr.read()
            time.sleep(0.05)
        os.killpg(sweep.pid, signal.SIGINT) if how == "Ctrl-C" else sweep.kill()
        _, said = sweep.communicate(timeout=60)  # the pipes close only when every worker has ended too
    except BaseException:
        with suppress(ProcessLookupError):
            os.killpg(sweep.pid, signal.SIGKILL)
        raise
    if how == "Ctrl-C":
        assert (sweep.returncode, b"Traceback" in said, b"again to resume" in said) == (130, False, True)
    assert not list(Path("reports").glob("*.csv"))

    Path("hold").unlink()
    again = cli(*command, "1", "--json")
    assert "Resuming: an earlier attempt finished 2 of the runs." in again.stderr
    table = Path(again.json["csv"])
    assert set(Path("reports").iterdir()) == {table, table.with_suffix(".json")}
    fresh = cli(*command, "1", "--json")
    assert table.read_bytes() == Path(fresh.json["csv"]).read_bytes()


def _journal_lines():
    return sum(path.read_bytes().count(b"\n") for path in Path("reports").glob("*.journal"))
