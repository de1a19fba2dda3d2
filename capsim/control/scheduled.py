"""Floors by the calendar: windows that open and close on cron expressions, in a time zone."""

from datetime import UTC, datetime, timedelta
from itertools import islice
from math import inf
from typing import Annotated, Self
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from capsim.control import outlook
from capsim.control.policy import Decision, Observation, Policy, Service
from capsim.errors import suggest
from capsim.settings import Count, Duration, Settings

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAY = 86_400
_EXAMPLE = '{start: "0 8 * * 1-5", end: "0 18 * * 1-5", replicas: 8}'


def _first_times(cron: str, count: int) -> list[datetime]:
    return list(islice(CronSim(cron, _EPOCH), count))


def _cron(value: object) -> str:
    fields = value.replace("?", "*").split() if isinstance(value, str) else []  # as KEDA and a CronJob read it
    try:
        if len(fields) == 5 and _first_times(" ".join(fields), 1):
            return " ".join(fields)
        fault = "it never comes" if len(fields) == 5 else "it needs five fields"
    except (CronSimError, ValueError) as error:
        fault = str(error).lower()
    raise ValueError(
        f"{value!r:.60} is not a cron time ({fault}); write minute, hour, day of month, month and day of week, "
        'as in "0 8 * * 1-5" for 08:00 on weekdays'
    )


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        zones = {zone.lower(): zone for zone in sorted(available_timezones())}
        if name.lower() in zones:
            return zones[name.lower()]
        hint = suggest(name[:60], zones.values())
        hint = hint if len(hint) < 80 else "Write one like Europe/Berlin or UTC."
        raise ValueError(f"{name!r:.60} is not a time zone. {hint}") from None
    return name


def _listed(value: object) -> object:
    if not isinstance(value, list | tuple):
        raise ValueError(f"expected a list, as in [{_EXAMPLE}]")
    return value


Cron = Annotated[str, BeforeValidator(_cron)]
Zone = Annotated[str, AfterValidator(_zone)]


class Window(Settings):
    start: Cron
    """When it opens, as five-field cron."""
    end: Cron
    """When it closes."""
    replicas: Annotated[Count, Field(ge=1)]
    """The floor meanwhile."""

    @model_validator(mode="after")
    def _closes(self) -> Self:
        if _first_times(self.start, 50) == _first_times(self.end, 50):
            raise ValueError(f"starts and ends at the same times; write one like {_EXAMPLE}")
        return self


class ScheduledSettings(Settings):
    timezone: Zone = "UTC"
    """The zone of the windows' times."""
    windows: Annotated[tuple[Window, ...], BeforeValidator(_listed)] = ()
    """Of overlapping windows, the highest wins."""
    lead: Duration | None = None
    """How long before each start the floor rises. By default enough for pods to be Ready."""

    @model_validator(mode="after")
    def _has_windows(self) -> Self:
        if not self.windows:
            raise ValueError(f"needs at least one window, as in policies: {{scheduled: {{windows: [{_EXAMPLE}]}}}}")
        return self


class Timetable:
    """One window as time passes. It is open from any start until the next end."""

    def __init__(self, window: Window, zone: ZoneInfo, time: float) -> None:
        self.window, self._zone = window, zone
        self._starts, self._ends = CronSim(window.start, self._local(time)), CronSim(window.end, self._local(time))
        self.next_start, self.next_end = _next_time(self._starts), _next_time(self._ends)
        self.is_open = self._started_last(time)

    def advance(self, time: float) -> None:
        while (change := min(self.next_start, self.next_end)) <= time:
            starts, ends = self.next_start == change, self.next_end == change
            # Both come at once if the clocks skip the whole window, or if one day's end is the next one's start.
            self.is_open = self._started_last(change) if starts and ends else starts
            while self.next_start == change:
                self.next_start = _next_time(self._starts)
            while self.next_end == change:
                self.next_end = _next_time(self._ends)

    def _started_last(self, time: float) -> bool:
        """By the wall clock, on which no two different times fall together."""
        next_minute = self._local(time).replace(tzinfo=None, second=0, microsecond=0) + timedelta(minutes=1)
        start = next(CronSim(self.window.start, next_minute, reverse=True), None)
        end = next(CronSim(self.window.end, next_minute, reverse=True), datetime.min)
        return start is not None and start >= end

    def _local(self, time: float) -> datetime:
        return (_EPOCH + timedelta(seconds=time)).astimezone(self._zone)


def _next_time(times: CronSim) -> float:
    return time.timestamp() if (time := next(times, None)) else inf


class Scheduled(Policy):
    """The highest floor of the windows that are open, and the HPA's own minimum outside them all."""

    settings_model = ScheduledSettings

    def __init__(self, service: Service, settings: ScheduledSettings) -> None:
        super().__init__(service, settings)
        self._settings = settings
        self._timetables: list[Timetable] = []
        self._decision = Decision(None, "no time yet")
        self._time = self._startup = self._stands_until = -inf

    def decide(self, observation: Observation) -> Decision:
        time, startup = self.service.calendar_time(observation.time), outlook.startup(observation)
        if not 0 <= time - self._time < _DAY:  # a clock that jumps is not followed minute by minute
            self._timetables = []
        if time >= self._stands_until or startup != self._startup or not self._timetables:
            self._startup = startup
            self._look_up(time)
        self._time = time
        return self._decision

    def _lead(self, replicas: int) -> float:
        """In the calendar's time."""
        service, lead = self.service, self._settings.lead
        if lead is None:
            starts = max(1, min(replicas, service.max_replicas) - service.min_replicas) if service.ordered_start else 1
            lead = self.interval + service.floor_delay + starts * self._startup
        return lead * service.speedup

    def _look_up(self, time: float) -> None:
        settings = self._settings
        if not self._timetables:
            self._timetables = [Timetable(window, ZoneInfo(settings.timezone), time) for window in settings.windows]
        decisions, changes = [Decision(0, "outside every window")], []
        for timetable in self._timetables:
            timetable.advance(time)
            window, early_start = timetable.window, timetable.next_start - self._lead(timetable.window.replicas)
            if timetable.is_open or early_start <= time:
                where = "in" if timetable.is_open else "ahead of"
                decisions.append(Decision(window.replicas, f"{where} the window '{window.start}' to '{window.end}'"))
            changes += [early_start, timetable.next_start, timetable.next_end]
        self._decision = max(decisions, key=lambda decision: decision.floor or 0)
        self._stands_until = min((change for change in changes if change > time), default=inf)
