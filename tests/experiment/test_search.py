"""Whatever a search or a sweep reports for some settings, `capsim run` gives for the same settings and seed."""

import json
from pathlib import Path
from random import Random
from statistics import fmean

import pytest
import yaml

from capsim.records.summary import Summary

MEASURES = ("replica_seconds", "cost", "slo_miss_ratio")
QUIET = ("--jobs", 1, "--no-plot", "--json")


@pytest.fixture(params=[0, *(pytest.param(case, marks=pytest.mark.slow) for case in range(1, 4))])
def random(request, cli):
    """Writes a random small scenario to own.yaml, and gives the generator for further choices."""
    random = Random(request.param)
    stages = [{"duration": f"{random.randint(11, 29)}s", "rps": random.randint(5, 45)} for _ in range(3)]
    workload = {
        "service_time": f"{random.randint(20, 50)}ms",
        "startup": f"{random.randint(1, 15)}s",
        "distribution": random.choice(["fixed", "exponential", "lognormal"]),
        "routing": random.choice(["random", "round-robin", "least-request", "sticky"]),
        "cpu_request": random.choice(["750m", 1]),
    }
    scenario = {
        "load": {"start_rps": 5, "stages": stages, "arrivals": random.choice(["even", "poisson"])},
        "workload": workload,
        "hpa": {"minReplicas": random.randint(1, 2), "maxReplicas": random.randint(4, 6)},
        "slo": {"p90": f"{random.randint(200, 400)}ms"},
        "cluster": {"scrape_interval": random.choice(["5s", "30s"])},
    }
    Path("own.yaml").write_text(yaml.safe_dump(scenario))
    return random


def runs_of(cli, mode, seeds, settings):
    flags = [f"--set={key}={value}" for key, value in settings.items()]
    return cli("run", "own.yaml", "--mode", mode, "--seed", seeds[0], "--repeats", len(seeds), *flags, *QUIET).json[
        "runs"
    ]


def means(runs):
    return [fmean(run[measure] for run in runs) for measure in MEASURES]


def test_equal_cost(cli, random):
    mode, seed = random.choice(["reactive", "predictive", "adaptive"]), random.randrange(10**6)
    answer = cli("run", "own.yaml", "--mode", mode, "--seed", seed, "--repeats", 2, "--equal-cost", *QUIET).json
    reported = random.choice(answer["runs"])
    for side in reported["equal_cost_hpa"]["between"]:
        settings = {"hpa.minReplicas": side["min_replicas"], "hpa.targetCPUUtilizationPercentage": side["target"]}
        assert means(runs_of(cli, "reactive", [reported["seed"]], settings)) == means([side])
    for side in (*reported["best_rival"]["between"], *reported["best_rival"]["saving_between"]):
        settings = {key: json.dumps(value) for key, value in side["settings"].items()}
        assert means(runs_of(cli, "reactive", [reported["seed"]], settings)) == means([side])


def test_tune(cli, random):
    mode, seed = random.choice(["reactive", "predictive", "adaptive"]), random.randrange(10**6)
    answer = cli("tune", "own.yaml", "--mode", mode, "--seed", seed, "--budget", 4, "--repeats", 2, *QUIET).json
    (tuned,) = answer["modes"]
    searched = random.choice(tuned["frontier_points"])
    for stage, changes, reported in (
        ("search", searched["changes"], searched),
        ("choice", tuned["changes"], tuned["when_chosen"]),
        ("report", tuned["changes"], tuned["fresh_seeds"]),
    ):
        settings = {key: json.dumps(value) for key, value in changes.items()}
        assert means(runs_of(cli, mode, answer[f"{stage}_seeds"], settings)) == means([reported])


def test_sweep(cli, random):
    mode, seed = random.choice(["reactive", "predictive", "adaptive", "oracle"]), random.randrange(10**6)
    varied = random.choice(["workload.startup=3s,20s", "hpa.maxReplicas=3,8", "cluster.scrape_interval=10s,1m"])
    answer = cli("sweep", "own.yaml", "--vary", varied, "--mode", mode, "--seed", seed, "--repeats", 2, *QUIET).json
    reported = random.choice(answer["runs"])
    (run,) = runs_of(cli, mode, [reported["seed"]], reported["values"])
    assert {key: reported[key] for key in Summary.model_fields} == {key: run[key] for key in Summary.model_fields}
