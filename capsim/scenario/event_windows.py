"""The cron windows that cover a load's known events, for `scheduled` or a cron trigger."""

import math
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from capsim.scenario.curve import LoadCurve
from capsim.scenario.model import Scenario

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class EventWindows(NamedTuple):
    timezone: str
    windows: list[dict[str, str]]
    """The `start` and `end` of each of `curve.events`. Cron has no year, so they come again in the next one."""


def event_windows(scenario: Scenario, curve: LoadCurve, lead: float = 0) -> EventWindows:
    """In whole minutes, rounded outwards. Each opens `lead` early, in seconds of the run, as a pod's start-up is."""

    def minutes(time: float) -> float:
        return round(curve.epoch + time * scenario.load.speedup, 3) / 60

    edges = [(math.floor(minutes(start - lead)), math.ceil(minutes(end))) for start, end in curve.events]
    stated = (scenario.load.timezone or "UTC").lower()
    zone = next((name for name in available_timezones() if name.lower() == stated), "UTC")
    if any(_local(minute, zone).fold for pair in edges for minute in pair):
        zone = "UTC"  # cron cannot name the second pass of an hour that the clock repeats
    return EventWindows(zone, [{"start": _cron(start, zone), "end": _cron(end, zone)} for start, end in edges])


def _local(minute: int, zone: str) -> datetime:
    return (_EPOCH + timedelta(minutes=minute)).astimezone(ZoneInfo(zone))


def _cron(minute: int, zone: str) -> str:
    time = _local(minute, zone)
    return f"{time.minute} {time.hour} {time.day} {time.month} *"
