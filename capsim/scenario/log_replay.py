"""A stretch of a request log as a run sends it: at the logged times, thinned or added to if it is rescaled."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from capsim.scenario.load import TraceOptions
from capsim.scenario.stamps import BLOCK, Floats, Stamps, merged

LONGEST_CELL = 64.0
"""Seconds. A power of two, so that halving it comes to whole seconds."""
_SPLIT_COST = 2.0
"""The log-likelihood that a split must gain. Three requests close together in a silence are a burst."""
_SHORTEST_CELL = 1 / 64
_ROUNDING = 1e-5
"""Seconds. A stretch reaches a little past its last request, to hold it."""
_OPENING = 60.0
_COUNTED_EVERY = 5.0
"""Seconds: the length of a row."""


class Cells(NamedTuple):
    """Stretches of time, in order and apart, and the requests in each."""

    starts: Floats
    widths: Floats
    counts: Floats


def counted(stamps: Iterable[Floats], width: float, together: int = 1) -> Iterator[Cells]:
    """The cells of `width` that hold any stamp. Each aligned group of `together` cells comes in one block."""
    numbers, counts = np.empty(0), np.empty(0)
    for block in stamps:
        numbers, counts = np.r_[numbers, np.floor(block / width)], np.r_[counts, np.ones(len(block))]
        firsts = _firsts(numbers)
        numbers, counts = numbers[firsts], np.add.reduceat(counts, firsts)
        if whole := numbers.searchsorted(numbers[-1] // together * together):
            yield Cells(numbers[:whole] * width, np.full(whole, width), counts[:whole])
        numbers, counts = numbers[whole:], counts[whole:]
    if len(numbers):
        yield Cells(numbers * width, np.full(len(numbers), width), counts)


def steady_cells(stamps: Iterable[Floats], shortest: float) -> Iterator[Cells]:
    """The partition with the best penalised likelihood, found from the shortest cells up."""
    halvings = int(np.log2(LONGEST_CELL / shortest))
    for starts, widths, counts in counted(stamps, shortest, 2**halvings):
        numbers, sums, members = np.rint(starts / shortest), counts, np.ones(len(counts), np.intp)
        best = counts * np.log(counts / shortest)
        for level in range(1, halvings + 1):
            firsts = _firsts(numbers := np.floor(numbers / 2))
            sums, members, split = (np.add.reduceat(each, firsts) for each in (sums, members, best))
            numbers, width = numbers[firsts], shortest * 2**level
            whole = sums * np.log(sums / width)
            best = np.maximum(whole, split - _SPLIT_COST)
            widths[np.repeat(best == whole, members)] = width
        firsts = _firsts(starts := np.floor(starts / widths) * widths)
        yield Cells(starts[firsts], widths[firsts], np.add.reduceat(counts, firsts))


def scattered(cells: Cells, rng: np.random.Generator) -> Iterator[Floats]:
    """Each cell's requests at random times within it, in order, a block at a time. The counts are whole."""
    starts, widths, counts = cells
    if (total := int(counts.sum())) <= BLOCK:
        each = counts.astype(np.intp)
        yield np.sort(np.repeat(starts, each) + np.repeat(widths, each) * rng.random(total))
        return
    if len(counts) == 1:
        early = rng.binomial(total, 0.5)
        cells = Cells(starts + np.r_[0, widths / 2], np.repeat(widths / 2, 2), np.array([early, total - early], float))
    middle = len(cells.counts) // 2
    for half in (slice(middle), slice(middle, None)):
        yield from scattered(Cells(*(column[half] for column in cells)), rng)


def _firsts(values: Floats) -> np.ndarray:
    """Where each run of equal values begins."""
    return np.flatnonzero(np.r_[True, values[1:] != values[:-1]])


@dataclass(frozen=True, eq=False)
class LogReplay:
    stamps: Stamps
    file: Path
    options: TraceOptions
    """How `file` was read, so that a saved run can read it again."""
    start: float
    end: float
    """In the log's own time, as `start` is. A request at `end` is left out."""
    speedup: float = 1
    copies: float = 1
    """Requests sent for each one that is logged."""
    warmup: float = 0
    warmup_rps: float = 0
    """Poisson arrivals come first, for `warmup` seconds."""

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal for two replays that send the same requests on the same seed."""
        numbers = (self.start, self.end, self.speedup, self.copies, self.warmup, self.warmup_rps)
        return (self.stamps.sha256, *map(float, numbers))

    @property
    def duration(self) -> float:
        return self.warmup + (self.end - self.start) / self.speedup

    @property
    def is_empty(self) -> bool:
        after = np.nextafter(self.start - self.stamps.resolution, np.inf)
        return next(self.stamps.between(after, self.end), None) is None

    @cached_property
    def total_requests(self) -> float:
        return self.warmup * self.warmup_rps + float(self._counted(np.array([0, self.end - self.start]))[0])

    @cached_property
    def opening_rps(self) -> float:
        """Over the log's first minute, since a shorter bin may hold a burst or nothing."""
        opening = replace(self, end=min(self.end, self.start + _OPENING), warmup=0)
        return opening.total_requests / opening.duration

    @cached_property
    def burst_rps(self) -> float:
        """The highest of `rate_steps`."""
        highest = 0.0
        for starts, widths, counts in self._steady_cells(self.stamps.resolution or 1):
            inside = (starts < self.end - self.start - _ROUNDING) & (starts + widths > _ROUNDING)
            highest = (counts / widths)[inside].max(initial=highest)
        return float(highest) * self.copies * self.speedup

    def between(self, start: float, end: float) -> Self:
        """Of a replay with no warm-up."""
        last = self.end if np.isclose(end, self.duration, rtol=0, atol=_ROUNDING) else self.start + end * self.speedup
        return replace(self, start=self.start + start * self.speedup, end=last)

    def scaled(self, rate_factor: float, speedup: float) -> Self:
        """Less time at the same rates holds fewer requests."""
        return replace(self, speedup=self.speedup * speedup, copies=self.copies * rate_factor / speedup)

    def in_memory(self) -> Self:
        """For another machine, which cannot read this one's temporary file."""
        return replace(self, stamps=replace(self.stamps, times=np.concatenate([np.empty(0), *self._stamps()])))

    def arrivals(self, rng: np.random.Generator) -> Iterator[Floats]:
        """When each request is sent, in order, a block at a time."""
        count = rng.poisson(self.warmup * self.warmup_rps)
        yield from scattered(Cells(*np.array([[0], [self.warmup], [count]], float)), rng)
        for times in merged([self._logged(rng), self._added(rng)]):
            first, last = times.searchsorted([0, self.end - self.start])
            yield self.warmup + times[first:last] / self.speedup

    def requests_until(self, times: Floats) -> Floats:
        """The mean over seeds. It is exact at the end of each row, and linear between."""
        marks, totals = self._totals
        return np.interp(times - self.warmup, marks, totals) + np.clip(times, 0, self.warmup) * self.warmup_rps

    def rate_steps(self, duration: float) -> tuple[Floats, Floats]:
        """The times and rates of a curve that shows the bursts, to the second. Of a replay with no warm-up."""
        times, rates = [np.zeros(1)], [np.zeros(1)]
        for starts, widths, counts in self._steady_cells(self.stamps.resolution or 1):
            times.append(np.column_stack([starts, starts, starts + widths, starts + widths]).ravel())
            rates.append(np.outer(counts / widths, [0, 1, 1, 0]).ravel())
        edges = (np.concatenate([*times, [np.inf]]) / self.speedup).clip(0, duration)
        heights = np.concatenate([*rates, [0]]) * self.copies * self.speedup
        bounds_a_stretch = np.r_[False, np.diff(edges) > 0] | np.r_[np.diff(edges) > 0, False]
        return edges[bounds_a_stretch], heights[bounds_a_stretch]

    def _logged(self, rng: np.random.Generator) -> Iterator[Floats]:
        """Thinned at random: keeping every nth would make them steadier than any real traffic."""
        if self.stamps.resolution:
            blocks = (times for cells in self._stamped_cells() for times in scattered(cells, rng))
        else:
            blocks = (stamps - self.start for stamps in self._stamps())
        for times in blocks:
            yield times if self.copies >= 1 else times[rng.random(len(times)) < self.copies]

    def _added(self, rng: np.random.Generator) -> Iterator[Floats]:
        for cells in self._added_cells():
            yield from scattered(cells._replace(counts=np.floor(cells.counts + rng.random(len(cells.counts)))), rng)

    @cached_property
    def _totals(self) -> tuple[Floats, Floats]:
        length = self.end - self.start
        inner = np.arange(_COUNTED_EVERY, (length - _ROUNDING) / self.speedup, _COUNTED_EVERY)
        marks = np.r_[0, inner, length / self.speedup]
        return marks, np.r_[0, np.cumsum(self._counted(np.append(marks[:-1] * self.speedup, length)))]

    def _counted(self, edges: Floats) -> Floats:
        """The mean number of requests between each two `edges`, which are seconds of the log from `start`."""
        logged, added = np.zeros((2, len(edges) + 1))
        if self.stamps.resolution:
            for cells in self._stamped_cells():
                _count_into(logged, edges, cells)
        else:
            for stamps in self._stamps():
                np.add.at(logged, edges.searchsorted(stamps - self.start, side="right"), 1)
        for cells in self._added_cells():
            _count_into(added, edges, cells)
        return np.asarray(logged * min(self.copies, 1) + added)[1:-1]

    def _stamps(self) -> Iterator[Floats]:
        """With a margin, so that a cell is the same whichever stretch it is in."""
        return self.stamps.between(self.start - LONGEST_CELL, self.end + LONGEST_CELL)

    def _stamped_cells(self) -> Iterator[Cells]:
        return map(self._from_start, counted(self._stamps(), self.stamps.resolution))

    def _steady_cells(self, shortest: float) -> Iterator[Cells]:
        return map(self._from_start, steady_cells(self._stamps(), shortest))

    def _added_cells(self) -> Iterator[Cells]:
        if self.copies <= 1:
            return
        for starts, widths, counts in self._steady_cells(self.stamps.resolution or _SHORTEST_CELL):
            # Cut to the stretch before any request is drawn, since the rest may hold any number.
            first, last = (edge.clip(0, self.end - self.start) for edge in (starts, starts + widths))
            if (kept := last > first).any():
                share = (last - first) / widths * (self.copies - 1)
                yield Cells(first[kept], (last - first)[kept], (counts * share)[kept])

    def _from_start(self, cells: Cells) -> Cells:
        return cells._replace(starts=cells.starts - self.start)


def _count_into(bins: Floats, edges: Floats, cells: Cells) -> None:
    """`bins[i]` is from `edges[i - 1]` to `edges[i]`."""
    starts, widths, counts = cells
    first, last = edges.searchsorted([starts[0], starts[-1] + widths[-1]], side="right")
    cell = starts.searchsorted(inner := edges[first:last], side="right") - 1
    totals = np.cumsum(counts)
    until = totals[cell] - counts[cell] * (1 - (inner - starts[cell]) / widths[cell]).clip(min=0)
    bins[first : last + 1] += np.diff(until, prepend=0, append=totals[-1])
