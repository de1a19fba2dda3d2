"""A file of settings to lay over any scenario, such as those measured on one machine."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from capsim.errors import InputError, suggest
from capsim.scenario.model import Scenario
from capsim.scenario.overrides import get_value
from capsim.scenario.workload import Workload
from capsim.scenario.yaml_files import read_yaml

_CHOSEN_AND_MEASURED = ("startup", "shutdown", "idle_cpu", "startup_cpu")
"""A measurement of these is what the scenario chose plus what the machine adds."""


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
    for name in _CHOSEN_AND_MEASURED:
        if chosen[name] != default[name] and get_value(settings, f"workload.{name}") is not None:
            yield f"workload.{name}={chosen[name]}"
