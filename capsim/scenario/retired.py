"""Settings that stored files may name and capsim does not have."""

from collections.abc import Mapping
from typing import Any

from capsim.errors import InputError

RETIRED_DEFAULTS = {"policies.adaptive.backstop": 0.9, "policies.adaptive.stand_back": "5m"}
_WHY = "a policy only adds pods, and never changes the HPA's CPU target"
_FIX = "For an HPA with a higher target, set hpa.targetCPUUtilizationPercentage, or let `capsim tune` choose one."


def split_retired(settings: Mapping[str, Any], prefix: str = "") -> tuple[dict[str, Any], dict[str, Any]]:
    """What is kept of a scenario or of settings, nested or dotted, and what is dropped, by its dotted key."""
    kept: dict[str, Any] = {}
    dropped: dict[str, Any] = {}
    for name, value in settings.items():
        key = f"{prefix}{name}"
        if any(key == one or (key.startswith("arms.") and key.endswith(f".set.{one}")) for one in RETIRED_DEFAULTS):
            dropped[key] = value
        elif isinstance(value, dict) and key.partition(".")[0] in ("policies", "arms"):
            rest, gone = split_retired(value, f"{key}.")
            dropped |= gone
            if rest or not gone or prefix == "arms.":  # an empty mapping would replace what it is laid over
                kept[name] = rest
        else:
            kept[name] = value
    return kept, dropped


def without_retired(settings: Mapping[str, Any], source: str) -> tuple[dict[str, Any], list[str]]:
    """What is kept, and a note if anything is not."""
    kept, dropped = split_retired(settings)
    return kept, [f"Dropped {', '.join(dropped)} from {source}: {_WHY}. {_FIX}"] * bool(dropped)


def note_on_a_run(dropped: Mapping[str, Any]) -> str:
    listed = " and ".join(f"{key}={'null' if value is None else value}" for key, value in dropped.items())
    return (
        f"It ran with {listed}, which are dropped from its scenario: {_WHY}. Running it again may give other results."
    )


def refuse_retired(key: str, value: object) -> None:
    if dropped := split_retired({key: value})[1]:
        raise InputError(f"{next(iter(dropped))} is gone: {_WHY}. Leave it out. {_FIX}")
