"""What every reader is handed: the user's options, how to ask for another, and a place for notes."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Self

from capsim.errors import first_few
from capsim.scenario.load import TraceOptions

_LONGEST_QUOTE = 80
_LONGEST_LIST = 12


@dataclass(frozen=True)
class Reading:
    options: TraceOptions
    in_scenario: bool = False
    """Whether options arrive as `--set load.KEY=VALUE` and not as flags of their own."""
    notes: list[str] = field(default_factory=list)
    keeps_stamps: bool = False
    """Whether a request log's times are wanted, beside its bins."""

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    def without(self, option: str) -> Self:
        """As if the user had not given `option`. Notes still go to the same place."""
        return replace(self, options=self.options.changed(**{option: None}))

    def flag(self, key: str, value: str) -> str:
        """What the user types to set an option."""
        typed = shlex.quote(value) if value.isprintable() and len(value) <= 2 * _LONGEST_QUOTE else "NAME"
        return f"--set load.{key}={typed}" if self.in_scenario else f"--{key.replace('_', '-')} {typed}"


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
