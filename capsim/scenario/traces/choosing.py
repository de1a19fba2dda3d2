"""Which series are the traffic and what their values are: from the file where it tells, otherwise from the user."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from capsim.errors import InputError, suggest
from capsim.scenario.traces.meaning import Meaning, cannot_be_traffic, rate_in
from capsim.scenario.traces.reading import Reading, quote, quote_all
from capsim.scenario.traces.series import Series, resets_in

_RISES_TO_A_FALL = 7
"""Counts that vary at random rise in 7 of 8 moves about once in 700 tries."""


def matching(names: Sequence[str], pattern: str) -> list[int]:
    """The positions of the names equal to `pattern`; failing that, in any letter case; then with `*` for anything."""
    exact = " ".join(pattern.split())
    wildcards = re.sub(r"[\[?]", r"[\g<0>]", exact.casefold())
    return (
        [position for position, name in enumerate(names) if name == exact]
        or [position for position, name in enumerate(names) if name.casefold() == exact.casefold()]
        or [position for position, name in enumerate(names) if fnmatchcase(name.casefold(), wildcards)]
    )


def choose(
    names: Sequence[str], telling: Sequence[bool], noun: str, reading: Reading, foreign: Sequence[bool] = ()
) -> list[int]:
    """The positions that the user asked for; or the only one; or the only one that can be traffic, if it says so.

    `foreign` marks those that are known to be something else, whatever their names.
    """
    if (asked := reading.options.column) is not None:
        if not (found := matching(names, asked)):
            raise no_such_column(asked, names)
        if len(found) > 1 and "*" not in asked:
            raise InputError(
                f"has {len(found)} {noun} named {quote(asked)}. Rename one, or sum them with "
                f"{reading.flag('column', asked + '*')}."
            )
        return found
    if len(names) == 1:
        return [0]
    ruled_out = zip(names, telling, foreign or [False] * len(names), strict=True)
    if sum(telling) == 1 and all(tells or is_other or cannot_be_traffic(name) for name, tells, is_other in ruled_out):
        chosen = list(telling).index(True)
        others = [name for position, name in enumerate(names) if position != chosen]
        reading.note(f"Read {quote(names[chosen])} and left out {quote_all(others)}.")
        return [chosen]
    example = names[list(telling).index(True) if any(telling) else 0]
    raise InputError(
        f"has {len(names):,} {noun} that may be the traffic: {quote_all(names)}. Choose one, as in "
        f"{reading.flag('column', example)}, or sum several with a pattern, as in {reading.flag('column', '*')}."
    )


def no_such_column(asked: str, names: Sequence[str]) -> InputError:
    hint = suggest(asked, [name for name in names[:1000] if name.isprintable() and len(name) < 200])
    hint = hint if hint.startswith("Did") else f"It has {quote_all(names)}."
    return InputError(f"has no column or series of numbers named {quote(asked)}. {hint}")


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
    return resets_in(series.values) > max(2, len(series.values) / 10)


def _is_fractional(series: Series) -> bool:
    values = series.values[series.values > 0]
    return 2 * int((np.abs(values - values.round()) > 1e-6).sum()) > len(values)


def _climbs_in_jumps(series: Series) -> bool:
    """Random arrivals that come ten or more to a step almost never leave the next step empty."""
    moves = np.diff(series.values[~np.isnan(series.values)])
    stalls = int(((moves[:-1] >= 10) & (moves[1:] == 0)).sum())
    return stalls > max(2, len(moves) / 25)


def _keeps_climbing(series: Series) -> bool:
    """A counter may be reset now and then, and stands still while it is idle or between scrapes."""
    moves = np.diff(series.values[~np.isnan(series.values)])
    rises, falls = int((moves > 0).sum()), int((moves < 0).sum())
    return rises >= _RISES_TO_A_FALL * max(falls, 1) and rises > len(moves) / 5
