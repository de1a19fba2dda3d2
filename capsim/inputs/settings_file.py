"""A file of settings to lay over any scenario, such as those measured on one machine."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from capsim.errors import InputError, suggest
from capsim.inputs.yaml_files import read_yaml
from capsim.kube.workload import Workload
from capsim.scenario.changes import get_value, inline_yaml, key_parts, setting_of
from capsim.scenario.defaults import DERIVED
from capsim.scenario.model import AUTOSCALER, POLICY, Scenario
from capsim.settings import Settings

CHOSEN_AND_MEASURED = ("startup", "shutdown", "idle_cpu", "startup_cpu")
"""A measurement of these is what the scenario chose plus what the machine adds."""
_NOT_SHOWN = (*Scenario.sections_with(AUTOSCALER, POLICY), "description", "arms")
_LONGEST_VALUE = 200


def read_settings(path: Path) -> dict[str, Any]:
    """Values are checked with the scenario that they are laid over."""
    fix = "`capsim calibrate RUN.csv` writes one."
    if not path.is_file():
        raise InputError(f"There is no settings file {path}. {fix}")
    data = read_yaml(path)
    if not isinstance(data, dict) or not data:
        raise InputError(f"{path} holds no settings, such as workload: {{startup: 12s}}. {fix}")
    for section in data:
        if section not in Scenario.model_fields:
            raise InputError(f"{path}: a scenario has no '{section}'. {suggest(str(section), Scenario.model_fields)}")
    return data


def overlapping_choices(workload: Workload, settings: Mapping[str, Any]) -> Iterator[str]:
    """As `KEY=VALUE`, what `workload` changes from the default and measured `settings` give as well."""
    chosen, default = workload.as_data(), Workload().as_data()
    for name in CHOSEN_AND_MEASURED:
        if chosen[name] != default[name] and get_value(settings, f"workload.{name}") is not None:
            yield f"workload.{name}={chosen[name]}"


def changes_shown(before: Mapping[str, Any], scenario: Scenario, keys: Sequence[str]) -> Iterator[str]:
    """What settings with these dotted `keys` changed of the data `before`, apart from how the service is scaled."""
    changes: list[str] = []
    for parts in (key_parts(setting_of(key)) for key in keys):
        if parts[0] != "services" or not parts[2:]:
            changes += _in_section(scenario, before, parts, "")
        elif (called := scenario.services.get(parts[1])) is not None:
            stated = _mapping(_mapping(before.get("services")).get(parts[1]))
            changes += _in_section(called, stated, parts[2:], f"services.{parts[1]}.")
    if changes:
        yield f"The settings change {'; '.join(dict.fromkeys(changes))}."


def _in_section(owner: Settings, before: Mapping[str, Any], parts: Sequence[str], prefix: str) -> Iterator[str]:
    section, *names = parts[:2]
    if section in _NOT_SHOWN:
        return
    part, stated = getattr(owner, section), before.get(section)
    if not isinstance(part, Settings) or (section == "queue" and stated is None):
        yield from _change(prefix + section, owner, section, before)
        return
    stated = _mapping(stated)
    for name in names or [name for name in type(part).model_fields if name in stated]:  # `{}` empties a section
        yield from _change(f"{prefix}{section}.{name}", part, name, stated)


def _mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def _change(key: str, part: Settings, name: str, stated: Mapping[str, Any]) -> Iterator[str]:
    field = type(part).model_fields[name]
    adapter: TypeAdapter[Any] = TypeAdapter(field.rebuild_annotation())
    new = adapter.dump_python(getattr(part, name), mode="json")
    if name not in stated and (key.endswith(DERIVED) or field.is_required()):
        yield f"{key} to {_shown(new)}"
        return
    try:
        value = (
            adapter.validate_python(stated[name]) if name in stated else field.get_default(call_default_factory=True)
        )
        old = adapter.dump_python(value, mode="json")
    except ValidationError:  # the settings mended it
        old = stated[name]
    if old != new:
        yield f"{key} from {_shown(old)} to {_shown(new)}"


def _shown(value: object) -> str:
    text = re.sub(r"(?<=\d)\.0(?=[,}\]]|$)", "", inline_yaml(value, allow_unicode=True))
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
