"""Reads a run's CSV, also after a spreadsheet has saved it, with the record beside it."""

import codecs
import io
import re
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from capsim.errors import InputError
from capsim.records.record import ORIGIN, Record
from capsim.records.rows import Row
from capsim.scenario.curve import Floats
from capsim.text import original_text

_USERS_WORDS = ("mode", "reason", "policy_reason", "dependency")
_NUMERIC = [name for name in Row._fields if name not in _USERS_WORDS]
# A month has half a million rows. Users' words become categories later, since the parser would make 007 a number.
_WORDS = {"backend": "category"} | dict.fromkeys(_USERS_WORDS, "object")
_UNKNOWN = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none")
_NOT_A_REPORT = "is not a CSV that `capsim run` wrote"
_REQUIRED = ("elapsed_s", "offered_rps", "p95_ms", "ready_replicas")
_HEADER = re.compile(rb"^(?=.*\belapsed_s\b).*?([,;\t|])", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True, eq=False)
class RunFiles:
    path: Path
    rows: pd.DataFrame
    record: Record | None
    """None if the CSV has been parted from its JSON."""

    @property
    def mode(self) -> str:
        return self.record.mode if self.record else self._first("mode") or self.path.stem

    @property
    def origin(self) -> str:
        """`live` or `simulated`, if the files say which."""
        return ORIGIN.get(self.record.backend if self.record else self._first("backend"), "origin unknown")

    @property
    def has_evictions(self) -> bool:
        return bool((self.column("evictions") > 0).any())

    @property
    def has_lasting_pending(self) -> bool:
        """In three rows running. Every new pod is Pending for a moment, which is not worth drawing."""
        pending = self.column("pending_replicas") > 0
        return bool((pending[2:] & pending[1:-1] & pending[:-2]).any())

    def column(self, name: str) -> Floats:
        """NaN where unknown, and throughout for a column that has been removed."""
        return self.rows[name].to_numpy(dtype=np.float64) if name in self.rows else np.full(len(self.rows), np.nan)

    def _first(self, name: str) -> str:
        return str(self.rows[name].iloc[0]).strip() if name in self.rows else ""


def read_run(path: Path, *, policy_reasons: bool = True) -> RunFiles:
    """The policy's reasons take most of a long run's memory, so a caller with no use for them can leave them out."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the CSVs of one experiment in it, as in {path / 'spike-*.csv'}")
    if not path.is_file():
        raise InputError(f"There is no file {path}. Name a CSV that `capsim run` wrote.")
    beside = path.with_suffix(".json")
    return RunFiles(path, _read_rows(path, policy_reasons), Record.read(beside) if beside.is_file() else None)


def _table_text(path: Path) -> tuple[bytes, str, int]:
    """The header and the whole rows as UTF-8, the separator, and the number of lines above the header."""
    text = path.read_bytes()  # a file as capsim wrote it is never copied
    if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = text.decode("utf-16", errors="replace").encode()
    text = text.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not (header := _HEADER.search(text, endpos=10_000)):
        of_a_sweep = "A sweep's table and figure come from `capsim sweep`, with --format and --plot-format"
        fix = of_a_sweep if text.startswith(b"scenario,") else "For traffic, use `capsim trace show`"
        if text.startswith(b"mode,backend,is_bound,stage,"):
            fix = "`capsim tune` wrote it, so leave it out: name the runs by mode, as in reports/NAME-reactive-*.csv"
        raise InputError(f"{path} {_NOT_A_REPORT}: it has no column elapsed_s. {fix}.")
    separator, start, last_line = header[1], header.start(), text.rfind(b"\n") + 1
    # A killed run can end in mid-row.
    is_cut = last_line > start and text.count(separator, last_line) < text.count(
        separator, start, text.find(b"\n", start)
    )
    return text[start : last_line if is_cut else None], separator.decode(), text.count(b"\n", 0, start)


def _read_rows(path: Path, policy_reasons: bool) -> pd.DataFrame:
    body, separator, lines_above = _table_text(path)
    not_a_report = f"{path} {_NOT_A_REPORT}"
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):  # each cell is checked below
            rows = pd.read_csv(
                io.BytesIO(body),
                sep=separator,
                skip_blank_lines=False,
                skipinitialspace=True,
                dtype=_WORDS,
                keep_default_na=False,  # a mode may be called None
                na_values=[""],
                encoding_errors="replace",
                usecols=None if policy_reasons else lambda name: name != "policy_reason",
            )
    except ValueError as error:
        raise InputError(f"{not_a_report}: {str(error).strip()}. Restore the original.") from None
    del body
    rows = rows.rename(columns=lambda name: name.strip().lower()).dropna(how="all")
    if missing := [name for name in _REQUIRED if name not in rows]:
        raise InputError(f"{not_a_report}: it lacks {', '.join(missing)}. Restore the original.")
    if rows.columns.has_duplicates:
        raise InputError(f"{not_a_report}: a column appears twice. Restore the original.")
    if rows.empty:
        raise InputError(f"{path} has no rows: its run stopped before the first. Run it again.")

    for name in rows.columns.intersection(_NUMERIC):
        cells = rows[name]
        if not pd.api.types.is_numeric_dtype(cells):
            cells = cells.astype("string").str.strip().mask(lambda text: text.str.lower().isin(_UNKNOWN))
            if separator != ",":
                cells = cells.str.replace(",", ".")
        numbers = pd.to_numeric(cells, errors="coerce").astype(float)
        wrong = (cells.notna() | (name == "elapsed_s")) & ~(np.isfinite(numbers) & (numbers >= 0))
        if wrong.any():
            first = int(rows.index[wrong][0])
            cell = "missing" if pd.isna(rows[name][first]) else f"'{rows[name][first]}'"
            line = lines_above + first + 2
            raise InputError(f"{path}, line {line}: {name} is {cell}. It must be a plain number, at least 0.")
        rows[name] = numbers
    for name in rows.columns.intersection(list(_USERS_WORDS)):
        rows[name] = rows[name].astype("category").map(lambda cell: original_text(str(cell)), na_action="ignore")
    return rows.sort_values("elapsed_s", kind="stable", ignore_index=True)
