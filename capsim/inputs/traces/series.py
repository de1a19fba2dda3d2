"""One series: whether it is a rate, a count or a counter, how it is spaced, and the rates that it stands for."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from capsim.errors import InputError
from capsim.inputs.traces import limits
from capsim.inputs.traces.meaning import Meaning, cannot_be_traffic, rate_in
from capsim.inputs.traces.reading import Bins, TraceReading, clock_edges, quote, spoken_duration
from capsim.scenario.curve import Floats, Mask

_RISES_TO_A_FALL = 7
"""Counts that vary at random rise in 7 of 8 moves about once in 700 tries."""
_GAP = 1.5
"""Rows further apart than this many steps have a gap between them."""
_JITTER = 0.2
_RUN_LENGTH = 10
"""This many equal spacings on end are a resolution, not gaps."""
_NEIGHBOURS = 41
_TELLING_COUNT = 20
"""A smaller count may be several times its neighbours by chance."""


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
    zeros: "TrafficSeries | None" = None
    """In a table with one row for each time and label, a zero at every time for which some label has a value."""

    def where(self, position: int | np.intp) -> str:
        return f"{self.row_word} {self.lines[position]}"

    def taking(self, positions: NDArray[np.intp]) -> Self:
        return replace(self, times=self.times[positions], values=self.values[positions], lines=self.lines[positions])

    def in_order(self, reading: TraceReading) -> Self:
        """Sorted, checked, and with each time once."""
        if (negative := np.flatnonzero(self.values < 0)).size:
            raise InputError(
                f"{self.where(negative[0])}: {quote(self.name)} is {self.values[negative[0]]:g}, and traffic cannot "
                "be negative. Correct the value, or empty it to mark it as unknown."
            )
        ordered = self.taking(np.lexsort((self.values, self.times)))  # unknown values sort last
        repeats = np.flatnonzero(np.diff(ordered.times) < limits.SHORTEST_STEP / 2) + 1
        if (clashes := repeats[ordered.values[repeats] > ordered.values[repeats - 1]]).size:
            raise InputError(
                f"{ordered.where(clashes[0] - 1)} and {ordered.where(clashes[0])} give {quote(self.name)} two values "
                "for one time. Remove one; or if another column tells them apart, make it part of the time or name it "
                f"'series'; or if clocks went back, add {reading.flag('timezone', 'Europe/Berlin')}; "
                f"or if each row is one request, add {reading.flag('unit', 'request')}."
            )
        if repeats.size:
            reading.note("Rows that repeat another's time and value were counted once.")
        return ordered.taking(np.delete(np.arange(len(ordered.times)), repeats))


def settle_meaning(series: TrafficSeries, reading: TraceReading) -> Meaning:
    told, asked = series.meaning, reading.options.unit
    if asked == "request":
        raise InputError(f"holds series of values, not one row a request. Leave out {reading.flag('unit', asked)}.")
    if asked is None:
        if told is None:
            raise _ask_for_unit(series, reading)
        if told.kind == "counter" and _falls_often(series):
            raise _ask_for_unit(series, reading, "is named like a counter, but often falls")
        if told.kind == "count" and not told.is_certain:
            if _is_fractional(series):
                raise _ask_for_unit(series, reading, "is named like a count, but holds fractions")
            if _keeps_climbing(series):
                raise _ask_for_unit(series, reading, "is named like a count, but keeps rising like a running total")
        meaning = told
    elif told and told.kind == "counter" and asked == "count" and not _falls_often(series):
        reading.note(f"{quote(series.name)} is a running total, so its increases were taken as the counts.")
        meaning = told
    else:
        meaning = told if told and told.kind == asked else Meaning(asked)
        if told and told.kind != asked:
            reading.note(f"The values were read as a {asked}, as asked, although the file suggests a {told.kind}.")
    _note_doubts(series, meaning, reading)
    return meaning


def as_bins(series: TrafficSeries, meaning: Meaning, step: float, reading: TraceReading) -> Bins:
    """Each value holds from its time until the next, or for one step where a gap follows."""
    if meaning.kind == "counter":
        return _counter_bins(series, step, reading)
    if meaning.kind == "count" and (fault := _first_uneven(series.times, series.values, step)) is not None:
        return _summed_counts(series, fault, reading)
    rates = series.values / (step if meaning.kind == "count" else meaning.period)
    before_gap = np.flatnonzero(_are_gaps(np.diff(series.times), step))
    edges = np.append(series.times, series.times[-1] + step)
    return Bins(np.insert(edges, before_gap + 1, edges[before_gap] + step), np.insert(rates, before_gap + 1, np.nan))


def _counter_bins(series: TrafficSeries, step: float, reading: TraceReading) -> Bins:
    known = ~np.isnan(series.values)
    times, values = series.times[known], series.values[known]
    if len(times) < 2:
        return Bins(np.array([series.times[0], series.times[0] + step]), np.array([np.nan]))
    spacings, was_reset = np.diff(times), np.diff(values) < 0
    rates = np.where(was_reset, values[1:], np.diff(values)) / spacings  # as Prometheus does: a reset starts from 0
    # A sum of counters falls when one of them resets, and what remains of it is not new traffic.
    only_fell = was_reset & (rates > 2 * rates[~was_reset].max(initial=0))
    is_gap = _are_gaps(spacings, step)
    if only_fell.any():
        reading.note("A counter fell without starting again from zero, as a sum of counters does; that step is a gap.")
    if (was_reset & ~only_fell).any():
        reading.note("Where a counter was reset, it was taken to start again from zero, so that step may count low.")
    return Bins(times, np.where(only_fell | (is_gap & was_reset), np.nan, rates), estimated=is_gap)


def _summed_counts(series: TrafficSeries, fault: int, reading: TraceReading) -> Bins:
    if (step := reading.options.step) is None:
        spacing = spoken_duration(series.times[fault + 1] - series.times[fault])
        raise InputError(
            f"the counts in {quote(series.name)} are unevenly spaced ({spacing} after {series.where(fault)}), so the "
            f"time that each covers is unknown. Add {reading.flag('step', '5m')} or the like to sum them into bins; "
            f"or if each row is one request, add {reading.flag('unit', 'request')}."
        )
    edges = clock_edges(series.times[0], series.times[-1] + limits.SHORTEST_STEP, step, reading)
    bins = np.searchsorted(edges, series.times + limits.SHORTEST_STEP / 2) - 1
    sums = np.bincount(bins, series.values, len(edges) - 1)
    reading.note("The counts are unevenly spaced. Each was added to the bin in which its time falls.")
    return Bins(edges, np.where(np.bincount(bins, minlength=len(sums)) > 0, sums / step, np.nan))


def _note_doubts(series: TrafficSeries, meaning: Meaning, reading: TraceReading) -> None:
    if meaning.kind == "count" and _keeps_climbing(series):
        reading.note(f"The values keep rising. If they are a running total, add {reading.flag('unit', 'counter')}.")
    if meaning.kind == "counter" and _climbs_in_jumps(series):
        reading.note(
            "The counter often stands still and then jumps. If it was read more often than it was scraped, the peak "
            f"is too high: add a step of several scrapes, as in {reading.flag('step', '5m')}."
        )
    if meaning.period != 1:
        reading.note(f"The values are requests in {meaning.period:g} s, and were divided by that.")
    if re.fullmatch(r"[bBp](?:/s|ps)|\w*(?:[bB]ytes|[bB]its)\S*", series.unit) or _is_foreign(series.unit):
        reading.note(f"The values are in {quote(series.unit)}, not requests. Only their shape stands for traffic.")


def _is_foreign(unit: str) -> bool:
    return unit.lower() not in ("", "none", "count", "req", "reqs", "requests") and rate_in(unit) is None


def _ask_for_unit(series: TrafficSeries, reading: TraceReading, problem: str = "") -> InputError:
    as_log = ""
    if not problem and _is_foreign(series.unit):
        problem = f"is in {quote(series.unit)}, which is not traffic. Export a request count or rate, or use its shape"
    elif not problem and cannot_be_traffic(series.name):
        problem = "does not seem to count requests. Export a request count or rate, or use its shape"
        if series.row_word != "point":
            as_log = f" If each row is one request, add {reading.flag('unit', 'request')}."
    return InputError(
        f"{quote(series.name)} {problem or 'does not say whether it is a rate or a count'}. Add "
        f"{reading.flag('unit', 'rate')} for requests a second, {reading.flag('unit', 'count')} for requests in each "
        f"step, or {reading.flag('unit', 'counter')} for a running total.{as_log}"
    )


def _falls_often(series: TrafficSeries) -> bool:
    return int((_moves(series) < 0).sum()) > max(2, len(series.values) / 10)


def _is_fractional(series: TrafficSeries) -> bool:
    values = series.values[series.values > 0]
    return 2 * int((np.abs(values - values.round()) > 1e-6).sum()) > len(values)


def _climbs_in_jumps(series: TrafficSeries) -> bool:
    """Random arrivals that come ten or more to a step almost never leave the next step empty."""
    moves = _moves(series)
    stalls = int(((moves[:-1] >= 10) & (moves[1:] == 0)).sum())
    return stalls > max(2, len(moves) / 25)


def _keeps_climbing(series: TrafficSeries) -> bool:
    """A counter may be reset now and then, and stands still while it is idle or between scrapes."""
    moves = _moves(series)
    rises, falls = int((moves > 0).sum()), int((moves < 0).sum())
    return rises >= _RISES_TO_A_FALL * max(falls, 1) and rises > len(moves) / 5


def _moves(series: TrafficSeries) -> Floats:
    """From each known value to the next."""
    return np.diff(series.values[~np.isnan(series.values)])


def usual_spacing(times: Floats) -> float | None:
    """The step of ordered, distinct `times`, whatever their gaps and jitter. None for a single time."""
    spacings = np.diff(times)
    if not spacings.size:
        return None
    middle = float(np.quantile(spacings, 0.5, method="lower"))
    shortest = float(spacings.min())
    is_sparse = shortest < middle / _GAP and (spacings < shortest * (1 + _JITTER)).mean() >= 0.1
    near = shortest if is_sparse and _are_multiples(spacings, shortest) else middle
    usual = spacings[np.abs(spacings / near - 1) <= _JITTER]
    mean = float(usual.mean())
    is_whole = mean >= 1 and abs(mean - round(mean)) <= np.ptp(usual) / 2
    return float(round(mean)) if is_whole else max(round(mean, 3), limits.SHORTEST_STEP)


def steady_period(times: Floats, span: float) -> float | None:
    """The spacing of `times`, if they keep it too long for chance: four times, or twice and for most of `span`."""
    if len(times) < 3 or (period := usual_spacing(times)) is None or not _are_multiples(np.diff(times), period):
        return None
    kept = int((np.diff(times) < _GAP * period).sum())
    is_lasting = kept >= 4 or (kept >= 2 and len(times) * period >= 0.8 * span)
    return period if is_lasting and kept >= 0.75 * (len(times) - 1) else None


def covers_several_steps(times: Floats, counts: Floats, step: float) -> Mask:
    """For each count but the last, whether the long spacing after it is its own period and not a gap.

    It is if the spacing is kept for long, or if the count stands above all those of one step near it, by about as much.
    """
    spacings, both_known, counts = np.diff(times), ~np.isnan(np.diff(counts)), counts[:-1]
    is_long = spacings > _GAP * step
    short = np.flatnonzero(~is_long & both_known)
    if not is_long.any() or not short.size:
        return is_long & _in_runs(spacings)
    highest = pd.Series(counts[short]).rolling(_NEIGHBOURS, min_periods=1, center=True).max().to_numpy()
    near = highest[np.searchsorted(short, np.arange(len(counts))).clip(max=len(short) - 1)]
    steps, run = spacings / step, _runs(spacings)
    stands_out = (
        (counts >= _TELLING_COUNT) & (counts > near * np.maximum(1.4, 0.4 * steps)) & (counts < near * 2 * steps)
    )
    length = np.bincount(run)[run]
    is_scaled = (np.bincount(run, stands_out)[run] > length / 2) & ((length > 1) | (steps > 3.5))
    return np.asarray(is_long & (is_scaled | (length >= _RUN_LENGTH)))


def _are_gaps(spacings: Floats, step: float) -> Mask:
    return (spacings > _GAP * step) & ~_in_runs(spacings)


def _first_uneven(times: Floats, counts: Floats, step: float) -> int | None:
    """The first row whose bin is of another length than `step`. A gap of any length is not such a row."""
    spacings = np.diff(times)
    off_grid = _off_grid(spacings, step)
    faults = off_grid & ((spacings < _GAP * step) | (off_grid.sum() > max(1, len(spacings) / 10)))
    faults |= covers_several_steps(times, counts, step)
    return int(faults.argmax()) if faults.any() else None


def _are_multiples(spacings: Floats, step: float) -> bool:
    return not _off_grid(spacings, step).any()


def _off_grid(spacings: Floats, step: float) -> Mask:
    steps = spacings / step
    return np.asarray((np.abs(steps - steps.round()) > _JITTER) | (steps < 0.5))


def _runs(spacings: Floats) -> NDArray[np.intp]:
    """A number for each spacing, shared by equal ones on end."""
    return np.cumsum(np.abs(np.diff(spacings, prepend=0)) > 0.01 * spacings, dtype=np.intp)


def _in_runs(spacings: Floats) -> Mask:
    run = _runs(spacings)
    return np.bincount(run)[run] >= _RUN_LENGTH
