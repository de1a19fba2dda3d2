"""Counts a table with one row a request into bins, in memory that does not grow with the rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from capsim.errors import InputError
from capsim.inputs.traces import limits
from capsim.inputs.traces.questions import TraceReading
from capsim.inputs.traces.tables import TextTable
from capsim.inputs.traces.times import TimeReader
from capsim.inputs.traces.trace import RESOLUTION, Bins, Places, Trace
from capsim.inputs.traces.wording import counted, quote, spoken_duration
from capsim.inputs.traces.zones import LogClock
from capsim.scenario.curve import Floats
from capsim.scenario.stamps import StampSorter
from capsim.units import format_duration

_DEFAULT_STEP = 60.0
_ROWS_TO_JUDGE_BY = 100_000
"""A log is refused for its unread lines at the end, or as soon as this many are unread."""


@dataclass
class _Tally:
    step: float
    sorter: StampSorter | None
    row_word: str
    by_hour: dict[float, tuple[float, int]] = field(default_factory=dict)
    """The time and the line of a request in each."""
    by_bin: Counter[int] = field(default_factory=Counter)
    requests: int = 0
    first: float = np.inf
    last: float = -np.inf
    resolution: float = 60
    """What every time is a multiple of: a minute, a second, or 0 for neither."""

    def add(self, times: Floats, lines: Sequence[int]) -> None:
        if not (rows := np.flatnonzero(~np.isnan(times))).size:
            return
        times = times[rows]
        self.first, self.last = min(self.first, float(times.min())), max(self.last, float(times.max()))
        for hour, at in zip(*np.unique(np.floor(times / 3600), return_index=True), strict=True):
            self.by_hour.setdefault(hour, (times[at], lines[rows[at]]))
        if self.last - self.first > min(limits.BINS * self.step, limits.SPAN_YEARS * 365 * 86400):
            self.places.check_span(self.step)
        self.requests += len(times)
        if self.sorter:
            self.sorter.add(times)
        while self.resolution and (times % self.resolution).any():
            self.resolution = 1 if self.resolution > 1 else 0
        bins, counts = np.unique(np.floor((times + RESOLUTION / 2) / self.step).astype(np.int64), return_counts=True)
        self.by_bin.update(dict(zip(bins.tolist(), counts.tolist(), strict=True)))

    @property
    def places(self) -> Places:
        times, lines = zip(*self.by_hour.values(), strict=True)
        return Places(np.array(times), np.array(lines), self.row_word)

    @property
    def end(self) -> float:
        """A request stamped 10:00:59 may have come at any time until 10:01."""
        return self.last + self.resolution

    def bins(self) -> Bins:
        first_bin = min(self.by_bin)
        counts = np.zeros(max(self.by_bin) - first_bin + 1)
        counts[np.array(list(self.by_bin)) - first_bin] = list(self.by_bin.values())
        edges = (first_bin + np.arange(len(counts) + 1.0)) * self.step
        rates = counts / self.step
        if len(counts) > 1:
            # The log covers only part of its outer bins. Left whole they would show a dip that never was, so they
            # are narrowed; but not so far that a few requests in a sliver would become the peak.
            covered = np.minimum([edges[1] - self.first, self.end - edges[-2]], self.step)
            widths = np.maximum(covered, counts[[0, -1]] / rates.max())
            edges[0], edges[-1] = edges[1] - widths[0], edges[-2] + widths[1]
            rates[[0, -1]] = counts[[0, -1]] / widths
        elif self.end - self.first > limits.SHORTEST_STEP:
            edges = np.array([self.first, self.end])
            rates = counts / np.diff(edges)
        return Bins(edges, rates)


def read_request_log(table: TextTable, time: TimeReader, reading: TraceReading) -> Trace:
    tally = _count(table, time, reading)
    bins = tally.bins()
    if tally.step < tally.resolution and tally.requests > 1:
        raise InputError(
            f"its times are whole multiples of {format_duration(tally.resolution)}, so shorter bins would show "
            f"bursts that never were. Use {reading.flag('step', format_duration(tally.resolution))} or more."
        )
    if empty := int((bins.rates == 0).sum()):
        longest = (np.diff(np.flatnonzero(bins.rates)).max() - 1) * tally.step
        reading.note(
            f"No request falls in {empty:,} of the {len(bins.rates):,} bins, at most {spoken_duration(longest)} on "
            "end. In a log that is zero traffic, not a gap."
        )
    is_cut, is_peak = bins.widths < tally.step - RESOLUTION, np.isclose(bins.rates, bins.rates.max())
    if not tally.sorter and len(bins.rates) > 2 and (is_cut & is_peak).any():
        reading.note(
            "The log begins or ends in a burst, inside a bin. That bin is given the rate of the busiest whole one; "
            "a later start or a shorter duration leaves it out."
        )
    duration = tally.end - tally.first if tally.end - tally.first > limits.SHORTEST_STEP else bins.end - bins.start
    return Trace(
        bins=bins,
        step=tally.step,
        duration=duration,
        mean_rps=tally.requests / duration,
        gaps=np.empty((0, 2)),
        format=table.format,
        unit="request",
        columns=(time.name,),
        rows=tally.requests,
        places=tally.places,
        is_calendar=time.is_calendar,
        stamps=tally.sorter.finish(tally.resolution) if tally.sorter else None,
    )


def _count(table: TextTable, time: TimeReader, reading: TraceReading) -> _Tally:
    tally = _Tally(
        reading.options.step or _DEFAULT_STEP, StampSorter() if reading.keeps_stamps else None, table.row_word
    )
    moves = np.diff(time.in_sample(table))
    clock = LogClock(reading, newest_first=bool((moves < 0).sum() > 2 * (moves > 0).sum()))
    if len(moves) > 3 and moves[0] > 1 and not np.ptp(moves) and reading.options.unit is None:
        reading.note("The rows are evenly spaced, as in a series, but no column holds its values. Check the export.")
    skipped, first_skipped = 0, 0
    for chunk in table.chunks(time.positions):
        times = clock.times(time.read(chunk.columns))
        tally.add(times, chunk.lines)
        if lines := [chunk.lines[row] for row in np.flatnonzero(np.isnan(times)).tolist()]:
            skipped, first_skipped = skipped + len(lines), first_skipped or min(lines)
        if skipped > max(_ROWS_TO_JUDGE_BY, tally.requests):
            break
    if skipped or not tally.requests:
        lost = f"{counted(skipped, table.row_word)} of {skipped + tally.requests:,}"
        where = f"{table.row_word} {first_skipped}"
        if not tally.requests or skipped > max(2, limits.SKIPPED_SHARE * (skipped + tally.requests)):
            raise InputError(
                f"no time can be read in {lost}, first on {where}; the limit is {limits.SKIPPED_SHARE:.0%}. Remove "
                f"what is not a request, or write {quote(time.name)} like 2024-03-05T10:00:00Z."
            )
        reading.note(f"Skipped {lost} with no readable time, first {where}.")
    return tally
