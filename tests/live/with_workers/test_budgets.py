"""Budgets against the real disruption controller and eviction API, and preemption against the real scheduler.

No kubelet runs these pods, so the tests say which are Ready.
"""

import time

import pytest

from capsim.clients.kubernetes import KubeError, Ref
from capsim.scheduling import AddBudget, Budget, Pod, PriorityQueue, Submit, create_scheduler
from capsim.scheduling.cluster import SimulatedCluster
from tests.live.with_workers.twins import PODS, ZONE, wait_for
from tests.scheduling.rules import apart, of, spread

pytestmark = [pytest.mark.live, pytest.mark.full]

BOUNDS = [{"minAvailable": value} for value in (0, 2, "50%", "100%")] + [{}]
BOUNDS += [{"maxUnavailable": value} for value in (0, 1, "30%", "100%")]
BOUNDS += [{"minAvailable": 4, "unhealthyPodEvictionPolicy": "AlwaysAllow"}]


class Both:
    """Does each thing to the real cluster and to a simulated one."""

    def __init__(self, twins):
        twins.heartbeat()
        self.twins, self.kube, self.scheduler = twins, twins.kube, create_scheduler("kube")
        self.cluster = SimulatedCluster([twins.nodes[name].node for name in twins.names], PriorityQueue(), 0)

    def adopt(self, manifest, is_ready=True):
        """A real pod that is bound starts running."""
        ref = Ref.of(manifest)
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": str(is_ready)}]}
        self.kube.patch(ref._replace(name=f"{ref.name}/status"), {"status": status})
        self.submit(manifest, is_ready)
        return ref

    def submit(self, manifest, is_ready=False):
        script = {"simSpec": "[{seconds: 9999, resourceUsage: {}}]", "simStartupSeconds": "0" if is_ready else "999"}
        self.cluster.apply(Submit(Pod(manifest | {"metadata": manifest["metadata"] | {"annotations": script}})), 0)
        self.cluster.schedule(self.scheduler, 0)

    def budget(self, name, app, spec):
        ref = Ref("policy/v1", "PodDisruptionBudget", PODS.namespace, f"{self.twins.mark}-{name}")
        self.twins.create(manifest := ref.manifest(spec=spec | {"selector": {"matchLabels": {"app": app}}}))
        self.cluster.apply(AddBudget(Budget.from_manifest(manifest)), 0)
        self.agree_on(ref)
        return ref

    def agree_on(self, ref):
        healthy, _, allowed = self.cluster.budgets.status(f"{ref.namespace}/{ref.name}", 0)

        def agrees():
            status = self.kube.get(ref)["status"]
            is_settled = status.get("conditions") and not status.get("disruptedPods")
            return is_settled and (status["currentHealthy"], status["disruptionsAllowed"]) == (healthy, allowed)

        wait_for(agrees, f"{ref.name} to have {healthy} healthy pods and allow {allowed}")

    def evict(self, ref):
        eviction = Ref("policy/v1", "Eviction", ref.namespace, ref.name).manifest()
        try:
            self.kube._write("post", ref._replace(name=f"{ref.name}/eviction"), {}, eviction)
            is_allowed = True
        except KubeError as error:
            if error.status not in (429, 500):  # the second is for a pod under two budgets
                raise
            is_allowed = False
        assert self.cluster.evict(self.cluster.pods[f"{ref.namespace}/{ref.name}"], 0) == is_allowed, ref.name
        return is_allowed

    def newcomers(self, app, count):
        def found():
            pods = self.kube.items(PODS, labelSelector=f"app={app}")
            new = [pod for pod in pods if f"default/{pod['metadata']['name']}" not in self.cluster.pods]
            return new if len(new) == count else None

        return wait_for(found, f"{count} pods of {app}")


def workload(twins, kind, app, count):
    spec, labels = twins.spec({}, nodeName=twins.names[0]), {"app": app}
    template = {"metadata": {"labels": labels}, "spec": spec}
    if kind == "ReplicaSet":
        spec = {"replicas": count, "selector": {"matchLabels": labels}, "template": template}
        twins.create(Ref("apps/v1", kind, PODS.namespace, app).manifest(spec=spec))
    elif kind == "Job":
        spec["restartPolicy"] = "Never"
        twins.create(
            Ref("batch/v1", kind, PODS.namespace, app).manifest(spec={"parallelism": count, "template": template})
        )
    else:
        for number in range(count):
            twins.submit(f"{app}-{number}", spec, labels)


def test_evictions_are_allowed_and_refused_as_the_eviction_api_does(twins):
    cases = [("ReplicaSet", ready, [bound]) for ready in (4, 2, 0) for bound in BOUNDS]
    cases += [(kind, 3, [bound]) for kind in ("Pod", "Job") for bound in (BOUNDS[1], BOUNDS[2], BOUNDS[6])]
    cases += [("ReplicaSet", 4, [BOUNDS[0], BOUNDS[0]])]
    answers = []
    for number, (kind, ready, bounds) in enumerate(cases):
        both, app = Both(twins), f"{twins.mark}-{number}"
        workload(twins, kind, app, 4)
        refs = [both.adopt(pod, index < ready) for index, pod in enumerate(both.newcomers(app, 4))]
        budgets = [both.budget(f"{number}-{index}", app, bound) for index, bound in enumerate(bounds)]
        for ref in reversed(refs):
            answers.append(both.evict(ref))
            if answers[-1] and kind == "ReplicaSet":
                both.adopt(both.newcomers(app, 1)[0], is_ready=False)
            both.agree_on(budgets[0])
    print(f"{len(cases)} cases: {sum(answers)} evictions allowed, {answers.count(False)} refused")
    assert min(answers.count(True), answers.count(False)) >= 40


@pytest.mark.parametrize(
    ("there", "wish", "spare", "victims"),
    [
        ({"a": (0, 1, 4), "b": (3, 2, 8)}, {"cpu": 4}, 1, "a"),
        ({"a": (0, 1, 4), "b": (3, 2, 8)}, {"cpu": 4}, 0, "b"),
        ({"a": (0, 1, 2), "b": (0, 2, 2), "c": (3, 9, 8)}, {"cpu": 2}, 0, "b"),
        ({"a": (0, 1, 4), "b": (3, 9, 8)}, {"cpu": 4}, 0, "a"),
        ({"a": (0, 1, 1), "b": (0, 1, 1)}, apart(of("a", ZONE)), None, "a"),
        ({"a": (0, 1, 1), "a2": (3, 1, 1)}, apart(of("a", ZONE)), None, ""),
        ({"a": (0, 1, 1), "a2": (3, 2, 1)}, spread("a", skew=2, minDomains=2), None, "a"),
        ({"a": (0, 1, 1), "a2": (3, 2, 1)}, spread("a", minDomains=2), None, ""),
    ],
    ids=["budget has room", "other node", "other pod", "no other way", "zone", "zone held", "skew", "skew held"],
)
def test_preemption_takes_the_same_victims(twins, there, wish, spare, victims):
    """On nodes 0 and 3, which share a zone. A pod that is there has a node, a priority and cores."""
    both, refs = Both(twins), {}
    for value in (1, 2, 5, 9):
        twins.priority_class(value)
    time.sleep(1)  # for admission to see them
    for name, (node, priority, cores) in there.items():
        spec = twins.spec({"cpu": cores}, nodeName=twins.names[node], priorityClassName=f"{twins.mark}-{priority}")
        refs[name] = both.adopt(twins.kube.get(twins.submit(name, spec, {"app": name[0]})))
    if spare is not None:
        both.budget("a", "a", {"minAvailable": 1 - spare})
    time.sleep(1)  # for the scheduler to see them

    rules = {key: value for key, value in wish.items() if key != "cpu"}
    spec = twins.spec({"cpu": wish.get("cpu", 1)}, selecting={ZONE: "zone-0"}, **rules)
    ref = twins.submit("urgent", spec | {"priorityClassName": f"{twins.mark}-5"}, {"app": "a"})
    manifest = twins.kube.get(ref)
    both.submit(manifest | {"spec": manifest["spec"] | {"nodeName": None}})
    if victims:
        wait_for(lambda: twins.kube.get(ref)["spec"].get("nodeName"), "its binding")
    else:
        wait_for(lambda: "preemption: 0/" in str(twins.kube.get(ref)["status"]), "its refusal")
    real = [name for name, one in refs.items() if twins.kube.get(one) is None]
    simulated = [name for name, one in refs.items() if both.cluster.pods[f"default/{one.name}"].status.deleted == 0]
    assert real == simulated == list(victims)
