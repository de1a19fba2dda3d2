"""The `kube` profile against the real kube-scheduler, pod by pod.

The nodes are objects with no kubelet, so they can have any size and nothing runs. The real scheduler breaks ties at
random: its choice must be among the profile's best, and the simulated cluster then follows it.
"""

import random
import time
import uuid
from contextlib import ExitStack

import pytest

from capsim.clients.kubernetes import Ref
from capsim.scheduling import Node, NodeInfo, NodeTable, Pod, create_scheduler

pytestmark = pytest.mark.live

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
        self.nodes = NodeTable(NodeInfo.empty(Node.from_manifest(manifest)) for manifest in made)
        for name in self.nodes:  # once each has taken a pod, the scheduler knows them all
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

    def submit(self, name, spec):
        metadata = {"name": f"{self.mark}-{name}", "namespace": PODS.namespace}
        self.create(manifest := {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        return Ref.of(manifest)

    def compare(self, ref):
        manifest = wait_for(lambda: decided(self.kube.get(ref)), f"a decision on {ref.name}")
        host = manifest["spec"].pop("nodeName", None)
        scores = self.scheduler.rank(pod := Pod(manifest), self.nodes)
        best = [name for name, score in scores.items() if score == max(scores.values())]
        assert host in (best or [None]), f"{ref.name}, asking for {pod.requests}, went to {host}. Scores: {scores}"
        if host is None:
            self.refusals += 1
            self.kube.delete(ref)
        else:
            self.clear_choices += len(best) == 1 < len(scores)
            self.nodes.put(self.nodes[host].with_pod(pod))

    def _takes_a_pod(self, name):
        ref = PODS._replace(name=f"{self.mark}-on-{name}")
        if (manifest := self.kube.get(ref)) is None:
            self.submit(f"on-{name}", self.spec({}, ["reserved"], {HOST: name}))
        return manifest and manifest["spec"].get("nodeName")

    def _node(self, number, cores, gibibytes):
        name, resources = f"{self.mark}-{number}", {"cpu": str(cores), "memory": f"{gibibytes}Gi", "pods": "110"}
        labels = {MARK: self.mark, HOST: name, ZONE: f"zone-{number % 3}", "disk": "hdd" if number % 2 else "ssd"}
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


def wait_for(answer, what):
    deadline = time.monotonic() + 20
    while not (found := answer()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return found


def preferring(key, value, weight):
    return {"weight": weight, "preference": {"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}}


@pytest.fixture
def twins(workers):
    if not (version := workers.kube.data("/version")["gitVersion"]).startswith("v1.34."):
        pytest.skip(f"the profile has the scores of Kubernetes 1.34, and this is {version}")
    with ExitStack() as cleanup:
        yield Twins(workers.kube, cleanup)


def test_pods_of_many_sizes_and_wishes_land_where_the_profile_puts_them(twins):
    rng = random.Random(1)
    preferred = [preferring("disk", "ssd", 30), preferring(ZONE, "zone-1", 10)]
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}
    wishes = [{}, {}, {"tolerating": ["reserved", "slow"]}, {"selecting": {"disk": "hdd"}}, {"affinity": affinity}]
    for number in range(70):
        requests = {"cpu": f"{rng.randrange(100, 2200, 50)}m", "memory": f"{rng.randrange(128, 5000, 64)}Mi"}
        left_out = rng.choice([(), (), (), (), ("cpu",), ("memory",), ("cpu", "memory")])
        spec = twins.spec({key: requests[key] for key in requests if key not in left_out}, **rng.choice(wishes))
        twins.compare(twins.submit(number, spec))
    assert twins.clear_choices >= 30
    assert twins.refusals >= 1


def test_a_replica_set_spreads_as_the_profile_has_it(twins):
    labels, seen = {MARK: twins.mark}, set()
    template = {"metadata": {"labels": labels}, "spec": twins.spec({"cpu": "300m", "memory": "700Mi"}, ["slow"])}
    spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": template}
    metadata = {"name": twins.mark, "namespace": PODS.namespace}
    twins.create(replicas := {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": spec})

    def newcomers():
        return {pod["metadata"]["name"] for pod in twins.kube.items(PODS, labelSelector=f"{MARK}={twins.mark}")} - seen

    for count in range(1, 16):
        twins.kube.patch(Ref.of(replicas), {"spec": {"replicas": count}})
        (name,) = wait_for(newcomers, f"replica {count}")
        seen.add(name)
        twins.compare(PODS._replace(name=name))
    assert twins.clear_choices >= 8
