"""An autoscaler from outside the package."""

import json
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples/plugins"
QUICK = ("--repeats", 1, "--no-plot", "--json")


@pytest.fixture
def own(cli, tmp_path, monkeypatch):
    """Writes an autoscaler whose `reconcile` is the body given, and returns the flags that run it."""
    module = f"scaler_{tmp_path.name}"
    monkeypatch.syspath_prepend(tmp_path)

    def write(body, extra="", **spec):
        lines = ["from capsim.autoscalers import *", "class Mine(Autoscaler):", f"    {extra}"]
        lines += ["    def reconcile(self, now, replicas, floor, monitoring):", f"        {body}"]
        (tmp_path / f"{module}.py").write_text("\n".join(lines))
        sys.modules.pop(module, None)
        section = json.dumps({"kind": f"{module}:Mine", "minReplicas": 2, "maxReplicas": 6} | spec)
        return "spike", "--set", "load.duration=60s", "--set", f"custom_autoscaler={section}", *QUICK

    return write


def test_the_example_is_short_and_runs_beside_the_hpa(cli, tmp_path):
    assert len((EXAMPLES / "in_flight.py").read_text().splitlines()) < 40
    for name in ("in_flight.py", "in-flight.yaml"):
        shutil.copy(EXAMPLES / name, tmp_path)
    answer = cli("run", "in-flight.yaml", "--mode", "reactive,in-flight", *QUICK).json
    hpa, custom = answer["runs"]
    assert hpa["requests"] == custom["requests"]
    assert custom["slo_miss_ratio"] < hpa["slo_miss_ratio"]  # a queue shows sooner than CPU does
    assert "custom_autoscaler.kind=in_flight:InFlight" in answer["verdict"]["caveats"][0]
    assert pd.read_csv(custom["csv"]).reason.iloc[-1].endswith("requests in flight")

    (tmp_path / "in_flight.py").unlink()
    del sys.modules["in_flight"]
    assert cli("compare", hpa["csv"], custom["csv"], "--json").json["verdict"] == answer["verdict"]


@pytest.mark.parametrize(("wanted", "mode", "replicas"), [(99, "reactive", 6), (0, "reactive", 2), (0, "static", 5)])
def test_it_is_held_between_the_floor_and_the_maximum(cli, own, wanted, mode, replicas):
    flags = own(f"return Scaling({wanted}, '=1+1')")
    (run,) = cli("run", *flags, "--mode", mode, "--set", "policies.static.replicas=5").json["runs"]
    last = pd.read_csv(run["csv"]).iloc[-1]
    assert (last.desired_replicas, last.reason) == (replicas, "'=1+1")


def test_it_is_set_against_the_plain_hpas_within_its_bounds(cli, own):
    flags = own("return Scaling(2, '')", maxReplicas=2)
    (run,) = cli("run", *flags, "--mode", "reactive", "--equal-cost", "--jobs", 1).json["runs"]
    assert (run["equal_cost_hpa"]["replica_seconds"], run["miss_factor"]) == (120, 1)


@pytest.mark.parametrize(
    ("body", "extra", "spec", "code", "message"),
    [
        ("return 4", "", {}, 1, "as in Scaling(4, 'why')"),
        ("return Scaling(2.5, '')", "", {}, 1, "Return a whole number"),
        ("return 1 / 0", "", {}, 1, "raised ZeroDivisionError"),
        ("monitoring.total(Signal.RATE, 600)", "", {}, 1, "declare it"),
        ("pass", "period = 0", {}, 2, "1 s or more"),
        ("pass", "", {"settings": {"target": 1}}, 2, "custom_autoscaler.settings.target: unknown key"),
        ("pass", "", {"kind": "absent:Mine"}, 2, "Cannot import the autoscaler"),
        ("pass", "", {"minReplicas": 9}, 2, "is above maxReplicas"),
    ],
)
def test_a_fault_is_named(cli, own, body, extra, spec, code, message):
    assert message in cli("run", *own(body, extra, **spec), expect=code).stderr


def test_it_cannot_run_live(cli, own):
    answer = cli("run", *own("return Scaling(2, '')"), "--backend", "cluster", expect=2)
    assert "custom_autoscaler: a cluster runs its own" in answer.stderr
