"""From a flag's text to its value, the same way in every command, and what the shell offers for it at Tab."""

import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from capsim.errors import InputError
from capsim.units import parse_duration


def duration(flag: str, text: str) -> float:
    """In seconds."""
    try:
        return parse_duration(text)
    except ValueError as error:
        raise InputError(f"{flag}: {error}.") from None


def whole_number(flag: str, low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        with suppress(ValueError):
            if low <= (number := int(text)) <= high:
                return number
        raise InputError(f"{flag} is '{text!s:.60}'. Give a whole number from {low:,} to {high:,}.")

    return parse


def positive_number(flag: str, example: str, high: float = math.inf) -> Callable[[str], float]:
    def parse(text: str) -> float:
        with suppress(ValueError):
            if math.isfinite(number := float(text)) and 0 < number <= high:
                return number
        raise InputError(f"{flag} is '{text!s:.60}'. Give a number above 0, with no unit: {flag} {example}")

    return parse


def share(flag: str, low: float, high: float) -> Callable[[str], float]:
    """0.25, or 25%."""

    def parse(text: str) -> float:
        typed = str(text).strip()
        with suppress(ValueError):
            if low <= (number := float(typed.removesuffix("%")) / (100 if typed.endswith("%") else 1)) <= high:
                return number
        raise InputError(f"{flag} is '{typed:.60}'. Give a share from {low:g} to {high:g}, such as 0.75 or 75%.")

    return parse


def scenario_names(incomplete: str) -> list[str]:
    """The built-in scenarios, and the files here that they would hide."""
    from capsim.scenario.load import builtin_scenarios

    if not (builtins := [name for name in builtin_scenarios() if name.startswith(incomplete)]):
        return []
    return [*builtins, *sorted(path.name for path in Path().glob(f"{incomplete}*") if not path.name.startswith("."))]


def mode_names() -> list[str]:
    from capsim.control.registry import POLICIES, REACTIVE

    return [REACTIVE.name, *POLICIES.names()]


def mode_lists(incomplete: str) -> list[str]:
    """The list so far, with each mode that may come next."""
    before, comma, _ = incomplete.rpartition(",")
    if not comma:
        return [*mode_names(), "both"]
    return [f"{before},{name}" for name in mode_names() if name not in before.split(",")]
