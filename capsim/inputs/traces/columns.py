"""What a table's columns are for, and the series in them: one a column, or in a long table one a label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from capsim.errors import InputError
from capsim.inputs.traces import limits
from capsim.inputs.traces.cells import (
    NotANumberError,
    ParsedNumbers,
    ParsedTimes,
    decimal_mark,
    is_calendar_time,
    is_missing,
    is_number,
    parse_numbers,
    unit_of,
)
from capsim.inputs.traces.files import TextTable, sample_length
from capsim.inputs.traces.meaning import (
    Meaning,
    cannot_be_traffic,
    choose,
    matching,
    meaning_of,
    measures_something_else,
    rate_in,
    speaks_of_requests,
    words_of,
)
from capsim.inputs.traces.reading import TraceReading, counted, quote, quote_all
from capsim.inputs.traces.series import TrafficSeries, usual_spacing
from capsim.inputs.traces.times import TimeReader, is_named_for_time, series_times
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


@dataclass(frozen=True)
class _Rows:
    lines: NDArray[np.int64]
    stamps: ParsedTimes
    cells: list[list[str]]
    """Of each chosen column."""
    groups: NDArray[np.intp]
    labels: list[str]
    """The name of each group."""


def sort_columns(table: TextTable, time_positions: list[int]) -> Columns:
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


def is_request_log(table: TextTable, columns: Columns, time: TimeReader, reading: TraceReading) -> bool:
    """Requests come when they will and carry statuses and sizes; a series has its values on a grid."""
    unit = reading.options.unit
    if unit == "request" or not (columns.values or columns.labels):
        return True
    if reading.options.column is not None or (unit in ("rate", "counter") and columns.values):
        return False
    telling = [
        table.names[at] for at in columns.values if _is_named_for_traffic(table.names[at]) or _is_telling(table, at)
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


def series_in(
    table: TextTable, columns: Columns, time: TimeReader | None, reading: TraceReading
) -> list[TrafficSeries]:
    """The series that are the traffic, to be summed."""
    names, asked = [table.names[position] for position in columns.values], reading.options.column
    if not names:
        request = f" If each row is one request, add {reading.flag('unit', 'request')}." if time else ""
        raise InputError(f"has no column of numbers among {quote_all(table.names)}.{request}")
    names_a_label = bool(asked and columns.labels and (asked == "*" or not matching(names, asked)))
    for_columns = reading.without("column")
    if not names_a_label or (len(names) > 1 and not any(_is_telling(table, at) for at in columns.values)):
        for_columns, names_a_label = reading, False
    telling = [_is_telling(table, position) for position in columns.values]
    foreign = [_is_foreign(table, position) for position in columns.values]
    chosen = [columns.values[at] for at in choose(names, telling, "columns", for_columns, foreign)]
    rows = _read_rows(table, chosen, columns.labels if time else [], time, reading)
    is_long = len(rows.labels) > 1 and _labels_share_times(rows)
    groups = rows.groups if is_long else np.zeros(len(rows.lines), dtype=np.intp)
    times = series_times(rows.stamps, groups, reading)
    members = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
    is_aligned = is_long and _share_a_grid(times, members)

    found = []
    for position, cells in zip(chosen, rows.cells, strict=True):
        name = table.names[position]
        labels = rows.labels if is_long or len(rows.labels) == 1 else [""]
        wanted = list(range(len(labels)))
        if names_a_label or (is_long and not meaning_of(name)):
            for_labels = reading if names_a_label else reading.without("column")
            wanted = choose(labels, [meaning_of(label) is not None for label in labels], "series", for_labels)
        zeros = None
        if is_aligned:
            # Under a header such as `value`, the other labels may be other metrics, which say nothing of traffic.
            peers = members if meaning_of(name) or speaks_of_requests(name) else [members[group] for group in wanted]
            reported = [row for own in peers for row in own.tolist() if not is_missing(cells[row])]
            distinct, first = np.unique(times[reported], return_index=True)
            zeros = TrafficSeries(
                name, distinct, np.zeros(len(distinct)), rows.lines[reported][first], table.row_word, None
            )
        mark = decimal_mark(cells, table.separator, _holds_counts(name, reading), reading)
        for group in wanted:
            own, label = members[group], labels[group]
            try:
                numbers = parse_numbers([cells[row] for row in own.tolist()], mark)
            except NotANumberError as error:
                row = own[error.position]
                raise InputError(
                    f"{table.row_word} {rows.lines[row]}: {quote(cells[row])} in {quote(name)} is not a number with a "
                    f"decimal {mark}. Correct it, or empty it to mark it as unknown."
                ) from None
            series = _series(name, label, numbers, times[own], rows.lines[own], table.row_word, is_long)
            shown = f"{name} {label}" if is_long and len(chosen) > 1 else series.name
            found.append(replace(series, name=shown, zeros=zeros))
    return found


def _column_meaning(name: str, unit: str) -> Meaning | None:
    """A unit in the cells outranks the header."""
    if not unit:
        return meaning_of(name)
    return rate_in(unit) or (meaning_of(name) if unit.lower() in ("req", "reqs", "requests") else None)


def _is_telling(table: TextTable, position: int) -> bool:
    return _column_meaning(table.names[position], _unit_in(table, position)) is not None


def _is_foreign(table: TextTable, position: int) -> bool:
    """Whether a column is no traffic because it is empty, a part of the time, or in a unit such as `ms` or `%`."""
    name, cells = table.names[position], table.sample[position]
    is_empty = len(cells) < sample_length(len(table.names)) and all(map(is_missing, cells))
    is_time = is_named_for_time(name) or " ".join(words_of(name)) in _CALENDAR
    unit = _unit_in(table, position)
    return is_empty or is_time or "%" in name or bool(unit and _column_meaning("requests", unit) is None)


def _is_named_for_traffic(name: str) -> bool:
    return meaning_of(name) is not None or " ".join(words_of(name)) in _NAMES_FOR_ANY_VALUE


def _unit_in(table: TextTable, position: int) -> str:
    return next((unit_of(cell) for cell in table.sample[position] if is_number(cell)), "")


def _ask_series_or_log(names: list[str], reading: TraceReading) -> InputError:
    return InputError(
        f"has evenly spaced times, as a series has, but {quote_all(names)} may not be traffic. Add "
        f"{reading.flag('unit', 'count')} for requests in each step, or {reading.flag('unit', 'rate')} for requests a "
        f"second. If each row is one request, add {reading.flag('unit', 'request')}."
    )


def _names_the_series(table: TextTable, position: int, time_positions: list[int]) -> bool:
    """A tenant may be a number. Unlike a series that is called `tenant`, it tells apart the rows of one time."""
    name, cells = " ".join(words_of(table.names[position])).removesuffix(" id"), table.sample[position]
    if name not in _OWNERS or not time_positions:
        return False
    times = list(zip(*(table.sample[at] for at in time_positions), strict=True))
    # In a table sorted by label, the sample may end before the second label begins.
    fills_the_sample = len(cells) >= sample_length(len(table.names)) and len(set(cells)) == 1
    return name == "series" or fills_the_sample or len(set(zip(times, cells, strict=True))) > len(set(times))


def _numbers_the_rows(table: TextTable, name: str, cells: list[str]) -> bool:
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


def _has_one_row_a_label(table: TextTable, columns: Columns, time: TimeReader) -> bool:
    """But for a few, as a series may repeat a row or an hour."""
    keys = list(zip(*(table.sample[position] for position in (*time.positions, *columns.labels)), strict=True))
    return len(set(keys)) >= 0.9 * len(keys)


def _has_few_labels(table: TextTable, columns: Columns, times: Floats) -> bool:
    """Whether each time has a row for most labels, and just one."""
    labels = set(zip(*(table.sample[position] for position in columns.labels), strict=True))
    places = len(labels) * len(np.unique(times))
    return places / 2 < len(times) <= places


def _series(
    name: str,
    label: str,
    numbers: ParsedNumbers,
    times: Floats,
    lines: NDArray[np.int64],
    row_word: str,
    is_long: bool,
) -> TrafficSeries:
    meaning = _column_meaning(name, numbers.unit)
    by_label = _column_meaning(label, numbers.unit) if words_of(name) == ["value"] else None
    shown = label if label and (is_long or by_label) else name
    return TrafficSeries(shown, times, numbers.values, lines, row_word, meaning or by_label, numbers.unit)


def _holds_counts(name: str, reading: TraceReading) -> bool:
    told = meaning_of(name)
    return (reading.options.unit or (told and told.kind)) in ("count", "counter")


def _labels_share_times(rows: _Rows) -> bool:
    """Otherwise the labels are only remarks on the rows of one series."""
    pairs = pd.DataFrame({"time": rows.stamps.seconds, "group": rows.groups}).drop_duplicates()
    return bool(pairs["time"].duplicated().any() or (np.bincount(rows.groups).min() > 10 and _groups_overlap(rows)))


def _groups_overlap(rows: _Rows) -> bool:
    """Whether labels take turns throughout, as series scraped at different moments do."""
    in_time_order = rows.groups[np.argsort(rows.stamps.seconds, kind="stable")]
    return bool((np.diff(in_time_order) != 0).mean() > 0.9)


def _share_a_grid(times: Floats, members: Sequence[NDArray[np.intp]]) -> bool:
    """Whether the labels report at the same moments, as the groups of one query do."""
    together, fullest = usual_spacing(np.unique(times)), usual_spacing(np.unique(times[max(members, key=len)]))
    return together is not None and (fullest is None or together >= 0.8 * fullest)


def _read_rows(
    table: TextTable, values: list[int], labels: list[int], time: TimeReader | None, reading: TraceReading
) -> _Rows:
    clock = time.positions if time else []
    lines, seconds, zoneless, groups = [], [], [], []
    cells: list[list[str]] = [[] for _ in values]
    group_of: dict[tuple[str, ...], int] = {}
    skipped = []
    for chunk in table.chunks([*clock, *values, *labels]):
        _check_shape(chunk.broken, chunk.overfull)
        stamps = time.read(chunk.columns) if time else _stamps_by_step(len(cells[0]), len(chunk.lines), reading)
        own = chunk.columns[len(clock) : len(clock) + len(values)]
        timed = ~np.isnan(stamps.seconds)
        for row in np.flatnonzero(~timed).tolist():
            written = " ".join(column[row] for column in chunk.columns[: len(clock)]).strip()
            _check_is_no_data(written, [column[row] for column in own], f"{table.row_word} {chunk.lines[row]}")
            skipped.append(chunk.lines[row])
        kept = np.flatnonzero(timed).tolist()
        for gathered, column in zip(cells, own, strict=True):
            gathered.extend(column[row] for row in kept)
        named = chunk.columns[len(clock) + len(values) :]
        keys = list(zip(*named, strict=True)) if named else [()] * len(timed)
        groups.append(np.array([group_of.setdefault(keys[row], len(group_of)) for row in kept], dtype=np.intp))
        lines.append(np.asarray(chunk.lines, dtype=np.int64)[timed])
        seconds.append(stamps.seconds[timed])
        zoneless.append(stamps.zoneless[timed])
        if len(cells[0]) * len(cells) + len(skipped) > limits.VALUES:
            raise InputError(f"has over {limits.VALUES:,} values, the limit for a series. Export a longer step.")
    if not cells[0]:
        raise InputError("has no row with a readable time. Write times like 2024-03-05T10:00:00Z.")
    if skipped:
        reading.note(
            f"Skipped {counted(len(skipped), table.row_word)} with no time, first {table.row_word} {skipped[0]}."
        )
    stamps = ParsedTimes(np.concatenate(seconds), np.concatenate(zoneless))
    names = [" ".join(" ".join(key).split()) for key in group_of]
    return _Rows(np.concatenate(lines), stamps, cells, np.concatenate(groups), names)


def _check_shape(broken: Sequence[int], overfull: Sequence[int]) -> None:
    if broken:
        raise InputError(f"line {broken[0]} is not valid JSON. Correct or remove it.")
    if overfull:
        raise InputError(
            f"line {overfull[0]} has more cells than the header. Put quotes around any value that holds the separator."
        )


def _check_is_no_data(time: str, cells: Sequence[str], where: str) -> None:
    """A total, a remark or a repeated header may be skipped; a value with a mistyped time may not."""
    if time[:1].isdigit() or (any(map(str.isdigit, time)) and not all(map(is_missing, cells))):
        raise InputError(f"{where}: {quote(time)} is not a time. Write it like 2024-03-05T10:00:00Z.")


def _stamps_by_step(first: int, count: int, reading: TraceReading) -> ParsedTimes:
    if reading.options.step is None:
        raise InputError(
            f"has no column of times. Say how far apart its values are, as in {reading.flag('step', '1m')}, "
            f"or name the column with {reading.flag('time_column', 'NAME')}."
        )
    return ParsedTimes(
        np.arange(first, first + count, dtype=np.float64) * reading.options.step, np.zeros(count, dtype=bool)
    )
