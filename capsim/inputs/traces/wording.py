"""How messages about a trace write names, numbers and times."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from capsim.errors import first_few

_LONGEST_QUOTE = 80
_LONGEST_LIST = 12


def quote(text: str) -> str:
    """A user's text, cut short and with control characters escaped."""
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")


def quote_all(texts: Sequence[str]) -> str:
    return first_few([quote(text) for text in texts], _LONGEST_LIST)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def iso_time(seconds: float) -> str:
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=round(seconds * 1000))
    return moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds").replace("+00:00", "Z")


def spoken_duration(seconds: float) -> str:
    """Three digits or so, for reading and not for reading back."""
    for length, unit in ((86400, "d"), (3600, "h"), (60, "m")):
        if seconds >= 2 * length or seconds == length:
            return f"{round(seconds / length, 1):g}{unit}"
    return f"{seconds:.3g}s"


def spoken_rate(rps: float) -> str:
    return f"{rps:,.1f} req/s" if rps >= 100 else f"{rps:.4g} req/s"
