"""Runs `capsim` in a process of its own, and measures it from start-up to its last file."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple


class Measured(NamedTuple):
    answer: dict[str, Any]
    """What `--json` printed."""
    wall_seconds: float
    cpu_seconds: float
    peak_mb: float


def run_capsim(*arguments: object, cwd: Path | None = None) -> Measured:
    """Ends the benchmark if the command fails."""
    command = [sys.executable, "-m", "capsim", *map(str, arguments), "--json"]
    began = time.perf_counter()
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, cwd=cwd) as child,
    ):
        assert child.stdout is not None
        printed = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        wall_seconds = time.perf_counter() - began
        if status:
            log.seek(0)
            sys.exit(f"capsim {arguments[0]} failed:\n{log.read()}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Measured(json.loads(printed), wall_seconds, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6)


def traces_and_flags(description: str | None) -> tuple[Path, list[str]]:
    """A benchmark's own arguments: the folder of public traces, and flags to hand on to `capsim`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("traces", type=Path, help="the folder with the files that docs/method/results.md names")
    arguments, flags = parser.parse_known_args()
    return arguments.traces, flags
