"""Which series are the traffic: from the file where it tells, otherwise from the user."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from capsim.errors import InputError, suggest
from capsim.inputs.traces.meaning import cannot_be_traffic
from capsim.inputs.traces.reading import Reading, quote, quote_all


def matching(names: Sequence[str], pattern: str) -> list[int]:
    """The positions of the names equal to `pattern`; failing that, in any letter case; then with `*` for anything."""
    exact = " ".join(pattern.split())
    wildcards = re.sub(r"[\[?]", r"[\g<0>]", exact.casefold())
    return (
        [position for position, name in enumerate(names) if name == exact]
        or [position for position, name in enumerate(names) if name.casefold() == exact.casefold()]
        or [position for position, name in enumerate(names) if fnmatchcase(name.casefold(), wildcards)]
    )


def choose(
    names: Sequence[str], telling: Sequence[bool], noun: str, reading: Reading, foreign: Sequence[bool] = ()
) -> list[int]:
    """The positions that the user asked for; or the only one; or the only one that can be traffic, if it says so.

    `foreign` marks those that are known to be something else, whatever their names.
    """
    if (asked := reading.options.column) is not None:
        if not (found := matching(names, asked)):
            raise _no_such_column(asked, names)
        if len(found) > 1 and "*" not in asked:
            raise InputError(
                f"has {len(found)} {noun} named {quote(asked)}. Rename one, or sum them with "
                f"{reading.flag('column', asked + '*')}."
            )
        return found
    if len(names) == 1:
        return [0]
    ruled_out = zip(names, telling, foreign or [False] * len(names), strict=True)
    if sum(telling) == 1 and all(tells or is_other or cannot_be_traffic(name) for name, tells, is_other in ruled_out):
        chosen = list(telling).index(True)
        others = [name for position, name in enumerate(names) if position != chosen]
        reading.note(f"Read {quote(names[chosen])} and left out {quote_all(others)}.")
        return [chosen]
    example = names[list(telling).index(True) if any(telling) else 0]
    raise InputError(
        f"has {len(names):,} {noun} that may be the traffic: {quote_all(names)}. Choose one, as in "
        f"{reading.flag('column', example)}, or sum several with a pattern, as in {reading.flag('column', '*')}."
    )


def _no_such_column(asked: str, names: Sequence[str]) -> InputError:
    hint = suggest(asked, [name for name in names[:1000] if name.isprintable() and len(name) < 200])
    hint = hint if hint.startswith("Did") else f"It has {quote_all(names)}."
    return InputError(f"has no column or series of numbers named {quote(asked)}. {hint}")
