"""Manifests as people have them, through to a simulated run."""

from pathlib import Path

import pytest

from capsim.control.registry import REACTIVE, mode_named
from capsim.errors import InputError
from capsim.inputs.layers import Layers, load_scenario
from capsim.inputs.loads import load_curve
from capsim.scenario.arms import Arm
from capsim.sim.backend import SimRun, prepare_arm
from tests.experiment.arms import run_of
from tests.inputs.manifests.builders import container, deployment, hpa
from tests.sim.runs import simulate

CASES = Path(__file__).parent / "cases"


def arm_of(scenario):
    return prepare_arm(Arm(REACTIVE, scenario, load_curve(scenario)))


def case(*names, overrides=()):
    return arm_of(load_scenario("spike", overrides, [str(CASES / f"{name}.yaml") for name in names]))


def steady(rps, *overrides):
    return [
        f"load={{start_rps: {rps}, stages: [{{duration: 2m, rps: {rps}}}]}}",
        "workload.service_time=20ms",
        *overrides,
    ]


def test_a_two_core_pod_uses_both_and_its_hpa_scales():
    # 3 pods of one thread serve 150 req/s. With two they are at 1.8 of 2.5 cores, past the target.
    run = simulate(
        case("checkout", overrides=steady(270, "cluster.initial_replicas=3", "workload.routing=round-robin"))
    )
    assert run.total("slo_misses") == 0
    assert run.rows[-1].desired_replicas == 4
    assert case("checkout", overrides=["workload.concurrency=1"]).scenario.workload.serving_cores == 1


@pytest.mark.parametrize(
    ("request_", "limit", "settings", "cores"),
    [
        ("1", "4", [], 4),
        ("1", "2500m", [], 2.5),
        ("250m", "500m", ["workload.wait_time=200ms"], 0.5),
        ("1", "1", ["workload.cpu_limit=3"], 3),
        ("2", None, [], 2),
        ("1500m", None, [], 1.5),
        ("2", None, ["workload.wait_time=30ms"], 2),
        ("2", None, ["workload.concurrency=200"], 2),
        ("2", None, ["workload.cpu_request=3"], 3),
        ("2", None, ["workload.cpu_available=4"], 4),
        ("250m", None, [], 1),
        ("250m", None, ["workload.cpu_available=250m"], 0.25),
    ],
)
def test_an_overloaded_pod_serves_what_its_cpu_allows(load, request_, limit, settings, cores):
    overrides = steady(300, "workload.queue_limit=10", *settings)
    scenario, _ = load(deployment(container(request=request_, limit=limit)), hpa(maxReplicas=1), overrides=overrides)
    run = simulate(arm_of(scenario))
    assert (run.total("requests") - run.total("errors")) * 0.02 / 120 == pytest.approx(cores, rel=0.02)


@pytest.mark.parametrize(("percent", "settings"), [(200, []), (60, ["hpa.targetCPUUtilizationPercentage=200"])])
def test_a_target_that_needs_spare_cpu_asks_how_much_there_is(load, percent, settings):
    objects = deployment(container(request=1, limit=None)), hpa(version="v1", targetCPUUtilizationPercentage=percent)
    overrides = steady(120, "cluster.initial_replicas=1", *settings)
    with pytest.raises(InputError, match=r"(?s)only above 2200m .* --set workload.cpu_available=3"):
        arm_of(load(*objects, overrides=overrides)[0])
    scenario, _ = load(*objects, overrides=[*overrides, "workload.cpu_available=3"])
    assert simulate(arm_of(scenario)).rows[-1].desired_replicas == 2  # 2.4 cores of work at 2 a pod


def test_a_pod_stated_beside_a_users_trace_can_use_its_cpu(tmp_path):
    (trace := tmp_path / "web.csv").write_text("time,rps\n0,10\n60,10\n")
    assert load_scenario(trace, ["workload.cpu_limit=4"]).workload.serving_cores == 4


def test_stages_reach_a_users_service_as_independent_requests():
    assert case("checkout").scenario.load.arrivals == "poisson"
    assert arm_of(load_scenario("spike")).scenario.load.arrivals == "even"


@pytest.mark.parametrize(("settings", "routing"), [([], "sticky"), (["workload.routing=random"], "random")])
def test_session_affinity_keeps_a_client_with_its_pod(load, settings, routing):
    pods = deployment(container())
    pods["spec"]["template"]["metadata"] = {"labels": {"app": "web"}}
    spec = {"selector": {"app": "web"}, "sessionAffinity": "ClientIP"}
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": spec}
    assert load(pods, hpa(), service, overrides=settings)[0].workload.routing == routing


def test_a_service_monitor_without_its_service_goes_by_the_pods_labels(load):
    pods = deployment(container())
    pods["spec"]["template"]["metadata"] = {"labels": {"app": "web"}}
    spec = {"selector": {"matchLabels": {"app": "web"}}, "endpoints": [{"port": "http", "interval": "1m"}]}
    monitor = {"apiVersion": "monitoring.coreos.com/v1", "kind": "ServiceMonitor", "metadata": {"name": "web"}}
    assert load(pods, hpa(), monitor | {"spec": spec})[0].cluster.scrape_interval == 60


def test_consuls_request_counts_in_the_pods(load):
    pods = deployment(container(request=1))
    pods["spec"]["template"]["metadata"] = {"annotations": {"consul.hashicorp.com/sidecar-proxy-cpu-request": "250m"}}
    assert load(pods, hpa())[0].workload.cpu_requested() == 1.25


def test_each_arm_gets_the_threads_of_its_own_pod():
    arms = f"arms={{big: {{manifest: {CASES / 'checkout.yaml'}}}, bigger: {{set: {{workload.cpu_limit: 4}}}}}}"
    variants = Layers([str(CASES / "rollout.yaml")], overrides=[arms]).load("spike", "reactive,big,bigger").arms
    assert [arm.scenario.workload.concurrency for arm in variants] == [1, 2, 4]


@pytest.mark.parametrize("is_ordered", [False, True])
def test_scheduled_pods_are_ready_when_the_window_opens(is_ordered):
    window = 'policies.scheduled.windows=[{start: "10 0 * * *", end: "19 0 * * *", replicas: 8}]'
    load = "load={start_rps: 5, stages: [{duration: 11m, rps: 5}]}"
    scenario = load_scenario("spike", [load, window, "workload.startup=45s", f"workload.ordered_start={is_ordered}"])
    plan = arm_of(scenario)
    ready = {row.elapsed_s: row.ready_replicas for row in SimRun(run_of(plan, mode_named("scheduled"), 1)).rows()}
    assert (ready[240], ready[600]) == (2, 8)


def test_istios_request_counts_in_the_pods():
    assert case("checkout").scenario.workload.cpu_requested() == 2.5


def test_a_topics_lag_is_not_taken_for_a_request_rate():
    with pytest.raises(InputError, match=r"(?s)What does .* measure\?.* --set signals.s0-kafka-payment-requests=rate"):
        case("checkout-deployment", "kafka-lag-hpa")


def test_a_scaled_object_is_simulated_once_its_query_is_explained():
    with pytest.raises(InputError, match=r"(?s)trigger s0-prometheus measure\?.* --set signals.s0-prometheus=rate"):
        case("checkout-deployment", "scaledobject")
    manifests = [str(CASES / f"{name}.yaml") for name in ("checkout-deployment", "scaledobject")]
    rows = simulate(arm_of(load_scenario("spike", ["signals.s0-prometheus=rate"], manifests))).rows
    assert {row.desired_replicas for row in rows} == {6}  # its minReplicaCount carries 300 req/s


def test_memory_is_asked_for_and_near_its_target_holds_every_pod():
    with pytest.raises(InputError, match=r"--set workload.memory="):
        case("memory-hpa")
    quiet = steady(1, "cluster.initial_replicas=9", "cluster.hpa_downscale_stabilization=0s")
    assert {
        row.desired_replicas for row in simulate(case("memory-hpa", overrides=[*quiet, "workload.memory=780Mi"])).rows
    } == {9}
    assert simulate(case("memory-hpa", overrides=[*quiet, "workload.memory=100Mi"])).rows[-1].desired_replicas == 2


def test_a_rollout_takes_its_pod_from_the_deployment_that_it_names():
    scenario = case("rollout").scenario
    assert (scenario.workload.cpu_request, scenario.workload.cpu_limit, scenario.hpa.max_replicas) == (0.5, 1, 40)


@pytest.mark.parametrize(("policy", "gap"), [(None, 10), ("Parallel", 0)])
def test_a_stateful_set_starts_one_pod_at_a_time(load, policy, gap):
    pods = deployment(kind="StatefulSet")
    pods["spec"]["podManagementPolicy"] = policy
    scenario, _ = load(pods, hpa(kind="StatefulSet", minReplicas=6), overrides=steady(1, "cluster.initial_replicas=2"))
    created = [pod.created for pod in simulate(arm_of(scenario)).outcome.pods]
    assert created[0] == created[1] < 0
    assert [time - created[2] for time in created[2:]] == pytest.approx([0, gap, 2 * gap, 3 * gap])
