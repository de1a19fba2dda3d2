"""Names and writes files, so that none is overwritten or left half written."""

import csv
import itertools
import json
import os
import re
import shutil
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from uuid import uuid4

from capsim.errors import InputError
from capsim.text import spreadsheet_text

_ROW_BYTES, _RECORD_BYTES, _FIGURE_BYTES = 200, 50_000, 400_000


def file_stem(scenario: str, kind: str, started: datetime) -> str:
    """`<scenario>-<kind>-<timestamp>`, with nothing in it that a path or a shell would read."""
    return f"{_file_word(scenario) or 'scenario'}-{_file_word(kind) or 'mode'}-{started:%Y%m%dT%H%M%SZ}"


def _file_word(text: str) -> str:
    return re.sub(r"[^\w.-]+", "_", text, flags=re.ASCII).strip("._-")[:80]


def claim_path(folder: Path, stem: str, suffix: str) -> Path:
    """Create an empty file that no other run has, numbering the name if it is taken."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(1):
            path = folder / f"{stem}{f'.{number}' if number > 1 else ''}{suffix}"
            try:
                path.touch(exist_ok=False)
                break
            except FileExistsError:
                continue
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror}. Choose another folder with --out.") from error
    return path


def check_room(folder: Path, runs: int, rows: int) -> None:
    """Find out now, and not after the load, that the reports cannot be written."""
    probe = claim_path(folder, ".capsim-write-check", "")
    try:
        with probe.open("wb") as file:  # an empty file fits on a full disk, and within any quota
            file.write(bytes(_RECORD_BYTES))
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror}. Make room, or choose another --out.") from error
    finally:
        probe.unlink()
    needed = runs * (rows * _ROW_BYTES + _RECORD_BYTES) + _FIGURE_BYTES
    if 0 < (free := shutil.disk_usage(folder).free) < needed:  # some network file systems report 0
        raise InputError(
            f"{folder} has {free / 1e6:.1f} MB free, and the reports need about {needed / 1e6:.1f} MB. "
            "Make room, or choose another --out."
        )


def replace_file(path: Path, content: bytes) -> None:
    unfinished = path.with_name(f".capsim-{uuid4().hex}.tmp")
    try:
        unfinished.write_bytes(content)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def write_table(path: Path, lines: Iterable[Iterable[object]]) -> None:
    """The first line is the header. None is an empty cell, and a flag, list or mapping is written as JSON."""
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(map(_cell, line) for line in lines)


def _cell(value: object) -> object:
    if isinstance(value, bool | list | tuple | dict):
        return json.dumps(value)
    return spreadsheet_text(value) if isinstance(value, str) else value
