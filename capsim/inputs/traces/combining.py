"""From the chosen series to one trace: summed, binned at the step asked for, and with its gaps bridged."""

from collections.abc import Sequence

import numpy as np

from capsim.errors import InputError
from capsim.inputs.traces import limits
from capsim.inputs.traces.bins import RESOLUTION, Bins
from capsim.inputs.traces.counts import settle_absences
from capsim.inputs.traces.interpreting import settle_meaning
from capsim.inputs.traces.meaning import Meaning
from capsim.inputs.traces.reading import Reading, quote, quote_all, spoken_duration
from capsim.inputs.traces.series import Series, as_bins
from capsim.inputs.traces.spacing import steady_period, usual_spacing
from capsim.inputs.traces.totals import counted_once
from capsim.inputs.traces.trace import Trace, check_span, clock_edges
from capsim.units import format_duration

_LOOKBACK = 300
"""As in Prometheus, one of several series that is silent for longer than this has stopped."""


def trace_of(chosen: Sequence[Series], format: str, reading: Reading, *, is_calendar: bool = True) -> Trace:
    filled = [series.in_order(reading) for series in chosen if not np.isnan(series.values).all()]
    if not filled:
        raise InputError(
            f"has no value in {quote_all([series.name for series in chosen])}. Export a time with traffic."
        )
    check_span(min(series.times[0] for series in filled), max(series.times[-1] for series in filled), None, reading)
    filled = list(counted_once(filled, reading))
    meanings = [settle_meaning(series, reading) for series in filled]
    if len({meaning.kind for meaning in meanings}) > 1:
        raise InputError(f"the series to sum are not all rates or all counts. Narrow {reading.flag('column', 'NAME')}.")
    parts, step = _binned(filled, meanings, reading)
    if not (parts := [part for part in parts if not np.isnan(part.rates).all()]):
        raise InputError(f"the counter {quote(filled[0].name)} needs two rising readings to give a rate. Export more.")
    if len(filled) > 1:
        reading.note(
            f"Summed {len(filled):,} series: {quote_all([series.name for series in filled[:3]])}"
            + (" and others." if len(filled) > 3 else ".")
        )
    whole = parts[0] if len(parts) == 1 else _summed(parts, step, reading)
    observed = whole.trimmed()
    if (unknown := (whole.end - whole.start) - (observed.end - observed.start)) > step / 2:
        reading.note(f"Left out {spoken_duration(unknown)} with no values at the start or the end.")
    check_span(observed.start, observed.end, None, reading)
    known = ~np.isnan(observed.rates)
    if observed.rates[known].max() > limits.HIGHEST_RATE:
        raise InputError(f"has a rate over {limits.HIGHEST_RATE:g} a second, the limit. Check the column and its unit.")
    return Trace(
        bins=_at_step_asked(observed, step, reading).bridged(),
        step=reading.options.step or step,
        duration=observed.end - observed.start,
        mean_rps=float(np.average(observed.rates[known], weights=observed.widths[known])),
        gaps=observed.stretches(observed.unobserved),
        format=format,
        unit=meanings[0].kind,
        columns=tuple(series.name for series in filled),
        rows=sum(int((~np.isnan(series.values)).sum()) for series in filled),
        is_calendar=is_calendar,
    )


def _binned(filled: Sequence[Series], meanings: Sequence[Meaning], reading: Reading) -> tuple[list[Bins], float]:
    """The rates to sum, and the longest step among them."""
    if meanings[0].kind == "count":
        whole = [series.zeros or series for series in filled]
        span = max(series.times[-1] for series in whole) - min(series.times[0] for series in whole)
        filled = settle_absences(filled, span, reading)
        meanings = [meanings[0]] * len(filled)
        shared = _steps(filled, reading)
        steps = [steady_period(series.times, span) or step for series, step in zip(filled, shared, strict=True)]
    else:
        steps = _steps(filled, reading)
    if max(steps) > 1.5 * min(steps):
        reading.note(f"The series have different steps, and were summed at the longest, {spoken_duration(max(steps))}.")
    return [as_bins(*each, reading) for each in zip(filled, meanings, steps, strict=True)], max(steps)


def _steps(filled: Sequence[Series], reading: Reading) -> list[float]:
    """Each series' step. Series on one grid share its step, however few values some of them have."""
    own = [usual_spacing(series.times) for series in filled]
    longest = max(range(len(filled)), key=lambda position: len(filled[position].times))
    shared = own[longest] or reading.options.step
    if shared is None:
        raise InputError(
            f"{quote(filled[0].name)} has a single value, so the time that it covers is unknown. Export a longer "
            f"time, or give its period, as in {reading.flag('step', '5m')}."
        )
    is_steady = [len(series.times) > 10 and np.ptp(np.diff(series.times)) < shared / 2 for series in filled]
    return [step if step and steady else shared for step, steady in zip(own, is_steady, strict=True)]


def _summed(parts: Sequence[Bins], step: float, reading: Reading) -> Bins:
    """Pods come and go, so a series adds nothing outside its own life. Where all are silent the sum is unknown."""
    start, end = min(part.start for part in parts), max(part.end for part in parts)
    check_span(start, end, step, reading)
    size = max(round((end - start) / step), 1)
    edges = start + np.arange(size + 1) * step
    total, reported, estimated = np.zeros(size), np.zeros(size, dtype=bool), np.zeros(size, dtype=bool)
    paused = np.zeros(size, dtype=bool)
    short_lived = 0
    for part in (part.trimmed() for part in parts):
        life = _life(part, start, end, step, size)
        own_edges = edges[life.start : life.stop + 1]
        on_grid = part.resampled(own_edges)
        silent = np.isnan(on_grid.rates)
        if silent.all():
            continue
        run = np.cumsum(np.diff(silent, prepend=False))
        stopped = silent & (np.bincount(run)[run] * step > max(_LOOKBACK, step))
        total[life] += np.where(stopped, 0, on_grid.bridged().rates)
        short_lived += len(silent) < size
        reported[life] |= ~silent
        paused[life] |= stopped
        estimated[life] |= (
            Bins(part.edges, part.unobserved.astype(np.float64)).resampled(own_edges).rates > 0.5
        ) & ~stopped
    if short_lived:
        reading.note(f"{short_lived:,} of the series began late or ended early, as pods do, and added nothing then.")
    if (paused & reported).any():
        reading.note("A series that was silent for over 5m while others reported was taken to have no traffic then.")
    return Bins(edges, np.where(reported, total, np.nan), estimated)


def _life(part: Bins, start: float, end: float, step: float, size: int) -> slice:
    """The steps that a series spans. Less than a step short of either end, it was only scraped at another moment."""
    late, early = (part.start - start) / step, (end - part.end) / step
    first = 0 if late < 0.99 else min(round(late), size - 1)
    return slice(first, size if early < 0.99 else min(max(round((part.end - start) / step), first + 1), size))


def _at_step_asked(bins: Bins, own_step: float, reading: Reading) -> Bins:
    step = reading.options.step
    if step is None or abs(step - own_step) < RESOLUTION:
        return bins
    if step < own_step:
        reading.note(f"The values are {format_duration(own_step)} apart, so a shorter step adds no detail.")
    edges = clock_edges(bins.start, bins.end, step, reading)
    edges[0], edges[-1] = bins.start, bins.end
    return bins.resampled(edges)
