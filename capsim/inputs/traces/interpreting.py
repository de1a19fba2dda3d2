"""Whether a series is a rate, a count or a counter: from the file where it tells, otherwise from the user."""

import re

import numpy as np

from capsim.errors import InputError
from capsim.inputs.traces.meaning import Meaning, cannot_be_traffic, rate_in
from capsim.inputs.traces.reading import Reading, quote
from capsim.inputs.traces.series import Series
from capsim.scenario.curve import Floats

_RISES_TO_A_FALL = 7
"""Counts that vary at random rise in 7 of 8 moves about once in 700 tries."""


def settle_meaning(series: Series, reading: Reading) -> Meaning:
    told, asked = series.meaning, reading.options.unit
    if asked == "request":
        raise InputError(f"holds series of values, not one row a request. Leave out {reading.flag('unit', asked)}.")
    if asked is None:
        if told is None:
            raise _ask_for_unit(series, reading)
        if told.kind == "counter" and _falls_often(series):
            raise _ask_for_unit(series, reading, "is named like a counter, but often falls")
        if told.kind == "count" and not told.is_certain:
            if _is_fractional(series):
                raise _ask_for_unit(series, reading, "is named like a count, but holds fractions")
            if _keeps_climbing(series):
                raise _ask_for_unit(series, reading, "is named like a count, but keeps rising like a running total")
        meaning = told
    elif told and told.kind == "counter" and asked == "count" and not _falls_often(series):
        reading.note(f"{quote(series.name)} is a running total, so its increases were taken as the counts.")
        meaning = told
    else:
        meaning = told if told and told.kind == asked else Meaning(asked)
        if told and told.kind != asked:
            reading.note(f"The values were read as a {asked}, as asked, although the file suggests a {told.kind}.")
    _note_doubts(series, meaning, reading)
    return meaning


def _note_doubts(series: Series, meaning: Meaning, reading: Reading) -> None:
    if meaning.kind == "count" and _keeps_climbing(series):
        reading.note(f"The values keep rising. If they are a running total, add {reading.flag('unit', 'counter')}.")
    if meaning.kind == "counter" and _climbs_in_jumps(series):
        reading.note(
            "The counter often stands still and then jumps. If it was read more often than it was scraped, the peak "
            f"is too high: add a step of several scrapes, as in {reading.flag('step', '5m')}."
        )
    if meaning.period != 1:
        reading.note(f"The values are requests in {meaning.period:g} s, and were divided by that.")
    if re.fullmatch(r"[bBp](?:/s|ps)|\w*(?:[bB]ytes|[bB]its)\S*", series.unit) or _is_foreign(series.unit):
        reading.note(f"The values are in {quote(series.unit)}, not requests. Only their shape stands for traffic.")


def _is_foreign(unit: str) -> bool:
    return unit.lower() not in ("", "none", "count", "req", "reqs", "requests") and rate_in(unit) is None


def _ask_for_unit(series: Series, reading: Reading, problem: str = "") -> InputError:
    as_log = ""
    if not problem and _is_foreign(series.unit):
        problem = f"is in {quote(series.unit)}, which is not traffic. Export a request count or rate, or use its shape"
    elif not problem and cannot_be_traffic(series.name):
        problem = "does not seem to count requests. Export a request count or rate, or use its shape"
        if series.row_word != "point":
            as_log = f" If each row is one request, add {reading.flag('unit', 'request')}."
    return InputError(
        f"{quote(series.name)} {problem or 'does not say whether it is a rate or a count'}. Add "
        f"{reading.flag('unit', 'rate')} for requests a second, {reading.flag('unit', 'count')} for requests in each "
        f"step, or {reading.flag('unit', 'counter')} for a running total.{as_log}"
    )


def _falls_often(series: Series) -> bool:
    return int((_moves(series) < 0).sum()) > max(2, len(series.values) / 10)


def _is_fractional(series: Series) -> bool:
    values = series.values[series.values > 0]
    return 2 * int((np.abs(values - values.round()) > 1e-6).sum()) > len(values)


def _climbs_in_jumps(series: Series) -> bool:
    """Random arrivals that come ten or more to a step almost never leave the next step empty."""
    moves = _moves(series)
    stalls = int(((moves[:-1] >= 10) & (moves[1:] == 0)).sum())
    return stalls > max(2, len(moves) / 25)


def _keeps_climbing(series: Series) -> bool:
    """A counter may be reset now and then, and stands still while it is idle or between scrapes."""
    moves = _moves(series)
    rises, falls = int((moves > 0).sum()), int((moves < 0).sum())
    return rises >= _RISES_TO_A_FALL * max(falls, 1) and rises > len(moves) / 5


def _moves(series: Series) -> Floats:
    """From each known value to the next."""
    return np.diff(series.values[~np.isnan(series.values)])
