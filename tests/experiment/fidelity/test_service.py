"""The scenario has the costs, the pod and the HPA that ran, or is not written."""

from pathlib import Path

import pandas as pd
import pytest
import yaml

from capsim.clients.prometheus import Prometheus
from capsim.experiment.tuning.planning import with_assured_cpu
from capsim.inputs.history import read_history
from capsim.inputs.history.promql import DeploymentRef
from capsim.inputs.history.usage import UserQueries
from capsim.inputs.layers import load_scenario
from tests.experiment.fidelity import shop
from tests.experiment.fidelity.stores import APP, IDLE, MI, PER_REQUEST, Container

pytestmark = pytest.mark.slow


def test_the_fit_finds_the_true_costs_and_the_scenario_has_the_recorded_settings(calibrate):
    fit = calibrate("--json").json
    assert fit["cpu_per_request_s"] == pytest.approx(shop.PER_REQUEST, rel=0.03)
    assert fit["idle_cpu"] == pytest.approx(shop.IDLE, abs=0.01)
    assert fit["r_squared"] > 0.99
    assert fit["warnings"] == []
    scenario = yaml.safe_load(Path("web.yaml").read_text())
    assert [scenario["workload"][key] for key in ("cpu_request", "cpu_limit")] == [shop.REQUEST, 2]
    assert load_scenario("web.yaml", ["workload.cpu_limit=4"]).workload.serving_cores > 3
    assert (scenario["hpa"]["minReplicas"], scenario["hpa"]["maxReplicas"]) == (2, 20)
    assert scenario["hpa"]["metrics"][0]["resource"]["target"]["averageUtilization"] == shop.TARGET
    history = pd.read_csv("web-history.csv")
    assert (history.rps.max(), history.ready_replicas.max()) == (pytest.approx(140, rel=0.01), 9)


def test_tune_does_not_count_on_the_spare_cpu_that_a_pod_once_found(calibrate):
    calibrate("--set=workload.cpu_limit=null")
    scenario = load_scenario("web.yaml")
    assert scenario.workload.cpu_ceiling > shop.REQUEST
    assert with_assured_cpu(scenario).workload.cpu_ceiling == shop.REQUEST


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
        (["--query", "http_requests_total"], "Give a rate of the counter"),
        (["--query", "sum(increase(http_requests_total[5m]))"], "counts the requests of a whole window"),
        (["--query", "sum(rate(x[1m]"], "Prometheus refused the query"),
        (["--cpu-query", "nothing"], "no CPU use"),
        (["--until", shop.START + 500], "a fit needs 12"),
    ],
)
def test_what_cannot_be_fitted_is_explained_and_writes_nothing(calibrate, arguments, said):
    assert said in calibrate(*arguments, expect=2).stderr
    assert not list(Path().glob("web*"))


LOGGER = Container("logger", 0.25, idle=0.05)
ENVOY = Container("istio-proxy", 0.1, 2, per_request=0.004)
DEPLOYMENT = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec: {template: {spec: {containers: [{name: app, resources: {requests: {cpu: 500m}, limits: {cpu: 2}}}]}}}
"""
HPA = """
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 9
  metrics: [%s]
"""
APP_CPU = (
    "{type: ContainerResource, containerResource: "
    "{name: cpu, container: app, target: {type: Utilization, averageUtilization: 70}}}"
)


def manifest(text):
    Path("manifest.yaml").write_text(text)
    return "--manifest", "manifest.yaml"


def near(value):
    return pytest.approx(value, rel=0.05, abs=0.01 if value > 0.02 else 0)


@pytest.mark.parametrize("is_native", [False, True])
def test_a_sidecars_request_counts_as_its_cpu_does(web, fitted, is_native):
    web.but(containers=(APP, LOGGER._replace(is_native=is_native))).record()
    for pod, alive in web.pods():  # one that has ended counts in nothing
        web.store("kube_pod_init_container_resource_requests", 3, alive, pod=pod, container="migrate", resource="cpu")
    scenario = fitted()
    workload = scenario.workload
    assert (workload.container, workload.cpu_requested(), workload.cpu_limit) == ("app", 0.75, 2)
    assert (workload.service_time, workload.idle_cpu) == (near(PER_REQUEST), near(IDLE))
    assert workload.cpu_when_idle("logger") == near(LOGGER.idle)
    assert [metric.description for metric in scenario.hpa.metrics] == ["cpu at 70 %"]


def test_a_sidecar_whose_request_is_not_recorded_is_asked_for(web, fitted):
    web.but(containers=(APP, LOGGER._replace(is_native=True))).requests().cadvisor().state(shows_init=False).hpa()
    assert "a request of about 0.75" in fitted(refused=True)
    target = ("--set", "hpa.targetCPUUtilizationPercentage=70")
    assert "--set workload.sidecars.0.cpu_request" in fitted(*target, refused=True)
    assert fitted(*target, "--set", "workload.sidecars.0.cpu_request=250m").workload.cpu_requested() == 0.75


def test_an_injected_sidecar_stays_beside_a_manifest_that_lacks_it(web, fitted):
    web.but(containers=(APP, ENVOY)).record()
    assert fitted(*manifest(DEPLOYMENT)).workload.cpu_requested() == 0.6


def test_a_scaled_object_takes_the_place_of_the_recorded_hpa(web, fitted):
    web.record()
    triggers = "[{type: cpu, metricType: Utilization, metadata: {value: 50}}]"
    spec = f"{{scaleTargetRef: {{name: web}}, minReplicaCount: 2, triggers: {triggers}}}"
    scenario = fitted(*manifest(f"{{kind: ScaledObject, metadata: {{name: web}}, spec: {spec}}}"))
    assert (scenario.keda.cpu_target, scenario.workload.service_time) == (50, near(PER_REQUEST))


def test_what_ran_fills_in_what_a_manifest_lacks_or_guesses(web, fitted):
    web.but(containers=(APP, ENVOY)).record()
    pod = "{name: app, resources: {requests: {cpu: 1}}}, {name: istio-proxy, resources: {requests: {cpu: 900m}}}"
    workload = fitted(*manifest(DEPLOYMENT.partition("[")[0] + f"[{pod}]" + "}}}")).workload
    assert (workload.cpu_request, workload.cpu_requested("istio-proxy")) == (1, ENVOY.request)
    assert workload.cpu_limit >= APP.limit


def test_a_sidecars_work_counts_in_the_pods_cpu_and_not_against_the_limit_of_the_service(web, fitted):
    web.but(containers=(APP._replace(limit=0.5), ENVOY)).record()
    workload = fitted().workload
    assert workload.service_time == near(PER_REQUEST + ENVOY.per_request)
    assert workload.serving_cores / workload.service_time == near((0.5 - IDLE) / PER_REQUEST)


@pytest.mark.parametrize("shown", [{"is_labelled": True, "has_status": False}, {}], ids=["by label", "by status"])
def test_a_container_resource_target_is_that_containers(web, fitted, shown):
    web.but(containers=(APP, ENVOY)).record(container="app", **shown)
    scenario = fitted()
    assert [metric.description for metric in scenario.hpa.metrics] == ["cpu of container app at 70 %"]
    assert (scenario.workload.service_time, scenario.workload.idle_cpu) == (near(PER_REQUEST), near(IDLE))


def test_a_target_that_may_be_the_pods_or_a_containers_is_asked_for(web, fitted):
    web.but(containers=(APP, ENVOY)).record(container="app", has_status=False)
    assert "whole pod's or that of one of app, istio-proxy" in fitted(refused=True)
    assert fitted(*manifest(HPA % APP_CPU)).workload.service_time == near(PER_REQUEST)


def test_a_target_on_a_sidecar_that_works_on_requests_is_refused(web, fitted):
    web.but(containers=(APP, ENVOY)).record(container="istio-proxy")
    assert "--set workload.container=istio-proxy" in fitted(refused=True)
    assert fitted("--set", "workload.container=istio-proxy").workload.service_time == near(ENVOY.per_request)


def test_a_memory_target_is_kept_with_the_memory_that_pods_used(web, fitted):
    web.but(containers=(APP, LOGGER)).record().target("memory", 80)
    scenario = fitted()
    assert sorted(metric.description for metric in scenario.hpa.metrics) == ["cpu at 70 %", "memory at 80 %"]
    assert (scenario.workload.memory, scenario.workload.memory_requested()) == (340 * MI, 500 * MI)


def test_the_memory_that_pods_request_is_kept_for_the_cost_whatever_the_hpa_measures(web, fitted):
    web.but(containers=(APP, LOGGER)).record()
    assert fitted().workload.memory_requested() == 500 * MI


def test_a_metric_of_unknown_kind_is_never_left_out(web, fitted):
    web.record().target("s0-kafka-orders", 50, "average")
    assert "it scales on s0-kafka-orders" in fitted(refused=True)
    one_part = ("--set", "hpa.metrics.0.resource.target.averageUtilization=50")
    assert "it scales on s0-kafka-orders" in fitted(*one_part, refused=True)
    lag = "{type: External, external: {metric: {name: lag}, target: {type: AverageValue, averageValue: 50}}}"
    assert "signals.lag=" in fitted(*manifest(HPA % lag), refused=True)


def test_what_changed_during_the_period_is_noted(web):
    web.requests().cadvisor().state().target("cpu", 70)
    hpa, is_late = {"horizontalpodautoscaler": "web"}, web.elapsed > web.elapsed[-1] / 2
    web.store("kube_horizontalpodautoscaler_spec_min_replicas", 2 + is_late, **hpa)
    web.store("kube_horizontalpodautoscaler_spec_max_replicas", 20 + 10 * is_late, **hpa)
    queries = UserQueries(f'sum(rate(http_requests_total{{namespace="{web.namespace}"}}[2m]))')
    period = shop.START + 300, shop.START + web.elapsed[-1], 30
    history = read_history(Prometheus(web.server.url), DeploymentRef(web.namespace, "web"), queries, *period)
    assert history.notes == [
        "minReplicas moved between 2 and 3; the scenario holds it at 2.",
        "maxReplicas changed during the period; the scenario has the last value, 30.",
    ]


def test_a_behavior_that_is_known_to_exist_is_asked_for(web, fitted):
    web.record().store(
        "kube_horizontalpodautoscaler_spec_behavior_scale_up_tolerance", 0.02, horizontalpodautoscaler="web"
    )
    assert "has a behavior" in fitted(refused=True)


def test_replicas_that_move_with_no_recorded_hpa_get_none_invented(web, fitted):
    web.requests().cadvisor().state()
    other = {"horizontalpodautoscaler": "web"}  # it only has the same name
    web.store("kube_horizontalpodautoscaler_info", 1, scaletargetref_name="worker", **other)
    web.store("kube_horizontalpodautoscaler_spec_max_replicas", 20, **other)
    assert "shows no HPA" in fitted(refused=True)
    assert "shows no HPA" in fitted("--set", "hpa.maxReplicas=9", refused=True)
    assert fitted("--set", "hpa.maxReplicas=9", "--set", "hpa.targetCPUUtilizationPercentage=50").hpa.cpu_target == 50


def test_replicas_that_nothing_scales_stay_fixed(web, fitted):
    web.but(fixed=3).requests().cadvisor().state()
    hpa = fitted().hpa
    assert (hpa.min_replicas, hpa.max_replicas) == (3, 3)


@pytest.mark.parametrize("scrape", [10, 30])
def test_the_scrape_interval_is_that_of_the_request_counters(web, fitted, scrape):
    web.cadvisor().state().hpa().but(scrape=scrape).requests()
    cluster = fitted().cluster
    assert (cluster.scrape_interval, "scrape_interval" in cluster.model_fields_set) == (scrape, True)


def test_a_pod_can_use_the_cpu_that_it_was_seen_to(web, fitted):
    web.but(containers=(APP._replace(limit=None, per_request=0.1),)).record()
    assert fitted(*manifest(DEPLOYMENT.replace(", limits: {cpu: 2}", ""))).workload.serving_cores >= 30 * 0.1
    assert fitted("--set", "workload.wait_time=1s").workload.serving_cores >= 30 * 0.1
