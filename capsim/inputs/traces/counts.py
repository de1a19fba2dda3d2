"""What an absent count stands for: no requests, a part of a longer period, or a gap."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from capsim.errors import InputError
from capsim.inputs.traces import limits
from capsim.inputs.traces.reading import Reading, quote, spoken_duration
from capsim.inputs.traces.series import Series
from capsim.inputs.traces.spacing import covers_several_steps, steady_period, usual_spacing


def settle_absences(chosen: Sequence[Series], span: float, reading: Reading) -> list[Series]:
    """Series with the same requests, in which whatever is still absent is a gap. `span` is the time they all cover."""
    settled: list[Series] = []
    tables: dict[Series, list[Series]] = {}
    for series in (_without_padding(series, span, reading) for series in chosen):
        if series.zeros is None or _is_coarser(series, series.zeros, span):
            settled.append(series)
        else:
            tables.setdefault(series.zeros, []).append(series)
    for zeros, labels in tables.items():
        settled += _with_zeros(labels, zeros, reading)
    return settled


def _without_padding(series: Series, span: float, reading: Reading) -> Series:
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


def _is_coarser(series: Series, table: Series, span: float) -> bool:
    period = steady_period(series.times, span)
    return period is not None and period > 1.5 * (usual_spacing(table.times) or period)


def _with_zeros(labels: Sequence[Series], zeros: Series, reading: Reading) -> list[Series]:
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


def _added(group: Sequence[Series]) -> Series:
    every_time = np.concatenate([series.times for series in group])
    times, first, places = np.unique(every_time, return_index=True, return_inverse=True)
    values = np.bincount(places, np.concatenate([series.values for series in group])).astype(np.float64)
    lines = np.concatenate([series.lines for series in group])[first]
    return replace(group[0], times=times, values=values, lines=lines)
