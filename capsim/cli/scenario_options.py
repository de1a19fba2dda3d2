"""The flags that lay other files over a scenario."""

from pathlib import Path
from typing import Annotated

import typer

Manifests = Annotated[
    list[str] | None,
    typer.Option("--manifest", metavar="FILE", help="Take the HPA and the pod from manifests; - is stdin."),
]
SettingsFile = Annotated[
    Path | None,
    typer.Option(
        "--settings", metavar="FILE", help="Lay a file of settings, as `calibrate` writes, over the scenario."
    ),
]
