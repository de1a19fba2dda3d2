import json
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from capsim.control.registry import REACTIVE
from capsim.experiment.recording import run_arms
from capsim.experiment.running import _save_fitted, default_repeats
from capsim.inputs.layers import load_scenario
from capsim.inputs.loads import load_curve
from capsim.sim.backend import SimBackend
from tests.experiment.arms import arm_of
from tests.sim.runs import steady


@pytest.mark.slow
def test_ctrl_c_exits_130_and_marks_the_run_partial(tmp_path):
    (scenario := tmp_path / "long.yaml").write_text(json.dumps({"load": steady(5000, 20 * 86_400)}))
    with subprocess.Popen(
        [sys.executable, "-m", "capsim", "run", scenario, "--dry-run", "--out", tmp_path],
        stderr=subprocess.PIPE,
        text=True,
    ) as run:
        while run.poll() is None and not any(csv.stat().st_size for csv in tmp_path.glob("*.csv")):
            time.sleep(0.02)
        run.send_signal(signal.SIGINT)
        _, errors = run.communicate()
    assert run.returncode == 130
    assert "as a partial run" in errors
    assert "Traceback" not in errors
    (record,) = (json.loads(path.read_text()) for path in tmp_path.glob("*.json"))
    assert (record["status"], record["valid"]) == ("partial", False)


@pytest.mark.parametrize(("backend", "order"), [("sim", "ababab"), ("cluster", "abbaab")])
def test_live_the_modes_take_turns_to_go_first(tmp_path, backend, order):
    world = SimBackend()
    world.name = backend
    arms = [replace(arm_of("spike", "load.duration=20s"), mode=REACTIVE._replace(name=name)) for name in "ab"]
    assert "".join(record.mode for _, record in run_arms(world, arms, [4, 5, 6], tmp_path)) == order


def test_the_fitted_scenario_holds_no_credential_and_still_loads(tmp_path):
    live = (
        "live={deployment: web, url: 'http://web/?key=s3cret', headers: {Cookie: s3cret}, method: POST, body: s3cret, "
        "prometheus: 'prometheus:9090', prometheus_login: {headers: {X-Key: s3cret}}, "
        "queries: {rate: a, service_time: b}}"
    )
    ((path, _),) = _save_fitted([arm_of("spike", live)], tmp_path)
    assert ("s3cret" in path.read_text(), load_scenario(str(path)).live.deployment) == (False, "web")


@pytest.mark.parametrize(
    ("backend", "overrides", "repeats"),
    [("sim", [], 5), ("cluster", [], 1), ("sim", ["load.speedup=0.01"], 1), ("sim", ["load.peak_rps=50000"], 1)],
)
def test_only_a_small_simulation_repeats_by_default(backend, overrides, repeats):
    assert default_repeats(backend, load_curve(load_scenario("spike", overrides))) == repeats
