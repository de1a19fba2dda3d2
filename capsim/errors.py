"""Failures that a user can act on. Each message names the cause and the fix; the CLI prints it with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class CapsimError(Exception):
    """Something that capsim depends on failed."""

    exit_code = 1


class InputError(CapsimError):
    """A file, flag or setting is wrong."""

    exit_code = 2


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence offering the nearest of `choices`, or all of them when none is near."""
    known = list(choices)
    nearest = get_close_matches(word, known, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(known)}."
