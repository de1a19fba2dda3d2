"""The live checks that take minutes each."""

import json
import os
import signal
import subprocess
import sys
import time
import venv
from pathlib import Path

import pandas as pd
import pytest

from capsim.live.waiting import wait_until

pytestmark = [pytest.mark.live, pytest.mark.full]

CHECKOUT = Path(__file__).parents[2]


def constant_load(rps, duration, *settings):
    overrides = (
        f"load.peak_rps={rps}",
        f"load.duration={duration}",
        "load.warmup=30s",
        "workload.startup=0",
        *settings,
    )
    return ["run", "steady", "--no-plot", "--json", *(f"--set={override}" for override in overrides)]


def test_overloaded_pods_still_count_every_arrival_and_stay_ready(capsim, connect, tmp_path):
    command = constant_load(120, "25s", "hpa.maxReplicas=12", "cluster.initial_replicas=2")
    # An HPA that never scales up keeps the overload on two pods of the usual size.
    frozen = "--set=hpa.behavior={scaleUp: {selectPolicy: Disabled}}"
    (run,) = json.loads(capsim(*command, frozen, "--mode=reactive", "--backend=cluster", "--out", tmp_path).stdout)[
        "runs"
    ]
    rows = pd.read_csv(run["csv"])
    assert run["valid"]
    assert rows.rps.median() == pytest.approx(120, rel=0.05)
    assert set(rows.ready_replicas) == {2}
    assert run["error_ratio"] > 0.5  # two pods serve a third of this
    assert run["p95_ms"] == 5000


def test_interrupting_leaves_a_partial_report_and_restores_the_cluster(capsim, connect, tmp_path):
    capsim("deploy", "echo")
    capsim("mode", "reactive")
    arguments = [*constant_load(60, "3m"), "--mode=predictive", "--backend=cluster", "--out", tmp_path]
    with subprocess.Popen(
        [sys.executable, "-m", "capsim", *arguments],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
    ) as process:
        try:
            wait_until(
                lambda: any(len(csv.read_text().splitlines()) > 5 for csv in tmp_path.glob("*.csv")), 600, "no rows"
            )
            assert "Another capsim command" in capsim("mode", "reactive", expect=1).stderr
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    (csv,) = tmp_path.glob("*.csv")
    record = json.loads(csv.with_suffix(".json").read_text())
    assert (record["status"], record["valid"]) == ("partial", False)
    assert record["summary"]["requests"] == pd.read_csv(csv).requests.sum()
    hpa = connect().kube.get(connect().hpa)
    assert hpa["metadata"]["annotations"]["capsim/mode"] == "reactive"
    assert hpa["spec"]["minReplicas"] == 2
    time.sleep(20)
    arrivals = connect().prometheus.value("sum(rate(echo_requests_arrived_total[12s]))")
    assert arrivals == 0
    capsim("plot", csv, "-o", tmp_path / "partial.pdf")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_capsim_runs_on_both_backends(capsim, source, tmp_path):
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, CHECKOUT], check=True)
        (package,) = tmp_path.glob("*.whl")
    else:
        package = f"git+{CHECKOUT.as_uri()}"
    venv.create(tmp_path / "venv", with_pip=True)
    subprocess.run([tmp_path / "venv/bin/pip", "install", "--quiet", "--no-compile", package], check=True)

    for backend in ("sim", "cluster"):
        command = [*constant_load(20, "10s"), "--mode=predictive", f"--backend={backend}"]
        (run,) = json.loads(capsim(*command, program=[tmp_path / "venv/bin/capsim"], cwd=tmp_path).stdout)["runs"]
        assert (run["backend"], run["valid"], run["error_ratio"]) == (backend, True, 0)
        assert run["requests"] == pytest.approx(200, abs=3)


def test_a_base_image_that_cannot_run_the_pods_is_named(capsim, tmp_path):
    (tmp_path / "Dockerfile").write_text(
        f"FROM {os.environ.get('CAPSIM_BASE_IMAGE', 'python:3.13-slim')}\nRUN rm -f $(command -v python)\n"
    )
    subprocess.run(["docker", "build", "--quiet", "--tag", "capsim-test-no-python", tmp_path], check=True)
    stopped = ["docker", "ps", "--quiet", "--filter", "status=exited"]
    before = subprocess.check_output(stopped)
    try:
        message = capsim("deploy", "echo", "--base-image", "capsim-test-no-python", expect=1).stderr
    finally:
        subprocess.run(["docker", "rmi", "capsim-test-no-python"], check=True)
    assert "python: not found" in message
    assert "--base-image" in message
    assert subprocess.check_output(stopped) == before


def test_a_trace_with_fractional_rates_runs_live(capsim, tmp_path):
    (tmp_path / "trickle.csv").write_text("seconds,rps\n0,0.5\n10,0.5\n20,2.5\n30,2.5\n")
    command = ["run", tmp_path / "trickle.csv", "--set=load.warmup=30s", "--set=workload.startup=0", "--mode=reactive"]
    (run,) = json.loads(capsim(*command, "--backend=cluster", "--no-plot", "--json", "--out", tmp_path).stdout)["runs"]
    assert (run["valid"], run["error_ratio"]) == (True, 0)
    assert run["requests"] == pytest.approx(60, abs=2)
