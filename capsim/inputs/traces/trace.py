"""Recorded traffic, and how its file was understood."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from capsim.errors import InputError
from capsim.inputs.traces import limits
from capsim.inputs.traces.bins import RESOLUTION, Bins
from capsim.inputs.traces.reading import Reading, iso_time, spoken_duration
from capsim.scenario.curve import Floats
from capsim.scenario.load import Unit
from capsim.scenario.stamps import Stamps
from capsim.units import format_duration

_LISTED_GAPS = 100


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


def clock_edges(start: float, end: float, step: float, reading: Reading) -> Floats:
    """The multiples of `step` that enclose `start` to `end`."""
    check_span(start, end, step, reading)
    first, last = np.floor((start + RESOLUTION) / step), np.ceil((end - RESOLUTION) / step)
    return np.arange(first, max(last, first + 1) + 1) * step


def check_span(start: float, end: float, step: float | None, reading: Reading) -> None:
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


def _without_noise(rate: float) -> float:
    return float(f"{rate:.12g}")
