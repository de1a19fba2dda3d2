"""Reads a user's YAML."""

from pathlib import Path
from typing import Any

import yaml

from capsim.errors import InputError


def parse_yaml(text: str, source: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise InputError(f"{source} is not valid YAML: {error}") from None


def read_yaml(path: Path) -> Any:
    return parse_yaml(path.read_text(encoding="utf-8-sig"), str(path))
