"""The real API server accepts what `capsim tune` writes. Every request is a dry run, so nothing is stored."""

import json
from pathlib import Path

import pytest
import yaml

from capsim.autoscalers.hpa.spec import hpa_object
from capsim.clients.kubernetes import KubeError, Ref
from capsim.control.registry import REACTIVE
from capsim.experiment.axes import search_space
from capsim.experiment.search import moved
from capsim.experiment.tuning.handover import commented_yaml
from capsim.experiment.tuning.objects import headroom_objects
from capsim.experiment.tuning.planning import identify
from capsim.inputs.layers import load_scenario
from capsim.inputs.manifests.objects import read_objects
from capsim.scenario.changes import change_scenario

pytestmark = pytest.mark.live

SAMPLES = sorted((Path(__file__).parents[1] / "inputs/manifests/samples").glob("*.yaml"))
assert SAMPLES, "or their test would be skipped"
AWKWARD = """
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: "1e3", namespace: default, resourceVersion: "7", labels: {canary: "n", version: 2}}
spec:
  scaleTargetRef: {kind: Deployment, name: "1e3"}
  maxReplicas: 12
  metrics:
    - {type: Resource, resource: {name: cpu, target: {type: AverageValue, averageValue: 0.6}}}
    - {type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 300Mi}}}
    - type: External
      external:
        metric: {name: queue_depth, selector: {matchLabels: {shard: 3}}}
        target: {type: Value, value: 2500m}
  behavior:
    scaleUp: {policies: []}
    scaleDown: {selectPolicy: Min, tolerance: 0.05, policies: [{type: Pods, value: 3, periodSeconds: 20}]}
"""


@pytest.fixture(scope="module")
def dry_run(cluster):
    """Creates an object from the very text of a file, which the server parses as kubectl does."""
    kube = cluster.kube

    def create(text):
        one = yaml.safe_load(text)
        path = Ref(one["apiVersion"], one["kind"], "default").path
        if one["kind"] == "PriorityClass":
            path = "/apis/scheduling.k8s.io/v1/priorityclasses"
        with kube._explained("create", path):
            query = {"dryRun": "All", "fieldValidation": "Strict"}
            return json.loads(kube._request("post", path, query, text.encode(), "application/yaml").data)

    return create


@pytest.mark.full
def test_the_file_of_a_whole_tuning_is_accepted(capsim, dry_run, tmp_path):
    (tmp_path / "hpa.yaml").write_text(AWKWARD)
    flags = ["--manifest=hpa.yaml", "--set=name=a\nkind: Secret", "--mode=reactive", "--budget=24", "--no-plot"]
    flags += ["--set=workload.service_time=50ms", "--set=workload.memory=100Mi", "--set=signals.queue_depth=ignore"]
    answer = json.loads(capsim("tune", "ramp", *flags, "--json", cwd=tmp_path).stdout)
    text = (tmp_path / answer["hpa_yaml"]).read_text()
    stored, spec = dry_run(text), yaml.safe_load(text)["spec"]
    assert (stored["metadata"]["name"], stored["metadata"]["labels"]) == ("1e3", {"canary": "n", "version": "2"})
    for key in ("scaleTargetRef", "minReplicas", "maxReplicas", "metrics"):
        assert stored["spec"][key] == spec[key]
    assert stored["spec"]["behavior"]["scaleDown"]["selectPolicy"] == "Min"

    with pytest.raises(KubeError, match="unknown field"):
        dry_run(text.replace("minReplicas:", "minPods:"))


def test_every_behavior_that_is_searched_is_stored_as_written(dry_run):
    scenario = load_scenario("spike")
    space, identity = search_space(scenario, REACTIVE, 120), identify(scenario, [], None)
    behavior = [(index, axis) for index, axis in enumerate(space.axes) if axis.key.startswith("hpa.behavior.")]
    assert len(behavior) == 4
    for index, axis in behavior:
        for place in set(range(len(axis.values))) - {axis.own}:
            changed = change_scenario(scenario, space.changes(moved(space.origin, index, place)))
            stored = dry_run(commented_yaml([], hpa_object(changed.hpa, identity)))
            direction, field = axis.key.split(".")[2:]
            assert stored["spec"]["behavior"][direction][field] == axis.values[place]


def test_the_pause_pods_are_accepted(dry_run):
    rules = "workload.scheduling={tolerations: [{key: spot, operator: Exists}]}"
    scenario = load_scenario("node-wait", ["headroom=3", rules])
    objects = headroom_objects(scenario, identify(scenario, [], None))
    priority, deployment = (dry_run(commented_yaml([], one)) for one in objects)
    assert (priority["value"], deployment["spec"]["replicas"]) == (-10, 3)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
def test_the_hpas_of_real_manifests_are_accepted(dry_run, sample):
    scenario = load_scenario("spike", manifests=[str(sample)])
    hpa = hpa_object(scenario.hpa, identify(scenario, read_objects([str(sample)]), None))
    hpa["metadata"].pop("namespace", None)  # which this cluster lacks
    assert len(dry_run(commented_yaml([], hpa))["spec"]["metrics"]) == len(scenario.hpa.metrics)
