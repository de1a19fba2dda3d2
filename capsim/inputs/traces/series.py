"""One series of rates, counts or counter readings, and the rates over time that it stands for."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from capsim.errors import InputError
from capsim.inputs.traces import limits
from capsim.inputs.traces.bins import Bins
from capsim.inputs.traces.meaning import Meaning
from capsim.inputs.traces.reading import Reading, quote, spoken_duration
from capsim.inputs.traces.spacing import are_gaps, first_uneven
from capsim.inputs.traces.trace import clock_edges
from capsim.scenario.curve import Floats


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


def as_bins(series: Series, meaning: Meaning, step: float, reading: Reading) -> Bins:
    """Each value holds from its time until the next, or for one step where a gap follows."""
    if meaning.kind == "counter":
        return _counter_bins(series, step, reading)
    if meaning.kind == "count" and (fault := first_uneven(series.times, series.values, step)) is not None:
        return _summed_counts(series, fault, reading)
    rates = series.values / (step if meaning.kind == "count" else meaning.period)
    before_gap = np.flatnonzero(are_gaps(np.diff(series.times), step))
    edges = np.append(series.times, series.times[-1] + step)
    return Bins(np.insert(edges, before_gap + 1, edges[before_gap] + step), np.insert(rates, before_gap + 1, np.nan))


def _counter_bins(series: Series, step: float, reading: Reading) -> Bins:
    known = ~np.isnan(series.values)
    times, values = series.times[known], series.values[known]
    if len(times) < 2:
        return Bins(np.array([series.times[0], series.times[0] + step]), np.array([np.nan]))
    spacings, was_reset = np.diff(times), np.diff(values) < 0
    rates = np.where(was_reset, values[1:], np.diff(values)) / spacings  # as Prometheus does: a reset starts from 0
    # A sum of counters falls when one of them resets, and what remains of it is not new traffic.
    only_fell = was_reset & (rates > 2 * rates[~was_reset].max(initial=0))
    is_gap = are_gaps(spacings, step)
    if only_fell.any():
        reading.note("A counter fell without starting again from zero, as a sum of counters does; that step is a gap.")
    if (was_reset & ~only_fell).any():
        reading.note("Where a counter was reset, it was taken to start again from zero, so that step may count low.")
    return Bins(times, np.where(only_fell | (is_gap & was_reset), np.nan, rates), estimated=is_gap)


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
