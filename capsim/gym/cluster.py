"""One episode's machines, jobs and clock, and the rules of placing a job. It knows no spaces and no rewards."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from capsim.gym.jobs import CAPACITY, Ints, Jobs

PENDING, RUNNING, COMPLETED, NOT_CREATED = 1, 2, 3, 4
UNPLACED = np.iinfo(np.int64).max
"""The start and the finish of a job that has no place yet."""
_COMPARISONS_AT_ONCE = 1 << 22
"""A search over all machines at once would take memory for machines × jobs × resources × ticks."""

Flags = NDArray[np.bool_]


class ClusterState:
    def __init__(self, jobs: Jobs, n_machines: int, n_ticks: int) -> None:
        n_jobs, n_resources = jobs.demand.shape
        self.jobs, self.n_ticks, self.now = jobs, n_ticks, 0
        self.free = np.full((n_machines, n_resources, n_ticks), CAPACITY, dtype=np.uint8)
        self.status = np.full(n_jobs, NOT_CREATED, dtype=np.uint8)
        self.machine = np.full(n_jobs, -1)
        self.start, self.finish = np.full(n_jobs, UNPLACED), np.full(n_jobs, UNPLACED)
        self.n_pending = self.n_running = self.n_completed = 0
        self.n_unplaced = 0
        """Of the jobs that arrive before the end, whether or not they have come yet."""
        self.newcomers: list[int] = []
        """The jobs that arrived in the present tick."""

        self._arriving: defaultdict[int, list[int]] = defaultdict(list)
        self._finishing: defaultdict[int, list[int]] = defaultdict(list)
        for job, arrival in enumerate(jobs.arrival.tolist()):
            if arrival < n_ticks:
                self._arriving[arrival].append(job)
                self.n_unplaced += 1
        self._total_slowdown = 0.0
        self._last_start = 0
        self._longest = int(jobs.duration.max())
        # Demand by resource and job. A job that is not Pending asks for more than a machine has, so that one
        # comparison finds what can be placed.
        self._asked = np.full((n_resources, n_jobs), CAPACITY + 1, dtype=np.int16)
        self._admit()

    @property
    def mean_slowdown(self) -> float | None:
        """(finish − arrival) / duration over the jobs placed so far, or None before the first."""
        placed = self.n_running + self.n_completed
        return self._total_slowdown / placed if placed else None

    def tick(self) -> None:
        if self.now == self.n_ticks:
            return
        self.now += 1
        for job in self._finishing.pop(self.now, ()):
            self.status[job] = COMPLETED
            self.n_running -= 1
            self.n_completed += 1
        self._admit()

    def tick_to_next_change(self) -> None:
        """Tick until a job arrives or finishes. With nothing reserved, a job that does not fit now fits no sooner."""
        self.now = min((*self._arriving, *self._finishing, self.n_ticks)) - 1
        self.tick()

    def place(self, machine: int, job: int, *, reserve: bool = False) -> bool:
        """Start `job` now or, with `reserve`, as early as it fits. False, and no change, if it cannot be done."""
        if self.status[job] != PENDING or (start := self._earliest_start(machine, job, reserve)) is None:
            return False
        duration = int(self.jobs.duration[job])
        finish = start + duration
        self.free[machine, :, start:finish] -= self.jobs.demand[job, :, None]
        self.status[job], self.machine[job], self.start[job], self.finish[job] = RUNNING, machine, start, finish
        self._asked[:, job] = CAPACITY + 1
        self._finishing[finish].append(job)
        self._last_start = max(self._last_start, start)
        self._total_slowdown += (finish - int(self.jobs.arrival[job])) / duration
        self.n_pending -= 1
        self.n_unplaced -= 1
        self.n_running += 1
        return True

    def fits(self, *, reserve: bool = False) -> Flags:
        """By machine and job, whether `place` would succeed."""
        if self.n_pending == 0 or self.now == self.n_ticks:
            return np.zeros((len(self.free), len(self.status)), dtype=np.bool_)
        if reserve or self._last_start > self.now:
            return self._fits_by_search(reserve)
        # With nothing reserved, free capacity only grows from now on, so the present tick decides.
        fits: Flags = np.logical_and.reduce(self.free[:, :, self.now, None] >= self._asked, axis=1)
        if self.now + self._longest > self.n_ticks:
            fits &= self.jobs.duration <= self.n_ticks - self.now
        return fits

    def _admit(self) -> None:
        self.newcomers = self._arriving.pop(self.now, [])
        for job in self.newcomers:
            self.status[job] = PENDING
            self._asked[:, job] = self.jobs.demand[job]
            self.n_pending += 1

    def _earliest_start(self, machine: int, job: int, reserve: bool) -> int | None:
        duration, demand = int(self.jobs.duration[job]), self.jobs.demand[job, :, None]
        if self.now + duration > self.n_ticks:
            return None
        if not reserve:
            return self.now if (self.free[machine, :, self.now : self.now + duration] >= demand).all() else None
        long_enough = _streaks(np.logical_and.reduce(self.free[machine, :, self.now :] >= demand)) >= duration
        return self.now + int(long_enough.argmax()) - duration + 1 if long_enough.any() else None

    def _fits_by_search(self, reserve: bool) -> Flags:
        pending = np.flatnonzero(self.status == PENDING)
        # Machines are empty after the last finish, so a longer look would find nothing new.
        end = (max(self._finishing, default=self.now) if reserve else self.now) + self._longest
        free, demand = self.free[:, None, :, self.now : end], self.jobs.demand[pending, :, None]
        fits = np.zeros((len(free), len(self.status)), dtype=np.bool_)
        at_once = max(1, _COMPARISONS_AT_ONCE // (len(pending) * free[0].size))
        for first in range(0, len(free), at_once):
            room = np.logical_and.reduce(free[first : first + at_once] >= demand, axis=2)
            ticks = _streaks(room).max(axis=2) if reserve else np.logical_and.accumulate(room, axis=2).sum(axis=2)
            fits[first : first + at_once, pending] = ticks >= self.jobs.duration[pending]
        return fits


def _streaks(room: Flags) -> Ints:
    """Along the last axis, how many ticks in a row have had room, up to and including each."""
    ticks = np.arange(room.shape[-1])
    return ticks - np.maximum.accumulate(np.where(room, -1, ticks), axis=-1)
