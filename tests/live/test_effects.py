"""Warm-up, kept connections, retries, a call and probes on a real cluster, all in one run."""

import json
from pathlib import Path

import pandas as pd
import pytest

from capsim.live.echo import called_deployments
from tests.live.commands import own_problems

pytestmark = [pytest.mark.live, pytest.mark.full]

SCENARIO = Path(__file__).parent / "all_effects.yaml"


@pytest.fixture(scope="module")
def run(capsim, cluster, tmp_path_factory):
    command = ("run", SCENARIO, "--mode=reactive", "--backend=cluster", "--no-plot", "--json")
    return json.loads(capsim(*command, "--out", tmp_path_factory.mktemp("reports")).stdout)["runs"][0]


def test_the_opening_pods_are_warm_and_each_request_makes_its_call(run):
    """A cold pod would need 100 ms of CPU for a request, and serve one a second."""
    calm = pd.read_csv(run["csv"]).head(2)
    assert own_problems(run) == []
    assert calm.requests.sum() == pytest.approx(100, abs=5)
    assert calm.errors.sum() == 0
    assert run["services"]["back"]["requests"] >= 100


def test_overload_brings_retries_unready_pods_and_restarts(run):
    assert run["attempts"] > 1.2 * run["requests"]
    assert pd.read_csv(run["csv"]).failing_replicas.max() == 2
    assert run["restarts"] >= 2


@pytest.mark.usefixtures("run")
def test_a_called_service_goes_with_its_scenario(capsim, cluster):
    assert called_deployments(cluster) == {"called-back"}
    capsim("deploy", "echo")
    assert called_deployments(cluster) == set()
