"""A real Prometheus, holding a service whose costs are known."""

import itertools
from pathlib import Path

import numpy as np
import pytest

from capsim.inputs.layers import load_scenario
from tests.experiment.fidelity import stores
from tests.experiment.fidelity.shop import IDLE, LENGTH, PER_REQUEST, REQUEST, SCRAPE, START, TARGET
from tests.prometheus_server import PrometheusServer, running_prometheus

RATE = 'sum(rate(http_requests_total{app="web"}[1m]))'
HASH_LETTERS = "bcdfghjklmnpqrstvwxz"
_NAMESPACES = (f"case-{number}" for number in itertools.count())


@pytest.fixture(scope="session")
def prometheus(tmp_path_factory):
    """`web` climbs from 20 to 140 req/s and back, on as many pods as keep CPU at its HPA's target."""
    elapsed = np.arange(0, LENGTH + 1, SCRAPE)
    rps = 80 - 60 * np.cos(2 * np.pi * elapsed / LENGTH)
    pods = np.maximum(2, np.ceil(rps * PER_REQUEST / (REQUEST * TARGET / 100 - IDLE)))
    noise = np.random.default_rng(1)
    with running_prometheus(tmp_path_factory.mktemp("prometheus")) as server:

        def store(metric, values, alive=slice(None), **labels):
            series = np.broadcast_to(values, elapsed.shape)[alive]
            server.backfill({"__name__": metric, "namespace": "shop", **labels}, START + elapsed[alive], series)

        store("http_requests_total", np.cumsum(rps) * SCRAPE, app="web")
        store("kube_deployment_status_replicas_ready", pods, deployment="web")
        for number in range(int(pods.max())):
            name, alive = f"web-7d9f8b6c5d-bcdf{HASH_LETTERS[number]}", pods > number
            cores = (rps / pods * PER_REQUEST + IDLE) * noise.normal(1, 0.03, len(rps)) * alive
            for container in ("app", ""):  # cAdvisor also gives the pod's total, under no container
                store("container_cpu_usage_seconds_total", np.cumsum(cores) * SCRAPE, pod=name, container=container)
            store("kube_pod_container_resource_requests", REQUEST, alive, pod=name, container="app", resource="cpu")
            store("kube_pod_container_resource_limits", 2, alive, pod=name, container="app", resource="cpu")
        store("container_cpu_usage_seconds_total", elapsed * 5.0, pod="web-api-7d9f8b6c5d-bcdfg", container="app")
        store("kube_deployment_status_replicas_ready", 3, deployment="web-api")
        hpa = {"horizontalpodautoscaler": "web-hpa"}
        store("kube_horizontalpodautoscaler_info", 1, scaletargetref_name="web", **hpa)
        store("kube_horizontalpodautoscaler_spec_min_replicas", 2, **hpa)
        store("kube_horizontalpodautoscaler_spec_max_replicas", 20, **hpa)
        target = {"metric_name": "cpu", "metric_target_type": "utilization"}
        store("kube_horizontalpodautoscaler_spec_target_metric", TARGET, **target, **hpa)
        yield server.url


@pytest.fixture
def calibrate(cli, prometheus):
    def run(*arguments, expect=0):
        period = ("--since", START + 300, "--until", START + LENGTH, "--step", "30s")
        service = ("--prometheus", prometheus, "--deployment", "shop/web", "--query", RATE)
        return cli("calibrate", *service, *period, "-o", "web.yaml", *arguments, expect=expect)

    return run


@pytest.fixture
def web(prometheus):
    """A service in a namespace of its own, of which nothing is recorded yet."""
    return stores.Service(PrometheusServer(prometheus), next(_NAMESPACES))


@pytest.fixture
def fitted(cli, web):
    """Calibrates `web`, and gives the scenario; or the error, if it is to be `refused`."""

    def run(*arguments, metric="http_requests_total", matchers="", refused=False):
        query = f'sum(rate({metric}{{namespace="{web.namespace}",{matchers}}}[2m]))'
        service = ("--prometheus", web.server.url, "--deployment", f"{web.namespace}/web", "--query", query)
        period = ("--since", START + 300, "--until", START + stores.LENGTH, "--step", "30s")
        Path("web.yaml").unlink(missing_ok=True)
        Path("web-history.csv").unlink(missing_ok=True)
        answer = cli("calibrate", *service, *period, "-o", "web.yaml", *arguments, expect=2 if refused else 0)
        assert Path("web.yaml").exists() != refused
        return answer.stderr if refused else load_scenario("web.yaml")

    return run
