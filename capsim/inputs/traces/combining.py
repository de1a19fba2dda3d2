"""From the chosen series to one trace: each request counted once, summed, binned, and with gaps bridged."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from capsim.errors import InputError
from capsim.inputs.traces import limits
from capsim.inputs.traces.meaning import Meaning, words_of
from capsim.inputs.traces.reading import (
    RESOLUTION,
    Bins,
    Trace,
    TraceReading,
    check_span,
    clock_edges,
    quote,
    quote_all,
    spoken_duration,
)
from capsim.inputs.traces.series import (
    TrafficSeries,
    as_bins,
    covers_several_steps,
    settle_meaning,
    steady_period,
    usual_spacing,
)
from capsim.units import format_duration

_LOOKBACK = 300
"""As in Prometheus, one of several series that is silent for longer than this has stopped."""
_WORDS_FOR_A_TOTAL = {"total", "totals", "subtotal", "all", "sum", "overall", "aggregate", "aggregated", "combined"}
_URL_PATH = re.compile(r'(?<!\w)/[^\s"]*')
_TOTAL_WITHIN = 0.05


def trace_of(chosen: Sequence[TrafficSeries], format: str, reading: TraceReading, *, is_calendar: bool = True) -> Trace:
    filled = [series.in_order(reading) for series in chosen if not np.isnan(series.values).all()]
    if not filled:
        raise InputError(
            f"has no value in {quote_all([series.name for series in chosen])}. Export a time with traffic."
        )
    check_span(min(series.times[0] for series in filled), max(series.times[-1] for series in filled), None, reading)
    filled = list(_counted_once(filled, reading))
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


def _binned(
    filled: Sequence[TrafficSeries], meanings: Sequence[Meaning], reading: TraceReading
) -> tuple[list[Bins], float]:
    """The rates to sum, and the longest step among them."""
    if meanings[0].kind == "count":
        whole = [series.zeros or series for series in filled]
        span = max(series.times[-1] for series in whole) - min(series.times[0] for series in whole)
        filled = _settle_absences(filled, span, reading)
        meanings = [meanings[0]] * len(filled)
        shared = _steps(filled, reading)
        steps = [steady_period(series.times, span) or step for series, step in zip(filled, shared, strict=True)]
    else:
        steps = _steps(filled, reading)
    if max(steps) > 1.5 * min(steps):
        reading.note(f"The series have different steps, and were summed at the longest, {spoken_duration(max(steps))}.")
    return [as_bins(*each, reading) for each in zip(filled, meanings, steps, strict=True)], max(steps)


def _steps(filled: Sequence[TrafficSeries], reading: TraceReading) -> list[float]:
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


def _summed(parts: Sequence[Bins], step: float, reading: TraceReading) -> Bins:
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


def _at_step_asked(bins: Bins, own_step: float, reading: TraceReading) -> Bins:
    step = reading.options.step
    if step is None or abs(step - own_step) < RESOLUTION:
        return bins
    if step < own_step:
        reading.note(f"The values are {format_duration(own_step)} apart, so a shorter step adds no detail.")
    edges = clock_edges(bins.start, bins.end, step, reading)
    edges[0], edges[-1] = bins.start, bins.end
    return bins.resampled(edges)


def _counted_once(chosen: Sequence[TrafficSeries], reading: TraceReading) -> Sequence[TrafficSeries]:
    """The series to sum: all of them, or only the totals if the others add up to these."""
    marks = [sum(word in _WORDS_FOR_A_TOTAL for word in words_of(_URL_PATH.sub("", series.name))) for series in chosen]
    shared = min(marks)  # as in `http_requests_total`, a word in every name sets none apart
    totals = [series for series, mark in zip(chosen, marks, strict=True) if mark > shared]
    parts = [series for series, mark in zip(chosen, marks, strict=True) if mark == shared]
    if not totals:
        return chosen
    whole, rest = (sum(float(np.nansum(series.values)) for series in each) for each in (totals, parts))
    names = quote_all([series.name for series in totals])
    if abs(whole - rest) <= _TOTAL_WITHIN * whole:
        reading.note(f"Read {names} and left out the other series, which add up to the same.")
        return totals
    covered = np.concatenate([series.times[~np.isnan(series.values)] for series in totals])
    first, last = covered.min(), covered.max()
    if whole < sum(np.nansum(part.values[(part.times >= first) & (part.times <= last)]) for part in parts) / 2:
        reading.note(f"Summed {names} with the other series, as too small to be their total.")
        return chosen
    raise InputError(
        f"has a series {quote(totals[0].name)} beside others, so their sum may count requests twice. "
        f"Choose, as in {reading.flag('column', totals[0].name)}."
    )


def _settle_absences(chosen: Sequence[TrafficSeries], span: float, reading: TraceReading) -> list[TrafficSeries]:
    """Series with the same requests, in which whatever is still absent is a gap. `span` is the time they all cover."""
    settled: list[TrafficSeries] = []
    tables: dict[TrafficSeries, list[TrafficSeries]] = {}
    for series in (_without_padding(series, span, reading) for series in chosen):
        if series.zeros is None or _is_coarser(series, series.zeros, span):
            settled.append(series)
        else:
            tables.setdefault(series.zeros, []).append(series)
    for zeros, labels in tables.items():
        settled += _with_zeros(labels, zeros, reading)
    return settled


def _without_padding(series: TrafficSeries, span: float, reading: TraceReading) -> TrafficSeries:
    """Joined to a finer metric, a count has empty cells for the rest of the time that it covers."""
    known = ~np.isnan(series.values)
    if known.all() or known.sum() < 2 or (step := usual_spacing(series.times)) is None:
        return series
    times = series.times[known]
    if (period := steady_period(times, span)) and period > 1.5 * step:
        reading.note(
            f"{quote(series.name)} has a value only every {spoken_duration(period)}, so each was read as the count "
            "for that long."
        )
        return series.taking(np.flatnonzero(known))
    is_covered = np.concatenate([[False], covers_several_steps(times, series.values[known], step), [False]])
    return series.taking(np.flatnonzero(known | ~is_covered[np.cumsum(known)]))


def _is_coarser(series: TrafficSeries, table: TrafficSeries, span: float) -> bool:
    period = steady_period(series.times, span)
    return period is not None and period > 1.5 * (usual_spacing(table.times) or period)


def _with_zeros(labels: Sequence[TrafficSeries], zeros: TrafficSeries, reading: TraceReading) -> list[TrafficSeries]:
    """A query that counts by label has no row for a label with no requests."""
    if all(np.isin(zeros.times, series.times).all() for series in labels):
        return list(labels)
    reading.note("A label with no row at a time when others have one was taken to have no requests then.")
    # Labels with no unknown value are summed at once, or thousands of rare ones would each grow to the full length.
    whole = [series for series in labels if not np.isnan(series.values).any()]
    groups = [[series] for series in labels if np.isnan(series.values).any()] + ([whole] if whole else [])
    if len(groups) * len(zeros.times) > limits.VALUES:
        raise InputError(f"has over {limits.VALUES:,} values with its zeros, the limit. Export fewer labels.")
    return [_added([*group, zeros]) for group in groups]


def _added(group: Sequence[TrafficSeries]) -> TrafficSeries:
    every_time = np.concatenate([series.times for series in group])
    times, first, places = np.unique(every_time, return_index=True, return_inverse=True)
    values = np.bincount(places, np.concatenate([series.values for series in group])).astype(np.float64)
    lines = np.concatenate([series.lines for series in group])[first]
    return replace(group[0], times=times, values=values, lines=lines)
