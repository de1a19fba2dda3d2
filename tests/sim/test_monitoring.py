import pytest

from capsim.autoscalers import Signal
from capsim.autoscalers.hpa.proposal import Tolerance
from capsim.autoscalers.hpa.spec import cpu_metric
from capsim.sim.monitoring import SimulatedMonitoring
from tests.inputs.manifests.builders import custom_metric, memory_metric
from tests.sim.runs import open_service, prepare, simulate, steady, steps

MESH = {"name": "mesh", "cpu_request": 0.1, "memory_request": "1000Mi", "memory": "100Mi"}


def proposed(metric, pods, *, added=0, after=0, **workload):
    workload = {"memory_request": "1000Mi", "startup": "2m", **workload}
    plan = prepare(steady(1, 300), hpa={"maxReplicas": 20, "metrics": [metric]}, workload=workload)
    world, deployment = open_service(plan, pods)
    world.advance(0)
    deployment.scale(pods + added, 0)
    world.advance(after)
    monitoring = SimulatedMonitoring(plan.scenario.service, world, 60)
    return (
        plan.scenario.service.new_autoscaler()
        .propose(monitoring, plan.scenario.hpa.metrics[0], pods + added, Tolerance(0.1, 0.1))
        .replicas
    )


@pytest.mark.parametrize(
    ("metric", "workload", "replicas"),
    [
        (memory_metric(), {"memory": "889Mi"}, 10),  # a whole 88 %
        (memory_metric(), {"memory": "890Mi"}, 12),
        (memory_metric(), {"memory": "400Mi"}, 5),
        (memory_metric(), {"memory": "400Mi", "sidecars": [MESH]}, 3),
        (memory_metric("echo"), {"memory": "500Mi", "sidecars": [MESH]}, 5),
        (memory_metric("mesh"), {"memory": "500Mi", "sidecars": [MESH]}, 2),
        (memory_metric(averageValue="200Mi"), {"memory": "300Mi", "memory_request": None}, 15),
        (memory_metric("absent"), {"memory": "500Mi"}, None),
    ],
)
def test_memory_asks_for_use_over_target_times_the_pods(metric, workload, replicas):
    assert proposed(metric, 10, **workload) == replicas


@pytest.mark.parametrize(
    ("after", "going_up", "going_down"),
    [
        pytest.param(0.5, 6, 1, id="Pending: nothing going up, left out going down"),
        pytest.param(3, 6, 4, id="no sample: nothing going up, the whole request going down"),
        pytest.param(90, 8, 2, id="sampled: counted, though not Ready"),
    ],
)
def test_how_new_pods_count_for_memory(after, going_up, going_down):
    assert proposed(memory_metric(), 4, added=2, after=after, memory="1000Mi") == going_up
    assert proposed(memory_metric(), 4, added=2, after=after, memory="200Mi") == going_down


@pytest.mark.parametrize(("memory", "replicas"), [("880Mi", 3), ("890Mi", 12)])
def test_a_run_opens_where_memory_leaves_the_hpa(memory, replicas):
    hpa = {"maxReplicas": 12, "metrics": [cpu_metric(60), memory_metric()]}
    plan = prepare(steady(30, 120), hpa=hpa, workload={"memory": memory, "memory_request": "1000Mi"})
    assert {row.desired_replicas for row in simulate(plan).rows} == {replicas}


def test_signals_make_a_metric_a_rate_or_nothing():
    def replicas(*metrics, **signals):
        plan = prepare(steps((10, 60), (60, 180)), hpa={"maxReplicas": 12, "metrics": list(metrics)}, signals=signals)
        return [row.desired_replicas for row in simulate(plan).rows]

    assert replicas(custom_metric("load"), load="rate") == replicas(custom_metric("rps"))
    assert replicas(custom_metric("rps"), cpu_metric(30), rps="ignore") == replicas(cpu_metric(30))
    assert replicas(custom_metric("rps")) != replicas(cpu_metric(30))


@pytest.mark.parametrize(
    "pod", [{}, {"cpu_limit": 2, "concurrency": 1, "wait_time": "0.001ms"}], ids=["serial", "threads"]
)
def test_the_signals_are_those_of_queueing_theory(pod):
    """Four M/M/1 queues at a load of 0.6: each holds ρ / (1 − ρ) requests, of which ρ are being served."""
    workload = {"distribution": "exponential", "timeout": "1m"} | pod
    plan = prepare(steady(48, 6000, arrivals="poisson"), workload=workload, cluster={"scrape_interval": "1s"})
    world, _ = open_service(plan, pods=4)
    monitoring, signals = SimulatedMonitoring(plan.scenario.service, world, 60), {}
    for now in range(60, 6000, 60):
        world.advance(now)
        for signal in (Signal.CPU, Signal.RATE, Signal.IN_FLIGHT, Signal.BACKLOG):
            census, total = monitoring.by_pod(signal, 60), monitoring.total(signal, 60)
            assert census == (4, 0, 0, pytest.approx(total * 1000, abs=4))
            signals[signal] = signals.get(signal, 0) + total / 99
    expected = {Signal.CPU: 2.4, Signal.RATE: 48, Signal.IN_FLIGHT: 4 * 1.5, Signal.BACKLOG: 4 * 0.9}
    assert signals == pytest.approx(expected, rel=0.05)


def monitored(load, pods, **workload):
    plan = prepare(load, workload=workload)
    world, deployment = open_service(plan, pods)
    return world, deployment, SimulatedMonitoring(plan.scenario.service, world, 60)


@pytest.mark.parametrize("routing", ["random", "shared-queue"])
def test_the_ingress_counts_requests_while_there_is_no_pod(routing):
    world, deployment, monitoring = monitored(steps((10, 100), (40, 200)), 2, routing=routing)
    assert monitoring.at_ingress(60) is None
    world.advance(0)
    deployment.scale(0, 0)
    before = monitoring.counted(Signal.RATE)
    world.advance(90)
    assert monitoring.at_ingress(60) == pytest.approx(10, abs=0.05)
    world.advance(200)
    assert monitoring.at_ingress(60) == pytest.approx(40, abs=0.05)
    assert monitoring.counted(Signal.RATE) - before == pytest.approx(10 * 100 + 40 * 100, abs=1)
    assert monitoring.by_pod(Signal.RATE, 60) == monitoring.by_pod(Signal.IN_FLIGHT) == (0, 0, 0, 0)


PODS = [{}, {"cpu_limit": 2, "wait_time": "0.001ms"}, {"routing": "shared-queue"}]


@pytest.mark.parametrize("pod", PODS, ids=["serial", "threads", "shared queue"])
@pytest.mark.parametrize(("rps", "held"), [(10, 0.5), (40, 40 * 2)], ids=["light", "clients give up"])
def test_the_seconds_in_flight_follow_littles_law(pod, rps, held):
    """A request stays its 50 ms; or, at twice the capacity, about the timeout, whether it is then served or dropped."""
    world, _, monitoring = monitored(steady(rps, 200), 1, service_time="50ms", timeout="2s", queue_limit=500, **pod)
    world.advance(0)
    before = monitoring.counted(Signal.IN_FLIGHT)
    world.advance(100)
    assert (monitoring.counted(Signal.IN_FLIGHT) - before) / 100 == pytest.approx(held, rel=0.04)


def test_the_seconds_in_flight_outlast_the_pods_that_spent_them():
    world, deployment, monitoring = monitored(steady(10, 400), 4, service_time="50ms")
    world.advance(0)
    before = monitoring.counted(Signal.IN_FLIGHT)
    for now in range(0, 301, 20):
        world.advance(now)
        deployment.scale(1, now)
    assert monitoring.counted(Signal.IN_FLIGHT) - before == pytest.approx(10 * 0.05 * 300, abs=0.2)
