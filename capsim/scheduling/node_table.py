"""Nodes with their pods: by name for a plugin that looks at one, and as arrays for one that looks at all."""

import itertools
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from capsim.kube.resources import CPU, MEMORY
from capsim.scheduling.budgets import Budgets
from capsim.scheduling.node_info import NodeInfo
from capsim.scheduling.nodes import Node
from capsim.scheduling.pods import Pod
from capsim.scheduling.terms import SelectorIndex, Term

Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]
Fact = TypeVar("Fact")

_STAMP, _POD_ROOM, _GPU_ROOM, _SCORED_CPU, _SCORED_MEMORY, _FIRST_RESOURCE = range(6)
_STAMPS = itertools.count()
"""No two states of any nodes share one, so what was worked out for a stamp holds in every copy of a table."""
_MOST_COLUMNS = 2048
_NO_POD = 2**31


class _Column(NamedTuple):
    serials: Integers
    stamps: Integers
    values: Integers


class NodeTable(Mapping[str, NodeInfo]):
    """Arrays have an element for each node, in the order of `nodes`. Read them, and change the table with `put`."""

    def __init__(self, infos: Iterable[NodeInfo], clock: float = 0) -> None:
        self.clock = clock
        """When this view was taken, so that all plugins of one attempt agree on the time."""
        self.budgets = Budgets()
        self.base: NodeTable | None = None
        """Of a `dry_run`, the table that it departs from."""
        self.terms = SelectorIndex[Term]()
        """The affinity and anti-affinity of every pod that has been on these nodes."""
        self.infos = list(infos)
        self.nodes: Sequence[Node] = tuple(info.node for info in self.infos)
        self.rows = {node.name: row for row, node in enumerate(self.nodes)}
        names = dict.fromkeys(resource for node in self.nodes for resource in node.allocatable)
        self._lines = {resource: line for line, resource in enumerate(names, _FIRST_RESOURCE)}
        numbers = np.array([self._numbers_of(info) for info in self.infos], np.int64)
        self._numbers = numbers.reshape(len(self.nodes), _FIRST_RESOURCE + len(names)).T.copy()
        self._serials = self._node_stamps = self._line(_STAMP).copy()
        """A node's stamp when it joined, which rises from row to row, and when it last changed apart from its pods."""
        self._facts: dict[Hashable, Any] = {}
        self._columns: dict[Hashable, _Column] = {}
        self._codes: dict[Hashable, dict[Any, int]] = {}
        for info in self.infos:
            self._note_terms(info, ())

    def __getitem__(self, name: str) -> NodeInfo:
        return self.infos[self.rows[name]]

    def __iter__(self) -> Iterator[str]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.infos)

    def copy(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__ = self.__dict__ | {"infos": self.infos.copy(), "_numbers": self._numbers.copy()}
        return twin

    def dry_run(self) -> Self:
        """A copy in which each node is judged as if it alone had changed, as for its victims or its nominees."""
        twin = self.copy()
        if self.base is None:
            twin.base, twin._columns = self, {}
        return twin

    def put(self, info: NodeInfo) -> None:
        """Replace a node's pods. Do so too when one of them starts terminating."""
        row = self.rows[info.node.name]
        self._note_terms(info, self.infos[row].pods)
        self.infos[row] = info
        self._numbers[:, row] = self._numbers_of(info)

    def with_node(self, info: NodeInfo) -> Self:
        """Another table, with this node last or in the place of its namesake. It is cheaper than a new one."""
        row, last = self.rows.get(info.name, len(self)), len(self)
        infos = [*self.infos[:row], info, *self.infos[row + 1 :]]
        if not info.node.allocatable.keys() <= self._lines.keys():
            twin = type(self)(infos, self.clock)
            twin.budgets, twin.terms = self.budgets, self.terms
            twin._note_terms(info, ())
            return twin
        twin, numbers = self.copy(), np.array(self._numbers_of(info), np.int64)
        twin.infos, twin.nodes, twin._facts = infos, (*self.nodes[:row], info.node, *self.nodes[row + 1 :]), {}
        stamp = numbers[_STAMP : _STAMP + 1]
        twin._node_stamps = np.concatenate((self._node_stamps[:row], stamp, self._node_stamps[row + 1 :]))
        if row == last:
            twin.rows, twin._serials = self.rows | {info.name: row}, np.concatenate((self._serials, stamp))
            twin._numbers = np.concatenate((self._numbers, numbers[:, None]), axis=1)
        else:
            twin._numbers[:, row] = numbers
        twin._note_terms(info, ())
        return twin

    def without_node(self, name: str) -> Self:
        twin, row = self.copy(), self.rows[name]
        del twin.infos[row]
        twin.nodes, twin._facts = (*self.nodes[:row], *self.nodes[row + 1 :]), {}
        twin.rows = {node.name: row for row, node in enumerate(twin.nodes)}
        twin._numbers, twin._serials, twin._node_stamps = (
            np.concatenate((array[..., :row], array[..., row + 1 :]), axis=-1)
            for array in (self._numbers, self._serials, self._node_stamps)
        )
        return twin

    def changed_since(self, earlier: "NodeTable") -> list[int]:
        """The rows that are new, or that have been `put` since."""
        if not earlier.infos:
            return list(range(len(self)))
        stamps = earlier._line(_STAMP)
        if earlier._serials is not self._serials:
            stamps = stamps[self.rows_in(earlier)]
        return cast("list[int]", (stamps != self._line(_STAMP)).nonzero()[0].tolist())

    def rows_in(self, earlier: "NodeTable") -> Rows:
        """Where each node was in a table that is not empty. For a new node, any row."""
        return _rows_among(earlier._serials, self._serials)

    def allocatable(self, resource: str) -> Integers:
        return self.node_column(("allocatable", resource), lambda node: node.allocatable.get(resource, 0))

    def free(self, resource: str) -> Integers:
        return self._line(self._lines[resource]) if resource in self._lines else self.allocatable(resource)

    def scored(self, resource: str) -> Integers:
        return self._line({CPU: _SCORED_CPU, MEMORY: _SCORED_MEMORY}[resource])

    @property
    def pod_room(self) -> Integers:
        return self._line(_POD_ROOM)

    @property
    def gpu_room(self) -> Integers:
        return self._line(_GPU_ROOM)

    @property
    def lowest_priority(self) -> Integers:
        return self.column("priority", lambda info: min([pod.priority for pod in info.pods], default=_NO_POD))

    def fact(self, key: Hashable, work_out: Callable[[], Fact]) -> Fact:
        """Something about the nodes and not their pods, remembered until a node changes."""
        if key not in self._facts:
            self._facts[key] = work_out()
        fact: Fact = self._facts[key]
        return fact

    def column(self, key: Hashable, of: Callable[[NodeInfo], int]) -> Integers:
        """A number for each node, which is worked out again only for the nodes that have changed."""
        return self._kept_up(key, self._line(_STAMP), of)

    def node_column(self, key: Hashable, of: Callable[[Node], int]) -> Integers:
        """As `column`, for a number that no pod changes."""
        key = ("node", key)
        return self.fact(key, lambda: self._kept_up(key, self._node_stamps, lambda info: of(info.node)))

    def codes(self, key: Hashable, of: Callable[[Node], Hashable]) -> Integers:
        """A number that is equal where `of` is, and 0 where that is None."""
        known = self._codes.setdefault(key, {None: 0})
        return self.node_column(("codes", key), lambda node: known.setdefault(of(node), len(known)))

    def groups(self, key: Hashable, of: Callable[[Node], Fact]) -> Mapping[Fact, Mask]:
        """The nodes that share each value of `of` that is not empty, so that a rule is applied once a value."""

        def work_out() -> dict[Fact, Mask]:
            codes = self.codes(("groups", key), lambda node: of(node) or None)
            masks = (codes == code for code in dict.fromkeys(codes[codes > 0].tolist()))
            return {of(self.nodes[int(members.argmax())]): members for members in masks}

        return self.fact(key, work_out)

    def mask(self, rows: Sequence[int]) -> Mask:
        chosen = np.zeros(len(self.infos), np.bool_)
        chosen[list(rows)] = True
        return chosen

    def _kept_up(self, key: Hashable, stamps: Integers, of: Callable[[NodeInfo], int]) -> Integers:
        columns, infos = self._columns, self.infos
        known = columns.get(key) or (None if self.base is None else self.base._columns.get(key))
        if known is None or not len(known.serials):
            if len(columns) >= _MOST_COLUMNS:
                del columns[next(iter(columns))]
            values = np.array([of(info) for info in infos], np.int64)
        else:
            serials, seen, values = known
            if serials is not self._serials:
                rows = _rows_among(serials, self._serials)
                seen, values = seen[rows], values[rows]
            stale = (seen != stamps).nonzero()[0].tolist()
            if not stale and serials is self._serials:
                return values
            values = values.copy()
            for row in stale:
                values[row] = of(infos[row])
        columns[key] = _Column(self._serials, stamps.copy(), values)
        return values

    def _note_terms(self, info: NodeInfo, noted: Container[Pod]) -> None:
        for pod in info.pods:
            if pod not in noted:
                for term in pod.terms.on_others:
                    self.terms.add(term.selector, term)

    def _line(self, line: int) -> Integers:
        numbers: Integers = self._numbers[line]
        return numbers

    def _numbers_of(self, info: NodeInfo) -> list[int]:
        pod_room, scored, free = info.node.max_pods - len(info.pods), info.scored, info.free
        numbers = [next(_STAMPS), pod_room, info.gpu_room, scored[CPU], scored[MEMORY]]
        return numbers + [free.get(resource, 0) for resource in self._lines]


def _rows_among(earlier: Integers, serials: Integers) -> Rows:
    return np.minimum(earlier.searchsorted(serials), len(earlier) - 1)
