"""One series: whether it is a rate, a count or a counter, how it is spaced, and the rates that it stands for."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from capsim.errors import InputError
from capsim.inputs.traces import limits
from capsim.inputs.traces.meaning import Meaning, cannot_be_traffic, meaning_of
from capsim.inputs.traces.questions import Question, TraceReading, answers
from capsim.inputs.traces.trace import Bins, clock_edges
from capsim.inputs.traces.wording import quote, spoken_duration
from capsim.scenario.curve import Floats, Mask
from capsim.units import format_duration

UNITS = {"rate": "requests a second", "count": "requests in each step", "counter": "a running total"}
GAP = 1.5
"""Rows further apart than this many steps have a gap between them."""
_JITTER = 0.2
_RUN_LENGTH = 10
"""This many equal spacings on end are a resolution, not gaps."""


@dataclass(frozen=True, eq=False)
class TrafficSeries:
    name: str
    times: Floats
    values: Floats
    lines: NDArray[np.int64]
    """Where each value is in the file."""
    row_word: str
    meaning: Meaning | None
    """What the file says the values are."""
    unit: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    grid: Floats | None = None
    """In a table with one row for each time and label, the times at which some label has a value."""

    def where(self, position: int | np.intp) -> str:
        return f"{self.row_word} {self.lines[position]}"

    def taking(self, positions: NDArray[np.intp] | Mask) -> Self:
        return replace(self, times=self.times[positions], values=self.values[positions], lines=self.lines[positions])

    @property
    def known(self) -> Self:
        return self.taking(~np.isnan(self.values))

    def in_order(self, reading: TraceReading) -> Self:
        """Sorted, checked, and with each time once."""
        if (negative := np.flatnonzero(self.values < 0)).size:
            raise InputError(
                f"{self.where(negative[0])}: {quote(self.name)} is {self.values[negative[0]]:g}, and traffic cannot "
                "be negative. Correct the value, or empty it to mark it as unknown."
            )
        ordered = self.taking(np.lexsort((self.values, self.times)))  # unknown values sort last
        repeats = np.flatnonzero(np.diff(ordered.times) < limits.SHORTEST_STEP / 2) + 1
        if (clashes := repeats[np.abs(ordered.values[repeats] - ordered.values[repeats - 1]) > 0]).size:
            raise InputError(
                f"{ordered.where(clashes[0] - 1)} and {ordered.where(clashes[0])} give {quote(self.name)} two values "
                "for one time. Remove one; or if another column tells them apart, make it part of the time or name it "
                f"'series'; or if clocks went back, add {reading.flag('timezone', 'Europe/Berlin')}; "
                f"or if each row is one request, add {reading.flag('unit', 'request')}."
            )
        if repeats.size:
            reading.note("Rows that repeat another's time and value were counted once.")
        return ordered.taking(np.delete(np.arange(len(ordered.times)), repeats))


def by_time(parts: Sequence[TrafficSeries], zeros: Floats | None = None) -> "pd.Series[float]":
    """Their sum at each time at which one has a row, and at `zeros`. It is unknown where one of theirs is."""
    times, values = np.concatenate([part.times for part in parts]), np.concatenate([part.values for part in parts])
    distinct = np.unique(times if zeros is None else np.append(times, zeros))
    return pd.Series(np.bincount(distinct.searchsorted(times), values, len(distinct)), distinct, dtype=float)


def settle_meaning(series: TrafficSeries, reading: TraceReading) -> Meaning:
    """Values never decide the unit. Where they belie a name, it is asked for."""
    stated, asked = series.meaning, reading.options.unit
    if asked == "request":
        raise InputError(f"holds series of values, not one row a request. Leave out {reading.flag('unit', asked)}.")
    if ", " in series.unit:
        raise InputError(f"{quote(series.name)} mixes the units {quote(series.unit)}. Export it unformatted.")
    doubt = _doubt(series)
    is_running = stated is not None and stated.kind == "counter" and asked == "count" and not doubt
    if not (
        meaning := stated if is_running or (stated and stated.kind == asked) else Meaning(asked) if asked else None
    ):
        if doubt or not stated:
            raise Question(f"{quote(series.labels.get('') or series.name)} {doubt}.", answers("unit", **UNITS))
        meaning = stated
    if is_running:
        reading.note(f"{quote(series.name)} is a running total, so its increases were taken as the counts.")
    elif stated and stated != meaning:
        reading.note(f"The values were read as a {asked}, as asked, although the file says a {stated.kind}.")
    if meaning.period != 1:
        reading.note(f"The values are requests in {meaning.period:g} s, and were divided by that.")
    if _is_foreign(series.unit):
        reading.note(f"The values are in {quote(series.unit)}, not requests. Only their pattern is used as traffic.")
    return meaning


def as_bins(series: TrafficSeries, meaning: Meaning, step: float, reading: TraceReading) -> Bins:
    """Each value holds from its time until the next, or for one step where a gap follows."""
    if meaning.kind == "counter":
        return _counter_bins(series.known, step, reading)
    if meaning.kind == "count" and (fault := _first_uneven(series.known, step)) is not None:
        return _summed_counts(series.known, fault, step, reading)
    rates = series.values / (step if meaning.kind == "count" else meaning.period)
    edges, gaps = np.append(series.times, series.times[-1] + step), np.flatnonzero(_are_gaps(series.times, step))
    return Bins(np.insert(edges, gaps + 1, edges[gaps] + step), np.insert(rates, gaps + 1, np.nan))


def check_scrapes(counter: TrafficSeries, step: float, reading: TraceReading) -> None:
    """Random arrivals that come ten or more to a step almost never leave the next step empty."""
    moves = np.diff(counter.values)
    if reading.options.step is None and ((moves[:-1] >= 10) & (moves[1:] == 0)).sum() > max(2, len(moves) / 25):
        longer, same = format_duration(5 * (usual_spacing(counter.times[1:][moves > 0]) or step)), format_duration(step)
        choices = answers("step", **{longer: "it was read more often than scraped", same: "they are bursts"})
        raise Question(f"The counter {quote(counter.name)} often stands still and then jumps.", choices, "step")


def usual_spacing(times: Floats) -> float | None:
    """The step of ordered, distinct `times`, whatever their gaps and jitter. None for a single time."""
    if not (spacings := np.diff(times)).size:
        return None
    middle, shortest = float(np.quantile(spacings, 0.5, method="lower")), float(spacings.min())
    is_sparse = (spacings < shortest * (1 + _JITTER)).mean() >= 0.1 and not _off_grid(spacings, shortest).any()
    usual = spacings[np.abs(spacings / (shortest if is_sparse and shortest < middle / GAP else middle) - 1) <= _JITTER]
    mean = float(usual.mean())
    is_whole = mean >= 1 and abs(mean - round(mean)) <= np.ptp(usual) / 2
    return float(round(mean)) if is_whole else max(round(mean, 3), limits.SHORTEST_STEP)


def _doubt(series: TrafficSeries) -> str:
    """Why the unit must be asked for, or nothing."""
    if (stated := series.meaning) is None:
        if _is_foreign(series.unit) or cannot_be_traffic(series.name):
            return "does not seem to count requests. Export a request count or rate, or use its shape"
        return "does not say whether it holds rates, counts or a running total"
    if stated.is_certain or stated.kind == "rate":
        return ""
    values = series.known.values
    moves = np.diff(values)
    # A running total falls only when its process restarts: seldom, and far.
    could_run = bool((values[1:] <= values[:-1] / 2)[moves < 0].all() and (moves < 0).sum() <= 1 + len(moves) / 10)
    if (np.abs(values - values.round()) > 1e-6).any():
        return f"is named like a {stated.kind}, but holds fractions"
    if stated.kind == "counter":
        return "" if could_run else "is named like a counter, but falls"
    return "is named like a count, but climbs like a running total" if could_run and (moves > 0).sum() > 3 else ""


def _is_foreign(unit: str) -> bool:
    is_data = re.match(r"[bp](?:/s|ps)|.*(?:byte|bit)", unit.lower())
    return bool(is_data) or (unit.lower() not in ("none", "count") and meaning_of("count", unit) is None)


def _counter_bins(series: TrafficSeries, step: float, reading: TraceReading) -> Bins:
    if len(series.times) < 2:
        return Bins(np.array([series.times[0], series.times[0] + step]), np.array([np.nan]))
    spacings, moves = np.diff(series.times), np.diff(series.values)
    was_reset, is_gap = moves < 0, _are_gaps(series.times, step)
    rates = np.where(was_reset, series.values[1:], moves) / spacings  # as Prometheus does: a reset starts from 0
    # A sum of counters falls when one of them resets, and what remains of it is not new traffic.
    only_fell = was_reset & (rates > 2 * rates[~was_reset].max(initial=0))
    if only_fell.any():
        reading.note("A counter fell without starting again from zero, as a sum of counters does; that step is a gap.")
    if (was_reset & ~only_fell).any():
        reading.note("Where a counter was reset, it was taken to start again from zero, so that step may count low.")
    return Bins(series.times, np.where(only_fell | (is_gap & was_reset), np.nan, rates), estimated=is_gap)


def _summed_counts(series: TrafficSeries, fault: int, usual: float, reading: TraceReading) -> Bins:
    if (step := reading.options.step) is None:
        spacing = float(series.times[fault + 1] - series.times[fault])
        steps = map(format_duration, [round(spacing), usual] if spacing > usual >= 1 else [60, 300])
        where = f"{spoken_duration(spacing)} after {series.where(fault)}"
        text = f"The counts are unevenly spaced ({where}), and do not say how long each covers."
        raise Question(text, answers("step", **dict.fromkeys(steps, "sum them into such bins")), "step")
    edges = clock_edges(series.times[0], series.times[-1] + limits.SHORTEST_STEP, step)
    bins = np.searchsorted(edges, series.times + limits.SHORTEST_STEP / 2) - 1
    sums = np.bincount(bins, series.values, len(edges) - 1)
    reading.note("The counts are unevenly spaced. Each was added to the bin in which its time falls.")
    return Bins(edges, np.where(np.bincount(bins, minlength=len(sums)) > 0, sums / step, np.nan))


def _first_uneven(series: TrafficSeries, step: float) -> int | None:
    """The first count that may cover another time than `step`, and is not just followed by a gap."""
    spacings, counts = np.diff(series.times), series.values[:-1]
    off_grid, is_long = _off_grid(spacings, step), spacings > GAP * step
    faults = (off_grid & (~is_long | (off_grid.sum() > max(1, len(spacings) / 10)))) | (
        is_long & ~_are_gaps(series.times, step)
    )
    if is_long.any():  # a count that stands above all those near it may cover the time after it
        near = pd.Series(np.where(is_long, np.nan, counts)).rolling(41, min_periods=3, center=True).max().to_numpy()
        faults |= is_long & (counts >= 20) & (counts > near * np.maximum(1.4, 0.4 * spacings / step))
    return int(faults.argmax()) if faults.any() else None


def _off_grid(spacings: Floats, step: float) -> Mask:
    steps = spacings / step
    return np.asarray((np.abs(steps - steps.round()) > _JITTER) | (steps < 0.5))


def _are_gaps(times: Floats, step: float) -> Mask:
    spacings = np.diff(times)
    run = np.cumsum(np.abs(np.diff(spacings, prepend=0)) > 0.01 * spacings, dtype=np.intp)
    return (spacings > GAP * step) & (np.bincount(run)[run] < _RUN_LENGTH)
