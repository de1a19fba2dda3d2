"""What a table's columns are for, and whether its rows are requests or the values of a series."""

from dataclasses import dataclass

import numpy as np

from capsim.scenario.curve import Floats
from capsim.scenario.traces.meaning import Meaning, meaning_of, measures_something_else, rate_in, words_of
from capsim.scenario.traces.numbers import is_missing, is_number, unit_of
from capsim.scenario.traces.reading import Reading
from capsim.scenario.traces.table import Table
from capsim.scenario.traces.time_columns import TimeReader, is_calendar_time

_NAMES_FOR_ANY_VALUE = {"value", "values", "val", "y", "traffic", "load", "volume", "sum", "throughput"}
_NUMBERED_LABELS = {"status", "code", "port", "shard"}
_MACHINES = {"node", "instance", "pod", "host", "worker", "partition", "server", "replica"}
_PROBED_CELLS = 200


@dataclass(frozen=True)
class Columns:
    values: list[int]
    """Columns of numbers."""
    labels: list[int]
    """Columns that may say which series a row belongs to."""


def sort_columns(table: Table, time_positions: list[int]) -> Columns:
    values, labels = [], []
    for position, name in enumerate(table.names):
        if position in time_positions:
            continue
        cells = [cell for cell in table.sample[position] if not is_missing(cell)][:_PROBED_CELLS]
        is_numeric = sum(map(is_number, cells)) >= len(cells) / 2
        if not cells and name == f"column {position + 1}":
            continue
        if _NUMBERED_LABELS & set(words_of(name)[-1:]) or (is_numeric and _numbers_machines(name, cells)):
            labels.append(position)
        elif _is_named_for_traffic(name) or is_numeric:
            if not _numbers_the_rows(name, cells) or len(table.names) - len(time_positions) == 1:
                values.append(position)
        elif not is_calendar_time(cells).all():
            labels.append(position)
    return Columns(values, labels)


def column_meaning(name: str, unit: str) -> Meaning | None:
    """A unit in the cells outranks the header."""
    if not unit:
        return meaning_of(name)
    return rate_in(unit) or (meaning_of(name) if unit.lower() in ("req", "reqs", "requests") else None)


def is_telling(table: Table, position: int) -> bool:
    unit = next((unit_of(cell) for cell in table.sample[position] if is_number(cell)), "")
    return column_meaning(table.names[position], unit) is not None


def is_request_log(table: Table, columns: Columns, time: TimeReader, reading: Reading) -> bool:
    """Requests come when they will and carry statuses and sizes; a series has its values on a grid."""
    unit = reading.options.unit
    if unit == "request" or not (columns.values or columns.labels):
        return True
    if reading.options.column is not None or (unit in ("rate", "counter") and columns.values):
        return False
    if any(_is_named_for_traffic(table.names[position]) or is_telling(table, position) for position in columns.values):
        return False
    times = time.read([table.sample[position] for position in time.positions]).seconds
    times = np.sort(times[~np.isnan(times)])
    spacings = np.diff(np.unique(times))
    usual = float(np.median(spacings)) if spacings.size else 0
    is_crowded = len(times) > 1 and (np.diff(times) <= 0.3 * usual).mean() >= 0.05
    if all(measures_something_else(table.names[position]) for position in columns.values):
        has_status = any(map(measures_something_else, (table.names[position] for position in columns.labels)))
        return bool(is_crowded or usual < 1 or has_status or not _is_grid(spacings, usual))
    if _is_grid(spacings, usual) and (usual > 1 or _has_few_labels(table, columns, times)):
        return False
    return bool(is_crowded)


def _is_named_for_traffic(name: str) -> bool:
    return meaning_of(name) is not None or " ".join(words_of(name)) in _NAMES_FOR_ANY_VALUE


def _numbers_machines(name: str, cells: list[str]) -> bool:
    return " ".join(words_of(name)).removesuffix(" id") in _MACHINES and all(map(str.isdecimal, cells))


def _numbers_the_rows(name: str, cells: list[str]) -> bool:
    """Such as the index that pandas writes."""
    is_unnamed = name == "column 1" or bool({"index", "unnamed", "row", "id", "no"} & set(words_of(name)))
    return is_unnamed and any(cells == [str(first + row) for row in range(len(cells))] for first in (0, 1))


def _is_grid(spacings: Floats, usual: float) -> bool:
    if not spacings.size:
        return False
    on_shortest = spacings.min() > 1 and not (spacings % spacings.min()).any()
    return bool(on_shortest or (np.abs(spacings / usual - 1) <= 0.2).mean() >= 0.7)


def _has_few_labels(table: Table, columns: Columns, times: Floats) -> bool:
    """Whether each time has a row for most labels, and just one."""
    labels = set(zip(*(table.sample[position] for position in columns.labels), strict=True))
    places = len(labels) * len(np.unique(times))
    return places / 2 < len(times) <= places
