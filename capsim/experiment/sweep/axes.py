"""`--vary KEY=a,b,c`."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from capsim.errors import InputError
from capsim.inputs.layers import parse_override
from capsim.scenario.changes import setting_of

_EXAMPLE = "--vary workload.startup=10s,60s"


class Axis(NamedTuple):
    key: str
    values: tuple[str, ...]
    """As typed. Each means what it would after `--set KEY=`."""


def parse_axes(flags: Sequence[str], overrides: Sequence[str] = ()) -> list[Axis]:
    return checked_axes([_axis(flag) for flag in flags], overrides)


def checked_axes(axes: list[Axis], overrides: Sequence[str]) -> list[Axis]:
    keys, fixed = [axis.key for axis in axes], {setting_of(parse_override(override)[0]) for override in overrides}
    for key, values in axes:
        if keys.count(key) > 1:
            raise InputError(f"--vary names {key} twice. Give all its values at once, as in {_EXAMPLE}.")
        if setting_of(key) in fixed:
            raise InputError(f"--set fixes {key}, and --vary varies it. Drop one.")
        if not values:
            raise InputError(f"The values of {key} are empty. Give at least one.")
        if not all(values):
            raise InputError(f"--vary {key} has an empty value. Remove the spare comma, or write null for no value.")
        if len(set(values)) < len(values):
            repeated = next(value for value in values if values.count(value) > 1)
            raise InputError(f"--vary {key} lists {repeated} twice. List it once; --repeats runs it again.")
    return axes


def _axis(flag: str) -> Axis:
    key, equals, text = flag.partition("=")
    key = key.strip()
    if not equals or not all(key.split(".")):
        raise InputError(f"--vary {flag} is not KEY=a,b,c. Write it like {_EXAMPLE}.")
    return Axis(key, tuple(value.strip() for value in _split(text, key)))


def _split(text: str, key: str) -> Iterator[str]:
    """At the commas that are outside brackets, braces and quotes."""
    start, depth, quote, previous = 0, 0, "", ","
    for at, character in enumerate(text):
        if quote:
            quote = "" if character == quote else quote
        elif character in "'\"" and previous in ",:[{":  # elsewhere it is an apostrophe
            quote = character
        elif character == "," and depth == 0:
            yield text[start:at]
            start = at + 1
        else:
            depth += (character in "[{") - (character in "]}")
        previous = character.strip() or previous
    if depth or quote:
        raise InputError(
            f"--vary {key} has a bracket, brace or quote without its partner. Quote the flag for the shell."
        )
    yield text[start:]
