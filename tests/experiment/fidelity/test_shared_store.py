"""A store that holds more than one Deployment's series, once each, gives that Deployment's costs or is refused."""

import pandas as pd
import pytest

from tests.experiment.fidelity.stores import APP, PER_REQUEST
from tests.prometheus_server import answering_with

pytestmark = pytest.mark.slow


def assert_is_the_truth(scenario):
    assert scenario.workload.service_time == pytest.approx(PER_REQUEST, rel=0.05)
    assert scenario.workload.cpu_request == APP.request
    history = pd.read_csv("web-history.csv")
    assert (history.rps.max(), history.ready_replicas.max()) == (pytest.approx(140, rel=0.03), 5)


def three_clusters(web, label, peaks=(140, 140, 140), **labels):
    return [
        web.but(labels={label: name, **labels}, seed=seed, peak=peak).record().ingress()
        for seed, (name, peak) in enumerate(zip(("eu", "us", "asia"), peaks, strict=True))
    ]


@pytest.mark.parametrize(("label", "peaks"), [("cluster", (140, 140, 140)), ("site", (140, 200, 70))])
def test_one_of_three_clusters_is_chosen_by_the_query_or_by_a_label_or_asked_for(web, fitted, label, peaks):
    three_clusters(web, label, peaks)
    assert f"--label {label}=asia" in fitted(refused=True)
    assert_is_the_truth(fitted(matchers=f'{label}="eu"'))
    assert_is_the_truth(fitted("--label", f"{label}=eu"))
    assert_is_the_truth(fitted("--label", f"{label}=eu", metric="ingress_requests_total"))


def test_a_query_of_other_clusters_than_the_chosen_one_is_refused(web, fitted):
    three_clusters(web, "cluster")
    both = fitted("--label", "cluster=eu", metric="ingress_requests_total", matchers='cluster=~"eu|us"', refused=True)
    assert 'Put cluster="eu" in' in both
    assert "not those of" in fitted("--label", "cluster=eu", matchers='cluster="us"', refused=True)


def test_a_query_without_the_clusters_label_must_say_that_it_is_of_one(web, fitted):
    web.but(labels={"cluster": "eu"}).record()
    web.ingress()
    assert 'put cluster="" in it' in fitted("--label", "cluster=eu", metric="ingress_requests_total", refused=True)
    assert_is_the_truth(fitted("--label", "cluster=eu", metric="ingress_requests_total", matchers='cluster=""'))


@pytest.mark.parametrize("metric", ["http_requests_total", "ingress_requests_total"])
def test_a_query_that_spans_more_clusters_than_the_cpu_is_refused(web, fitted, metric):
    web.but(labels={"k8s": "eu"}).record().ingress()
    web.but(labels={"k8s": "us"}, seed=1).requests().ingress()
    assert 'Put k8s="eu" in' in fitted(metric=metric, refused=True)


def test_cpu_of_a_cluster_whose_replicas_are_not_recorded_is_refused(web, fitted):
    web.but(labels={"cluster": "eu"}).record()
    web.but(labels={"cluster": "us"}, seed=1).cadvisor()
    assert "more pods use CPU" in fitted(refused=True)


def test_clusters_are_told_apart_with_a_cpu_query_of_ones_own_too(web, fitted):
    for seed, name in enumerate(("eu", "us")):
        one = web.but(labels={"cluster": name}, seed=seed).requests().state().hpa()
        one.store("web:cores", one.rps * PER_REQUEST + one.replicas * APP.idle)
    cpu = ("--cpu-query", f'sum(avg_over_time(web:cores{{namespace="{web.namespace}"}}[2m]))')
    assert "--label cluster=eu" in fitted(*cpu, refused=True)
    assert_is_the_truth(fitted(*cpu, "--label", "cluster=eu"))


@pytest.mark.parametrize("metric", ["http_requests_total", "ingress_requests_total"])
def test_a_pair_of_prometheus_servers_counts_once(web, fitted, metric):
    for replica in "ab":
        web.but(labels={"cluster": "eu", "twin": replica}).record().ingress()
    assert_is_the_truth(fitted(metric=metric))


def test_a_pair_in_each_of_two_clusters(web, fitted):
    for seed, cluster in enumerate(("eu", "us")):
        for replica in "ab":
            web.but(labels={"site": cluster, "replica": replica}, seed=seed).record()
    assert "--label site=eu" in fitted(refused=True)
    assert_is_the_truth(fitted("--label", "site=eu"))


def test_two_kubelet_jobs_and_two_kube_state_metrics_count_once(web, fitted):
    web.record().cadvisor(job="kubernetes-cadvisor").state("ksm-1")
    assert_is_the_truth(fitted())


@pytest.mark.parametrize(
    ("label", "twice"),
    [
        ("job", [{"job": "web"}, {"job": "web-headless"}]),
        ("service", [{"service": name, "endpoint": "http"} for name in ("web", "web-headless")]),
    ],
)
def test_requests_that_are_scraped_twice_are_refused(web, fitted, label, twice):
    web.cadvisor().state().hpa().requests(**twice[0]).requests(**twice[1])
    assert f'such as {label}="web"' in fitted(refused=True)
    assert_is_the_truth(fitted(matchers=f'{label}="web"'))


def test_pods_that_are_named_alike_are_left_out(web, fitted):
    web.record()
    web.but(name="web-db", seed=1).cadvisor().state().requests(job="db")
    web.count("container_cpu_usage_seconds_total", 2, pod="web-db-bcdfg", container="agent")  # of a DaemonSet
    web.count("container_cpu_usage_seconds_total", 2, pod="web-29458245-bcdfg", container="report")
    web.store("kube_pod_owner", 1, pod="web-29458245-bcdfg", owner_kind="Job", owner_name="web-29458245")
    for pod, alive in web.pods():
        web.store("kube_pod_owner", 1, alive, pod=pod, owner_kind="ReplicaSet", owner_name="web-7d9f8b6c5d")
    scenario = fitted(matchers='job="web"')
    assert_is_the_truth(scenario)
    assert (scenario.workload.idle_cpu, scenario.workload.sidecars) == (pytest.approx(APP.idle, abs=0.01), ())
    assert "not those of" in fitted(matchers='pod=~"web.*"', refused=True)


def test_a_pod_that_is_never_ready_is_not_taken_for_another_clusters(web, fitted):
    web.record().store("kube_deployment_status_replicas", web.replicas + 1, deployment="web")
    web.count("container_cpu_usage_seconds_total", 0.001, pod="web-7d9f8b6c5d-zzzzz", container="app")
    assert_is_the_truth(fitted())


@pytest.mark.parametrize("label", ["cluster", 'cluster=~"eu"', 'a="x",b="y"', "a}=1"])
def test_a_label_is_a_name_and_a_value(fitted, label):
    assert "is not NAME=VALUE" in fitted("--label", label, refused=True)


def test_a_partial_answer_is_not_fitted(calibrate, prometheus):
    with answering_with(prometheus, {"isPartial": True}) as proxy:
        assert "partial answer" in calibrate("--prometheus", proxy, expect=1).stderr
