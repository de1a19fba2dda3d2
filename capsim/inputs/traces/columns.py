"""What a table's columns are for, and whether its rows are requests or the values of a series."""

from dataclasses import dataclass

import numpy as np

from capsim.errors import InputError
from capsim.inputs.traces.meaning import (
    Meaning,
    cannot_be_traffic,
    meaning_of,
    measures_something_else,
    rate_in,
    speaks_of_requests,
    words_of,
)
from capsim.inputs.traces.numbers import is_missing, is_number, unit_of
from capsim.inputs.traces.reading import Reading, quote_all
from capsim.inputs.traces.table import Table, sample_length
from capsim.inputs.traces.time_cells import is_calendar_time
from capsim.inputs.traces.time_columns import is_named_for_time
from capsim.inputs.traces.time_reader import TimeReader
from capsim.scenario.curve import Floats

_NAMES_FOR_ANY_VALUE = {"value", "values", "val", "y", "traffic", "load", "volume", "sum", "throughput"}
_NUMBERED_LABELS = {"status", "code", "port", "shard"}
_OWNERS = {
    *("node", "instance", "pod", "host", "worker", "partition", "server", "replica", "cluster", "zone", "region"),
    *("series", "legend", "label", "name", "tenant", "customer", "account", "site", "service", "endpoint", "group"),
}
_CALENDAR = {"year", "month", "week", "weekday", "day of week"}
_PROBED_CELLS = 200
_FEWEST_TO_JUDGE = 10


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
        if _NUMBERED_LABELS & set(words_of(name)[-1:]) and not speaks_of_requests(name):
            labels.append(position)
        elif _is_named_for_traffic(name) or is_numeric:
            if not _numbers_the_rows(table, name, cells) or len(table.names) - len(time_positions) == 1:
                values.append(position)
        elif not is_calendar_time(cells).all():
            labels.append(position)
    owners = [position for position in values if _names_the_series(table, position, time_positions)]
    if len(owners) == len(values):  # `Time,server` is a panel whose legend is `server`
        return Columns(values, labels)
    return Columns([position for position in values if position not in owners], sorted(labels + owners))


def column_meaning(name: str, unit: str) -> Meaning | None:
    """A unit in the cells outranks the header."""
    if not unit:
        return meaning_of(name)
    return rate_in(unit) or (meaning_of(name) if unit.lower() in ("req", "reqs", "requests") else None)


def is_telling(table: Table, position: int) -> bool:
    return column_meaning(table.names[position], _unit_in(table, position)) is not None


def is_foreign(table: Table, position: int) -> bool:
    """Whether a column is no traffic because it is empty, a part of the time, or in a unit such as `ms` or `%`."""
    name, cells = table.names[position], table.sample[position]
    is_empty = len(cells) < sample_length(len(table.names)) and all(map(is_missing, cells))
    is_time = is_named_for_time(name) or " ".join(words_of(name)) in _CALENDAR
    unit = _unit_in(table, position)
    return is_empty or is_time or "%" in name or bool(unit and column_meaning("requests", unit) is None)


def is_request_log(table: Table, columns: Columns, time: TimeReader, reading: Reading) -> bool:
    """Requests come when they will and carry statuses and sizes; a series has its values on a grid."""
    unit = reading.options.unit
    if unit == "request" or not (columns.values or columns.labels):
        return True
    if reading.options.column is not None or (unit in ("rate", "counter") and columns.values):
        return False
    telling = [
        table.names[at] for at in columns.values if _is_named_for_traffic(table.names[at]) or is_telling(table, at)
    ]
    has_status = any(map(measures_something_else, (table.names[position] for position in columns.labels)))
    if telling and (unit or not has_status):
        return False
    times = time.in_sample(table)
    times = np.sort(times[~np.isnan(times)])
    spacings = np.diff(np.unique(times))
    usual = float(np.median(spacings)) if spacings.size else 0
    if telling:
        if len(spacings) > _FEWEST_TO_JUDGE and not _is_grid(spacings, usual):
            raise InputError(
                f"has uneven times and statuses, as a log has, but {quote_all(telling)} may be traffic. If each row is "
                f"one request, add {reading.flag('unit', 'request')}; otherwise add {reading.flag('unit', 'count')}."
            )
        return False
    is_crowded = len(times) > 1 and (np.diff(times) <= 0.3 * usual).mean() >= 0.05
    names = [table.names[position] for position in columns.values]
    may_be_traffic = not all(map(cannot_be_traffic, names))
    if unit == "count" and names and (may_be_traffic or (usual > 1 and _is_grid(spacings, usual))):
        return False
    if all(map(measures_something_else, names)):
        is_regular = _is_grid(spacings, usual) and _has_one_row_a_label(table, columns, time)
        if names and is_regular and (usual > 1 or may_be_traffic or _has_few_labels(table, columns, times)):
            if unit is None:
                raise _ask_series_or_log(names, reading)
            return False
        return bool(is_crowded or usual < 1 or has_status or not _is_grid(spacings, usual))
    if _is_grid(spacings, usual) and (usual > 1 or _has_few_labels(table, columns, times)):
        return False
    return bool(is_crowded)


def _is_named_for_traffic(name: str) -> bool:
    return meaning_of(name) is not None or " ".join(words_of(name)) in _NAMES_FOR_ANY_VALUE


def _unit_in(table: Table, position: int) -> str:
    return next((unit_of(cell) for cell in table.sample[position] if is_number(cell)), "")


def _ask_series_or_log(names: list[str], reading: Reading) -> InputError:
    return InputError(
        f"has evenly spaced times, as a series has, but {quote_all(names)} may not be traffic. Add "
        f"{reading.flag('unit', 'count')} for requests in each step, or {reading.flag('unit', 'rate')} for requests a "
        f"second. If each row is one request, add {reading.flag('unit', 'request')}."
    )


def _names_the_series(table: Table, position: int, time_positions: list[int]) -> bool:
    """A tenant may be a number. Unlike a series that is called `tenant`, it tells apart the rows of one time."""
    name, cells = " ".join(words_of(table.names[position])).removesuffix(" id"), table.sample[position]
    if name not in _OWNERS or not time_positions:
        return False
    times = list(zip(*(table.sample[at] for at in time_positions), strict=True))
    # In a table sorted by label, the sample may end before the second label begins.
    fills_the_sample = len(cells) >= sample_length(len(table.names)) and len(set(cells)) == 1
    return name == "series" or fills_the_sample or len(set(zip(times, cells, strict=True))) > len(set(times))


def _numbers_the_rows(table: Table, name: str, cells: list[str]) -> bool:
    """Such as the index that pandas writes, which may start anywhere and skip rows."""
    if name == "column 1" and table.names[1:2] != ["column 2"]:
        return all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)
    is_unnamed = name == "column 1" or bool({"index", "unnamed", "row", "id", "no"} & set(words_of(name)))
    return is_unnamed and any(cells == [str(first + row) for row in range(len(cells))] for first in (0, 1))


def _is_grid(spacings: Floats, usual: float) -> bool:
    if not spacings.size:
        return False
    on_shortest = spacings.min() > 1 and not (spacings % spacings.min()).any()
    return bool(on_shortest or (np.abs(spacings / usual - 1) <= 0.2).mean() >= 0.7)


def _has_one_row_a_label(table: Table, columns: Columns, time: TimeReader) -> bool:
    """But for a few, as a series may repeat a row or an hour."""
    keys = list(zip(*(table.sample[position] for position in (*time.positions, *columns.labels)), strict=True))
    return len(set(keys)) >= 0.9 * len(keys)


def _has_few_labels(table: Table, columns: Columns, times: Floats) -> bool:
    """Whether each time has a row for most labels, and just one."""
    labels = set(zip(*(table.sample[position] for position in columns.labels), strict=True))
    places = len(labels) * len(np.unique(times))
    return places / 2 < len(times) <= places
