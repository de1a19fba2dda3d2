import pytest

from capsim.errors import InputError
from tests.inputs.manifests.builders import APP_SERVES, BARE, container, deployment, hpa, limit_range

ISTIO, LINKERD, VAULT = "sidecar.istio.io/", "config.linkerd.io/proxy-", "vault.hashicorp.com/agent-"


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
    scenario, _ = load(deployment(container(), container("logs", request_, None)), overrides=APP_SERVES)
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
    workload = load(deployment(*containers, resources=resources), hpa(), overrides=APP_SERVES)[0].workload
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


def sidecars(scenario):
    return [
        (one.name, one.cpu_request, one.memory_request and one.memory_request / 2**20)
        for one in scenario.workload.sidecars
    ]


@pytest.mark.parametrize(
    ("annotations", "expected"),
    [
        ({f"{ISTIO}inject": "true"}, ("istio-proxy", 0.1, 128)),
        ({f"{ISTIO}proxyCPU": "500m", f"{ISTIO}proxyMemory": "1Gi"}, ("istio-proxy", 0.5, 1024)),
        ({f"{ISTIO}proxyCPULimit": 2}, ("istio-proxy", 2, None)),
        ({f"{ISTIO}proxyMemory": "64Mi"}, ("istio-proxy", None, 64)),
        ({f"{ISTIO}inject": False, f"{ISTIO}proxyCPU": "500m"}, None),
        ({"linkerd.io/inject": "enabled"}, ("linkerd-proxy", 0.1, 20)),
        ({f"{LINKERD}cpu-request": "0.2", f"{LINKERD}memory-request": "64Mi"}, ("linkerd-proxy", 0.2, 64)),
        ({"linkerd.io/inject": "ingress", f"{LINKERD}cpu-limit": "1"}, ("linkerd-proxy", 1, 20)),
        ({"linkerd.io/inject": "disabled", f"{LINKERD}cpu-request": "1"}, None),
        ({"dapr.io/enabled": "true", "dapr.io/sidecar-cpu-request": "300m"}, ("daprd", 0.3, None)),
        ({f"{VAULT}inject": "true"}, ("vault-agent", 0.25, 64)),
        ({f"{VAULT}inject": "true", f"{VAULT}pre-populate-only": "true"}, None),
    ],
)
def test_annotations_give_the_injected_sidecar(load, annotations, expected):
    scenario, _ = load(deployment(annotations=annotations))
    assert sidecars(scenario) == ([expected] if expected else [])
    assert scenario.workload.container == "app"


def test_a_request_that_no_annotation_states_is_said_to_be_assumed(load):
    assert "assumed to request 100m of CPU" in load(deployment(annotations={f"{ISTIO}inject": "true"}))[1]
    assert "assumed to request" not in load(deployment(annotations={f"{ISTIO}proxyCPU": "1"}))[1]


def test_the_namespace_turns_a_mesh_on_and_sizes_linkerds_proxy(load):
    def namespace(name, **metadata):
        return {"kind": "Namespace", "metadata": {"name": name, **metadata}}

    pod = deployment(namespace="shop")
    istio, linkerd = {"istio-injection": "enabled"}, {"linkerd.io/inject": "enabled", f"{LINKERD}cpu-request": "50m"}
    assert sidecars(load(pod, namespace("shop", labels=istio))[0]) == [("istio-proxy", 0.1, 128)]
    assert sidecars(load(pod, namespace("shop", annotations=linkerd))[0]) == [("linkerd-proxy", 0.05, 20)]
    assert sidecars(load(pod, namespace("other", labels=istio))[0]) == []


def test_a_proxy_in_the_template_is_counted_once(load):
    annotations = {f"{ISTIO}proxyCPU": "300m", f"{ISTIO}proxyMemory": "64Mi"}
    injected = deployment(container(), container("istio-proxy", "200m"), annotations=annotations)
    assert sidecars(load(injected)[0]) == [("istio-proxy", 0.2, None)]
    laid_over = deployment(container(), container("istio-proxy", "200m", image="auto"), annotations=annotations)
    assert sidecars(load(laid_over)[0]) == [("istio-proxy", 0.2, 64)]


def test_a_limit_range_fills_in_an_injected_sidecar(load):
    scenario, _ = load(deployment(annotations={"dapr.io/enabled": "true"}), limit_range(defaultRequest="50m"))
    assert sidecars(scenario) == [("daprd", 0.05, None)]


@pytest.mark.parametrize("amount", ["half", "-1", ["1"]])
def test_a_broken_amount_is_refused(load, amount):
    with pytest.raises(InputError, match=r"(proxyCPU|sidecar) of Deployment web|proxyCPU: this key"):
        load(deployment(annotations={f"{ISTIO}proxyCPU": amount}))
