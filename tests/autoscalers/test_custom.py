"""An autoscaler from outside the package."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

from capsim.inputs.layers import Layers
from capsim.scenario.arms import Run
from capsim.sim.backend import prepare_arm, score

EXAMPLES = Path(__file__).parents[2] / "examples/plugins"
QUICK = ("--repeats", 1, "--no-plot", "--json")
TUNE = ("--repeats", 3, "--budget", 12, "--jobs", 1)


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


def test_the_example_is_short_and_runs_beside_the_hpa(cli, example, tmp_path):
    assert len((EXAMPLES / "in_flight.py").read_text().splitlines()) < 40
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


@pytest.mark.slow
def test_it_cannot_run_live(cli, own):
    answer = cli("run", *own("return Scaling(2, '')"), "--backend", "cluster", expect=2)
    assert "custom_autoscaler: a cluster runs its own" in answer.stderr


@pytest.fixture
def example(cli, tmp_path):
    for name in ("in_flight.py", "in-flight.yaml"):
        shutil.copy(EXAMPLES / name, tmp_path)
    yield "in-flight.yaml", "--set", "load.duration=100s", "--no-plot", "--json"
    sys.modules.pop("in_flight", None)


@pytest.mark.slow
def test_tune_searches_its_bounds_and_its_search_space_and_writes_no_manifest(cli, example):
    answer = cli("tune", *example, "--mode", "in-flight", *TUNE).json
    points = pd.read_csv(answer["csv"])
    assert points["custom_autoscaler.settings.target"].nunique() > 2
    assert points["custom_autoscaler.minReplicas"].nunique() > 2
    assert (answer["choice"], answer["hpa_yaml"], answer["plain_hpa_is_enough"]) == ("in-flight", None, False)
    assert list(answer["commands"]) == ["run"]
    assert "HPA" not in " ".join(answer["sentences"])
    assert "no manifest to apply" in answer["sentences"][-1]
    settings = yaml.safe_load(Path(answer["settings_yaml"]).read_text())
    best = points[points.chosen].iloc[0]
    assert list(settings) == ["custom_autoscaler"]
    assert settings["custom_autoscaler"]["minReplicas"] == best["custom_autoscaler.minReplicas"]
    assert settings["custom_autoscaler"]["settings"] == {"target": best["custom_autoscaler.settings.target"]}
    runs = pd.DataFrame(cli(*shlex.split(answer["commands"]["run"])[1:], "--no-plot", "--json").json["runs"])
    assert runs.replica_seconds.mean() == pytest.approx(answer["modes"][0]["fresh_seeds"]["replica_seconds"])


@pytest.mark.slow
def test_sweep_varies_its_settings_and_sets_each_against_the_plain_hpas(cli, example):
    flags = ["--set", "custom_autoscaler={kind: 'in_flight:InFlight', minReplicas: 2, maxReplicas: 6}", "--jobs", 1]
    flags += ["--vary", "custom_autoscaler.settings.target=0.4,1.5", "--equal-cost", "--repeats", 1]
    eager, lax = cli("sweep", *example, "--mode", "reactive", *flags).json["runs"]
    assert eager["replica_seconds"] > lax["replica_seconds"]
    assert lax["equal_cost_hpa"]["replica_seconds"] == lax["replica_seconds"]


@pytest.mark.slow
def test_tune_says_that_it_searches_only_the_bounds_of_one_that_offers_no_settings(cli, own):
    result = cli("tune", *own("return Scaling(2, '')"), *TUNE, "--mode", "reactive,predictive")
    assert "offers no settings to search, so tune changes only its minReplicas and maxReplicas" in result.stderr
    assert "offers no settings" in result.json["notes"][-1]
    searched = [key for key in pd.read_csv(result.json["csv"]) if key.startswith(("custom_autoscaler.", "hpa."))]
    assert searched == ["custom_autoscaler.minReplicas", "custom_autoscaler.maxReplicas"]


def test_tune_names_its_ceiling_when_that_is_too_low(cli, own):
    flags = own("return Scaling(1, '')", minReplicas=1, maxReplicas=1)
    answer = cli("tune", *flags, *TUNE, "--mode", "reactive", "--set", "workload.service_time=150ms").json
    assert "--set custom_autoscaler.maxReplicas=N" in answer["sentences"][-1]


def test_its_own_family_takes_the_place_of_the_bounds(cli, own):
    family = "def search_family(self, peak_rps): return [Axis.of_numbers('minReplicas', [5], 2)]"
    answer = cli("tune", *own("return Scaling(2, '')", family), *TUNE, "--mode", "reactive").json
    assert set(pd.read_csv(answer["csv"])["custom_autoscaler.minReplicas"]) == {2, 5}


@pytest.mark.parametrize(
    ("extra", "code", "message"),
    [
        ("search_space = {'target': (1, 2)}", 2, "The search_space of scaler_"),
        ("search_space = {'target': 1}", 2, "Give it a list of values"),
        ("def search_family(self, rps): return [Axis('minPods', (1, 2), 0)]", 2, "The search_family of scaler_"),
        ("def search_family(self, rps): return [Axis('minReplicas', (1, 2), 2)]", 1, "positions among its values"),
        ("def search_family(self, rps): return 1 / 0", 1, "raised ZeroDivisionError"),
    ],
)
def test_a_fault_in_its_family_is_named(cli, own, extra, code, message):
    assert message in cli("tune", *own("return Scaling(2, '')", extra), *TUNE, expect=code).stderr


HOLD = "return Scaling(replicas, '')"


def first_row(answer, run=0):
    return pd.read_csv(answer.json["runs"][run]["csv"]).iloc[0]


def test_it_opens_with_the_pods_that_the_opening_rate_needs(cli, own):
    steady = ("--set", "load={start_rps: 60, stages: [{duration: 20s, rps: 60}]}", "--mode", "reactive")
    assert first_row(cli("run", *own(HOLD), *steady)).ready_replicas == 60 * 0.05 / 0.6
    assert first_row(cli("run", *own(HOLD, "def replicas_at(self, rps): return rps / 20"), *steady)).ready_replicas == 3


def test_a_rate_can_be_read_at_any_scrape_interval(cli, own):
    flags = own("return Scaling(2, str(round(monitoring.total(Signal.RATE, 30))))", "windows = (30,)")
    slow = ("--set", "cluster.scrape_interval=30s", "--set", "load.warmup=2m", "--mode", "reactive")
    assert pd.read_csv(cli("run", *flags, *slow).json["runs"][0]["csv"]).reason.iloc[-1] == 10


@pytest.mark.parametrize("window", [0, 31])
def test_a_window_that_it_did_not_declare_is_refused(cli, own, window):
    flags = own(f"monitoring.total(Signal.RATE, {window})", "windows = (30,)")
    assert "declare it" in cli("run", *flags, expect=1).stderr


@pytest.mark.parametrize(
    "extra",
    [
        "def replicas_at(self, rps): pass",
        "def replicas_at(self, rps): return 1 / 0",
        "def check(self): raise ValueError",
        "def review(self): return 5",
    ],
)
def test_a_mistake_in_any_method_is_named(cli, own, extra):
    assert ":Mine " in cli("run", *own(HOLD, extra), expect=1).stderr


def test_a_search_scores_one_that_draws_random_numbers_as_a_run_does(cli, own):
    flags = own("import random; return Scaling(random.randint(2, 6), '')")
    (run,) = cli("run", *flags, "--mode", "reactive").json["runs"]
    (arm,) = Layers(overrides=flags[2:5:2]).load("spike", "reactive").arms
    assert score(Run(prepare_arm(arm), 1)).replica_seconds == run["replica_seconds"]


def test_an_arm_with_an_hpa_runs_on_it_and_a_setting_for_an_unused_hpa_is_warned_of(cli, own):
    arms = "arms={plain: {set: {hpa: {minReplicas: 8, maxReplicas: 9}}}}"
    answer = cli("run", *own(HOLD), "--set", arms, "--set", "hpa.maxReplicas=10", "--mode", "reactive,plain")
    assert [first_row(answer, run).ready_replicas for run in (0, 1)] == [2, 8]
    assert ["changes nothing" in " ".join(run["warnings"]) for run in answer.json["runs"]] == [True, False]


def test_it_needs_no_hpa_beside_its_deployment_and_is_never_called_one_or_deployed(cli, own):
    Path("app.yaml").write_text((EXAMPLES.parent / "tutorial/app.yaml").read_text().split("---\n")[0])
    flags = own(HOLD)
    (run,) = cli("run", *flags, "--manifest", "app.yaml", "--mode", "reactive").json["runs"]
    cli("report", run["csv"], "-o", "page.html")
    page = Path("page.html").read_text()
    assert (":Mine alone, in place of the HPA" in page, "Horizontal Pod" in page) == (True, False)
    assert "only simulated" in cli("deploy", "--render", "--scenario", *flags[:5], expect=2).stderr
