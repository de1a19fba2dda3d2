"""A request log's bursts on a real cluster, from k6 on the host and from k6 as a Job."""

import json

import numpy as np
import pandas as pd
import pytest

from capsim.inputs.layers import load_scenario
from capsim.inputs.loads import load_curve
from capsim.live.k6 import K6Load
from capsim.live.k6_runners import JobK6
from capsim.live.waiting import sleep_until
from tests.live.commands import own_problems

pytestmark = [pytest.mark.live, pytest.mark.full]

TIMES = np.r_[0.5, 6 + np.arange(100) / 100, 21 + np.arange(100) / 100, 29.5]


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("log") / "bursts.csv"
    path.write_text("time\n" + "".join(f"{1_700_000_040 + time:.3f}\n" for time in TIMES))
    return path


@pytest.fixture(scope="module")
def run(capsim, log):
    # Two whole cores, fitted to a small node, would leave no room for the Job.
    pod = ("workload.cpu_request=200m", "workload.cpu_limit=200m", "workload.service_time=10ms")
    settings = ("load.warmup=30s", "workload.startup=0", *pod, "hpa.maxReplicas=2")
    command = ("run", log, *(f"--set={setting}" for setting in settings), "--mode=reactive", "--backend=cluster")
    return json.loads(capsim(*command, "--json", "--out", log.parent).stdout)["runs"][0]


def test_the_bursts_of_a_log_overload_pods_that_its_mean_would_not(run):
    """Two pods serve 40 requests a second. The log averages 7, and each burst is 100 in a second."""
    assert (own_problems(run), run["requests"]) == ([], len(TIMES))
    assert run["slo_miss_ratio"] > 0.7
    assert pd.read_csv(run["csv"]).offered_rps.tolist()[:5] == pytest.approx([0.2, 20, 0, 0, 20])


def test_a_job_sends_each_request_at_its_time(run, connect, log):
    target = connect()
    url = f"http://{target.name}.{target.namespace}.svc/work"
    load = K6Load(load_curve(load_scenario(log)), {"url": url, "work": {"ms": 1, "distribution": "fixed"}}, 5, seed=1)
    with JobK6(target).send(load) as k6:
        sleep_until(k6.started + load.curve.duration)
        k6.wait_for_end()
        samples = sorted(k6.take_samples())
    assert k6.delivery()[:3] == (len(TIMES), 0, 0)
    assert all(sample.succeeded for sample in samples)
    assert min(np.array([sample.began for sample in samples]) - k6.started - (TIMES - TIMES[0])) > -0.003
