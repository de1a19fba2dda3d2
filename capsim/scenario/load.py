"""The `load` section: traffic, as stages or as a trace."""

import re
from contextlib import suppress
from datetime import date, time
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from capsim.settings import Duration, Number, PositiveDuration, Settings
from capsim.units import parse_duration

BUILTIN_FOLDER = Path(__file__).parent / "builtin"
BUILTIN_PREFIX = "builtin:"

MAX_RATE = 1e9
Rate = Annotated[Number, Field(ge=0, le=MAX_RATE)]
Arrivals = Literal["even", "poisson", "logged"]
Unit = Literal["rate", "count", "counter", "request"]
DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]
Gaps = Literal["zero", "bridge"]
SPREADSHEET = "spreadsheet"
"""The time unit of a spreadsheet's dates: days since the end of 1899."""
TIME_UNITS = {
    **dict.fromkeys(("ns", "nanos", "nanoseconds"), 1e-9),
    **dict.fromkeys(("us", "µs", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ms", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86400.0),
}


def builtin_scenarios() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUILTIN_FOLDER.glob("*.yaml"))}


def _as_typed(value: object) -> object:
    """YAML reads `200` as a number, and Python code may give a date."""
    return str(value) if isinstance(value, date | int | float) and not isinstance(value, bool) else value


def seconds_in(time_unit: str) -> float:
    return TIME_UNITS.get(time_unit) or parse_duration(time_unit)


def _check_time_unit(text: str) -> str:
    with suppress(ValueError):
        if text == SPREADSHEET or seconds_in(text) > 0:
            return text
    raise ValueError(f"should be ns, us, ms, s, m, h, d, a duration such as 5m, or {SPREADSHEET}")


_AsTyped = Annotated[str, BeforeValidator(_as_typed)]
TimeUnit = Annotated[_AsTyped, AfterValidator(_check_time_unit)]


class Stage(Settings):
    """The rate moves linearly to `rps` over `duration`, as in k6. A stage of 0s is a step."""

    duration: Duration
    """The rate moves linearly over this long, as in k6. `0s` is a step."""
    rps: Rate
    """The rate at the stage's end."""


def _event_time(value: object) -> object:
    text = str(value) if isinstance(value, time) else _as_typed(value)
    if isinstance(text, str) and re.fullmatch(r"\d{1,7}(\.\d+)?", text) and float(text):
        raise ValueError(
            f'{text} is a bare number, which some YAML tools make of a time of day; write "20:00" in quotes, '
            "or a duration with its unit, such as 20m"
        )
    return text


def _listed(value: object) -> object:
    if not isinstance(value, list | tuple | None):
        raise ValueError('expected a list, as in [{at: "20:00", duration: 1h, factor: 3}]')
    return value or ()


class Event(Settings):
    """The rate is `factor` times what it would be, from `at` for `duration`. Times are measured before `speedup`."""

    at: Annotated[str, BeforeValidator(_event_time)]
    """A time of day or a date and time in the trace, or a duration from the start of the load."""
    duration: PositiveDuration
    """How long the full factor lasts."""
    factor: Annotated[Number, Field(gt=0, le=1000)]
    """Multiplies the rate. Overlapping events multiply."""
    ramp: Duration = 0
    """How long before `at` the rate begins to move."""


class TraceOptions(Settings):
    """What a trace file may leave open. Each key is also a flag of `capsim trace show`."""

    column: _AsTyped | None = None
    """The trace's column or series with the traffic. `*` or `a + b` sums several. By default detected."""
    unit: Unit | None = None
    """A value is a `rate` a second, a `count` in a step, a `counter`, or one `request` a row. By default detected."""
    step: PositiveDuration | None = None
    """The bin length, or the spacing of values that have no times. By default detected, or `1m` for a request log."""
    time_column: _AsTyped | None = None
    """The column with the time. By default detected."""
    time_unit: TimeUnit | None = None
    """What numeric times count, such as `s`, `ms`, `5m` or `spreadsheet`. By default detected."""
    timezone: str | None = None
    """The zone of times that have none, such as `Europe/Berlin`. By default UTC."""
    date_order: DateOrder | None = None
    """The order of a date's parts. By default detected."""
    decimal: DecimalMark | None = None
    """The decimal mark. By default detected."""
    gaps: Gaps | None = None
    """`zero` if missing values mean no traffic; `bridge` to interpolate even large gaps."""
    start: _AsTyped | None = None
    """A time in the trace, or a duration from its beginning. By default the beginning."""
    duration: PositiveDuration | None = None
    """Keep only this much, measured before `speedup`. By default all."""

    def of_whole_file(self) -> "TraceOptions":
        keys = TraceOptions.model_fields.keys() - {"start", "duration"}
        return TraceOptions().changed(**{key: getattr(self, key) for key in keys})


class Load(TraceOptions):
    start_rps: Rate = 0
    """The rate before the first stage."""
    stages: tuple[Stage, ...] = ()
    """A list of ramps and steps."""
    arrivals: Arrivals | None = None
    """How requests are spaced. By default `logged` for a request log; in simulation, `poisson` with any other trace or
    your own manifest or Prometheus; otherwise `even`."""
    warmup: Duration = 60
    """Load at the opening rate before time zero, left out of the results. By default the longest of `60s`, four
    scrapes, `cluster.hpa_rate_window` and KEDA's query ranges, over all modes."""

    peak_rps: Annotated[Rate, Field(gt=0)] | None = None
    """Rescale the rates, and the history, so that what is kept peaks here."""
    speedup: Annotated[Number, Field(gt=0)] = 1
    """Divide time by this and keep the rates. Start-up and the HPA's windows do not shrink."""
    events: Annotated[tuple[Event, ...], BeforeValidator(_listed), Field(max_length=100)] = ()
    """Known events, applied after `peak_rps`."""

    trace: str | None = None
    """A traffic file, relative to the scenario file, or an excerpt such as `builtin:azure-conv`."""
    history: Duration | None = None
    """How much of the trace before `start` policies may learn from."""

    def as_compared(self) -> dict[str, Any]:
        """The rest makes the load's curve, and runs are compared only if they have the same one."""
        return self.model_dump(mode="json", include={"warmup", "history"}, exclude_none=True)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.trace is not None:
            if self.stages:
                raise ValueError("has both stages and a trace; keep one")
            return self
        if not any(stage.duration for stage in self.stages):
            raise ValueError("needs a trace, or stages that last some time, such as [{duration: 2m, rps: 10}]")
        if self.arrivals == "logged":
            raise ValueError("only a request log has logged arrivals; choose even or poisson, or set load.trace")
        keys = [key for key in (*TraceOptions.model_fields, "history") if key != "duration"]
        if stray := [key for key in keys if getattr(self, key) is not None]:
            raise ValueError(f"only a trace takes {', '.join(stray)}; remove it, or set load.trace in place of stages")
        return self
