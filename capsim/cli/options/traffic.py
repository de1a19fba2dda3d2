"""The flags that say how traffic is read, from a file or from a user's own Prometheus."""

import math
import re
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from capsim.cli.options import values
from capsim.cli.options.common import FlagGroup
from capsim.errors import InputError
from capsim.units import parse_duration

if TYPE_CHECKING:
    from capsim.scenario.load import TraceOptions

TraceArgument = Annotated[
    str,
    typer.Argument(
        metavar="TRACE",
        autocompletion=values.scenario_names,
        help="A traffic file, - for stdin, or a scenario that replays one.",
    ),
]
Column = Annotated[
    str | None, typer.Option(metavar="NAME", help="The column or series with the traffic. * or 'a + b' sums several.")
]
Unit = Annotated[
    str | None,
    typer.Option(
        "--unit",
        metavar="UNIT",
        help="What the values are: rate (a second), count (in each step), counter (a running total) "
        "or request (one row each).",
    ),
]
Step = Annotated[
    str | None, typer.Option(metavar="DURATION", help="The length of a bin; for bare numbers, their spacing.")
]
TimeColumn = Annotated[str | None, typer.Option(metavar="NAME", help="The column with the time.")]
TimeUnit = Annotated[
    str | None, typer.Option(metavar="UNIT", help="The unit of numeric times: s, ms, us, ns, m, 5m or spreadsheet.")
]
Timezone = Annotated[
    str | None, typer.Option(metavar="ZONE", help="The zone of times that have none, such as Europe/Berlin.")
]
DateOrder = Annotated[
    str | None, typer.Option(metavar="ORDER", help="The order of day, month and year: dmy, mdy or ymd.")
]
DecimalMark = Annotated[str | None, typer.Option(metavar="MARK", help="The decimal mark: point or comma.")]
Gaps = Annotated[
    str | None,
    typer.Option(
        metavar="HOW", help="How to fill gaps: zero for no traffic, or bridge to interpolate even large ones."
    ),
]
Start = Annotated[
    str | None, typer.Option(metavar="TIME", help="Start at this time in the trace, or this long after its beginning.")
]
Duration = Annotated[
    str | None, typer.Option("--duration", metavar="DURATION", help="Keep only this much of the trace.")
]
PrometheusUrl = Annotated[
    str, typer.Option("--prometheus", metavar="URL", help="Your Prometheus, such as http://localhost:9090.")
]
Since = Annotated[
    str,
    typer.Option(
        "--since", metavar="TIME", help="The start of the time range: how long ago, such as 7d, or 2024-03-05T10:00Z."
    ),
]
Until = Annotated[str, typer.Option("--until", metavar="TIME", help="The end of the time range, written like --since.")]
"""Its default is "now"."""


@dataclass(frozen=True)
class TraceFlags(FlagGroup):
    column: Column = None
    unit: Unit = None
    step: Step = None
    time_column: TimeColumn = None
    time_unit: TimeUnit = None
    timezone: Timezone = None
    date_order: DateOrder = None
    decimal: DecimalMark = None
    gaps: Gaps = None
    start: Start = None
    duration: Duration = None

    def options(self) -> "TraceOptions":
        """Checked by the model that checks a scenario's `load`, so that a flag and its key take the same values."""
        from capsim.scenario.load import TraceOptions

        for key, text in asdict(self).items():
            try:
                TraceOptions.parse({key: text}, "")
            except InputError as error:
                raise InputError(f"--{key.replace('_', '-')}: {str(error).partition(f'{key}: ')[2]}.") from None
        return TraceOptions.parse(asdict(self), "The flags")


def time_range(since: str, until: str, step: float = 1) -> tuple[float, float]:
    """The start and the end in seconds since 1970, each rounded down to a multiple of `step` so that it repeats."""
    now = time.time()
    moments = _moment("--since", since, now), min(_moment("--until", until, now), now)
    start, end = (math.floor(moment / step) * step for moment in moments)
    if start >= end:
        raise InputError(f"--since {since} is not a whole step before --until {until}. Start earlier.")
    return start, end


def _moment(flag: str, text: str, now: float) -> float:
    """A time with no zone is UTC, as in Prometheus."""
    text = text.strip()
    if text == "now":
        return now
    with suppress(ValueError):
        return max(now - parse_duration(text.removeprefix("now-")), 0)
    if re.fullmatch(r"\d{10}(\.\d+)?|\d{13}", text):
        return float(text) / (1000 if float(text) >= 1e10 else 1)
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    raise InputError(f"{flag}: {text!r:.60} is not a time. Write how long ago, such as 7d, or 2024-03-05T10:00Z.")
