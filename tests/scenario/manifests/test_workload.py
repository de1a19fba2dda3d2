import pytest

from capsim.errors import InputError
from tests.scenario.manifests.builders import container, container_metric, deployment, hpa

BARE = {"request": None, "limit": None}


def limit_range(namespace=None, **item):
    spec = {"limits": [{"type": "Container", **{key: {"cpu": cpu} for key, cpu in item.items()}}]}
    return {"kind": "LimitRange", "metadata": {"name": "defaults", "namespace": namespace}, "spec": spec}


@pytest.mark.parametrize(
    "spelling", ["250m", "0.25", 0.25, ".25", "25e-2", "250000u", "249999001n", "+250m", "0.00025k"]
)
def test_every_spelling_of_a_quantity(load, spelling):
    assert load(deployment(container(request=spelling)))[0].workload.cpu_request == 0.25


@pytest.mark.parametrize(
    ("request_", "limit", "defaults", "expected"),
    [
        (None, "2", [], (2, 2)),
        ("100m", None, [], (0.1, None)),
        (None, None, [], (None, None)),
        (0, 0, [], (None, None)),
        (None, None, [limit_range(default="400m", defaultRequest="200m")], (0.2, 0.4)),
        (None, None, [limit_range(max="3")], (3, 3)),
        (None, None, [limit_range(min="50m")], (0.05, None)),
        (None, "1", [limit_range(default="400m", defaultRequest="200m")], (1, 1)),
        (None, None, [limit_range(namespace="other", default="400m")], (None, None)),
    ],
)
def test_requests_and_limits_default_as_in_kubernetes(load, request_, limit, defaults, expected):
    workload = load(deployment(container(request=request_, limit=limit), namespace="shop"), *defaults)[0].workload
    assert (workload.cpu_request, workload.cpu_limit) == expected


def test_native_sidecars_count_and_other_init_containers_do_not(load):
    init = [container("migrate", "4", "4"), container("logs", "100m", restartPolicy="Always")]
    scenario, notes = load(deployment(initContainers=init))
    assert scenario.workload.cpu_requested() == pytest.approx(0.6)
    assert "init containers take (migrate)" in notes


@pytest.mark.parametrize(("request_", "pod_request"), [(None, None), (0, 0.5)])
def test_a_sidecar_with_no_request_differs_from_one_with_zero(load, request_, pod_request):
    scenario, _ = load(deployment(container(), container("logs", request_, None)))
    assert scenario.workload.cpu_requested() == pod_request


@pytest.mark.parametrize(
    ("containers", "resources", "expected"),
    [
        ([container(**BARE), container("logs", **BARE)], {"requests": {"cpu": 2}}, (2, None)),
        ([container(), container("logs", **BARE)], {"requests": {"cpu": 2}}, (2, 1)),
        ([container(**BARE)], {"limits": {"cpu": 3}}, (3, 3)),
        ([container(limit=None), container("logs", **BARE)], {"limits": {"cpu": 3}}, (0.5, 3)),
    ],
)
def test_pod_level_resources_set_what_the_pod_is_measured_against(load, containers, resources, expected):
    workload = load(deployment(*containers, resources=resources), hpa())[0].workload
    assert (workload.cpu_requested(), workload.cpu_limit) == expected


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


def test_what_is_left_out_is_said(load):
    pod = deployment(kind="StatefulSet", annotations={"sidecar.istio.io/inject": "true"})
    _, notes = load(pod, hpa(kind="StatefulSet"), {"kind": "VerticalPodAutoscaler"})
    for remark in ("one at a time", "injects istio-proxy", "VerticalPodAutoscaler", "workload.service_time"):
        assert remark in notes


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ([deployment(container(request="1 core"))], "containers.0.resources.requests.cpu: '1 core' is not a Kub"),
        ([deployment(container(request="2", limit="1"))], "above cpu_limit"),
        ([deployment({"name": "app", "resources": {"request": {"cpu": 1}}})], "Did you mean 'requests'"),
        ([deployment(container(), container())], "two containers are named app"),
        ([deployment() | {"spec": {"replicas": 3}}], "has no pod template"),
        ([deployment(resources={"requests": {"cpu": "100m"}})], "below its containers' sum"),
        ([deployment(), limit_range(default=1), limit_range(default=2)], "different CPU defaults"),
        (
            [deployment(container(**BARE), resources={"requests": {"cpu": 1}}), hpa(metrics=[container_metric("app")])],
            "no CPU request of its own",
        ),
    ],
)
def test_a_broken_workload_is_refused_by_name(load, objects, message):
    with pytest.raises(InputError, match=message):
        load(*objects)
