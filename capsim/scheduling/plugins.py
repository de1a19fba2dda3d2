"""What the generic scheduler is made of: predicates, prioritizers and extenders.

A plugin judges one node a call, which is easy to write, or all nodes in one call, which is fast.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from capsim.errors import CapsimError
from capsim.scheduling.node_info import NodeInfo
from capsim.scheduling.node_table import Integers, Mask, NodeTable, Rows
from capsim.scheduling.nodes import Node
from capsim.scheduling.pods import Pod

Predicate = Callable[[Pod, NodeInfo], tuple[bool, Sequence[str]]]
"""Whether the pod fits, and if not why."""


class Incurable(str):
    """A reason that no eviction can cure, so that preemption leaves the node alone."""


class Refusal(NamedTuple):
    reason: str
    nodes: Mask


class VectorPredicate(ABC):
    @abstractmethod
    def refusals(self, pod: Pod, nodes: NodeTable, candidates: Mask) -> Iterable[Refusal]:
        """What it says of other nodes than `candidates` is ignored. Time alone must never lift a refusal."""


@dataclass(frozen=True)
class NodeByNode(VectorPredicate):
    predicate: Predicate

    def refusals(self, pod: Pod, nodes: NodeTable, candidates: Mask) -> Iterator[Refusal]:
        refused: dict[str, list[int]] = {}
        predicate, infos = self.predicate, nodes.infos
        for row in np.flatnonzero(candidates).tolist():
            answer = predicate(pod, infos[row])
            try:
                fits, reasons = answer
            except (TypeError, ValueError):
                name = getattr(predicate, "__name__", type(predicate).__name__)
                raise CapsimError(f"Predicate {name} returned {answer!r:.60}. Return (fits, reasons).") from None
            if not fits:
                for reason in [reasons] if isinstance(reasons, str) else reasons or ["node(s) failed a predicate"]:
                    refused.setdefault(reason, []).append(row)
        return (Refusal(reason, nodes.mask(rows)) for reason, rows in refused.items())


@dataclass(frozen=True, kw_only=True)
class VectorPrioritizer(ABC):
    weight: int = 1

    @abstractmethod
    def scores(self, pod: Pod, nodes: NodeTable, rows: Rows) -> Integers | int:
        """Of the nodes at `rows`, or one score for them all."""


@dataclass(frozen=True)
class Prioritizer(VectorPrioritizer):
    name: str
    map: Callable[[Pod, NodeInfo], int]
    reduce: Callable[[Pod, list[int]], Sequence[int]] | None = None
    """Given the scores of all nodes that passed, it returns them rescaled."""

    def scores(self, pod: Pod, nodes: NodeTable, rows: Rows) -> Integers:
        score, infos = self.map, nodes.infos
        mapped = [score(pod, infos[row]) for row in rows.tolist()]
        scores = np.array(self.reduce(pod, mapped) if self.reduce else mapped)
        if scores.shape != rows.shape or scores.dtype.kind not in "iub":  # rounding a 0.9 away would be silent
            raise CapsimError(f"Prioritizer {self.name} must give each node one whole number. Round its scores.")
        return scores.astype(np.int64, copy=False)


class ExtenderArgs(NamedTuple):
    """An extender that is `node_cache_capable` gets only names, and any other only nodes."""

    pod: Pod
    nodes: Sequence[Node] | None
    node_names: Sequence[str] | None


@dataclass(frozen=True)
class FilterResult:
    """The nodes that pass, in the form in which they were given."""

    nodes: Sequence[Node] | None = None
    node_names: Sequence[str] | None = None
    failed_nodes: Mapping[str, str] = field(default_factory=dict)
    error: str = ""


class ExtenderError(Exception):
    """It fails one attempt, and not the simulation."""


@dataclass(frozen=True)
class Extender:
    """kube-scheduler's webhook protocol, as calls within the process."""

    name: str
    filter: Callable[[ExtenderArgs], FilterResult] | None = None
    prioritize: Callable[[ExtenderArgs], Iterable[tuple[str, int]]] | None = None
    """Hosts and their scores. A host that is left out gets 0."""
    weight: int = 1
    node_cache_capable: bool = False
    ignorable: bool = False

    def refusals(self, pod: Pod, nodes: NodeTable, candidates: Mask) -> list[Refusal]:
        if self.filter is None:
            return []
        rows = np.flatnonzero(candidates)
        result = self.filter(self._arguments(pod, nodes, rows))
        if result.error:
            raise ExtenderError(f"extender {self.name} failed: {result.error}")
        names = result.node_names or () if self.node_cache_capable else [node.name for node in result.nodes or ()]
        kept = {self._row(name, nodes) for name in names}
        refused: dict[str, list[int]] = {}
        for row in set(rows.tolist()) - kept:
            reason = result.failed_nodes.get(nodes.nodes[row].name, f"node(s) were left out by {self.name}")
            refused.setdefault(reason, []).append(row)
        return [Refusal(reason, nodes.mask(members)) for reason, members in refused.items()]

    def scores(self, pod: Pod, nodes: NodeTable, rows: Rows) -> Integers | int:
        if self.prioritize is None:
            return 0
        scores = np.zeros(len(nodes), np.int64)
        for host, score in self.prioritize(self._arguments(pod, nodes, rows)):
            if score != int(score):
                raise CapsimError(f"Extender {self.name} gave {host} a score of {score}. Give whole numbers.")
            scores[self._row(host, nodes)] += int(score)
        return scores[rows]

    def _arguments(self, pod: Pod, nodes: NodeTable, rows: Rows) -> ExtenderArgs:
        offered = [nodes.nodes[row] for row in rows.tolist()]
        if self.node_cache_capable:
            return ExtenderArgs(pod, None, [node.name for node in offered])
        return ExtenderArgs(pod, offered, None)

    def _row(self, name: str, nodes: NodeTable) -> int:
        if name not in nodes:
            raise CapsimError(f"Extender {self.name} returned '{name}', and there is no such node.")
        return nodes.rows[name]
