"""What a header, a metric's name, a query or a unit says that its numbers are, and so which are the traffic."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Literal

from capsim.errors import InputError, suggest
from capsim.inputs.traces.reading import TraceReading, quote, quote_all
from capsim.units import parse_duration

_COUNTS = re.compile(r"(?:req|request|hit)counts?|requests|reqs|hits|calls|invocations|arrivals|queries|(?:page)?views")
_RATES = re.compile(r"[rqt]ps|reqps|cps|ops|hz")
_ANY_COUNT = re.compile(r"counts?|cnt")
_ANY_RATE = re.compile(r"(?:req|request|i)?rate(?:\d+[smh])?")
_TRAFFIC = re.compile(
    r"(?:req|request|hit|call|invocation|arrival|view|event|message|record|transaction|doc)s?|query|queries|http|"
    r"traffic|load|total|sum"
)
_MULTIPLES = re.compile(r"k|x?10*00s?|thousands?|millions?|mio|billions?")
_LENGTHS_OF_TIME = re.compile(r"per\w*|\D*\d+(?:[smhdw]|sec|min|hr)|hourly|daily|weekly|monthly|weeks?|months?|years?")
_SUMMARIES = {"avg", "average", "mean", "median", "max", "maximum", "minimum", "peak"}
_RATES_BY_MINUTE = re.compile(r"[rq]pm|reqpm|cpm|opm")
_OTHER_MEASURES = re.compile(
    r"id|ids|uuid|index|unnamed|status|code|port|pid|version|level|ip|user|time|timestamp|latency|duration|elapsed|"
    r"ms|millis|milliseconds|seconds|rt|p\d\d+|bytes?|bits?|size|length|\w*tokens?|errors?|failed|failures?|[45]xx|"
    r"retry|retries|cpu|memory|mem|percent|pct|ratio|replicas?|pods?|hosts?|connections?|active|inflight|flight|"
    r"pending|queued?|bucket|limit|success|concurrent|concurrency|outstanding|progress|cache|"
    r"users|threads|sessions|nodes|instances|\w*utili[sz]ation"
)
_WHOSE_REQUESTS = re.compile(r"users?|pods?|hosts?|replicas?|nodes|instances|ip|port|version|cache|success|status|code")
_OUTCOMES = {"success", "status", "code"}
_PERIODS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day"), 86400),
}
_PER = re.compile(rf"\bper ([1-9]\d{{0,4}})? ?({'|'.join(_PERIODS)})\b")
_LABELS = re.compile(r"\{[^{}]*\}|\b(?:by|without)\s*\([^()]*\)")
_PROMQL_CALL = re.compile(r"\b([a-z_]+)\s*\(")
_KEEPS_THE_UNIT = {"sum", "or", "vector", "round", "clamp_min", "label_replace"}
_TIMED_EVENTS = re.compile(r"(?:_duration|_latency|_seconds|_milliseconds|_ms)+(?=_count\b)")


@dataclass(frozen=True)
class Meaning:
    kind: Literal["rate", "count", "counter"]
    period: float = 1
    """A rate is of requests in this many seconds."""
    is_certain: bool = field(default=False, compare=False)
    """Whether the file says how the values were computed, and does not only name them."""


def choose(
    names: Sequence[str], telling: Sequence[bool], noun: str, reading: TraceReading, foreign: Sequence[bool] = ()
) -> list[int]:
    """The positions that the user asked for; or the only one; or the only one that can be traffic, if it says so.

    `foreign` marks those that are known to be something else, whatever their names.
    """
    if (asked := reading.options.column) is not None:
        if not (found := matching(names, asked)):
            raise _no_such_column(asked, names)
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


def matching(names: Sequence[str], pattern: str) -> list[int]:
    """The positions of the names equal to `pattern`; failing that, in any letter case; then with `*` for anything."""
    exact = " ".join(pattern.split())
    wildcards = re.sub(r"[\[?]", r"[\g<0>]", exact.casefold())
    return (
        [position for position, name in enumerate(names) if name == exact]
        or [position for position, name in enumerate(names) if name.casefold() == exact.casefold()]
        or [position for position, name in enumerate(names) if fnmatchcase(name.casefold(), wildcards)]
    )


def _no_such_column(asked: str, names: Sequence[str]) -> InputError:
    hint = suggest(asked, [name for name in names[:1000] if name.isprintable() and len(name) < 200])
    hint = hint if hint.startswith("Did") else f"It has {quote_all(names)}."
    return InputError(f"has no column or series of numbers named {quote(asked)}. {hint}")


def words_of(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).replace("/", " per ")
    return re.findall(r"[^\W_]+", spaced.lower())


def measures_something_else(name: str) -> bool:
    """Whether `name` speaks of a status, a latency, a size or the like."""
    return bool(_other_measures(name))


def speaks_of_requests(name: str) -> bool:
    """`user_requests` and `status_count` do, although they tell no unit. `failed_requests` and `pod_count` do not."""
    words = words_of(name)
    has_requests = any(map(_COUNTS.fullmatch, words)) or rate_in(name) is not None
    counts_outcomes = any(map(_ANY_COUNT.fullmatch, words)) and not _OUTCOMES.isdisjoint(words)
    return (has_requests or counts_outcomes) and all(map(_WHOSE_REQUESTS.fullmatch, _other_measures(name)))


def cannot_be_traffic(name: str) -> bool:
    return measures_something_else(name) and not speaks_of_requests(name)


def meaning_of(name: str) -> Meaning | None:
    """None unless `name` tells: `rps` and `requests` do, `value` and `error_rate` do not."""
    if measures_something_else(name):
        return None
    bare = _LABELS.sub("", name).strip()
    if re.search(r"\[.*\]\s*\)|^sum\s*\(.*_(?:total|count)\b", bare):
        return _meaning_of_query(bare)
    words = words_of(bare)
    if any(map(_MULTIPLES.fullmatch, _PER.sub("", " ".join(words)).split())):
        return None
    if rate := rate_in(bare):
        return rate
    # `requests_sec` and `hourly_rate` are of some length of time, but do not say how it bears on them.
    is_timed = any(
        word in _PERIODS or (_LENGTHS_OF_TIME.fullmatch(word) and not _ANY_RATE.fullmatch(word)) for word in words
    )
    if any(map(_ANY_RATE.fullmatch, words)):
        return Meaning("rate") if _is_of_traffic(words) and not is_timed else None
    labelled_count = bare.endswith("_count") and ("{" in name or _TIMED_EVENTS.search(bare))
    if bare.lower().endswith("_total") or labelled_count or {"counter", "cumulative"} & set(words):
        return Meaning("counter")
    is_count = any(map(_COUNTS.fullmatch, words)) or (any(map(_ANY_COUNT.fullmatch, words)) and _is_of_traffic(words))
    return Meaning("count") if is_count and not is_timed and not _SUMMARIES & set(words) else None


def rate_in(text: str) -> Meaning | None:
    """The rate that a unit such as `req/s`, `rpm` or `Count/Second` stands for."""
    words = words_of(text)
    if per := _PER.search(" ".join(words)):
        return Meaning("rate", int(per[1] or 1) * _PERIODS[per[2]])
    if any(map(_RATES_BY_MINUTE.fullmatch, words)):
        return Meaning("rate", 60)
    return Meaning("rate") if any(map(_RATES.fullmatch, words)) else None


def _other_measures(name: str) -> list[str]:
    phrase = " ".join(words_of(_TIMED_EVENTS.sub("", _LABELS.sub("", name))))
    return list(filter(_OTHER_MEASURES.fullmatch, _PER.sub("", phrase).split()))


def _is_of_traffic(words: list[str]) -> bool:
    """`count` and `arrival_rate` are; `thread_count` and `bounce_rate` are not."""
    return len(words) == 1 or any(map(_TRAFFIC.fullmatch, words))


def _meaning_of_query(query: str) -> Meaning | None:
    if re.search(r"[*/^%]", query):  # `rate(...) * 60` is no longer by the second
        return None
    functions = set(_PROMQL_CALL.findall(query)) - _KEEPS_THE_UNIT
    if not functions:
        return Meaning("counter")
    if functions <= {"rate", "irate"}:
        return Meaning("rate")
    windows = set(re.findall(r"\[([^\[\]]*)\]", query))
    if functions != {"increase"} or len(windows) != 1:
        return None
    if windows == {"$__interval"}:
        return Meaning("count", is_certain=True)
    try:
        window = parse_duration(windows.pop())
    except ValueError:
        return None
    return Meaning("rate", window) if window else None
