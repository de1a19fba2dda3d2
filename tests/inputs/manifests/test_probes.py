import pytest

from capsim.errors import InputError
from capsim.kube.workload import Probe
from tests.inputs.manifests.builders import container, deployment

WEB, ADMIN = {"name": "http", "containerPort": 8080}, {"name": "management", "containerPort": 9090}


def pod(probe, *ports, others=()):
    made = deployment(container(readinessProbe=probe, livenessProbe=probe, ports=list(ports)), *others)
    made["spec"]["template"]["metadata"]["labels"] = {"app": "web"}
    return made


def service(*ports):
    return {"kind": "Service", "metadata": {"name": "web"}, "spec": {"selector": {"app": "web"}, "ports": list(ports)}}


def on(port, **timing):
    return {"httpGet": {"path": "/", "port": port}, **timing}


@pytest.mark.parametrize(
    ("objects", "is_taken"),
    [
        ([pod(on(8080))], True),
        ([pod({"grpc": {"port": 8080}}, WEB)], True),
        ([pod(on("http"), WEB, ADMIN)], True),
        ([pod(on(9090), ADMIN)], True),
        ([pod(on("management"), WEB, ADMIN)], False),
        ([pod(on(8081), WEB)], False),
        ([pod({"tcpSocket": {"port": 8080}})], False),
        ([pod({"exec": {"command": ["true"]}})], False),
        ([pod({"httpGet": {"port": 8080, "host": "db"}})], False),
        ([pod(on(8081), WEB, {"containerPort": 8081}), service({"port": 80, "targetPort": "http"})], False),
        ([pod(on(8080)), service({"port": 80, "targetPort": 8080})], True),
        ([pod(on(9090)), service({"port": 8080}, {"name": "metrics", "port": 9090})], False),
        ([pod(on(8080), others=[container("proxy", ports=[{"containerPort": 80}])]), service({"port": 80})], True),
    ],
)
def test_only_a_request_to_the_serving_port_waits_in_the_queue(load, objects, is_taken):
    scenario, notes = load(*objects)
    assert scenario.workload.readiness == scenario.workload.liveness == (Probe() if is_taken else None)
    assert ("--set workload.liveness=null" in notes, "overload never fails it" in notes) == (is_taken, not is_taken)


def test_its_timing_is_kept_with_zero_as_the_default_and_still_gives_the_start(load):
    workload = load(pod(on(80, initialDelaySeconds=30, periodSeconds=3, timeoutSeconds=0, failureThreshold=5)))[
        0
    ].workload
    assert list(workload.readiness.as_data().values()) == [30, 3, 1, 5, 1]
    assert workload.startup == 1 + 30 + 3 / 2


def test_set_switches_one_off_or_changes_a_part(load):
    overrides = ["workload.readiness=null", "workload.liveness.timeoutSeconds=4"]
    scenario, notes = load(pod(on(80, periodSeconds=3)), overrides=overrides)
    readiness, liveness = scenario.workload.readiness, scenario.workload.liveness
    assert (readiness, liveness.period_seconds, liveness.timeout_seconds) == (None, 3, 4)
    assert "readiness probe" not in notes


@pytest.mark.parametrize("pulled", ["queue={}", "queue.partitions=4", "workload.routing=shared-queue"])
def test_pods_that_pull_their_work_get_none(load, pulled):
    assert load(pod(on(80)), overrides=[pulled])[0].workload.readiness is None


@pytest.mark.parametrize(("limit", "probe"), [(0, Probe()), (10, None)])
def test_knative_probes_its_serving_port_past_the_proxys_queue(load, limit, probe):
    template = {"spec": {"containerConcurrency": limit, "containers": [{"readinessProbe": {"httpGet": {"path": "/"}}}]}}
    made = {"apiVersion": "serving.knative.dev/v1", "kind": "Service", "spec": {"template": template}}
    assert load(made, as_is=True)[0].workload.readiness == probe


@pytest.mark.parametrize(
    ("probe", "message"),
    [
        (on(80, timeoutSeconds="1s"), "containers.0.readinessProbe.timeoutSeconds: should be a valid integer"),
        (on(80, failureTreshold=1), "Did you mean 'failureThreshold'"),
        (on([80]), "readinessProbe.httpGet.port: should be"),
        (on(80, successThreshold=2), "successThreshold must be 1"),
    ],
)
def test_a_bad_probe_is_named(load, probe, message):
    with pytest.raises(InputError, match=message):
        load(pod(probe))
