"""Flags that mean the same in every command."""

from collections.abc import Callable
from typing import Annotated

import typer

from capsim.errors import InputError
from capsim.units import parse_duration

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout and nothing else.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a scenario setting, such as workload.service_time=20ms."),
]


def flag_value(flag: str, text: str, parse: Callable[[str], float] = parse_duration) -> float:
    """The number that `flag` was given: by default a duration, in seconds."""
    try:
        return parse(text)
    except ValueError as error:
        raise InputError(f"{flag}: {error}.") from None
