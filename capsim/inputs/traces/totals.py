"""Keeps a total from being added to its own parts."""

import re
from collections.abc import Sequence

import numpy as np

from capsim.errors import InputError
from capsim.inputs.traces.meaning import words_of
from capsim.inputs.traces.reading import Reading, quote, quote_all
from capsim.inputs.traces.series import Series

_WORDS = {"total", "totals", "subtotal", "all", "sum", "overall", "aggregate", "aggregated", "combined"}
_URL_PATH = re.compile(r'(?<!\w)/[^\s"]*')
_AGREEMENT = 0.05


def counted_once(chosen: Sequence[Series], reading: Reading) -> Sequence[Series]:
    """The series to sum: all of them, or only the totals if the others add up to these."""
    marks = [sum(word in _WORDS for word in words_of(_URL_PATH.sub("", series.name))) for series in chosen]
    shared = min(marks)  # as in `http_requests_total`, a word in every name sets none apart
    totals = [series for series, mark in zip(chosen, marks, strict=True) if mark > shared]
    parts = [series for series, mark in zip(chosen, marks, strict=True) if mark == shared]
    if not totals:
        return chosen
    whole, rest = (sum(float(np.nansum(series.values)) for series in each) for each in (totals, parts))
    names = quote_all([series.name for series in totals])
    if abs(whole - rest) <= _AGREEMENT * whole:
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
