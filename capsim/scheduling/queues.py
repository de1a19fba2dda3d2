"""Where pods wait for a node."""

import itertools
from abc import ABC, abstractmethod
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cmp_to_key
from typing import Any

import numpy as np
from numpy.typing import NDArray

from capsim.errors import InputError
from capsim.scheduling.pods import Pod

Comparator = Callable[[Pod, Pod], bool]
"""Whether the first pod goes before the second. Pods that it leaves tied keep the order of their submission."""


class EmptyQueueError(LookupError):
    pass


class Queue(ABC):
    """Iterating gives the pods from the front. Pods are named by key, `namespace/name`."""

    def __init__(self) -> None:
        self._line: list[Pod] = []
        self._by_key: dict[str, Pod] = {}
        self._tickets: dict[str, int] = {}
        self._next_ticket = itertools.count()
        self._nominations: dict[str, str] = {}
        self._nominees: dict[str, list[Pod]] = {}
        self._marks = array("q")
        """A number for each pod of the line, by which a scheduler passes over many at once. A new pod has 0."""
        self.marked_by: object = None

    def __len__(self) -> int:
        return len(self._line)

    def __iter__(self) -> Iterator[Pod]:
        return iter(self._line.copy())  # a scheduler takes pods out as it goes

    def __contains__(self, key: str) -> bool:
        return key in self._by_key

    def push(self, pod: Pod) -> None:
        if pod.key in self._by_key:
            raise InputError(f"Pod {pod.key} is in the queue already. Give each pod a name of its own.")
        self._by_key[pod.key], self._tickets[pod.key] = pod, next(self._next_ticket)
        self._insert(pod)

    def front(self) -> Pod:
        if not self._line:
            raise EmptyQueueError("the queue is empty")
        return self._line[0]

    def at(self, position: int) -> Pod:
        return self._line[position]

    def pop(self) -> Pod:
        pod = self.front()
        self.delete(pod.key)
        return pod

    def delete(self, key: str) -> bool:
        """Whether it was there. Its nomination goes with it."""
        if (pod := self._by_key.pop(key, None)) is None:
            return False
        self._remove(pod)
        del self._tickets[key]
        self.nominate(pod, None)
        return True

    def update(self, key: str, pod: Pod) -> bool:
        """Put `pod` in the place of the one with that key. Whether there was one."""
        if pod.key != key:
            raise InputError(f"An update cannot turn pod {key} into {pod.key}. Delete the one and submit the other.")
        if (old := self._by_key.get(key)) is None:
            return False
        self._remove(old)
        self._by_key[key] = pod
        self._insert(pod)
        if nominees := self._nominees.get(self._nominations.get(key, "")):
            nominees[nominees.index(old)] = pod
            self.clear_marks(None)  # the room that is held has changed
        return True

    def nominate(self, pod: Pod, node: str | None) -> None:
        """Note where a preemption has made room for a pod, or with None forget it."""
        pod.status.nominate(node)

    @property
    def nominations(self) -> Mapping[str, str]:
        """The node on which room is held for each pod, by its key."""
        return self._nominations

    @property
    def nominated_nodes(self) -> Collection[str]:
        return self._nominees

    def nominees(self, node: str) -> list[Pod]:
        return list(self._nominees.get(node, ()))

    def rivals(self, pod: Pod, node: str) -> list[Pod]:
        """The nominees of a node whose room is held from this pod."""
        return [other for other in self._nominees.get(node, ()) if other.priority >= pod.priority and other is not pod]

    def mark(self, key: str, number: int) -> None:
        if pod := self._by_key.get(key):
            self._marks[self._position(pod)] = number

    def clear_marks(self, owner: object) -> None:
        self._marks, self.marked_by = array("q", [0]) * len(self._line), owner

    def find(self, start: int, wanted: Callable[[], NDArray[np.bool_]] | None) -> int:
        """The first position from `start` whose mark is 0, or true in what `wanted` gives. With none, the length."""
        if start >= len(self._marks) or not self._marks[start]:
            return start
        marks = np.frombuffer(self._marks, np.int64)[start:]
        found = wanted().take(marks) if wanted else marks == 0
        first = int(found.argmax())
        return start + first if found[first] else len(self._line)

    def _insert(self, pod: Pod) -> None:
        position = bisect_right(self._line, self._sort_key(pod), key=self._sort_key)
        self._line.insert(position, pod)
        self._marks.insert(position, 0)

    def _remove(self, pod: Pod) -> None:
        position = self._position(pod)
        del self._line[position], self._marks[position]

    def _position(self, pod: Pod) -> int:
        line = self._line
        position = 0 if line[0] is pod else bisect_left(line, self._sort_key(pod), key=self._sort_key)
        # A comparator may have changed its mind since.
        return position if position < len(line) and line[position] is pod else line.index(pod)

    @abstractmethod
    def _sort_key(self, pod: Pod) -> Any: ...


class FifoQueue(Queue):
    """In order of submission. It holds no room for nominees."""

    def _sort_key(self, pod: Pod) -> int:
        return self._tickets[pod.key]


def by_priority(pod: Pod, other: Pod) -> bool:
    return (-pod.priority, pod.created) < (-other.priority, other.created)


class PriorityQueue(Queue):
    def __init__(self, comparator: Comparator = by_priority) -> None:
        super().__init__()
        self._comparator, self._compared = comparator, cmp_to_key(self._compare)

    def nominate(self, pod: Pod, node: str | None) -> None:
        super().nominate(pod, node)
        if (old := self._nominations.get(pod.key)) == node:
            return
        if old is not None:
            del self._nominations[pod.key]
            self._nominees[old] = [other for other in self._nominees[old] if other.key != pod.key]
            if not self._nominees[old]:
                del self._nominees[old]
        if node is not None:
            self._nominations[pod.key] = node
            self._nominees.setdefault(node, []).append(pod)

    def reorder(self, comparator: Comparator) -> "PriorityQueue":
        """Sort by `comparator` from now on. In place, so that a scheduler can reorder a simulation's queue."""
        self._comparator, marks = comparator, dict(zip(self._line, self._marks, strict=True))
        self._line.sort(key=self._sort_key)
        self._marks = array("q", map(marks.__getitem__, self._line))
        return self

    def _sort_key(self, pod: Pod) -> Any:
        if self._comparator is by_priority:  # the same order, at a fifth of the time
            return -pod.priority, pod.created, self._tickets[pod.key]
        return self._compared(pod)

    def _compare(self, pod: Pod, other: Pod) -> int:
        lead = self._comparator(other, pod) - self._comparator(pod, other)
        return lead or self._tickets[pod.key] - self._tickets[other.key]
