"""A fleet under ReplicaSets, driven as the simulator drives it. Times are seconds since the opening."""

from itertools import count

from capsim.autoscalers.nodes.spec import ClusterAutoscalerSpec, KarpenterSpec
from capsim.kube.labels import LabelSelector
from capsim.kube.node_pool import NodePool
from capsim.kube.placement import DisruptionBudget
from capsim.scheduling import AddBudget, Budget, Delete, PriorityQueue, State, Submit, create_scheduler, make_pod
from capsim.scheduling.cluster import SimulatedCluster
from capsim.scheduling.fleet import Fleet

EPOCH = 1_767_225_600
"""Midnight in UTC, on Thursday 1 January 2026."""


def pool(name="n", cpu=4, price=1, **rest):
    return NodePool.parse({"name": name, "cpu": cpu, "price": price, "boot": "60s"} | rest, "pool")


def cluster_autoscaler(**flags):
    return ClusterAutoscalerSpec.parse(flags, "flags")


def karpenter(limits=None, expire_after=None, **disruption):
    spec = {"limits": limits, "template": {"spec": {"expireAfter": expire_after}}, "disruption": disruption}
    return KarpenterSpec.parse(spec, "NodePool")


def app(name="web", cpu=1, memory=None, startup=0, grace=0, annotations=None, **spec):
    metadata = {
        "labels": {"app": name},
        "annotations": {"simStartupSeconds": str(startup)} | (annotations or {}),
        "ownerReferences": [{"kind": "ReplicaSet", "name": name, "controller": True}],
    }
    requests = {"cpu": cpu} | ({"memory": memory} if memory else {})
    return make_pod(name, requests, metadata=metadata, terminationGracePeriodSeconds=grace, **spec)


class World:
    """With a phase of 0, the autoscaler's loop ticks at 0 s, 10 s and so on."""

    def __init__(self, spec, pools, pods=(), fixed=(), phase=0, scheduler="kube"):
        self.cluster = SimulatedCluster(fixed, PriorityQueue(), EPOCH)
        self.fleet, self._scheduler = Fleet(self.cluster, pools, spec, phase), create_scheduler(scheduler)
        self.clock, self.steps = EPOCH, 0
        self.evictions = []
        """The time and the node of each."""
        self._templates, self._numbers, self._moved = {}, count(1), []
        self.cluster.on_move = self._moved.append
        for template, replicas in dict(pods).items():
            self._scale(template, replicas)
        self.cluster.schedule(self._scheduler, EPOCH)
        while self.fleet.open(EPOCH):
            self.cluster.schedule(self._scheduler, EPOCH)

    def budget(self, template, **spec):
        selector = LabelSelector.parse({"matchLabels": template.labels}, "selector")
        budget = Budget(template.name, "default", selector, DisruptionBudget.parse(spec, "budget"))
        return self.apply(AddBudget(budget))

    def until(self, time):
        while (due := min(self.fleet.due, self.cluster.next_departure)) <= EPOCH + time:
            self.clock = max(self.clock, due)
            self._turn()
        self.clock = EPOCH + time
        return self

    def apply(self, *events):
        for event in events:
            self.cluster.apply(event, self.clock)
        self._turn()
        return self

    def add(self, template, replicas=1):
        self._scale(template, replicas)
        return self.apply()

    def delete(self, pods):
        for pod in pods:
            self.cluster.budgets.replicas[pod.owner] -= 1
        return self.apply(*(Delete(pod.namespace, pod.name) for pod in pods))

    def leave(self, counts):
        """Delete pods until the nodes have these many, in the order of their launch."""
        nodes = zip(self.nodes, counts, strict=True)
        return self.delete([pod for node, left in nodes for pod in self.on(node)[left:]])

    def on(self, node):
        return [pod for pod in self.cluster.info(node).pods if pod.status.state is State.RUNNING]

    @property
    def nodes(self):
        return [node.name for node in self.fleet.timings() if node.gone is None]

    def times(self, event):
        """By node, when it was `launched`, `ready`, `drained` or `gone`. What the opening did is left out."""
        times = {node.name: getattr(node, event) for node in self.fleet.timings()}
        return {name: round(time - EPOCH, 3) for name, time in times.items() if time not in (None, EPOCH)}

    def _scale(self, template, more):
        self._templates[template.owner], replicas = template, self.cluster.budgets.replicas
        replicas[template.owner] = replicas.get(template.owner, 0) + more
        self._submit(template, more)

    def _submit(self, template, replicas):
        for _ in range(replicas):
            self.cluster.apply(Submit(template.named(f"{template.name}-{next(self._numbers)}")), self.clock)

    def _turn(self):
        while True:
            self.steps += 1
            self.cluster.expire(self.clock)
            acted = self.cluster.schedule(self._scheduler, self.clock)
            if not self._replace_the_lost() and not (acted and self.cluster.queue) and not self.fleet.step(self.clock):
                return
            self._replace_the_lost()

    def _replace_the_lost(self):
        lost = [pod for pod in dict.fromkeys(self._moved) if pod.status.reason]
        self._moved.clear()
        for pod in lost:
            if pod.status.reason == "Evicted":
                self.evictions.append((round(self.clock - EPOCH, 3), pod.status.node))
            self._submit(self._templates[pod.owner], 1)
        return bool(lost)
