"""What the spacing of a series' times tells: its step, its gaps, and where it changes resolution."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from capsim.inputs.traces import limits
from capsim.scenario.curve import Floats, Mask

_GAP = 1.5
"""Rows further apart than this many steps have a gap between them."""
_JITTER = 0.2
_RUN = 10
"""This many equal spacings on end are a resolution, not gaps."""
_NEIGHBOURS = 41
_TELLING_COUNT = 20
"""A smaller count may be several times its neighbours by chance."""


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
    return np.asarray(is_long & (is_scaled | (length >= _RUN)))


def are_gaps(spacings: Floats, step: float) -> Mask:
    return (spacings > _GAP * step) & ~_in_runs(spacings)


def first_uneven(times: Floats, counts: Floats, step: float) -> int | None:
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
    return np.bincount(run)[run] >= _RUN
