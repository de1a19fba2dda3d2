"""From the chosen series to one trace: summed, binned, and with gaps bridged."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from capsim.errors import InputError
from capsim.inputs.traces import limits
from capsim.inputs.traces.questions import TraceReading
from capsim.inputs.traces.series import (
    GAP,
    TrafficSeries,
    as_bins,
    by_time,
    check_scrapes,
    settle_meaning,
    usual_spacing,
)
from capsim.inputs.traces.times import step_of_rows
from capsim.inputs.traces.trace import RESOLUTION, Bins, Places, Trace, clock_edges
from capsim.inputs.traces.wording import quote, quote_all, spoken_duration
from capsim.scenario.curve import Floats

_LOOKBACK = 300
"""As in Prometheus, one of several series that is silent for longer than this has stopped."""


def trace_of(chosen: Sequence[TrafficSeries], format: str, reading: TraceReading, *, is_calendar: bool = True) -> Trace:
    if not (filled := [series.in_order(reading) for series in chosen if not np.isnan(series.values).all()]):
        raise InputError(f"has no value in {quote_all([each.name for each in chosen])}. Export a time with traffic.")
    names, known = [series.name for series in filled], [series.known for series in filled]
    times, lines = np.concatenate([each.times for each in known]), np.concatenate([each.lines for each in known])
    (places := Places(times, lines, filled[0].row_word)).check_span(None)
    meanings = [settle_meaning(series, reading) for series in filled]
    if len({meaning.kind for meaning in meanings}) > 1:
        raise InputError(f"the series to sum are not all rates or all counts. Narrow {reading.flag('column', 'NAME')}.")
    if meanings[0].kind == "count":
        filled = _with_zeros([_without_padding(series, reading) for series in filled], reading)
    longest = max((series.times for series in filled), key=len)
    single = f"{quote(names[0])} has a single value, and does not say how long that covers."
    shared = usual_spacing(longest) or step_of_rows(single, reading)
    steps = [_longer_step(series.times, longest) or shared for series in filled]
    places.check_span(reading.options.step or (max(steps) if len(filled) > 1 else None))
    if meanings[0].kind == "counter":
        check_scrapes(max(known, key=lambda series: np.diff(series.values).clip(0).sum()), shared, reading)
    parts = [as_bins(*each, reading) for each in zip(filled, meanings, steps, strict=False)]
    if not (parts := [part for part in parts if not np.isnan(part.rates).all()]):
        raise InputError(f"the counter {quote(names[0])} needs two rising readings to give a rate. Export more.")
    if len(names) > 1:
        reading.note(f"Summed {len(names):,} series: {quote_all(names[:3])}{' and others' * (len(names) > 3)}.")
    if (step := max(steps)) > shared:
        reading.note(f"The series have different steps, and were summed at the longest, {spoken_duration(step)}.")
    whole = parts[0] if len(parts) == 1 else _summed(parts, step, reading)
    observed = whole.trimmed()
    if (unknown := np.ptp(whole.edges) - np.ptp(observed.edges)) > step / 2:
        reading.note(f"Left out {spoken_duration(unknown)} with no values at the start or the end.")
    if reading.options.gaps == "zero":
        places.check_span(step)
        idle = [np.arange(start, end - step / 2, step) for start, end in observed.stretches(np.isnan(observed.rates))]
        observed = observed.resampled(np.unique(np.concatenate([observed.edges, *idle])))
        observed = Bins(observed.edges, np.nan_to_num(observed.rates))
    rates, widths = (each[~np.isnan(observed.rates)] for each in (observed.rates, observed.widths))
    if rates.max() > limits.HIGHEST_RATE:
        raise InputError(f"has a rate over {limits.HIGHEST_RATE:g} a second, the limit. Check the column and its unit.")
    return Trace(
        bins=_at_step_asked(observed, step, reading).bridged(),
        step=reading.options.step or step,
        duration=observed.end - observed.start,
        mean_rps=float(np.average(rates, weights=widths)),
        gaps=observed.stretches(observed.unobserved),
        format=format,
        unit=meanings[0].kind,
        columns=tuple(names),
        rows=len(times),
        places=places,
        is_calendar=is_calendar,
    )


def _longer_step(times: Floats, among: Floats) -> float | None:
    """The step of `times`, if they keep to a longer one than `among` does, and for most of its span."""
    own, usual = usual_spacing(times) or 0, usual_spacing(among) or np.inf
    is_steady = len(times) > 2 and np.diff(times).min() > GAP * usual and (np.diff(times) < GAP * own).mean() >= 0.75
    return own if is_steady and len(times) * own >= 0.8 * np.ptp(among) else None


def _without_padding(series: TrafficSeries, reading: TraceReading) -> TrafficSeries:
    """Joined to a finer metric, a count has empty cells or no rows for the rest of the time that it covers."""
    if not (step := _longer_step(series.known.times, series.times if series.grid is None else series.grid)):
        return series
    reading.note(f"{quote(series.name)} has a value only every {spoken_duration(step)}, which each was taken to cover.")
    return replace(series.known, grid=None)


def _with_zeros(counts: list[TrafficSeries], reading: TraceReading) -> list[TrafficSeries]:
    """A query that counts by label has no row for a label with no requests."""
    grids = [series.grid for series in counts if series.grid is not None]
    if all(series.grid is None or len(series.times) >= len(series.grid) for series in counts):
        return counts
    reading.note("A label with no row at a time when others have one was taken to have no requests then.")
    # Labels with no unknown value are summed at once, or thousands of rare ones would each grow to the full length.
    whole = [series for series in counts if series.grid is not None and not np.isnan(series.values).any()]
    groups = [[series] for series in counts if series.grid is not None and np.isnan(series.values).any()] + [whole]
    if len(groups) * len(grids[0]) > limits.VALUES:
        raise InputError(f"has over {limits.VALUES:,} values with its zeros, the limit. Export fewer labels.")
    found = [series for series in counts if series.grid is None]
    for group in filter(None, groups):
        sums = by_time(group, zeros=grids[0])
        lines = group[0].lines[group[0].times.searchsorted(sums.index).clip(max=len(group[0].lines) - 1)]
        found.append(replace(group[0], times=sums.index.to_numpy(), values=np.asarray(sums, np.float64), lines=lines))
    return found


def _summed(parts: Sequence[Bins], step: float, reading: TraceReading) -> Bins:
    """Pods come and go, so a series adds nothing outside its own life. Where all are silent the sum is unknown."""
    start, end = min(part.start for part in parts), max(part.end for part in parts)
    edges = start + np.arange((size := max(round((end - start) / step), 1)) + 1) * step
    total, (reported, estimated, absent) = np.zeros(size), np.zeros((3, size), dtype=bool)
    for part in (part.trimmed() for part in parts):
        # Less than a step short of either end, it was only scraped at another moment.
        first = 0 if (late := (part.start - start) / step) < 0.99 else min(round(late), size - 1)
        last = size if (end - part.end) / step < 0.99 else min(max(round((part.end - start) / step), first + 1), size)
        on_grid, life = part.resampled(edges[first : last + 1]), slice(first, last)
        if (silent := np.isnan(on_grid.rates)).all():
            continue
        run = np.cumsum(np.diff(silent, prepend=False))
        stopped = silent & (np.bincount(run)[run] * step > max(_LOOKBACK, step))
        total[life] += np.where(stopped, 0, on_grid.bridged().rates)
        reported[life] |= ~silent
        absent |= np.r_[np.ones(first, dtype=bool), stopped, np.ones(size - last, dtype=bool)]
        estimated[life] |= (
            Bins(part.edges, part.unobserved.astype(np.float64)).resampled(on_grid.edges).rates > 0.5
        ) & ~stopped
    if (absent & reported).any():
        reading.note("Some series began late, ended early or paused for over 5m, as pods do, and added nothing then.")
    return Bins(edges, np.where(reported, total, np.nan), estimated)


def _at_step_asked(bins: Bins, own_step: float, reading: TraceReading) -> Bins:
    if (step := reading.options.step) is None or abs(step - own_step) < RESOLUTION:
        return bins
    if step < own_step:
        reading.note(f"The values are {spoken_duration(own_step)} apart, so a shorter step adds no detail.")
    edges = clock_edges(bins.start, bins.end, step)
    edges[0], edges[-1] = bins.start, bins.end
    return bins.resampled(edges)
