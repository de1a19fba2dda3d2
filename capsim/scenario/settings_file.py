"""A file of settings to lay over any scenario, such as those measured on one machine."""

from pathlib import Path
from typing import Any

from capsim.errors import InputError, suggest
from capsim.scenario.model import Scenario
from capsim.scenario.yaml_files import read_yaml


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
