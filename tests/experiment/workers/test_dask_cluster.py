"""Against a real scheduler and a real worker, on the loopback interface."""

import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from capsim import __version__
from capsim.errors import CapsimError, InputError
from capsim.experiment import provenance
from capsim.experiment.workers import dask_cluster, open_workers
from capsim.sim.backend import score
from tests.experiment.arms import arm_of
from tests.experiment.workers.builders import runs_of, write_policy
from tests.scenario.test_log_replay import BURSTS

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow


def scheduler():
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    return distributed.LocalCluster(n_workers=0, **local)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """Of a scheduler with one worker, which runs in another folder, and so sees no file of the test's."""
    folder = tmp_path_factory.mktemp("worker")
    options = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard", "--no-nanny"]
    options += ["--nthreads", "2", "--local-directory", folder]
    with scheduler() as cluster, distributed.Client(cluster.scheduler_address, set_as_default=False) as client:
        command = [sys.executable, "-m", "dask", "worker", cluster.scheduler_address, *options]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as worker:
            try:
                client.wait_for_workers(1, timeout=120)
                yield cluster.scheduler_address
            finally:
                worker.kill()


def test_a_worker_gets_a_logs_times_and_needs_no_file(address, monkeypatch):
    monkeypatch.setattr("capsim.scenario.stamps.BLOCK", 64)
    monkeypatch.setattr("capsim.scenario.stamps.in_use", {})
    runs = runs_of(arm := arm_of(BURSTS))
    expected, here = [score(run) for run in runs], arm.curve.log.stamps.times
    # The worker runs in another folder, so to it this is a file of another machine's.
    here._path = Path(shutil.copy(here._path, "times"))
    with open_workers(dask=address) as workers:
        assert workers.score(runs) == expected


def test_dask_gives_the_same_results(cli, address):
    write_policy("shipped", 7)
    Path("traffic.csv").write_text("time_s,rps\n" + "".join(f"{60 * n},{10 + n % 4 * 15}\n" for n in range(8)))
    command = ["sweep", "traffic.csv", "--set", "hpa.maxReplicas=5", "--mode", "predictive,shipped:Fixed"]
    command += ["--repeats", "2", "--no-plot", "--json"]
    here, there = cli(*command, "--jobs", "1").json, cli(*command, "--dask", address).json
    assert Path(here["csv"]).read_bytes() == Path(there["csv"]).read_bytes()

    runs = runs_of(arm_of(), "reactive", "shipped:Fixed")
    with open_workers(dask=address) as workers:
        assert workers.score(runs) == [score(run) for run in runs]
        with pytest.raises(InputError, match="no floor today"):
            workers.score(runs_of(arm_of(), "shipped:Failing"))

    write_policy("shipped", 8)
    with open_workers(dask=address) as workers, pytest.raises(CapsimError, match=r"another version of shipped_floor"):
        workers.score(runs)


def test_workers_with_another_capsim_are_refused(cli, address, monkeypatch, request):
    monkeypatch.setattr(provenance, "__version__", "0.0.1")
    provenance.installation.cache_clear()
    request.addfinalizer(provenance.installation.cache_clear)
    said = cli("sweep", "spike", "--dask", address, expect=1).stderr
    assert f"has capsim {__version__} " in said
    assert "this is capsim 0.0.1 " in said


def test_a_scheduler_without_workers_is_refused(cli, monkeypatch):
    monkeypatch.setattr(dask_cluster, "WORKER_PATIENCE", 0)
    with scheduler() as cluster:
        address = cluster.scheduler_address
        said = cli("sweep", "spike", "--dask", address, expect=1).stderr
    assert f"has no workers. Start some, where capsim is installed, with: dask worker {address}" in said


def test_a_scheduler_that_is_not_there_is_refused(cli, monkeypatch):
    monkeypatch.setattr(dask_cluster, "SCHEDULER_PATIENCE", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        answer = cli("sweep", "spike", "--dask", f"127.0.0.1:{closed.getsockname()[1]}", expect=1)
    assert "No Dask scheduler answers" in answer.stderr
    assert not list(Path("reports").iterdir())


def test_the_missing_extra_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install 'capsim[dask]'" in cli("sweep", "spike", "--dask", "", expect=2).stderr


def test_a_screened_tuning_has_the_same_answer(address, cli):
    command = ("tune", "ramp", "--set=load.peak_rps=4000", "--set=hpa.maxReplicas=600", "--budget=8", "--repeats=2")
    there, here = (cli(*command, "--no-plot", "--json", where).json for where in (f"--dask={address}", "--jobs=1"))
    assert here["modes"][0]["when_chosen"]["screened"]
    assert Path(there["csv"]).read_bytes() == Path(here["csv"]).read_bytes()
