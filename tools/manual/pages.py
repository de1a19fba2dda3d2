"""The pages that are generated from the code."""

from pathlib import Path

from tools.manual import commands, settings

_REFERENCE = Path(__file__).parents[2] / "docs/reference"
GENERATED = {_REFERENCE / "settings.md": settings.page, _REFERENCE / "commands.md": commands.page}
