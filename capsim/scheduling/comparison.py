"""One workload under several schedulers: what became of its pods, and how full the cluster was."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from capsim.control.maintenance import ANNOTATION, format_time
from capsim.errors import InputError, blaming
from capsim.kube.resources import CPU, GPU, MEMORY, WHOLE
from capsim.scenario.curve import Floats
from capsim.scheduling.config import Config
from capsim.scheduling.events import AddNode, Scheduler, Submit
from capsim.scheduling.files import read_cluster, read_workload
from capsim.scheduling.metrics import stream_name
from capsim.scheduling.node_info import NodeInfo
from capsim.scheduling.node_table import Mask
from capsim.scheduling.pods import EVICTED, PREEMPTED, Pod, State
from capsim.scheduling.profiles import create_scheduler
from capsim.scheduling.queues import Queue
from capsim.scheduling.simulation import Ending, Simulation
from capsim.scheduling.terms import Terms
from capsim.scheduling.workloads import Replay, Timed


class Occupancy(NamedTuple):
    """How full a cluster is over time. It changes only at events, so its means are exact and not sampled.

    Each row holds from its time to the next. The amounts have a column for each resource.
    """

    resources: Sequence[str]
    times: Floats
    """Seconds from the start. The last is the end."""
    nodes_in_use: Floats
    allocatable: Floats
    requested: Floats
    stranded: Floats

    def mean_nodes_in_use(self) -> float | None:
        return float(self._integral(self.nodes_in_use) / self.times[-1]) if self.times[-1] else None

    def utilization(self) -> dict[str, float | None]:
        return self._ratios(self.requested, self.allocatable)

    def fragmentation(self) -> dict[str, float | None]:
        return self._ratios(self.stranded, self.allocatable - self.requested)

    def _ratios(self, part: Floats, whole: Floats) -> dict[str, float | None]:
        sums = zip(self.resources, self._integral(part).tolist(), self._integral(whole).tolist(), strict=True)
        return {resource: some / of_all if of_all else None for resource, some, of_all in sums}

    def _integral(self, values: Floats) -> Floats:
        return np.diff(self.times) @ values[:-1]


@dataclass(frozen=True)
class SchedulerOutcome:
    scheduler: str
    ending: Ending
    start: float
    """Seconds since 1970, as are the pods' times."""
    pods: Sequence[Pod]
    timeline: Occupancy

    def summary(self) -> dict[str, Any]:
        """Waits are of the pods that were placed. A figure that has no meaning in this run is None."""
        waits = [wait for pod in self.pods if (wait := waited(pod)) is not None]
        return {
            "scheduler": self.scheduler,
            "pods": len(self.pods),
            "placed": len(waits),
            "never_placed": len(self.pods) - len(waits),
            "waited": sum(wait > 0 for wait in waits),
            "mean_wait_s": float(np.mean(waits)) if waits else None,
            "p95_wait_s": float(np.quantile(waits, 0.95, method="inverted_cdf")) if waits else None,
            "max_wait_s": max(waits, default=None),
            "preemptions": sum(pod.status.reason == PREEMPTED for pod in self.pods),
            "evictions": sum(pod.status.reason == EVICTED for pod in self.pods),
            "failed": sum(pod.status.state is State.FAILED for pod in self.pods),
            "mean_nodes_in_use": self.timeline.mean_nodes_in_use(),
            "duration_s": float(self.timeline.times[-1]),
            "ending": str(self.ending),
            "utilization": self.timeline.utilization(),
            "fragmentation": self.timeline.fragmentation(),
        }


@dataclass(frozen=True)
class SchedulerComparison:
    schedulers: Mapping[str, Scheduler]
    config: Config
    workload: Sequence[Timed]
    notes: Sequence[str] = ()

    def replay(self, name: str, queue: Queue, until: float = math.inf) -> SchedulerOutcome:
        pods = [event.pod for _, event in self.workload if isinstance(event, Submit)]
        nodes = [*self.config.nodes, *(event.node for _, event in self.workload if isinstance(event, AddNode))]
        offered = {resource for node in nodes for resource, amount in node.allocatable.items() if amount}
        asked = {resource for pod in pods for resource, amount in pod.requests.items() if amount}
        occupancy = _OccupancyWatch(pods, sorted(asked | (offered & {CPU, MEMORY})))
        config = _with_own_logs(self.config, name) if len(self.schedulers) > 1 else self.config
        submitters = {"workload": Replay(self.workload)}
        simulation = Simulation(config, queue, self.schedulers[name], submitters, watch=occupancy)
        with blaming(f"The scheduler {name}"):
            ending = simulation.run(until)
        start, cluster = simulation.start, simulation.cluster
        # The rest of the last tick is no part of the run, nor is time spent finding out that no more will be placed.
        end = simulation.now if ending is Ending.UNTIL else cluster.last_change
        return SchedulerOutcome(name, ending, start, cluster.history, occupancy.timeline(start, end))


def load_comparison(
    cluster: str,
    pods: str,
    names: Sequence[str],
    *,
    keep_nodes: int | None = None,
    priorities: Mapping[str, int] | None = None,
    run_time: float | None = None,
    unpin: bool = False,
) -> SchedulerComparison:
    """From the paths of a cluster and a workload, and the schedulers' names. All of them start on one clock."""
    if cluster == pods == "-":
        raise InputError("The cluster and the pods cannot both come from standard input. Save one to a file.")
    schedulers = {name: create_scheduler(name) for name in names}
    config, notes = read_cluster(cluster)
    if keep_nodes is not None:
        config = _cut_down(config, keep_nodes)
    workload = read_workload(pods, priorities=priorities, run_time=run_time, unpin=unpin)
    notes = [*notes, *workload.notes]
    submitted = (event.pod for _, event in workload.events if isinstance(event, Submit))
    if "classic" in schedulers and (count := sum(pod.terms != Terms() for pod in submitted)):
        notes.append(f"classic ignores topology spread and pod affinity, which {count:,} of the pods set.")
    if config.start_clock is None:
        config = replace(config, start_clock=workload.start or config.start())
        if "maint" in schedulers and any(ANNOTATION in node.annotations for node in config.nodes):
            start = format_time(config.start().timestamp())
            which = "when the first pod was created" if workload.start else "now"
            notes.append(f"Maint judges the nodes by a clock that starts at {start}, which is {which}.")
    return SchedulerComparison(schedulers, config, workload.events, notes)


def waited(pod: Pod) -> float | None:
    """Seconds from its submission to its start. None if it never started, be it because a full node refused it."""
    status = pod.status
    return round(status.bound - pod.created, 6) if status.bound is not None and status.started else None


def _cut_down(config: Config, count: int) -> Config:
    nodes = config.nodes
    if count > len(nodes):
        raise InputError(f"--keep-nodes is {count:,}, and the cluster has {len(nodes):,}. Give at most that.")
    return replace(config, nodes=[nodes[index * len(nodes) // count] for index in range(count)])


def _with_own_logs(config: Config, scheduler: str) -> Config:
    """Each run empties its metrics files, so each scheduler gets its own: run.jsonl becomes run.kube.jsonl."""

    def dest(given: str) -> str:
        path = Path(given)
        if stream_name(given) or (path.exists() and not path.is_file()):
            return given
        return str(path.with_name(f"{path.stem}.{scheduler.replace(':', '.')}{path.suffix}"))

    return replace(config, metrics_loggers=[one.changed(dest=dest(one.dest)) for one in config.metrics_loggers])


class _OccupancyWatch:
    """A simulation's `watch`. A node that is down counts as absent."""

    def __init__(self, pods: Sequence[Pod], resources: Sequence[str]) -> None:
        self._resources, self._stranding = resources, Stranding(pods, resources)
        self._absent = np.zeros(1 + 3 * len(resources))
        self._nodes: dict[str, Floats] = {}
        self._total = self._absent
        self._totals: dict[float, Floats] = {}

    def __call__(self, clock: float, name: str, info: NodeInfo | None) -> None:
        figures = self._figures(info) if info and info.node.ready else self._absent
        self._totals[clock] = self._total = self._total + (figures - self._nodes.get(name, self._absent))
        self._nodes[name] = figures

    def timeline(self, start: float, end: float) -> Occupancy:
        totals = {start: self._absent} | self._totals | {end: self._total}
        rows = np.array(list(totals.values())).round(3).clip(min=0)  # less the dust of adding and taking away
        return Occupancy(self._resources, np.array(list(totals)) - start, rows[:, 0], *np.hsplit(rows[:, 1:], 3))

    def _figures(self, info: NodeInfo) -> Floats:
        allocatable = [info.node.allocatable.get(resource, 0) for resource in self._resources]
        requested = map(info.requested, self._resources)
        return np.array([bool(info.pods), *allocatable, *requested, *self._stranding.of(info)], np.float64)


class Stranding:
    """Fragmentation: how much of what is free on a node the workload's pods cannot use.

    A pod that would not fit the empty node either is no fault of the scheduler's, so an empty cluster has none.
    """

    def __init__(self, pods: Iterable[Pod], resources: Sequence[str]) -> None:
        self._resources = resources
        sizes = Counter(tuple(pod.requests.get(resource, 0) for resource in resources) for pod in pods)
        self._requests = np.array(list(sizes), np.int64).reshape(len(sizes), len(resources)).T
        askers = (self._requests > 0) * np.array(list(sizes.values()))
        self._shares = askers / np.maximum(askers.sum(axis=1, keepdims=True), 1)
        """For each resource, the share that each size has among the pods that ask for it."""

    def of(self, info: NodeInfo) -> Floats:
        """By resource, the free amount that is out of reach, as a mean over the pods that ask for the resource."""
        if not info.pods:
            return np.zeros(len(self._resources))
        free = [info.free.get(resource, 0) for resource in self._resources]
        room = [info.gpu_room if name == GPU else amount for name, amount in zip(self._resources, free, strict=True)]
        fits = self._fit(room) & (len(info.pods) < info.node.max_pods)
        shut_out = self._fit([info.node.allocatable.get(resource, 0) for resource in self._resources]) & ~fits
        stranded: Floats = self._shares @ shut_out * free
        if GPU in self._resources:  # even a pod that fits has no use for the devices that are too full for it
            line, devices = self._resources.index(GPU), np.array(info.free_gpus, np.int64)
            slivers = (devices < np.minimum(self._requests[line], WHOLE)[:, None]) @ devices
            stranded[line] += self._shares[line] @ (slivers * fits)
        return stranded

    def _fit(self, room: Sequence[int]) -> Mask:
        return np.asarray((self._requests <= np.array(room, np.int64)[:, None]).all(axis=0))
