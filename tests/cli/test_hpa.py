import gzip
import json
import sys
from pathlib import Path

import pytest

from capsim.cli.app import main

DECISIONS = Path(__file__).parents[1] / "sim/data/decisions-1.34.3.jsonl.gz"
POD = {"phase": "Running", "ready": True, "started": -900, "ready_changed": -890}
STEP = {"t": 15, "min_replicas": 1, "replicas": 2, "pods": [POD | {"cpu_milli": 1200, "measured": 9, "window": 15}] * 2}
CASE = {"name": "café", "cpu_request_milli": 1000, "spec": {"maxReplicas": 10}, "steps": [STEP]}
LINE = json.dumps(CASE, ensure_ascii=False) + "\n"
RATE = {"type": "Pods", "pods": {"metric": {"name": "rps"}, "target": {"type": "AverageValue", "averageValue": 5}}}


@pytest.fixture
def replay(tmp_path, monkeypatch, capsys):
    """Runs the command on a file of these bytes, or on none. Gives its exit code, its lines and its errors."""

    def run(content):
        path = tmp_path / "recording"
        if content is not None:
            path.write_bytes(content)
        monkeypatch.setattr(sys, "argv", ["capsim", "hpa", "replay", str(path)])
        monkeypatch.setattr("signal.signal", lambda *_: None)
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        return stop.value.code, [json.loads(line) for line in printed.out.splitlines()], printed.err

    return run


def changed(**changes):
    return json.dumps(CASE | changes).encode()


def test_it_prints_the_real_controllers_decisions_without_being_told_them(replay):
    cases = [json.loads(line) for line in gzip.decompress(DECISIONS.read_bytes()).splitlines()]
    expected = [(case["name"], step["t"], step.pop("expected")) for case in cases for step in case["steps"]]
    code, lines, _ = replay("\n".join(map(json.dumps, cases)).encode())
    assert code == 0
    assert [(line["name"], line["t"], line["replicas"]) for line in lines] == expected


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(LINE.encode(), id="plain"),
        pytest.param(gzip.compress(LINE.encode()), id="gzipped, whatever its name"),
        pytest.param(f"\n{LINE}\n".replace("\n", "\r\n").encode("utf-8-sig"), id="from Notepad"),
        pytest.param(LINE.encode("utf-16"), id="from PowerShell"),
        pytest.param(changed(steps=[STEP | {"expected": 9}]), id="with a wrong expected"),
    ],
)
def test_a_spec_without_metrics_targets_the_api_servers_80_percent(replay, content):
    assert replay(content) == (0, [{"name": "café", "t": 15, "replicas": 3, "reason": "scaled up: above target"}], "")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(None, "No such file", id="absent"),
        pytest.param(b"\n", "holds no cases", id="empty"),
        pytest.param(LINE.encode() + LINE.encode()[:40], "line 2 is not JSON", id="cut short"),
        pytest.param(json.dumps(CASE, indent=2).encode(), "jq -c", id="pretty-printed"),
        pytest.param(bytes(range(128, 256)), "line 1 is not JSON", id="binary"),
        pytest.param(gzip.compress(LINE.encode())[:-12], "gzip data is cut short", id="damaged gzip"),
        pytest.param(json.dumps([CASE], indent=2).encode(), "jq -c '.[]'", id="an array"),
        pytest.param(b"12", "expected keys and values", id="not a case"),
        pytest.param(changed(spec={}), "spec.maxReplicas: this key is required", id="missing key"),
        pytest.param(changed(steps=[STEP | {"replica": 2}]), "Did you mean 'replicas'?", id="misspelt key"),
        pytest.param(changed(steps=[STEP | {"t": float("nan")}]), "steps.0.t: should be a finite", id="NaN"),
        pytest.param(changed(steps=[STEP, STEP | {"t": 0}]), "sort the steps", id="out of order"),
        pytest.param(changed(steps=[STEP | {"min_replicas": 11}]), "above maxReplicas", id="floor above maximum"),
        pytest.param(changed(steps=[STEP | {"pods": [POD | {"cpu_milli": 5}]}]), "needs measured", id="half a sample"),
        pytest.param(changed(steps=[STEP | {"pods": [POD | {"cpu": 5}] * 50}]), "and 30 more", id="one fault often"),
        pytest.param(changed(spec={"maxReplicas": 5, "metrics": [RATE]}), "only CPU samples", id="another metric"),
    ],
)
def test_a_bad_file_gives_one_error_and_no_answer(replay, content, message):
    code, lines, errors = replay(content)
    assert (code, lines) == (2, [])
    assert message in errors
    assert errors.count("error:") == 1
