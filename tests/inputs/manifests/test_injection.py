import pytest

from capsim.errors import InputError
from tests.inputs.manifests.builders import container, deployment, limit_range

ISTIO, LINKERD, VAULT = "sidecar.istio.io/", "config.linkerd.io/proxy-", "vault.hashicorp.com/agent-"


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
    with pytest.raises(InputError, match=r"(proxyCPU|sidecar) of Deployment web"):
        load(deployment(annotations={f"{ISTIO}proxyCPU": amount}))
