"""A real cluster and a simulated one, side by side.

The nodes are objects with no kubelet, so they can have any size and nothing runs. The real scheduler breaks ties at
random: its choice must be among the profile's best, and the simulated cluster then follows it.
"""

import json
import re
import time
import uuid
from collections import Counter
from datetime import UTC, datetime

from capsim.clients.kubernetes import Ref
from capsim.scheduling import Node, NodeInfo, NodeTable, Pod, PriorityQueue, create_scheduler

MARK, HOST, ZONE = "capsim.test/kube-profile", "kubernetes.io/hostname", "topology.kubernetes.io/zone"
PODS = Ref("v1", "Pod", "default")
SIZES = [(4, 8), (4, 32), (8, 16), (8, 32), (16, 16), (12, 48)]
"""Cores and GiB."""
TAINTS = {1: [{"key": "reserved", "effect": "NoSchedule"}], 4: [{"key": "slow", "effect": "PreferNoSchedule"}]}
TOLERATED = (MARK, "node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


class Twins:
    """The real cluster and the simulated one, with the same nodes and pods."""

    def __init__(self, kube, cleanup):
        self.kube, self._cleanup, self.mark = kube, cleanup, f"profile-{uuid.uuid4().hex[:6]}"
        self.scheduler = create_scheduler("kube")
        self.clear_choices = self.refusals = 0
        made = [self._node(number, *size) for number, size in enumerate(SIZES)]
        for manifest in made:
            self.create(manifest)
        self.names, self._namespaces = [manifest["metadata"]["name"] for manifest in made], {}
        others = [one for one in kube.items(Ref("v1", "Node")) if one["metadata"]["name"] not in self.names]
        self.nodes = NodeTable(NodeInfo.empty(Node.from_manifest(manifest)) for manifest in made + others)
        for name in self.names:  # once each has taken a pod, the scheduler knows them all
            wait_for(lambda name=name: self._takes_a_pod(name), f"{name} to take a pod")
        time.sleep(2)  # for the pods of any DaemonSet that tolerates everything
        for manifest in kube.items(Ref("v1", "Pod")):
            if (host := manifest["spec"].get("nodeName")) in self.nodes:
                self.nodes.put(self.nodes[host].with_pod(Pod(manifest)))

    def create(self, manifest):
        self.kube.create(manifest)
        self._cleanup.callback(self.kube.delete, Ref.of(manifest))

    def spec(self, requests, tolerating=(), selecting=None, **more):
        return {
            "containers": [{"name": "main", "image": "never-pulled", "resources": {"requests": requests}}],
            "nodeSelector": {MARK: self.mark, **(selecting or {})},
            "tolerations": [{"key": key, "operator": "Exists"} for key in (*TOLERATED, *tolerating)],
            "terminationGracePeriodSeconds": 0,  # no kubelet would confirm a deletion
            "automountServiceAccountToken": False,
        } | more

    def namespace(self, team):
        name = f"{self.mark}-{team}"
        self._namespaces[name] = {"team": team}
        self.create(Ref("v1", "Namespace", name=name).manifest({"labels": self._namespaces[name]}))
        wait_for(lambda: self.kube.get(Ref("v1", "ServiceAccount", name, "default")), "its service account")
        return name

    def priority_class(self, value):
        name = f"{self.mark}-{value}"
        manifest = Ref("scheduling.k8s.io/v1", "PriorityClass", name=name).manifest(value=value)
        classes = Ref("scheduling.k8s.io/v1", "PriorityClasse")  # a Ref's plural is its kind with an s
        self.kube._write("post", classes, {}, manifest)
        self._cleanup.callback(self.kube.delete, classes._replace(name=name))

    def heartbeat(self):
        """Without one a node is given up after 50 s, and its pods are no longer Ready."""
        ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"}
        for name in self.names:
            self.kube.patch(Ref("v1", "Node", name=f"{name}/status"), {"status": {"conditions": [ready]}})

    def remove(self, refs):
        for ref in refs:
            self.kube.delete(ref)
        for info in list(self.nodes.values()):
            for pod in [pod for pod in info.pods if Ref("v1", "Pod", pod.namespace, pod.name) in refs]:
                self.nodes.put(self.nodes[info.name].without_pod(pod))

    def submit(self, name, spec, labels=None, namespace=PODS.namespace):
        metadata = {"name": f"{self.mark}-{name}", "namespace": namespace, "labels": labels}
        self.create(manifest := {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        return Ref.of(manifest)

    def compare(self, ref):
        """The profile's scores, and if no node takes the pod, how many refuse it for each reason."""
        manifest = wait_for(lambda: decided(self.kube.get(ref)), f"a decision on {ref.name}")
        host = manifest["spec"].pop("nodeName", None)
        manifest["metadata"]["annotations"] = {"simNamespaceLabels": json.dumps(self._namespaces.get(ref.namespace))}
        scores = self.scheduler.rank(pod := Pod(manifest), self.nodes)
        best = [name for name, score in scores.items() if score == max(scores.values())]
        assert host in (best or [None]), f"{ref.name}, asking for {pod.requests}, went to {host}. Scores: {scores}"
        if host is not None:
            self.clear_choices += len(best) == 1 < len(scores)
            self.nodes.put(self.nodes[host].with_pod(pod))
            return scores, {}
        self.refusals += 1
        self.kube.delete(ref)
        (queue := PriorityQueue()).push(pod)
        self.scheduler.schedule(0, queue, self.nodes.nodes, self.nodes.copy())
        real, simulated = manifest["status"]["conditions"][0]["message"], pod.status.conditions["PodScheduled"].message
        assert reasons_about_pods(simulated) == reasons_about_pods(real), f"{ref.name}: {real} Simulated: {simulated}"
        return scores, reasons_about_pods(real)

    def _takes_a_pod(self, name):
        ref = PODS._replace(name=f"{self.mark}-on-{name}")
        if (manifest := self.kube.get(ref)) is None:
            self.submit(f"on-{name}", self.spec({}, ["reserved"], {HOST: name}))
        return manifest and manifest["spec"].get("nodeName")

    def _node(self, number, cores, gibibytes):
        name, resources = f"{self.mark}-{number}", {"cpu": str(cores), "memory": f"{gibibytes}Gi", "pods": "110"}
        labels = {MARK: self.mark, HOST: name, ZONE: f"zone-{number % 3}", "disk": "hdd" if number % 2 else "ssd"}
        labels |= {"rack": f"rack-{number // 2}"} if number < 4 else {}
        return {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": name, "labels": labels},
            "spec": {"taints": [{"key": MARK, "effect": "NoSchedule"}, *TAINTS.get(number, ())]},
            "status": {
                "capacity": resources,
                "allocatable": resources,
                "conditions": [{"type": "Ready", "status": "True"}],
            },
        }


def decided(manifest):
    conditions = manifest["status"].get("conditions", ())
    is_refused = any(condition.get("reason") == "Unschedulable" for condition in conditions)
    return manifest if is_refused or manifest["spec"].get("nodeName") else None


def reasons_about_pods(message):
    found = re.findall(r"(\d+) (node\(s\) didn't (?:match pod|satisfy) [^,.]+)", message.partition("preemption:")[0])
    return Counter({reason: int(count) for count, reason in found})


def wait_for(answer, what, patience=20):
    deadline = time.monotonic() + patience
    while not (found := answer()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return found
