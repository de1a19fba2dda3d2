import pytest
import yaml

from capsim.autoscalers.hpa.spec import cpu_metric
from capsim.errors import InputError
from capsim.inputs.layers import load_scenario
from tests.inputs.manifests.builders import deployment, hpa, memory_metric

SCALED_OBJECT = {"kind": "ScaledObject", "metadata": {"name": "web"}, "spec": {"scaleTargetRef": {"name": "web"}}}
KNATIVE = {
    "apiVersion": "serving.knative.dev/v1",
    "kind": "Service",
    "metadata": {"name": "web"},
    "spec": {"template": {"spec": {"containers": [{"image": "web", "resources": {"requests": {"cpu": "500m"}}}]}}},
}


def vpa(name="web", mode=None, **policy):
    spec = {"targetRef": {"kind": "Deployment", "name": name}, "updatePolicy": {"updateMode": mode}}
    spec["resourcePolicy"] = {"containerPolicies": [{"containerName": "*", **policy}]}
    return {"kind": "VerticalPodAutoscaler", "metadata": {"name": name}, "spec": spec}


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ([deployment()], "no HPA for Deployment web"),
        ([deployment(), SCALED_OBJECT], "ScaledObject web in .* decides the replicas"),
        ([KNATIVE], "Knative Service web in .* decides the replicas"),
    ],
)
def test_a_workload_with_no_hpa_runs_only_on_one_that_the_user_states(load, tmp_path, objects, message):
    with pytest.raises(InputError, match=message):
        load(*objects, as_is=True)
    assert load(*objects, overrides=["hpa.maxReplicas=7"], as_is=True)[0].hpa.max_replicas == 7
    (own := tmp_path / "own.yaml").write_text("load: {stages: [{duration: 1m, rps: 1}]}\nhpa: {maxReplicas: 8}")
    scenario, notes = load(*objects, source=own, as_is=True)
    assert (scenario.hpa.max_replicas, scenario.workload.cpu_request) == (8, 0.5)
    assert "that you state applies" in notes


def test_another_workloads_hpa_does_not_count(load):
    with pytest.raises(InputError, match="no HPA for Deployment db"):
        load(deployment(), hpa(), deployment(name="db"), target="db", as_is=True)


def test_beside_a_scaled_object_only_its_own_hpa_is_taken(load):
    assert "never scales to zero" in load(deployment(), SCALED_OBJECT, hpa("keda-hpa-web", scales="web"))[1]
    with pytest.raises(InputError, match="scales the same workload as HPA web"):
        load(deployment(), SCALED_OBJECT, hpa())
    assert "ScaledObject" not in load(deployment(name="db"), hpa("db"), SCALED_OBJECT)[1]


@pytest.mark.parametrize("harmless", [vpa("db"), vpa(mode="Off"), vpa(mode=False), vpa(controlledResources=["memory"])])
def test_a_vpa_that_leaves_the_measured_requests_alone_is_passed_over(load, harmless):
    assert load(deployment(), hpa(), harmless)[0].workload.cpu_request == 0.5


def test_a_vpa_that_sets_requests_has_them_asked_for(load):
    objects = deployment(), hpa(metrics=[cpu_metric(60), memory_metric()]), vpa()
    with pytest.raises(InputError, match=r"workload.cpu_request=500m --set workload.memory_request="):
        load(*objects)
    scenario, _ = load(*objects, overrides=["workload.cpu_request=700m", "workload.memory_request=1Gi"])
    assert scenario.workload.cpu_request == 0.7


@pytest.mark.parametrize(
    ("kustomization", "message"),
    [
        ({"resources": ["./app.yaml", "hpa.yaml"], "images": [{"name": "web"}]}, None),
        ({"resources": ["app.yaml", "hpa.yaml"], "patches": [{"patch": "..."}]}, "has patches"),
        ({"kind": "Kustomization", "resources": ["app.yaml"]}, "does not list .*hpa.yaml"),
        ({"resources": ["app.yaml", "hpa.yaml", "../base"]}, "base, which was not read"),
    ],
)
def test_a_folder_that_kustomize_would_change_is_refused(tmp_path, kustomization, message):
    for name, data in {"app": deployment(), "hpa": hpa(), "kustomization": kustomization}.items():
        (tmp_path / f"{name}.yaml").write_text(yaml.safe_dump(data))
    if message is None:
        assert load_scenario("spike", manifests=[str(tmp_path)]).hpa.max_replicas == 20
    else:
        with pytest.raises(InputError, match=f"{message}.* kubectl kustomize"):
            load_scenario("spike", manifests=[str(tmp_path)])
