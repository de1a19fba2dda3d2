"""Which of several series are the traffic, and whether one of them is the total of the others."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from capsim.errors import InputError, suggest
from capsim.inputs.traces.meaning import cannot_be_traffic, phrase_of, speaks_of_requests
from capsim.inputs.traces.questions import Question, TraceReading, answers
from capsim.inputs.traces.series import TrafficSeries, by_time
from capsim.inputs.traces.wording import quote, quote_all

_AND = " + "
_LISTED = 6
_TOTAL = re.compile(r"(?:grand |sub ?)?(?:totals?|all|sum|overall|aggregated?|combined)(?: \w+)?|empty|null|classes")
_STATUS_OR_METHOD = re.compile(r"[1-5](?:\d\d|xx)|GET|POST|PUT|HEAD|DELETE|PATCH|OPTIONS", re.IGNORECASE)


def matching(names: Sequence[str], asked: str) -> list[int]:
    """The positions of the names equal to `asked`; failing that, in any letter case; then with `*` and `a + b`."""
    exact = " ".join(asked.split())
    patterns = [re.sub(r"[\[?]", r"[\g<0>]", part) for part in exact.casefold().split(_AND)]
    found = [[at for at, name in enumerate(names) if fnmatchcase(name.casefold(), each)] for each in patterns]
    return (
        [at for at, name in enumerate(names) if name == exact]
        or [at for at, name in enumerate(names) if name.casefold() == exact.casefold()]
        or (sorted({at for each in found for at in each}) if all(found) else [])
    )


def choose(names: Sequence[str], asked: str | None, reading: TraceReading, others: Sequence[int] = ()) -> list[int]:
    """Those asked for; or the only one; or the only one that can be traffic, if it speaks of requests.

    `others` are known to be something else, whatever their names.
    """
    if asked is not None:
        if not (found := matching(names, asked)):
            hint = suggest(asked, [name for name in names[:1000] if name.isprintable() and len(name) < 200])
            hint = hint if hint.startswith("Did") else f"It has {quote_all(names)}."
            raise InputError(f"has no column or series of numbers named {quote(asked)}. {hint}")
        if len(found) > 1 and "*" not in asked and _AND not in asked:
            raise InputError(f"has {len(found)} series named {quote(asked)}. Rename one, or add * to sum them.")
        return found
    left = [name for at, name in enumerate(names) if at not in others and not cannot_be_traffic(name)]
    if len(names) > 1 and not (len(left) == 1 and speaks_of_requests(left[0])):
        raise which_of(left, names)
    if len(names) > 1:
        reading.note(f"Read {quote(left[0])} and left out {quote_all([name for name in names if name != left[0]])}.")
    return [names.index(left[0]) if len(names) > 1 else 0]


def which_of(likely: Sequence[str], names: Sequence[str]) -> Question:
    offered = likely if len(likely) > 1 else [*likely, *(name for name in names if name not in likely)]
    meanings = dict.fromkeys(offered[:_LISTED], "that alone")
    is_summable = len(likely) > 1 and len(likely) in (len(names), *range(4 * _LISTED))
    meanings |= {"*" if len(likely) == len(names) else _AND.join(likely): "their sum"} if is_summable else {}
    return Question(f"The traffic may be in {quote_all(offered)}.", answers("column", **meanings), "column")


def is_part(key: str, value: str) -> bool:
    """Whether a label marks requests that no other value of it counts: those of a pod, a status or a method."""
    is_pod = (
        key.lower() in ("pod", "instance")
        and value == value.lower()
        and not _TOTAL.fullmatch(phrase_of(value) or "all")
    )
    return is_pod or bool(_STATUS_OR_METHOD.fullmatch(value))


def without_totals(found: list[TrafficSeries], reading: TraceReading) -> list[TrafficSeries]:
    """The series to sum. Where those of one label add up to the same as all the others, only those."""
    asked = reading.options.column or "*"
    keys = dict.fromkeys(key for series in found for key in series.labels)
    for key in () if _AND in asked and "*" in asked else keys:  # `a + *` says that `a` is a part
        groups: dict[str, list[TrafficSeries]] = {}
        has_codes = any(series.labels.get(key, "").isdecimal() for series in found)
        for series in found:
            value = series.labels.get(key, "")
            groups.setdefault("classes" if has_codes and value[1:].lower() == "xx" else value, []).append(series)
        highest = {value: sum(np.nanmax(each.values, initial=0) for each in own) for value, own in groups.items()}
        named = [value for value in groups if not value.startswith("/") and _TOTAL.fullmatch(phrase_of(value))]
        sums = {value: sum(np.nansum(each.values) for each in own) for value, own in groups.items()}
        suspects = [*named[:3], max(groups, key=sums.__getitem__), max(groups, key=highest.__getitem__)]
        for value in dict.fromkeys(suspects if len(groups) > 1 else ()):
            own, rest = groups[value], [series for other in groups if other != value for series in groups[other]]
            is_total = _is_total(own, rest, len(groups) - 1, value in named, is_part(key, value))
            if is_total:
                reading.note(f"Read {quote(value)} and left out the other series, which add up to the same.")
                found = own
                break
            if is_total is None and _AND not in asked:
                alone = _AND.join(series.name for series in own) if len(own) < 4 * _LISTED else f"*{value}*"
                choices = answers("column", **{alone: "it is their total", own[0].name + _AND + asked: "it is a part"})
                raise Question(f"{quote(alone)} may be the total of the other series.", choices, "column")
    return found


def _is_total(
    group: list[TrafficSeries], rest: list[TrafficSeries], others: int, is_named: bool, part: bool
) -> bool | None:
    """Only its values make it one, and only beyond doubt. None where they or its name leave doubt."""
    whole, parts = by_time([series.known for series in group]), by_time([series.known for series in rest])
    own, summed = (each.to_numpy() for each in whole.align(parts, join="inner"))
    is_equal, follows = own.any() and np.allclose(own, summed, rtol=1e-6), others > 1 and len(set(own)) > 2
    if part or not own.any():
        return None if is_equal and follows else False
    if is_equal and len(own) == len(parts) and (follows or is_named):
        return True
    # Rounding moves each value, but hardly their sum.
    is_near = others > 1 and abs(sum(own - summed)) <= 0.02 * sum(own) and sum(abs(own - summed)) <= 0.15 * sum(own)
    return None if is_equal or is_near or (is_named and sum(own) >= sum(summed) / 2) else False
