"""Finds the manifests, the k6 script and the dashboard: inside the package in a wheel, beside it in a checkout."""

from pathlib import Path
from typing import Literal

PACKAGE = Path(__file__).parent


def asset(folder: Literal["deploy", "loadgen", "dashboards"], name: str) -> Path:
    root = PACKAGE if (PACKAGE / folder).is_dir() else PACKAGE.parent
    return root / folder / name
