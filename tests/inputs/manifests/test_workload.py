import pytest

from capsim.errors import InputError
from tests.inputs.manifests.builders import APP_SERVES, BARE, container, container_metric, deployment, hpa, limit_range


@pytest.mark.parametrize(
    ("names", "annotations", "measured", "expected"),
    [
        (["istio-proxy", "api"], None, [], "api"),
        (["logs", "web"], None, [], "web"),
        (["we", "logs"], None, [], "we"),
        (["a", "c"], None, ["c"], "c"),
        (["a", "istio-proxy"], None, ["istio-proxy", "a"], "a"),
        (["a", "istio-proxy"], None, ["istio-proxy"], "a"),
        (["web", "c"], {"kubectl.kubernetes.io/default-container": "c"}, [], "c"),
    ],
)
def test_the_manifests_may_single_out_the_serving_container(load, names, annotations, measured, expected):
    pod = deployment(*map(container, names), annotations=annotations)
    scenario, notes = load(pod, hpa(metrics=list(map(container_metric, measured))))
    assert scenario.workload.container == expected
    assert f"container {expected} is assumed to serve" in notes


@pytest.mark.parametrize(
    ("names", "measured"), [(["envoy", "otel"], []), (["a", "c"], []), (["logs", "we"], []), (["a", "c"], ["a", "c"])]
)
def test_coming_first_does_not_make_a_container_serve(load, names, measured):
    with pytest.raises(InputError, match=rf"(?s)Which container.*container={names[0]}\n.*container={names[1]}"):
        load(deployment(*map(container, names)), hpa(metrics=list(map(container_metric, measured))))


def test_a_wait_between_a_stateful_sets_pods_is_said_to_be_left_out(load):
    pod = deployment(kind="StatefulSet")
    pod["spec"]["minReadySeconds"] = 60
    assert "minReadySeconds between pods is left out" in load(pod)[1]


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


SLOW_HOOK = {"postStart": {"exec": {"command": ["sleep", "40"]}}}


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
        pytest.param(deployment(container(lifecycle=SLOW_HOOK)), 1 + 40, id="a postStart hook ends first"),
        pytest.param(
            deployment(container(lifecycle=SLOW_HOOK), container("b", readinessProbe=probe(10))),
            1 + 40 + 11,
            id="and holds the next container back",
        ),
    ],
)
def test_probes_bound_the_start_up(load, pod, seconds):
    assert load(pod, overrides=APP_SERVES)[0].workload.startup == seconds


@pytest.mark.parametrize(
    ("hook", "seconds", "remark"),
    [
        ({"sleep": {"seconds": 15}}, 15, "for 15s"),
        ({"exec": {"command": ["sh", "-c", "sleep 20; nginx -s quit"]}}, 20, "for 20s"),
        ({"exec": {"command": ["/bin/sleep", 120]}}, 30, "for 30s"),
        ({"exec": {"command": ["sh", "-c", "while busy; do sleep 5; done"]}}, 2, "unknown time"),
        ({"exec": {"command": ["sleep", "0.005h"]}}, 18, "for 18s"),
        ({"exec": {"command": ["/bin/bash", "-ec", "# sleep 9\nkill $(pidof a) || true\nsleep 5 7"]}}, 12, "for 12s"),
        ({"exec": {"command": ["sh", "-c", "drain || sleep 20"]}}, 2, "unknown time"),
        ({"exec": {"command": ["sh", "-c", "if busy; then\nsleep 20\nfi"]}}, 2, "unknown time"),
        ({"exec": {"command": ["sh", "-c", "sleep 20 & drain"]}}, 2, "unknown time"),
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
