"""What the text of a trigger's query says of its signal. Only a total, or its mean over one range, is simulated."""

import re
from itertools import accumulate

from capsim.units import parse_duration

_QUOTED = r'"(?:\\.|[^"\\])*+"' r"|'[^']*'|`[^`]*`"
_LABELS = rf"\{{(?:{_QUOTED}|[^{{}}])*+\}}"
_GROUPING = r"\b(?i:by|without|on|ignoring|group_left|group_right)\s*\([^()]*\)"
_INERT = re.compile(rf"{_LABELS}|{_QUOTED}|#.*|{_GROUPING}")
_RANGE = re.compile(r"\[\s*((?:\d{1,9}(?:ms|[smhdw])){1,5})\s*(?::[^\]]*)?\]")
_CALL = re.compile(r"\b(\w+)\s*\(")
_SERIES = re.compile(rf"(?<![\w:.])[a-zA-Z_][\w:]*+(?!\s*\()(?:{_LABELS})?")
_DIVISOR = re.compile(r"/\s*(\d+(?:\.\d*)?)(?![\w.])")
_SCALING = re.compile(r"[/^%]|[-+*][\s(]*[\d.]|(?<![\w:])[\d.]+[\s)]*[-+*]")
_OF_A_COUNTER = {"rate", "irate", "increase"}
_HARMLESS = {"sum", "avg_over_time", "vector", "scalar", "round", "ceil", "floor", "label_replace", "or", "and"}
_ACROSS_PODS = {"avg", "max", "min", "quantile", "topk", "bottomk", "count"}


def longest_range(query: str) -> float | None:
    return max(_ranges(query), default=None)


def calls(query: str) -> list[str]:
    return [name.lower() for name in _CALL.findall(_bare(query))]


def is_balanced(query: str) -> bool:
    """
    >>> is_balanced('sum(up{path="("}) # )'), is_balanced("up) or (up"), is_balanced('up{path="}')
    (True, False, False)
    """
    bare = re.sub(f"{_QUOTED}|#.*", "", query)
    depths = list(accumulate(((letter in "([{") - (letter in ")]}") for letter in bare), initial=0))
    return min(depths) == depths[-1] == 0 and not re.search("[\"'`]", bare)


def unsimulated_part(query: str) -> str | None:
    """The first thing in it that changes the timing or the scale of the signal."""
    bare, names, ranges = _bare(query), calls(query), set(_ranges(query))
    if other := next((name for name in names if name not in _HARMLESS | _OF_A_COUNTER), None):
        return f"{other:.40}()" + " across pods" * (other in _ACROSS_PODS)
    if re.search(r"\[[^\[\]]*:", bare):
        return "a subquery"
    if re.search(r"(?i)(?<![\w:])offset\s|@", bare):
        return "a shift in time"
    if len(ranges) > 1 or {"irate"} < _OF_A_COUNTER.intersection(names):
        return "more than one window"
    if "increase" in names:
        if set(map(float, _DIVISOR.findall(bare))) != ranges:
            return "an increase() that is not divided by the seconds of its range"
        bare = _DIVISOR.sub("", bare, count=names.count("increase"))
    return "arithmetic that changes its scale" if _SCALING.search(bare) else None


def plain_total(query: str) -> str:
    """A query of its first series that can be simulated."""
    found = _SERIES.search(re.sub(rf"(?m)^\s*#.*|{_GROUPING}", "", query))
    series = " ".join(found[0].split()) if found else "METRIC"
    if _OF_A_COUNTER.isdisjoint(calls(query)):
        return f"sum({series})"
    return f"sum(rate({series}[{next(iter(_RANGE.findall(_bare(query))), '1m')}]))"


def _bare(query: str) -> str:
    return _INERT.sub(" ", query)


def _ranges(query: str) -> list[float]:
    return list(map(parse_duration, _RANGE.findall(_bare(query))))
