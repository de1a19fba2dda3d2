"""One series of rates, counts or counter readings, and the rates over time that it stands for."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from capsim.errors import InputError
from capsim.scenario.curve import Floats
from capsim.scenario.traces import limits
from capsim.scenario.traces.bins import Bins
from capsim.scenario.traces.meaning import Meaning
from capsim.scenario.traces.reading import Reading, quote, spoken_duration
from capsim.scenario.traces.trace import clock_edges

_GAP = 1.5
"""Rows further apart than this many steps have a gap between them."""
_JITTER = 0.2
_RUN = 10
"""This many equal spacings on end are a resolution, not gaps."""
_NEIGHBOURS = 41
_TELLING_COUNT = 20
"""A smaller count may be several times its neighbours by chance."""


@dataclass(frozen=True, eq=False)
class Series:
    name: str
    times: Floats
    values: Floats
    lines: NDArray[np.int64]
    """Where each value is in the file."""
    row_word: str
    meaning: Meaning | None
    """What the file says the values are."""
    unit: str = ""
    zeros: "Series | None" = None
    """In a table with one row for each time and label, a zero at every time for which some label has a value."""

    def where(self, position: int | np.intp) -> str:
        return f"{self.row_word} {self.lines[position]}"

    def taking(self, positions: NDArray[np.intp]) -> Self:
        return replace(self, times=self.times[positions], values=self.values[positions], lines=self.lines[positions])

    def in_order(self, reading: Reading) -> Self:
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


def covers_several_steps(times: Floats, counts: Floats, step: float) -> NDArray[np.bool_]:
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
    return np.asarray(is_long & (is_scaled | (length >= _RUN)))


def as_bins(series: Series, meaning: Meaning, step: float, reading: Reading) -> Bins:
    """Each value holds from its time until the next, or for one step where a gap follows."""
    if meaning.kind == "counter":
        return _counter_bins(series, step, reading)
    if meaning.kind == "count" and (fault := _uneven_at(series, step)) is not None:
        return _summed_counts(series, fault, reading)
    rates = series.values / (step if meaning.kind == "count" else meaning.period)
    spacings = np.diff(series.times)
    before_gap = np.flatnonzero((spacings > _GAP * step) & ~_in_runs(spacings))
    edges = np.append(series.times, series.times[-1] + step)
    return Bins(np.insert(edges, before_gap + 1, edges[before_gap] + step), np.insert(rates, before_gap + 1, np.nan))


def resets_in(values: Floats) -> int:
    return int((np.diff(values[~np.isnan(values)]) < 0).sum())


def _counter_bins(series: Series, step: float, reading: Reading) -> Bins:
    known = ~np.isnan(series.values)
    times, values = series.times[known], series.values[known]
    if len(times) < 2:
        return Bins(np.array([series.times[0], series.times[0] + step]), np.array([np.nan]))
    spacings, was_reset = np.diff(times), np.diff(values) < 0
    rates = np.where(was_reset, values[1:], np.diff(values)) / spacings  # as Prometheus does: a reset starts from 0
    # A sum of counters falls when one of them resets, and what remains of it is not new traffic.
    only_fell = was_reset & (rates > 2 * rates[~was_reset].max(initial=0))
    is_gap = (spacings > _GAP * step) & ~_in_runs(spacings)
    if only_fell.any():
        reading.note("A counter fell without starting again from zero, as a sum of counters does; that step is a gap.")
    if (was_reset & ~only_fell).any():
        reading.note("Where a counter was reset, it was taken to start again from zero, so that step may count low.")
    return Bins(times, np.where(only_fell | (is_gap & was_reset), np.nan, rates), estimated=is_gap)


def _are_multiples(spacings: Floats, step: float) -> bool:
    return not _off_grid(spacings, step).any()


def _off_grid(spacings: Floats, step: float) -> NDArray[np.bool_]:
    steps = spacings / step
    return np.asarray((np.abs(steps - steps.round()) > _JITTER) | (steps < 0.5))


def _runs(spacings: Floats) -> NDArray[np.intp]:
    """A number for each spacing, shared by equal ones on end."""
    return np.cumsum(np.abs(np.diff(spacings, prepend=0)) > 0.01 * spacings, dtype=np.intp)


def _in_runs(spacings: Floats) -> NDArray[np.bool_]:
    run = _runs(spacings)
    return np.bincount(run)[run] >= _RUN


def _uneven_at(series: Series, step: float) -> int | None:
    """The first row whose bin is of another length than `step`. A gap of any length is not such a row."""
    spacings = np.diff(series.times)
    off_grid = _off_grid(spacings, step)
    faults = off_grid & ((spacings < _GAP * step) | (off_grid.sum() > max(1, len(spacings) / 10)))
    faults |= covers_several_steps(series.times, series.values, step)
    return int(faults.argmax()) if faults.any() else None


def _summed_counts(series: Series, fault: int, reading: Reading) -> Bins:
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
