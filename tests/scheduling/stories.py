"""Short ways to tell what happens to a cluster, and to read what came of it. Times are seconds from the start."""

from datetime import UTC, datetime
from pathlib import Path

from capsim.scheduling import (
    Bind,
    Config,
    GenericScheduler,
    NodeInfo,
    NodeTable,
    Pod,
    Prioritizer,
    PriorityQueue,
    Replay,
    Scheduler,
    ScheduleResult,
    Simulation,
    Submit,
    Submitter,
    create_scheduler,
    make_node,
    make_pod,
)
from capsim.scheduling.files import read_workload
from capsim.scheduling.workloads import Timed

GPU = "nvidia.com/gpu"

NODES = "sn,cpu_milli,memory_mib,gpu,model\na,32000,1024,0,\nb,64000,2048,2,T4\n"


START = datetime(2030, 3, 1, 8, tzinfo=UTC)


EXAMPLES = Path(__file__).parents[2] / "examples/scheduling"


def node(name="n", cpu=4, memory="8Gi", gpu=0, pods=110, **more):
    return make_node(name, {"cpu": cpu, "memory": memory, "pods": pods} | ({GPU: gpu} if gpu else {}), **more)


def pod(name="p", cpu=1, seconds=100, memory=None, gpu=None, grace=30, **more):
    requests = {key: value for key, value in (("cpu", cpu), ("memory", memory), (GPU, gpu)) if value is not None}
    return make_pod(name, requests, seconds, terminationGracePeriodSeconds=grace, **more)


def workload(timed):
    """Each of `timed` is a time, and an event or a pod to submit."""
    return [Timed(at, Submit(what) if isinstance(what, Pod) else what) for at, what in timed]


def story(nodes, *timed, scheduler=None, queue=None, writers=(), submitters=None, **config):
    return Simulation(
        Config(nodes, start_clock=START, **config),
        PriorityQueue() if queue is None else queue,
        scheduler or create_scheduler("kube"),
        {"story": Replay(workload(timed))} if submitters is None else submitters,
        writers=writers,
    )


def told(*arguments, until=float("inf"), **settings):
    simulation = story(*arguments, **settings)
    simulation.run(until)
    return simulation


def status(simulation, name="p"):
    return simulation.pods[f"default/{name}"].status


def shown(simulation):
    return simulation.pods["default/p"].as_manifest()


def lives(simulation):
    """Each pod's node, and when it was bound and when it ended."""

    def since_start(time):
        return None if time is None else time - simulation.start

    return {
        one.name: (one.status.node, since_start(one.status.bound), since_start(one.status.ended))
        for one in simulation.cluster.history
    }


def hosts(simulation):
    return [one.status.node for one in simulation.cluster.history]


def why_pending(simulation, name="p"):
    return status(simulation, name).conditions["PodScheduled"].message


def table(*nodes, clock=START.timestamp(), **pods_by_node):  # noqa: B008
    made = NodeTable(map(NodeInfo.empty, nodes), clock)
    for name, pods in pods_by_node.items():
        for one in pods:
            made.put(made[name].with_pod(one))
    return made


class Calls(Submitter):
    """A submitter made of a function of the seconds since the start and the metrics."""

    def __init__(self, function):
        self._function = function

    def submit(self, clock, nodes, metrics):
        return self._function(clock - START.timestamp(), metrics) or []


class Reckless(Scheduler):
    """Binds every pod to one node, whether it fits or not."""

    def __init__(self, host="n"):
        self._host = host

    def schedule(self, clock, queue, nodes, node_infos):
        while queue:
            yield Bind(queue.pop(), ScheduleResult(self._host))


ABC = [node(name) for name in "abc"]


def by_name(weight=1, reduce=None, **scores):
    return Prioritizer("by-name", lambda pod, info: scores.get(info.name, 0), reduce, weight=weight)


def never(*arguments):
    raise AssertionError("it must not be called")


def scores(prioritizer, one, nodes):
    return list(GenericScheduler([], [prioritizer]).rank(one, nodes).values())


def term(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


def pods_of(path, **settings):
    return [event.pod for _, event in read_workload(path, **settings).events]


def bare_pod(name="p", created=None, resources=None, **spec):
    metadata = {"name": name, "creationTimestamp": created}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": {"containers": [{"resources": resources}]} | spec,
    }
