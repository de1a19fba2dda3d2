"""`calibrate --prometheus` and `validate` against a real Prometheus, holding a service whose costs are known."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from capsim.errors import InputError
from capsim.experiment.production.cpu_fit import fit_cpu
from capsim.experiment.production.usage import Usage
from tests.prometheus_server import running_prometheus

START, SCRAPE, LENGTH = 1_700_000_100, 15, 3 * 3600
PER_REQUEST, IDLE, REQUEST, TARGET = 0.02, 0.03, 0.5, 70
RATE = 'sum(rate(http_requests_total{app="web"}[1m]))'
HASH_LETTERS = "bcdfghjklmnpqrstvwxz"


@pytest.fixture(scope="module")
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


def test_the_fit_finds_the_true_costs_and_the_scenario_has_the_recorded_settings(calibrate):
    fit = calibrate("--json").json
    assert fit["cpu_per_request_s"]["value"] == pytest.approx(PER_REQUEST, rel=0.03)
    assert fit["idle_cpu"]["value"] == pytest.approx(IDLE, abs=0.01)
    assert fit["r_squared"] > 0.99
    assert fit["warnings"] == []
    scenario = yaml.safe_load(Path("web.yaml").read_text())
    assert [scenario["workload"][key] for key in ("cpu_request", "cpu_limit", "concurrency")] == [REQUEST, 2, 2]
    assert (scenario["hpa"]["minReplicas"], scenario["hpa"]["maxReplicas"]) == (2, 20)
    assert scenario["hpa"]["metrics"][0]["resource"]["target"]["averageUtilization"] == TARGET
    history = pd.read_csv("web-history.csv")
    assert (history.rps.max(), history.ready_replicas.max()) == (pytest.approx(140, rel=0.01), 9)


def test_validate_follows_the_real_replicas_and_shows_a_wrong_model(calibrate, cli):
    assert "capsim validate web.yaml" in calibrate().stdout
    right = cli("validate", "web.yaml", "--seeds", 3, "--json").json
    assert right["ready_replicas"]["error"] < 0.6
    assert Path(right["figure"]).stat().st_size > 10_000
    wrong = cli("validate", "web.yaml", "--seeds", 3, "--set", "workload.service_time=40ms", "--json").json
    assert wrong["replica_seconds"]["error"] == pytest.approx(-0.5, abs=0.07)


def test_a_history_saved_by_a_spreadsheet_with_unknown_replicas_validates_alike(calibrate, cli):
    calibrate()
    command = ("validate", "web.yaml", "--seeds", 3, "--set", "load.duration=30m", "--json")
    history = pd.read_csv("web-history.csv")
    history.loc[5:20, "ready_replicas"] = None
    history.to_csv("web-history.csv", sep=";", decimal=",", index=False, encoding="utf-16")
    assert cli(*command).json["mean_replicas"]["real"] == pytest.approx(history.ready_replicas[:61].mean())


def test_it_never_overwrites(calibrate):
    Path("web.yaml").write_text("mine")
    assert "never overwrites" in calibrate(expect=2).stderr
    assert Path("web.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--deployment", 'shop/web"}'], "is not NAMESPACE/NAME"),
        (["--deployment", "shop/cart"], "no replica count for shop/cart"),
        (["--deployment", "shop/web-api"], "some pods of shop/web-api have no rate"),
        (["--query", "sum(rate(nothing[1m]))"], "has no data in that period"),
        (["--query", "http_requests_total"], "like a counter"),
        (["--query", "sum(rate("], "Prometheus refused the query"),
        (["--cpu-query", "nothing"], "no CPU use"),
        (["--until", START + 500], "a fit needs 12"),
    ],
)
def test_what_cannot_be_fitted_is_explained_and_writes_nothing(calibrate, arguments, said):
    assert said in calibrate(*arguments, expect=2).stderr
    assert not list(Path().glob("web*"))


def usage(rps, cpu):
    return Usage(np.arange(len(rps)) * 60.0, 60, 60, rps, cpu, np.full(len(rps), 4.0), ())


def test_samples_at_the_cpu_limit_are_left_out():
    rps = np.linspace(10, 400, 100)
    fit = fit_cpu(usage(rps, np.minimum(rps * PER_REQUEST + 4 * IDLE, 4)), pod_limit=1)
    assert (fit.per_request.value, fit.idle.value) == pytest.approx((PER_REQUEST, IDLE))
    assert fit.saturated_samples > 50


def test_cpu_that_traffic_does_not_explain_is_doubted():
    rps = np.linspace(10, 100, 200)
    fit = fit_cpu(usage(rps, rps * 0.002 + np.random.default_rng(1).uniform(0, 1, 200)), pod_limit=None)
    assert "Traffic explains only" in next(fit.doubts())


def test_a_constant_load_cannot_tell_idle_cpu_from_requests():
    with pytest.raises(InputError, match="same load throughout"):
        fit_cpu(usage(np.full(50, 100.0), np.full(50, 2.0)), pod_limit=None)
