import pytest

from tests.inputs.manifests.builders import BARE, container, deployment, hpa, limit_range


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


def test_memory_requests_default_as_cpu_does(load):
    def sized(name, **resources):
        return {"name": name, "resources": {kind: {"memory": amount} for kind, amount in resources.items()}}

    containers = sized("web", requests="1Gi", limits="2Gi"), sized("logs", limits="64Mi"), sized("mesh")
    assert load(deployment(*containers))[0].workload.memory_requested() is None
    defaults = {"kind": "LimitRange", "spec": {"limits": [{"type": "Container", "default": {"memory": "32Mi"}}]}}
    assert load(deployment(*containers), defaults)[0].workload.memory_requested() == (1024 + 64 + 32) * 2**20
    pod_level = deployment(*containers, resources={"requests": {"memory": "3Gi"}})
    assert load(pod_level)[0].workload.memory_requested() == 3 * 2**30
