"""What every reader is handed, a `TraceReading`, and what it gives back, a `Trace` of binned rates."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from capsim.errors import InputError, first_few
from capsim.inputs.traces import limits
from capsim.scenario.curve import Floats, LoadCurve, Mask
from capsim.scenario.load import TraceOptions, Unit
from capsim.scenario.stamps import Stamps
from capsim.units import format_duration

_LONGEST_QUOTE = 80
_LONGEST_LIST = 12
RESOLUTION = 1e-6
"""A float holds a calendar time to about this many seconds, so closer times are the same time."""
_LISTED_GAPS = 100


@dataclass(frozen=True)
class TraceReading:
    options: TraceOptions
    in_scenario: bool = False
    """Whether options arrive as `--set load.KEY=VALUE` and not as flags of their own."""
    notes: list[str] = field(default_factory=list)
    keeps_stamps: bool = False
    """Whether a request log's times are wanted, beside its bins."""

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    def without(self, option: str) -> Self:
        """As if the user had not given `option`. Notes still go to the same place."""
        return replace(self, options=self.options.changed(**{option: None}))

    def flag(self, key: str, value: str) -> str:
        """What the user types to set an option."""
        typed = shlex.quote(value) if value.isprintable() and len(value) <= 2 * _LONGEST_QUOTE else "NAME"
        return f"--set load.{key}={typed}" if self.in_scenario else f"--{key.replace('_', '-')} {typed}"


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
    is_calendar: bool
    """False where the file has no dates, so that times only count from some zero."""
    notes: tuple[str, ...] = ()
    stamps: Stamps | None = None
    """The time of each request in a log, if they were asked for."""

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
        begun = np.searchsorted(self.gaps[:, 0], self.bins.edges[1:] - RESOLUTION)
        ended = np.searchsorted(self.gaps[:, 1], self.bins.edges[:-1] + RESOLUTION)
        return np.asarray(begun <= ended)

    def when(self, time: float) -> str:
        """A time in the trace, in the form that `load.start` takes."""
        return iso_time(time) if self.is_calendar else format_duration(round(time - self.bins.start, 3))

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


def check_step(reading: TraceReading) -> None:
    if reading.options.step is not None and not limits.SHORTEST_STEP <= reading.options.step <= limits.LONGEST_STEP:
        raise InputError(f"A step is from 1ms to 366d. Choose one such as {reading.flag('step', '1m')}.")


def with_notes(trace: Trace, reading: TraceReading) -> Trace:
    if len(trace.gaps):
        start, end = max(trace.gaps.tolist(), key=lambda gap: gap[1] - gap[0])
        reading.note(
            f"Bridged {counted(len(trace.gaps), 'gap')}, {spoken_duration(trace.missing)} in all "
            f"({100 * trace.missing / trace.duration:.3g} % of the trace). The longest is "
            f"{spoken_duration(end - start)}, from {trace.when(start)}."
        )
    return replace(trace, notes=tuple(reading.notes))


def clock_edges(start: float, end: float, step: float, reading: TraceReading) -> Floats:
    """The multiples of `step` that enclose `start` to `end`."""
    check_span(start, end, step, reading)
    first, last = np.floor((start + RESOLUTION) / step), np.ceil((end - RESOLUTION) / step)
    return np.arange(first, max(last, first + 1) + 1) * step


def check_span(start: float, end: float, step: float | None, reading: TraceReading) -> None:
    if end - start > limits.SPAN_YEARS * 366 * 86400:
        raise InputError(
            f"spans {(end - start) / 86400 / 365.25:,.0f} years; the limit is {limits.SPAN_YEARS}. "
            "Look for a stray time among the first and the last, or for a step that is too long."
        )
    if step and (end - start) / step > limits.BINS:
        raise InputError(
            f"{spoken_duration(end - start)} in steps of {format_duration(step)} is over {limits.BINS:,} bins, the "
            f"limit. Look for a stray time, or choose a longer step, as in {reading.flag('step', '5m')}."
        )


def quote(text: str) -> str:
    """A user's text, cut short and with control characters escaped."""
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")


def quote_all(texts: Sequence[str]) -> str:
    return first_few([quote(text) for text in texts], _LONGEST_LIST)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def iso_time(seconds: float) -> str:
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=round(seconds * 1000))
    return moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds").replace("+00:00", "Z")


def spoken_duration(seconds: float) -> str:
    """Three digits or so, for reading and not for reading back."""
    for length, unit in ((86400, "d"), (3600, "h"), (60, "m")):
        if seconds >= 2 * length or seconds == length:
            return f"{round(seconds / length, 1):g}{unit}"
    return f"{seconds:.3g}s"


def _without_noise(rate: float) -> float:
    return float(f"{rate:.12g}")
