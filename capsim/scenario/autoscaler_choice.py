"""Which autoscaler is in force, when the layers of a scenario name several: that of the highest, and never two."""

from collections.abc import Iterable, Sequence
from typing import Any

from capsim.errors import InputError
from capsim.scenario.model import AUTOSCALER, Change, Scenario

SECTIONS = Scenario.sections_with(AUTOSCALER)


def section_of(key: str) -> str:
    return key.partition(".")[0]


def named_in(changes: Iterable[Change]) -> list[str]:
    """The autoscalers that they state, in the order of the scenario's sections. `SECTION=null` cancels its keys."""
    is_named = {section_of(key): value is not None or "." in key for key, value in changes}
    return [section for section in SECTIONS if is_named.get(section)]


def only_one(changes: Iterable[Change], source: str) -> str | None:
    """The autoscaler that one layer states. An `hpa` may stand beside a `custom_autoscaler`, for arms to run on."""
    named = named_in(changes)
    if len(named) > 1 and named != ["hpa", "custom_autoscaler"]:
        raise InputError(
            f"{source} states both {named[0]} and {named[1]}, and a service has one autoscaler. Keep one; to compare "
            "them, give the other to an arm."
        )
    return named[-1] if named else None


def put_in_force(section: str, data: dict[str, Any], source: str) -> list[str]:
    """Takes the others out of `data`, and says so. An `hpa` stays, since any other takes its place."""
    rivals = [name for name in SECTIONS if name not in (section, "hpa") and data.get(name) is not None]
    for name in rivals:
        del data[name]
    return [f"The `{section}` of {source} takes the place of `{name}`." for name in rivals]


def without_rivals(section: str, changes: Sequence[Change]) -> list[Change]:
    return [change for change in changes if section_of(change[0]) not in SECTIONS or section_of(change[0]) == section]
