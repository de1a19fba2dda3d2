"""The generated PromQL on a real Prometheus. A pod's target is 0.6 cores or 12 req/s, and 0.8 cores saturate it."""

import itertools
import math

import numpy as np
import pytest

from capsim.clients.prometheus import Prometheus
from capsim.control.publishing import AGE, TARGET, WANTED
from capsim.errors import InputError
from capsim.live.following import Following
from capsim.live.target import Target
from tests.autoscalers.following.arms import POD, container_metric, followed, hpa, keda, pods_metric, prometheus
from tests.prometheus_server import running_prometheus

pytestmark = pytest.mark.slow

QUERIES = {"rate": "sum(rate(requests_total[$window]))", "service_time": "0.05", "backlog": "sum(in_flight)"}
_DAYS = itertools.count()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with running_prometheus(tmp_path_factory.mktemp("prometheus")) as running:
        yield running


class Shop:
    """An hour of series, on a day of its own. Times count from its zero, and a level is a number or one of the time."""

    def __init__(self, server):
        self._server, self._serials, self.outage = server, itertools.count(), (0, 0)
        self.zero = 1_500_000_000 + 86_400 * next(_DAYS)  # a multiple of 15 s, as a subquery's steps are

    def gauge(self, name, level, since=-1800, until=1800, is_counted=False, **labels):
        times = np.arange(since, until + 1, 5)
        values = np.array([level(time) if callable(level) else level for time in times], dtype=float)
        values = 1000 + 5 * np.cumsum(values) if is_counted else values
        is_scraped = (times <= self.outage[0]) | (times >= self.outage[1])
        times, values = times[is_scraped], values[is_scraped]
        self._server.backfill({"__name__": name, "day": str(self.zero), **labels}, self.zero + times, values)

    def requests(self, rps):
        self.gauge("requests_total", rps, is_counted=True, path="/(a")

    def cpu(self, pod, cores, container="app", **more):
        labels = {"namespace": "shop", "pod": pod, "container": container} | more
        self.gauge("container_cpu_usage_seconds_total", cores, is_counted=True, **labels)

    def pod(self, cores, ready=1, name=None, namespace="shop", **span):
        """As the kubelet has it, with a series for the whole pod beside the container's."""
        name = name or f"web-5d4f7c9b8d-x7k2{'bcdfgh'[next(self._serials)]}"
        for container in ("app", ""):
            self.cpu(name, cores, container, namespace=namespace, **span)
        self.gauge("kube_pod_status_ready", ready, namespace=namespace, pod=name, condition="true", **span)
        return name

    def replicas(self, count, deployment="web"):
        self.gauge("kube_deployment_spec_replicas", count, namespace="shop", deployment=deployment)

    def predictor(self, count, age=2, target="shop/web", **span):
        labels = {TARGET: target, "instance": str(next(self._serials))}
        self.gauge(WANTED, count, **labels, **span)
        self.gauge(AGE, age, **labels, **span)

    def answers(self, *times, settled=None, queries=QUERIES, **sections):
        live = {"deployment": "web", "prometheus": "prometheus:9090", "queries": queries}
        arm = followed(live=live, cluster={"scrape_interval": "5s"}, **sections)
        settled = None if settled is None else self.zero + settled
        following = Following(Target("", "", "shop", False, arm.scenario.live), arm, settled)
        query, client = following.spec.triggers[-1].metadata["query"], Prometheus(self._server.url, timeout=60)
        values = (client.value(query, self.zero + time) for time in times or [0])
        return [value and round(value, 4) for value in values]


@pytest.fixture
def shop(server):
    return Shop(server)


@pytest.fixture
def steady(shop):
    """The rule asks for 1.5 / 0.6 = 2.5 pods by CPU, and for 24 / 12 = 2 by the rate."""
    for _ in range(3):
        shop.pod(0.5)
    shop.requests(24)
    return shop


def between(start, end, level, otherwise):
    return lambda time: level if start < time <= end else otherwise


@pytest.mark.parametrize(
    ("predictors", "answer"),
    [
        ([{"count": 9}], 9),
        ([{"count": 1}], 1),
        ([{"count": 0}], 0),
        ([], 2.5),
        ([{"count": math.nan}], 2.5),
        ([{"count": 1, "age": 20}], 1),
        ([{"count": 1, "age": 21}], 2.5),
        ([{"count": 9, "age": 21}], 2.5),
        ([{"count": 1, "until": -15}], 1),
        ([{"count": 1, "until": -20}], 2.5),
        ([{"count": 1}, {"count": 2}], 2),
        ([{"count": 1}, {"count": 9, "age": 60}, {"count": math.nan}], 1),
        ([{"count": 9, "target": "shop/web-api"}], 2.5),
        ([{"count": 9, "target": "staging/web"}, {"count": 1}], 1),
    ],
    ids=str,
)
def test_it_is_the_highest_fresh_count_of_this_services_predictors_or_else_the_rule(steady, predictors, answer):
    for predictor in predictors:
        steady.predictor(**predictor)
    assert steady.answers() == [answer]


def test_a_count_that_waits_for_a_slow_scrape_is_not_stale(steady):
    steady.predictor(1, until=0)
    assert steady.answers(59, 74, scaler={"scrape_interval": "60s"}) == [1, 2.5]


def test_with_no_series_there_is_no_answer_so_keda_falls_back(shop):
    assert shop.answers() == [None]


def test_a_count_needs_only_the_pods_cpu_or_the_deployments_replicas(shop):
    shop.predictor(4)
    shop.replicas(2, "web-api")
    assert shop.answers() == [None]
    shop.replicas(2)
    assert shop.answers() == [4]


@pytest.mark.parametrize("seconds", [75, 420, 1800])
@pytest.mark.parametrize(("count", "answer"), [(math.nan, 2.5), (1, 1)])
def test_after_an_outage_the_fallback_goes_on_until_the_window_has_a_past(shop, seconds, count, answer):
    shop.outage = (-seconds, 0)
    for _ in range(3):
        shop.pod(0.5)
    shop.requests(24)
    shop.predictor(count)
    shop.replicas(3)
    *after, later = shop.answers(*range(0, 271, 5), 360, scaler={"fallback_replicas": 5})
    assert (set(after), later) == ({None}, answer)


def test_with_no_window_it_still_waits_until_no_rate_reaches_into_the_outage(shop):
    shop.outage = (-420, 0)
    shop.pod(0.6)
    shop.requests(12)
    none = hpa(behavior={"scaleDown": {"stabilizationWindowSeconds": 0}})
    assert set(shop.answers(*range(0, 121, 5), hpa=none)) == {None, 1}


@pytest.mark.parametrize(("pods", "count", "answer"), [(2, 5, None), (2, 6, 6), (6, 6, None), (6, 7, 7)])
def test_after_an_outage_it_may_add_to_the_fallback_and_to_the_pods_that_run(shop, pods, count, answer):
    shop.outage = (-420, 0)
    for _ in range(pods):
        shop.pod(0.5)
    shop.predictor(count)
    assert shop.answers(60, scaler={"fallback_replicas": 5}) == [answer]


@pytest.mark.parametrize(("count", "answer"), [(10, None), (11, 11)])
def test_pods_that_are_still_starting_count_among_those_at_once(shop, count, answer):
    shop.outage = (-420, 0)
    shop.pod(0.5)
    shop.replicas(10)
    shop.predictor(count)
    assert shop.answers(5, 60, scaler={"fallback_replicas": 5}) == [answer] * 2


def test_a_missed_scrape_is_no_outage(shop):
    shop.outage = (-15, 0)
    shop.pod(0.6)
    shop.requests(12)
    shop.predictor(1)
    assert set(shop.answers(*range(0, 361, 15))) == {1}


def test_nor_is_the_rollout_of_an_idle_service(shop):
    shop.pod(0.01, until=0)
    shop.pod(0.01, ready=between(-1800, 60, 0, 1), since=0)
    shop.replicas(1)
    shop.predictor(1)
    assert set(shop.answers(*range(0, 361, 15))) == {1}


def test_saturated_pods_bring_the_rule_back_at_once(shop):
    for _ in range(2):
        shop.pod(between(0, 60, 1, 0.75))
    shop.requests(between(0, 60, 120, 30))
    shop.predictor(2)
    assert shop.answers(0, 15, 60, 100) == [2, 10, 10, 2]


def test_the_demand_counts_for_at_most_four_times_the_cpu(shop):
    shop.pod(0.3)
    shop.requests(1200)  # as if a request took far less CPU than the scenario says
    assert shop.answers() == [2]


def test_without_a_count_the_rule_has_its_window_and_follows_a_rise_at_once(shop):
    for _ in range(3):
        shop.pod(0.5)
    shop.requests(between(0, 60, 120, 36))
    assert shop.answers(0, 10, 100, 355, 365) == [3, 10, 10, 10, 3]
    short, none = (hpa(behavior={"scaleDown": {"stabilizationWindowSeconds": seconds}}) for seconds in (60, 0))
    assert (shop.answers(115, 125, hpa=short), shop.answers(60, 75, hpa=none)) == ([10, 3], [10, 3])


def test_the_window_holds_what_the_rule_asked_for_before_the_predictor_died(shop):
    for _ in range(3):
        shop.pod(0.5)
    shop.requests(between(0, 60, 120, 24))
    shop.predictor(3, until=100)
    assert shop.answers(100, 130) == [3, 10]


def test_the_cpu_of_a_starting_pod_is_left_out(shop):
    shop.pod(0.6)
    shop.pod(between(-60, 0, 3, 0.3), ready=between(-60, 0, 0, 1), since=-55)
    assert shop.answers(0, 30, 45) == [1, 1, 1.5]
    shop.predictor(1)
    assert shop.answers(45) == [1]  # nor did it look like saturation


def test_a_pod_that_overload_has_made_unready_still_counts(shop):
    shop.pod(0.6)
    shop.pod(0.9, ready=between(-100, 100, 0, 1))
    assert shop.answers() == [2.5]


def test_only_this_deployments_pods_count_and_each_container_once(shop):
    name = shop.pod(0.6)
    shop.cpu(name, 0.6, metrics_path="/metrics/resource")
    shop.cpu(name, 0.3, "POD")
    shop.cpu(name, 0.15, "proxy")
    shop.pod(0.6, name="web-api-x7k2b")
    shop.pod(0.6, name="web-api-5d4f7c9b8d-x7k2b")
    shop.pod(0.6, name=name, namespace="staging")
    assert shop.answers() == [1.25]
    assert shop.answers(hpa=hpa(container_metric("app")), workload=POD | {"container": "app"}) == [1]


def test_a_rate_rule_is_the_total_over_a_pods_target(steady):
    assert steady.answers(hpa=hpa(pods_metric("requests_per_second", 5))) == [4.8]


def test_an_in_flight_rule_is_the_mean_over_its_window(shop):
    shop.pod(0.1)
    shop.gauge("in_flight", 12)
    sections = {"hpa": hpa(pods_metric("active", 4)), "signals": {"active": "in_flight"}}
    assert shop.answers(**sections) == [3]
    with pytest.raises(InputError, match=r"live\.queries\.backlog"):
        shop.answers(queries=QUERIES | {"backlog": None}, **sections)


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ("sum(rate(requests_total[1m]))", 6),
        ("rate(requests_total[1m])", 6),
        ("# all of them\nsum(rate(requests_total[1m])) # a second\n", 6),
        ("""sum(rate(requests_total{path="/(a",path!='#"',path!~`\\d\n`}[1m]))""", 6),
        ('sum(rate(requests_total{path="/(a"}[1m])) or sum(absent_total{path=")"})', 6),
        ("sum(rate(requests_total[1m])) / 0", 2.5),
        ("vector(0) / 0", 2.5),
    ],
)
def test_a_trigger_keeps_its_own_query_beside_the_others(steady, query, answer):
    cpu = {"type": "cpu", "metricType": "Utilization", "metadata": {"value": 60}}
    assert steady.answers(keda=keda(prometheus(query, 4), cpu), signals={"s0-prometheus": "rate"}) == [answer]


@pytest.mark.parametrize(("ignored", "answer"), [("true", 0), ("false", None)])
def test_a_trigger_with_no_series_means_what_it_meant_to_keda(shop, ignored, answer):
    shop.pod(0.1)
    own = keda(prometheus(ignoreNullValues=ignored))
    assert shop.answers(keda=own, signals={"s0-prometheus": "rate"}) == [answer]


def test_a_prometheus_that_has_lost_its_data_gives_no_count(shop):
    assert shop.answers(keda=keda(prometheus()), signals={"s0-prometheus": "rate"}) == [None]


def test_a_stray_bracket_is_refused(shop):
    with pytest.raises(InputError, match="brackets"):
        shop.answers(queries=QUERIES | {"rate": "sum(rate(requests_total[$window]))) or (up"})


def test_the_users_series_may_end_in_comments(steady):
    steady.gauge("cores", 0.9, pod="a")
    queries = QUERIES | {"rate": f"{QUERIES['rate']} # arrivals", "cpu_by_pod": "cores # a recording rule"}
    steady.predictor(1)
    assert steady.answers(queries=queries) == [2]


def test_beside_a_rule_that_stays_it_is_the_count_or_zero(steady):
    steady.predictor(1, until=0)
    assert steady.answers(0, 30, keda=keda(prometheus(), minReplicaCount=0)) == [1, 0]


def test_in_an_experiment_it_sees_nothing_of_the_arm_before(shop):
    shop.pod(1, until=-60)
    shop.pod(0.6, since=-55)
    shop.requests(between(-1800, -30, 120, 6))
    shop.predictor(9, until=-5)
    assert (shop.answers(0), shop.answers(0, settled=-25)) == ([9], [1])
    shop.predictor(0, target=f"shop/web/{shop.zero - 25}")
    assert shop.answers(0, settled=-25) == [0]
