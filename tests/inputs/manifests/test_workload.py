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
