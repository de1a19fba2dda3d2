"""A run that is stopped or killed, on real kind."""

import signal
from pathlib import Path

import pytest

from capsim.live.claim import lease_of
from capsim.live.waiting import wait_until
from capsim.services.hpa_marks import cpu_target_of
from tests.live.commands import constant_load, k6_under, running

pytestmark = [pytest.mark.live, pytest.mark.full]

LOAD = (*constant_load(40, "10m", "cluster.initial_replicas=2"), "--mode=adaptive")


def is_alive(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and stat.read_text().rpartition(")")[2].split()[0] != "Z"


def hpa_state(target):
    hpa = target.kube.get(target.hpa)
    return hpa["metadata"]["annotations"]["capsim/mode"], hpa["spec"]["minReplicas"], cpu_target_of(hpa)


@pytest.fixture
def target(capsim, connect):
    capsim("deploy", "monitoring", "echo")
    capsim("mode", "reactive")
    return connect()


def wait_for_a_raised_floor(run, target):
    run.wait_for_rows(2)
    wait_until(lambda: hpa_state(target)[1] > 2, 60, "the floor did not rise")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_stopping_leaves_a_partial_report_and_restores_the_cluster(capsim, target, tmp_path, stop):
    with running(*LOAD, out=tmp_path) as run:
        wait_for_a_raised_floor(run, target)
        k6 = k6_under(run.process.pid)
        run.process.send_signal(stop)
        run.finish(expect=130)
    assert not is_alive(k6)
    assert (run.record["status"], run.record["valid"]) == ("partial", False)
    assert run.record["summary"]["requests"] == run.rows.requests.sum() > 0
    assert hpa_state(target) == ("reactive", 2, 60)
    assert target.kube.get(lease_of(target)) is None
    capsim("plot", run.csv, "-o", tmp_path / "partial.pdf")


def test_after_kill_9_the_next_command_restores_it(capsim, target, tmp_path):
    with running(*LOAD, out=tmp_path) as run:
        wait_for_a_raised_floor(run, target)
        k6 = k6_under(run.process.pid)
        run.process.kill()
    wait_until(lambda: not is_alive(k6), 30, "k6 runs on")
    assert hpa_state(target)[0] == "predictive"
    assert (run.record["status"], run.record["valid"]) == ("running", False)
    capsim("plot", run.csv, "-o", tmp_path / "killed.png")

    assert "Restoring the cluster" in capsim("cluster", "status").stderr
    assert hpa_state(target) == ("reactive", 2, 60)
    assert target.kube.get(lease_of(target)) is None
