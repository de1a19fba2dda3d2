import gzip
import io
import json
import os
import sys

import pytest

from capsim.errors import InputError
from capsim.scheduling.files import read_cluster, read_workload
from tests.scheduling.stories import EXAMPLES, GPU, NODES, START, bare_pod, node, pods_of, told


def test_a_misspelt_kind_does_not_shrink_the_cluster_in_silence(file):
    manifests = [node("a").as_manifest(), node("b").as_manifest() | {"kind": "node"}]
    config, notes = read_cluster(file(manifests))
    assert len(config.nodes) == 1
    assert notes[0].endswith("Left out: 1 node.")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"nodeselector": {"disk": "ssd"}}, "Did you mean 'nodeSelector'"),
        ({"containers": [{"resource": {"requests": {"cpu": 1}}}]}, "Did you mean 'resources'"),
        ({"containers": [{"resources": {"requests": {"CPU": 1}}}]}, "Did you mean 'cpu'"),
        ({"containers": [{"tolerations": []}]}, "containers.0.tolerations: this key does not belong"),
        ({"securityContext": {"priorityClassName": "a"}}, "priorityClassName: this key does not belong"),
    ],
)
def test_a_pods_mistyped_key_is_refused(file, spec, message):
    pod = bare_pod("a")
    with pytest.raises(InputError, match=message):
        read_workload(file([pod | {"spec": pod["spec"] | spec}]), run_time=1)


@pytest.mark.parametrize("listed", [True, False])
def test_an_object_without_a_kind_is_refused(file, listed):
    manifests = [bare_pod("a"), {key: value for key, value in bare_pod("b").items() if key != "kind"}]
    with pytest.raises(InputError, match=r"The object b in .* has no `kind`"):
        read_workload(file([{"kind": "List", "items": manifests}] if listed else manifests), run_time=1)


@pytest.mark.parametrize("way", ["standard input", "pipe", "gzip"])
@pytest.mark.parametrize(
    "text",
    [NODES, (EXAMPLES / "cluster.yaml").read_text(), json.dumps(node().as_manifest())],
    ids=["csv", "config", "manifest"],
)
def test_each_format_comes_each_way(file, tmp_path, monkeypatch, text, way):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    (packed := tmp_path / "nodes.gz").write_bytes(gzip.compress(text.encode()))
    reader, writer = os.pipe()
    with os.fdopen(reader):
        os.write(writer, text.encode())
        os.close(writer)
        path = {"standard input": "-", "pipe": f"/dev/fd/{reader}", "gzip": packed}[way]
        assert read_cluster(path) == read_cluster(file(text))


def test_nodes_as_kubectl_prints_them(file):
    def dumped(name, ready):
        state = {"allocatable": {"cpu": "3920m", "memory": "16Ki", "pods": "58"}, "images": [], "nodeInfo": {}}
        state["conditions"] = [{"type": "DiskPressure", "status": "False"}, {"type": "Ready", "status": ready}]
        metadata = {"name": name, "uid": "1", "managedFields": []}
        return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": {"podCIDRs": []}, "status": state}

    listed = {"apiVersion": "v1", "kind": "List", "items": [dumped("a", "True"), dumped("b", "Unknown")]}
    config = read_cluster(file(json.dumps(listed), "nodes.json")).config
    assert [(one.name, one.ready, one.max_pods) for one in config.nodes] == [("a", True, 58), ("b", False, 58)]
    assert (config.nodes[0].allocatable, config.event_driven) == ({"cpu": 3920, "memory": 16384}, True)


def test_manifests_arrive_at_their_creation_times():
    workload = read_workload(EXAMPLES / "pods.yaml")
    assert workload.start == START
    assert [(at, event.pod.key, event.pod.run_time) for at, event in workload.events][::3] == [
        (0, "default/small-1", 600),
        (60, "default/big", 540),
    ]


def test_manifests_get_the_api_server_s_defaults(file):
    def priority_class(name, value, **more):
        return {
            "apiVersion": "scheduling.k8s.io/v1",
            "kind": "PriorityClass",
            "metadata": {"name": name},
            "value": value,
        } | more

    limited = bare_pod("a", resources={"limits": {GPU: 1, "cpu": 2}, "requests": {"cpu": 1}}, priorityClassName="high")
    classes = [priority_class("high", 9), priority_class("usual", 3, globalDefault=True)]
    a, b = pods_of(file([*classes, limited, bare_pod("b")]), run_time=60)
    assert (a.key, a.priority, b.priority, a.run_time) == ("default/a", 9, 3, 60)
    assert a.requests == a.phases[0].resource_usage == {"cpu": 1000, GPU: 1000}


class TestADump:
    @staticmethod
    def dumped(name, host, owner="ReplicaSet", day=1, phase="Running"):
        manifest = bare_pod(name, f"2030-03-0{day}T08:00:00Z", nodeName=host)
        manifest["metadata"]["ownerReferences"] = [{"kind": owner, "name": "owner", "controller": True}]
        return manifest | {"status": {"phase": phase}}

    @pytest.mark.parametrize(("unpin", "host"), [(False, "cordoned"), (True, "open")])
    def test_pods_stay_where_they_are_despite_taints_and_cordons_unless_unpinned(self, file, unpin, host):
        control = node("control", taints=[{"key": "control-plane", "effect": "NoSchedule"}])
        path = file([self.dumped("etcd", "control", "Node"), self.dumped("web", "cordoned")])
        events, _, notes = read_workload(path, run_time=60, unpin=unpin)
        simulation = told([control, node("cordoned", unschedulable=True), node("open")], *events)
        assert [one.status.node for one in simulation.pods.values()] == ["control", host]
        assert ["holds 1 of the pods" in note for note in notes] == ([] if unpin else [True])

    def test_a_run_time_that_belies_it_is_noted(self, file):
        path = file([self.dumped("a", ""), self.dumped("b", "", day=3), self.dumped("c", "", phase="Succeeded")])
        notes = read_workload(path, run_time=600).notes
        assert ["2 of the pods were running" in note for note in notes] == [True]
        assert read_workload(path, run_time=3 * 86_400).notes == []

    def test_a_finished_pod_runs_for_as_long_as_it_did(self, file):
        done, refused = self.dumped("done", "", phase="Succeeded"), self.dumped("refused", "", phase="Failed")
        ends = [{"state": {"terminated": {"finishedAt": f"2030-01-01T00:0{minute}:00Z"}}} for minute in (1, 3)]
        done["status"] |= {"startTime": "2030-01-01T00:00:30Z", "containerStatuses": ends}
        assert [pod.phases[0].seconds for pod in pods_of(file([done, refused]), run_time=86_400)] == [150, 0]

    @pytest.mark.parametrize("kind", ["requests", "limits"])
    def test_pod_level_resources_are_what_it_requests(self, file, kind):
        whole = self.dumped("web", "")
        whole["spec"] |= {"resources": {kind: {"cpu": "3"}}, "containers": [{"name": "app"}]}
        assert pods_of(file([whole]), run_time=60)[0].requests["cpu"] == 3000

    def test_a_pod_level_limit_is_not_the_request_if_a_native_sidecar_has_one(self, file):
        sidecar = {"restartPolicy": "Always", "resources": {"requests": {"cpu": 1}}}
        whole = bare_pod(initContainers=[sidecar])
        whole["spec"]["resources"] = {"limits": {"cpu": 3}}
        assert pods_of(file([whole]), run_time=60)[0].requests == {"cpu": 1000}


def test_what_is_left_out_is_said(file):
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}}
    notes = read_workload(file([service, bare_pod(schedulingGates=[{"name": "quota"}])]), run_time=1).notes
    assert ["Left out: 1 Service" in notes[0], "ignore spec.schedulingGates" in notes[1]] == [True, True]


@pytest.mark.parametrize(
    ("manifest", "settings", "words"),
    [
        (bare_pod(), {}, "has no simSpec annotation.*--run-time 10m"),
        (bare_pod(priorityClassName="high"), {}, "--priority high=NUMBER"),
        (bare_pod(priorityClassName="high"), {"priorities": {"hihg": 1}}, "Did you mean 'high'"),
        (bare_pod(created="yesterday"), {}, "creationTimestamp 'yesterday' is not an RFC 3339 time"),
        (bare_pod(resources={"request": {}}), {}, "Did you mean 'requests'"),
        (bare_pod(resources={"limits": {GPU: 1.5}}), {}, "asks for 1.5 GPUs"),
        (bare_pod() | {"kind": "Deployment"}, {}, "holds no Pod, only Deployment"),
    ],
)
def test_a_faulty_manifest_is_refused(file, manifest, settings, words):
    with pytest.raises(InputError, match=words):
        read_workload(file([manifest]), **settings)


def test_a_namespace_selector_reads_the_namespaces_in_the_file(file):
    term = {"topologyKey": "zone", "labelSelector": {}, "namespaceSelector": {"matchLabels": {"team": "x"}}}
    one = bare_pod(affinity={"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}})
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default", "labels": {"team": "x"}}}
    for objects, matches in (([one], False), ([one, namespace], True)):
        ((_, event),), _, notes = read_workload(file(objects), run_time=1)
        assert event.pod.terms.anti_affinity[0].selector.matches(event.pod) == matches
        assert ["Add their Namespace objects" in note for note in notes] == [True] * (not matches)
