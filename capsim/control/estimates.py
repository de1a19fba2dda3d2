"""What a policy measures of the pods: the CPU that a request takes, and the time that a pod takes to come."""

import math
from bisect import insort
from collections import deque
from operator import itemgetter
from statistics import median

_CPU_WINDOW = 240
_LONGEST_PAUSE = 300
"""For which the CPU estimate waits for starting pods."""
_LONGEST_START = 900
"""Pods that took longer waited for a node or a person, which says nothing of the next ones. All are in seconds."""
_SECOND = itemgetter(1)


class CpuPerRequest:
    """The median over recent requests, so that quiet spells, in which background work looms large, count for little."""

    def __init__(self, idle_cpu: float) -> None:
        self._idle_cpu = idle_cpu
        self._by_age: deque[tuple[float, tuple[float, float]]] = deque()
        self._by_size: list[tuple[float, float]] = []  # (CPU seconds, at what rate)
        self.seconds: float | None = None

    def add(self, time: float, cpu: float, rate: float, ready: float) -> None:
        sample = max(cpu - self._idle_cpu * ready / rate, cpu / 100), rate
        while self._by_age and self._by_age[0][0] <= time - _CPU_WINDOW:
            self._by_size.remove(self._by_age.popleft()[1])
        self._by_age.append((time, sample))
        insort(self._by_size, sample)
        below_half = math.fsum(map(_SECOND, self._by_size)) / 2
        for seconds, weight in self._by_size:
            if (below_half := below_half - weight) <= 0:
                self.seconds = seconds
                return


class LeadTime:
    """From asking for pods until they show as Ready: the median of the last few times, at first the stated one."""

    def __init__(self) -> None:
        self._recent: deque[float | None] = deque([None, None], maxlen=5)  # None is the stated time
        self._asked: deque[tuple[int, float]] = deque()  # (pods, since when), fewest first
        self._waiting_since = 0.0
        self._wanted, self._ready, self._ready_at = 0, 0.0, 0.0

    def seconds(self, stated: float) -> float:
        return median(stated if seconds is None else seconds for seconds in self._recent)

    def are_starting(self, time: float, lead: float) -> bool:
        """Pods that are long overdue are Pending, or were never made."""
        return bool(self._asked) and time - self._waiting_since < min(3 * lead, _LONGEST_PAUSE)

    def add(self, time: float, wanted: int, ready: float | None) -> None:
        if ready is None:
            return
        asked, since = self._asked, None
        while asked and asked[0][0] <= min(ready, self._ready):  # two readings must show them
            _, since = asked.popleft()
        if since is not None and 0 < self._ready_at - since <= _LONGEST_START:
            self._recent.append(self._ready_at - since)
        while asked and asked[-1][0] > wanted:
            asked.pop()
        if wanted > max(ready, self._wanted):
            if not asked:
                self._waiting_since = time
            asked.append((wanted, time))
        self._wanted, self._ready, self._ready_at = wanted, ready, time
