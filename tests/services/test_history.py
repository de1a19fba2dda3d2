"""What a predictor that has just started takes from a real Prometheus."""

import numpy as np
import pytest

from capsim.clients.prometheus import Prometheus
from capsim.control.policy import Observation
from capsim.control.queries import Queries
from capsim.inputs.layers import load_scenario
from capsim.services.observing import PodCpu, Pods
from capsim.services.predictor import Mind, Predictor
from capsim.services.predictor_config import PredictorConfig
from tests.prometheus_server import running_prometheus

pytestmark = pytest.mark.slow

NOW, DAY = 1_700_006_400, 86_400
QUERIES = Queries(rate="sum(rate(requests_total[$window]))", service_time="vector(0.05)")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Four days of 40 req/s, with three minutes of 200 at half past each hour."""
    times = np.arange(NOW - 4 * DAY, NOW + 7200, 30)
    rates = np.where((times % 3600 >= 1800) & (times % 3600 < 1980), 200, 40)
    with running_prometheus(tmp_path_factory.mktemp("prometheus")) as running:
        running.backfill({"__name__": "requests_total"}, times, np.cumsum(np.random.default_rng(1).poisson(30 * rates)))
        yield running


def config(server, policy="adaptive", **more):
    service = load_scenario("spike", ["hpa.maxReplicas=40"]).known_to_policy._replace(scrape_interval=30)
    stated = {"policy": policy, "settings": {}, "service": service, "startup": 120, "queries": QUERIES}
    return PredictorConfig(prometheus=server.url, **stated | more)


def counts(predictor, times):
    return [predictor.predict(time) or predictor.published for time in times]


def restarted(stated, now):
    predictor = Predictor(stated)
    predictor.predict(now)
    assert predictor.wants_history(now)
    predictor.recall()
    return predictor


@pytest.mark.parametrize("policy", ["adaptive", "predictive"])
def test_after_a_restart_it_decides_as_one_that_never_stopped(server, policy):
    stated, hour = config(server, policy, down_delay=600), range(NOW + 30, NOW + 3600, 30)
    unbroken = Mind(stated)
    observer, interval = unbroken.observer(Prometheus(server.url, timeout=60)), unbroken.policy.interval
    since = NOW - (4 * DAY - 300 if policy == "adaptive" else 7200)
    for observation in observer.since(since, NOW, interval):
        unbroken.decide(observation)
    expected = [unbroken.decide(one)[1] for one in observer.since(hour[0], hour[-1], 30)]
    found = counts(restarted(stated, NOW), hour)
    assert np.abs(np.subtract(found, expected)).max() <= 1
    assert np.mean(np.equal(found, expected)) >= 0.95


def test_only_with_its_history_does_it_start_pods_before_the_burst(server):
    before = range(NOW + 1500, NOW + 1800, 30)
    cold, warm = Predictor(config(server, history=0)), restarted(config(server), NOW + 1470)
    assert max(counts(cold, before)) < 200 * 0.05 < max(counts(warm, before))
    assert warm.mind.learnt == pytest.approx(4 * DAY, rel=0.01)


def test_a_history_that_cannot_be_had_is_tried_again_and_holds_up_no_prediction(server):
    twice_before = f'vector(40) or (label_replace(vector(1), "a", "b", "", "") and on () vector(time()) < {NOW - DAY})'
    predictor = restarted(config(server, queries=QUERIES.changed(rate=twice_before)), NOW)
    assert (predictor.mind.learnt, predictor.has_tried_history, counts(predictor, [NOW + 30])[0] > 2) == (0, True, True)
    assert predictor.wants_history(1e12)


def test_a_policy_that_is_only_observed_does_not_take_the_autoscalers_pace_for_the_pods(server):
    def lead(acts):
        policy = Mind(config(server, startup=30)).policy
        policy.is_heeded = acts
        for time in range(0, 7200, 30):  # it wants pods for 10 minutes in 20, and they come 8 minutes late
            rate, ready = (200, 40 if time % 1200 >= 480 else 2) if time % 1200 < 600 else (5, 2)
            reason = policy.decide(Observation(time, {72.0: rate}, 0.05, None, None, ready, 30)).reason
        return float(reason.split(" in ")[1].split()[0])

    assert lead(acts=False) == 60 < lead(acts=True)


def pod(server, namespace, name, since=0, ready=1, **containers):
    def store(metric, value, **labels):
        times = np.arange(NOW - 600 + since, NOW + 600, 30)
        labels = {"__name__": f"kube_pod_{metric}", "namespace": namespace, "pod": name, **labels}
        server.backfill(labels, times, np.full(len(times), value))

    store("status_ready", ready, condition="true")
    for container, (request, limit) in containers.items():
        store("container_info", 1, container=container)
        for bound, cores in (("requests", request), ("limits", limit)):
            if cores:
                store(f"container_resource_{bound}", cores, container=container, resource="cpu")


def test_smaller_pods_are_noticed_and_more_are_asked_for(server):
    pod(server, "resized", "web-5d4f7c9b8d-x7k2b", app=(1, 1))
    pod(server, "resized", "web-6d4f7c9b8d-x7k2c", since=700, app=(0.5, 0.5))
    stated = config(server, "rate", pods=Pods(scope='namespace="resized"', deployment="web"))
    predictor = restarted(stated.model_copy(update={"queries": QUERIES.changed(rate="vector(100)")}), NOW)
    assert (counts(predictor, [NOW + 60]), predictor.is_resized) == ([7], False)  # 5 erlangs at 75 %
    predictor.predict(NOW + 180)
    predictor.recall()
    assert (counts(predictor, [NOW + 210]), predictor.is_resized) == ([14], True)


@pytest.mark.parametrize(("is_stated", "replicas"), [(False, 2), (True, 7)])
def test_a_pod_uses_all_its_cores_unless_its_concurrency_is_stated(server, is_stated, replicas):
    pod(server, f"wide-{replicas}", "web-5d4f7c9b8d-x7k2b", app=(4, 4))
    pods, queries = Pods(scope=f'namespace="wide-{replicas}"', deployment="web"), QUERIES.changed(rate="vector(100)")
    stated = config(server, "rate", pods=pods, queries=queries, is_concurrency_stated=is_stated)
    assert counts(restarted(stated, NOW), [NOW + 60]) == [replicas]  # 5 erlangs at 75 % of four cores, or of one


def test_the_pods_cpu_is_taken_only_where_it_is_sure(server):
    def cpu(namespace, container=None):
        pods = Pods(scope=f'namespace="{namespace}"', deployment="web", container=container)
        return pods.cpu(Prometheus(server.url), NOW, PodCpu(1, 2))

    kinds = {"two": {"app": (0.5, None), "proxy": (0.1, 1)}, "limits-dropped": {"app": (0.25, None)}}
    for namespace, containers in kinds.items():
        pod(server, namespace, "web-5d4f7c9b8d-x7k2b", **containers)
        pod(server, namespace, "web-5d4f7c9b8d-x7k2c", ready=0, app=(0.01, None))
        pod(server, namespace, "web-api-5d4f7c9b8d-x7k2c", app=(0.02, None))
    assert [cpu("two"), cpu("two", "absent"), cpu("unseen")] == [None] * 3
    assert [cpu("two", "app"), cpu("limits-dropped")] == [(0.5, None), (0.25, 2)]
