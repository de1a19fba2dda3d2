"""Which nodes would take a pod, given the room that is held for nominees."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from capsim.scheduling.node_info import NodeInfo
from capsim.scheduling.node_table import Mask, NodeTable
from capsim.scheduling.plugins import Incurable, Refusal, VectorPredicate
from capsim.scheduling.pods import Pod
from capsim.scheduling.queues import Queue


class Shortlist:
    """The nodes that are left for one pod, and why the others are out."""

    def __init__(self, candidates: Mask) -> None:
        self.passed = candidates
        self._stages: list[tuple[Mask, list[Refusal]]] = []

    def narrow(self, refusals: Iterable[Refusal]) -> None:
        """By one plugin. A node is refused only by the first that objects to it."""
        if found := list(refusals):
            self._stages.append((self.passed, found))
            refused = found[0].nodes
            for refusal in found[1:]:
                refused = refused | refusal.nodes
            self.passed = self.passed & ~refused

    def curable(self) -> Mask:
        """The refused nodes on which evictions might help."""
        curable = ~self.passed
        for reason, members in self._refusals():
            if isinstance(reason, Incurable):
                curable &= ~members
        return curable

    def message(self) -> str:
        counts: Counter[str] = Counter()
        for reason, members in self._refusals():
            counts[reason] += int(np.count_nonzero(members))
        reasons = ", ".join(sorted(f"{count} {reason}" for reason, count in counts.items() if count))
        return f"0/{len(self.passed)} nodes are available{': ' if reasons else ''}{reasons}."

    def _refusals(self) -> Iterator[Refusal]:
        return (Refusal(reason, members & among) for among, found in self._stages for reason, members in found)


class Filters:
    def __init__(self, predicates: Sequence[VectorPredicate]) -> None:
        self.predicates = predicates
        self._crowded: dict[str, tuple[NodeInfo, list[Pod], NodeInfo]] = {}
        """By name: a node as it last was, with its nominees apart and added."""

    def shortlist(self, pod: Pod, nodes: NodeTable, queue: Queue, candidates: Mask | None = None) -> Shortlist:
        """A node must pass with its nominees, whose room is held, and without, since they may never come."""
        result = Shortlist(np.ones(len(nodes), np.bool_) if candidates is None else candidates)
        for view in self._views(pod, nodes, queue, result.passed) if queue.nominations else (nodes,):
            for predicate in self.predicates:
                result.narrow(predicate.refusals(pod, view, result.passed))
        return result

    def _views(self, pod: Pod, nodes: NodeTable, queue: Queue, candidates: Mask) -> list[NodeTable]:
        crowded = []
        for name in queue.nominated_nodes:
            row = nodes.rows.get(name)
            if row is not None and candidates[row] and (rivals := queue.rivals(pod, name)):
                info, known = nodes.infos[row], self._crowded.get(name)
                if known is None or known[0] is not info or known[1] != rivals:
                    self._crowded[name] = known = info, rivals, info.with_pods(rivals)
                crowded.append(known[2])
        if not crowded:
            return [nodes]
        view = nodes.dry_run()
        for info in crowded:
            view.put(info)
        return [view, nodes]
