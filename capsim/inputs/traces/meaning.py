"""What a header, a metric's name or a query states about its numbers. A name that only hints states nothing."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from capsim.scenario.load import TIME_UNITS
from capsim.units import parse_duration

TIME_WORDS = {"time", "timestamp", "ts", "t", "date", "datetime", "epoch", "unix", "unixtime", "period", "elapsed"}
_OF_A_TIME = {"in", "since", "start", "arrival", "offset", "stamp", "utc", "relative"}

_NOUN = r"(?:http|of|(?:req|request|hit|call|invocation|arrival|view|event|message|record|transaction|doc)s?|query)"
_COUNT = re.compile(rf"(?:{_NOUN} ?)*(?:counts?|cnt)(?: {_NOUN})*")
_RATE = re.compile(rf"(?:{_NOUN} ?)*rate|.* i?rate\d+[smh]")
_REQUESTS = re.compile(
    r"\b(?:requests|reqs|hits|calls|invocations|arrivals|queries|[rqt]p[sm]|(?:status|code) count)\b"
)
_RATE_UNITS = {1: re.compile(r"\b(?:[rqt]ps|reqps|cps|ops|hz)\b"), 60: re.compile(r"\b(?:[rq]pm|reqpm|cpm|opm)\b")}
_PER = re.compile(rf"\bper ([1-9]\d{{0,4}})? ?({'|'.join(TIME_UNITS)})\b")
_SCALED = re.compile(r"\b(?:k|x?10*00s?|thousands?|millions?|mio|billions?|per)\b")
_OTHER_MEASURES = re.compile(
    r"\b(?:ids?|uuid|status|code|port|pid|version|level|ip|users?|time|timestamp|latency|duration|elapsed|"
    r"ms|millis|milliseconds|seconds|rt|p\d\d+|bytes?|bits?|size|length|\w*tokens?|errors?|failed|"
    r"failures?|[45]xx|retry|retries|cpu|memory|mem|percent|pct|ratio|replicas?|pods?|hosts?|connections?|active|"
    r"inflight|flight|pending|queued?|bucket|limit|concurrent|concurrency|threads|sessions|nodes|instances|"
    r"\w*utili[sz]ation)\b|^(?:year|month|week|weekday|day|day of week|hour|minute|second)$"
)
_WHOSE = re.compile(r"\b(?:users?|pods?|hosts?|replicas?|nodes|instances|ip|port|version|status|code)\b")
"""`user_requests` are requests still, and `failed_requests` are not the traffic."""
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


@lru_cache(1 << 15)
def phrase_of(name: str) -> str:
    """`httpRequests/s` as `http requests per s`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).replace("/", " per ").lower()))


def meaning_of(name: str, unit: str = "") -> Meaning | None:
    """`rps`, `count` and `requests_total` state their unit, and `requests` does not. A cell's `unit` outranks them."""
    if unit.lower() not in ("", "req", "reqs", "requests"):
        return rate_in(unit)
    bare, phrase = _LABELS.sub("", name).strip(), _phrase(name)
    if _is_of_something_else(phrase):
        return None
    if re.search(r"\[.*\]\s*\)|^sum\s*\(.*_(?:total|count)\b", bare):
        return _meaning_of_query(bare)
    if _SCALED.search(_PER.sub("", phrase)):
        return None
    if rate := rate_in(bare) or (Meaning("rate") if _RATE.fullmatch(phrase) else None):
        return rate
    is_a_metrics_count = bare.endswith("_count") and ("{" in name or _TIMED_EVENTS.search(bare))
    if bare.lower().endswith("_total") or is_a_metrics_count or re.search(r"\b(?:counter|cumulative)\b", phrase):
        return Meaning("counter")
    return Meaning("count") if _COUNT.fullmatch(phrase) else None


def rate_in(text: str) -> Meaning | None:
    """The rate that a unit such as `req/s`, `rpm` or `Count/Second` stands for."""
    if per := _PER.search(phrase := phrase_of(text)):
        return Meaning("rate", int(per[1] or 1) * TIME_UNITS[per[2]])
    return next((Meaning("rate", period) for period, unit in _RATE_UNITS.items() if unit.search(phrase)), None)


def speaks_of_requests(name: str) -> bool:
    return bool(_REQUESTS.search(_phrase(name)) or meaning_of(name))


def cannot_be_traffic(name: str) -> bool:
    """Whether `name` is that of a status, a latency, a size or the like."""
    phrase = _WHOSE.sub("", _phrase(name)) if speaks_of_requests(name) else _phrase(name)
    return "%" in name or _is_of_something_else(phrase)


def is_named_for_time(name: str) -> bool:
    words = set(phrase_of(name).split()) - _OF_A_TIME
    return bool(words) and words <= TIME_WORDS | {unit for unit in TIME_UNITS if len(words) > 1 or len(unit) > 1}


def _phrase(name: str) -> str:
    return phrase_of(_TIMED_EVENTS.sub("", _LABELS.sub("", name)))


def _is_of_something_else(phrase: str) -> bool:
    return bool(_OTHER_MEASURES.search(_PER.sub("", phrase)))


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
    with suppress(ValueError):
        return Meaning("rate", window) if (window := parse_duration(windows.pop())) else None
    return None
