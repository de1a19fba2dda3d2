import pytest

from capsim.errors import InputError
from tests.inputs.manifests.builders import BARE, container, container_metric, deployment, hpa, limit_range


@pytest.mark.parametrize(
    ("names", "annotations", "metrics", "expected"),
    [
        (["istio-proxy", "api"], None, None, "api"),
        (["envoy", "otel"], None, None, "envoy"),
        (["logs", "web"], None, None, "web"),
        (["a", "b"], None, [container_metric("b")], "b"),
        (["a", "istio-proxy"], None, [container_metric("istio-proxy")], "a"),
        (["web", "b"], {"kubectl.kubernetes.io/default-container": "b"}, None, "b"),
    ],
)
def test_the_serving_container_is_never_guessed_silently(load, names, annotations, metrics, expected):
    scenario, notes = load(deployment(*map(container, names), annotations=annotations), hpa(metrics=metrics))
    assert scenario.workload.container == expected
    assert f"container {expected} is assumed to serve" in notes


def test_set_chooses_the_serving_container_with_its_resources(load):
    pod = deployment(container("a"), container("b", "2", "4"))
    scenario, notes = load(pod, overrides=["workload.container=b"])
    workload = scenario.workload
    assert (workload.cpu_request, workload.cpu_limit, workload.sidecars[0].name) == (2, 4, "a")
    assert "assumed to serve" not in notes
    with pytest.raises(InputError, match="has no container 'c'"):
        load(pod, overrides=["workload.container=c"])


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ([deployment(container(request="1 core"))], "containers.0.resources.requests.cpu: '1 core' is not a Kub"),
        ([deployment(container(request="2", limit="1"))], "above cpu_limit"),
        ([deployment({"name": "app", "resources": {"request": {"cpu": 1}}})], "Did you mean 'requests'"),
        ([deployment(container(), container())], "two containers are named app"),
        ([deployment() | {"spec": {"replicas": 3}}], "has no pod template"),
        ([deployment(resources={"requests": {"cpu": "100m"}})], "below its containers' sum"),
        ([deployment(), limit_range(default=1), limit_range(default=2)], "LimitRange defaults is defined twice"),
        ([deployment(), limit_range(default=1), limit_range(default=2) | {"metadata": {}}], "different CPU defaults"),
        (
            [deployment(container(**BARE), resources={"requests": {"cpu": 1}}), hpa(metrics=[container_metric("app")])],
            "no CPU request of its own",
        ),
    ],
)
def test_a_broken_workload_is_refused_by_name(load, objects, message):
    with pytest.raises(InputError, match=message):
        load(*objects)


def probe(delay, period=2, **fields):
    return {"initialDelaySeconds": delay, "periodSeconds": period, **fields}


@pytest.mark.parametrize(
    ("pod", "seconds"),
    [
        pytest.param(deployment(container(readinessProbe=probe(30))), 1 + 30 + 1, id="delay and half a period"),
        pytest.param(deployment(container(readinessProbe=probe(30, successThreshold=3))), 36, id="three successes"),
        pytest.param(deployment(container(readinessProbe=probe(30), startupProbe=probe(40))), 42, id="delays overlap"),
        pytest.param(deployment(container(), container("b", readinessProbe=probe(50))), 52, id="slowest container"),
        pytest.param(deployment(container(livenessProbe=probe(300))), 10, id="liveness plays no part"),
        pytest.param(deployment(container(readinessProbe=probe(1))), 10, id="the scenario's longer time stands"),
        pytest.param(
            deployment(container(readinessProbe=probe(5)), initContainers=[container("a", args=["-c", "sleep 20"])]),
            1 + 20 + 6,
            id="an init container's sleep comes first",
        ),
        pytest.param(
            deployment(
                container(readinessProbe=probe(30)),
                initContainers=[container("mesh", restartPolicy="Always", startupProbe=probe(20))],
            ),
            1 + 21 + 31,
            id="a native sidecar starts first",
        ),
    ],
)
def test_probes_bound_the_start_up(load, pod, seconds):
    assert load(pod)[0].workload.startup == seconds


@pytest.mark.parametrize(
    ("hook", "seconds", "remark"),
    [
        ({"sleep": {"seconds": 15}}, 15, "for 15s"),
        ({"exec": {"command": ["sh", "-c", "sleep 20; nginx -s quit"]}}, 20, "for 20s"),
        ({"exec": {"command": ["/bin/sleep", 120]}}, 30, "for 30s"),
        ({"exec": {"command": ["sh", "-c", "while busy; do sleep 5; done"]}}, 2, "unknown time"),
        ({"httpGet": {"path": "/drain"}}, 2, "unknown time"),
    ],
)
def test_a_pre_stop_sleep_keeps_the_pod_within_its_grace_period(load, hook, seconds, remark):
    scenario, notes = load(deployment(container(lifecycle={"preStop": hook})))
    assert scenario.workload.shutdown == seconds
    assert remark in notes


def test_a_longer_grace_period_lets_a_long_sleep_finish(load):
    pod = deployment(container(lifecycle={"preStop": {"sleep": {"seconds": 120}}}))
    pod["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 180
    workload = load(pod)[0].workload
    assert (workload.shutdown, workload.grace_period) == (120, 180)
