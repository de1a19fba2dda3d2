"""What a reader gives back: a `Trace` of binned rates."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from capsim.errors import InputError
from capsim.inputs.traces import limits
from capsim.inputs.traces.wording import iso_time, spoken_duration
from capsim.scenario.curve import Floats, LoadCurve, Mask
from capsim.scenario.load import Unit
from capsim.scenario.stamps import Stamps
from capsim.units import format_duration

RESOLUTION = 1e-6
"""A float holds a calendar time to about this many seconds, so closer times are the same time."""
_LISTED_GAPS = 100


class Places(NamedTuple):
    """Where times are in the file: those of a series' values, or of a request in each hour of a log."""

    times: Floats
    lines: NDArray[np.int64]
    row_word: str

    def nearest(self, time: float) -> str:
        return f"{self.row_word} {self.lines[np.abs(self.times - time).argmin()]}"

    def check_span(self, step: float | None) -> None:
        first, last = self.times.min(), self.times.max()
        check_span(
            last - first, step, f" The earliest time is on {self.nearest(first)}, the latest on {self.nearest(last)}."
        )


@dataclass(frozen=True, eq=False)
class Bins:
    """`rates[i]` requests a second from `edges[i]` to `edges[i + 1]`. NaN is unknown."""

    edges: Floats
    rates: Floats
    estimated: Mask | None = None
    """The bins that have a rate although something in them was not observed."""

    @property
    def start(self) -> float:
        return float(self.edges[0])

    @property
    def end(self) -> float:
        return float(self.edges[-1])

    @property
    def widths(self) -> Floats:
        return np.diff(self.edges)

    @property
    def centres(self) -> Floats:
        return self.edges[:-1] + self.widths / 2

    def between(self, start: float, end: float) -> Self:
        """The stretch from `start` to `end`. A bin that is cut keeps its rate."""
        inner = self.edges[(self.edges > start + RESOLUTION) & (self.edges < end - RESOLUTION)]
        first = min(int(np.searchsorted(self.edges, start + RESOLUTION, side="right")), len(self.rates)) - 1
        return type(self)(np.concatenate([[start], inner, [end]]), self.rates[first : first + len(inner) + 1])

    @property
    def unobserved(self) -> Mask:
        unknown = np.isnan(self.rates)
        return unknown if self.estimated is None else unknown | self.estimated

    def stretches(self, chosen: Mask) -> Floats:
        """The start and the end of each run of chosen bins, one a row."""
        return self.edges[np.flatnonzero(np.diff(chosen, prepend=False, append=False))].reshape(-1, 2)

    def trimmed(self) -> Self:
        """Without the unknown bins at either end."""
        known = np.flatnonzero(~np.isnan(self.rates))
        first, end = known[0], known[-1] + 1
        return type(self)(self.edges[first : end + 1], self.rates[first:end], self.unobserved[first:end])

    def bridged(self) -> Self:
        """With each unknown bin on the straight line between its known neighbours."""
        known, centres = ~np.isnan(self.rates), self.centres
        return type(self)(self.edges, np.interp(centres, centres[known], self.rates[known]))

    def resampled(self, edges: Floats) -> Self:
        """The mean of what is known within each new bin."""
        cuts = np.union1d(edges, self.edges)
        middles, widths = (cuts[:-1] + cuts[1:]) / 2, np.diff(cuts)
        inside = (middles > max(self.start, edges[0])) & (middles < min(self.end, edges[-1]))
        inside &= widths > 2 * RESOLUTION
        middles, widths = middles[inside], widths[inside]
        rates = self.rates[np.searchsorted(self.edges, middles) - 1]
        known = ~np.isnan(rates)
        target, size = np.searchsorted(edges, middles[known]) - 1, len(edges) - 1
        seconds = np.bincount(target, widths[known], size)
        requests = np.bincount(target, (rates * widths)[known], size)
        return type(self)(edges, requests / np.where(seconds > 0, seconds, np.nan))

    def as_curve(self) -> LoadCurve:
        """Linear between bin centres, and flat in the outer half bins."""
        times = np.concatenate([[self.start], self.centres, [self.end]]) - self.start
        return LoadCurve(times, np.concatenate([self.rates[:1], self.rates, self.rates[-1:]]), epoch=self.start)


@dataclass(frozen=True, eq=False)
class Trace:
    bins: Bins
    """With every gap bridged."""
    step: float
    duration: float
    """For a log, from the first request to the last."""
    mean_rps: float
    """Over the time that is known."""
    gaps: Floats
    """The start and the end of each unknown stretch, one a row."""
    format: str
    unit: Unit
    columns: tuple[str, ...]
    rows: int
    """How many requests or values were read."""
    places: Places
    is_calendar: bool
    """False where the file has no dates, so that times only count from some zero."""
    notes: tuple[str, ...] = ()
    stamps: Stamps | None = None
    """The time of each request in a log, if they were asked for."""
    whole: "Trace | None" = None
    """The trace that this is a stretch of."""

    @property
    def peak_rps(self) -> float:
        return float(self.bins.rates.max())

    @property
    def peak_time(self) -> float:
        return float(self.bins.edges[self.bins.rates.argmax()])

    @property
    def missing(self) -> float:
        """Seconds that are unknown."""
        return float(np.diff(self.gaps).sum())

    @property
    def is_observed(self) -> NDArray[np.bool_]:
        """For each bin, whether no gap touches it."""
        return self.missing_in(self.bins.edges) <= 2 * RESOLUTION

    def missing_in(self, edges: Floats) -> Floats:
        """The unknown seconds between each two `edges`."""
        so_far = np.repeat(np.append(0, np.cumsum(np.diff(self.gaps))), 2)[1:-1]
        return np.diff(np.interp(edges, self.gaps.ravel(), so_far) if len(self.gaps) else 0 * edges)

    def between(self, start: float, end: float) -> Self:
        if (start, end) == (self.bins.start, self.bins.end):
            return self
        gaps = self.gaps.clip(start, end)
        part = replace(
            self, bins=self.bins.between(start, end), duration=end - start, gaps=gaps[np.diff(gaps)[:, 0] > 0]
        )
        weights = part.bins.widths * (part.is_observed if part.is_observed.any() else 1)
        mean = float(np.average(part.bins.rates, weights=weights))
        values = int(((self.places.times >= start) & (self.places.times < end)).sum())
        return replace(
            part, whole=self, mean_rps=mean, rows=round(mean * part.duration) if self.unit == "request" else values
        )

    def when(self, time: float) -> str:
        """A time in the trace, in the form that `load.start` takes."""
        return iso_time(time) if self.is_calendar else format_duration(round(time - (self.whole or self).bins.start, 3))

    def as_data(self) -> dict[str, Any]:
        return {
            "format": self.format,
            "columns": list(self.columns),
            "unit": self.unit,
            "rows": self.rows,
            "start": self.when(self.bins.start),
            "duration_s": round(self.duration, 6),
            "step_s": self.step,
            "mean_rps": _without_noise(self.mean_rps),
            "peak_rps": _without_noise(self.peak_rps),
            "peak_at": self.when(self.peak_time),
            "gaps": len(self.gaps),
            "missing_s": round(self.missing, 6),
            "gap_list": [
                {"start": self.when(start), "duration_s": round(end - start, 6)}
                for start, end in self.gaps[:_LISTED_GAPS].tolist()
            ],
            "notes": list(self.notes),
        }


def check_span(span: float, step: float | None, remark: str = "") -> None:
    fix = f"{remark} Correct or remove any stray time"
    if span > limits.SPAN_YEARS * 366 * 86400:
        raise InputError(f"spans {span / 86400 / 365.25:,.0f} years; the limit is {limits.SPAN_YEARS}.{fix}.")
    if step and span / step > limits.BINS:
        bins = f"{spoken_duration(span)} in steps of {format_duration(step)} is over {limits.BINS:,} bins"
        raise InputError(f"{bins}, the limit.{fix}, or choose a longer step.")


def clock_edges(start: float, end: float, step: float) -> Floats:
    """The multiples of `step` that enclose `start` to `end`."""
    check_span(end - start, step)
    first, last = np.floor((start + RESOLUTION) / step), np.ceil((end - RESOLUTION) / step)
    return np.arange(first, max(last, first + 1) + 1) * step


def _without_noise(rate: float) -> float:
    return float(f"{rate:.12g}")
