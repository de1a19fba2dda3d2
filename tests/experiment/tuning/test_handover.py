import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from capsim.autoscalers.hpa.spec import hpa_object
from capsim.errors import InputError
from capsim.experiment.tuning.handover import commented_yaml
from capsim.experiment.tuning.planning import identify
from capsim.inputs.layers import Layers, load_scenario
from capsim.inputs.yaml_files import parse_yaml

SAMPLES = sorted((Path(__file__).parents[2] / "inputs/manifests/samples").glob("*.yaml"))
EXPORTED = """
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata:
  name: web-hpa
  namespace: shop
  uid: 3f1c
  resourceVersion: "812"
  labels: {team: payments, version: 2}
  annotations:
    owner: "on call"
    kubectl.kubernetes.io/last-applied-configuration: "{}"
    autoscaling.alpha.kubernetes.io/metrics: '[{"type":"Resource","resource":{"name":"memory","targetAverageValue":"300Mi"}}]'
spec: {scaleTargetRef: {kind: StatefulSet, name: web}, maxReplicas: 9, targetCPUUtilizationPercentage: 70}
status: {currentReplicas: 3}
"""  # noqa: E501


def written(*overrides, manifests=()):
    layers = Layers(manifests, overrides=overrides)
    scenario = layers.scenario("spike")
    return hpa_object(scenario.hpa, identify(scenario, layers.objects, None))


def test_an_exported_hpa_keeps_what_is_the_users_and_loses_what_is_the_servers(tmp_path):
    (path := tmp_path / "hpa.yaml").write_text(EXPORTED)
    hpa = written(manifests=[str(path)])
    assert list(hpa) == ["apiVersion", "kind", "metadata", "spec"]
    assert hpa["metadata"] == {
        "name": "web-hpa",
        "namespace": "shop",
        "labels": {"team": "payments", "version": "2"},
        "annotations": {"owner": "on call"},
    }
    assert hpa["spec"]["scaleTargetRef"] == {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "web"}
    assert hpa["spec"]["metrics"][0]["resource"] == {
        "name": "memory",
        "target": {"type": "AverageValue", "averageValue": "300Mi"},
    }


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
def test_a_real_manifest_reads_back_as_the_same_hpa(sample, tmp_path):
    (path := tmp_path / "hpa.yaml").write_text(commented_yaml([], written(manifests=[str(sample)])))
    assert load_scenario("spike", manifests=[str(path)]).hpa == load_scenario("spike", manifests=[str(sample)]).hpa


@pytest.mark.parametrize(("name", "made"), [("Check Out_v2!", "check-out-v2"), ("結帳", "app"), ("a" * 99, "a" * 63)])
def test_without_a_manifest_the_name_is_one_that_kubernetes_takes(name, made):
    hpa = written(f"name={name}")
    assert hpa["metadata"]["name"] == hpa["spec"]["scaleTargetRef"]["name"] == made


def test_an_empty_list_of_policies_is_left_to_the_servers_default():
    assert written("hpa.behavior.scaleUp.policies=[]")["spec"]["behavior"] == {"scaleUp": {}}


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("hpa.scaleTargetRef={kind: Rollout, name: web}", "apiVersion, kind and name"),
        ("hpa.scaleTargetRef={kind: Deployment, name: My App}", "refuses the name 'My App'"),
        ("hpa.metrics=[{type: Object, object: {metric: {name: rps}, target: {type: Value, value: 1}}}]", "describedO"),
    ],
)
def test_what_the_api_server_would_refuse_is_refused(override, message):
    with pytest.raises(InputError, match=message):
        written(override)


# Not st.text(), which first spends seconds on a table of Unicode.
ANY_TEXT = st.lists(st.integers(0, 0xFF) | st.integers(0, 0xD7FF) | st.integers(0xE000, sys.maxunicode)).map(
    lambda codes: "".join(map(chr, codes))
)
HAZARDS = "a: #-\n\r\x85\u2028\u2029\ufeff\x00\x1b"


@settings(max_examples=40, deadline=None)
@given(ANY_TEXT | st.lists(st.sampled_from(HAZARDS)).map("".join))
def test_no_text_leaves_a_comment_or_changes_as_a_value(text):
    document = commented_yaml([f"for {text}\nkind: Secret"], {"value": text})
    assert yaml.safe_load(document) == parse_yaml(document, "the file") == {"value": text}


@pytest.mark.parametrize("text", ["n", "Y", "1e3", "0o17", "089", "null"])
def test_text_that_kubectl_would_read_as_something_else_is_quoted(text):
    assert commented_yaml([], {"name": text}) == f'name: "{text}"\n'
