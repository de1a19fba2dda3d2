"""The series in a table: one a column, or in a long table one for each label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from capsim.errors import InputError
from capsim.inputs.traces import limits
from capsim.inputs.traces.choosing import choose, matching
from capsim.inputs.traces.columns import Columns, column_meaning, is_foreign, is_telling
from capsim.inputs.traces.dates import Stamps
from capsim.inputs.traces.meaning import meaning_of, speaks_of_requests, words_of
from capsim.inputs.traces.numbers import NotANumberError, Numbers, decimal_mark, is_missing, parse_numbers
from capsim.inputs.traces.reading import Reading, counted, quote, quote_all
from capsim.inputs.traces.series import Series
from capsim.inputs.traces.spacing import usual_spacing
from capsim.inputs.traces.table import Table
from capsim.inputs.traces.time_reader import TimeReader
from capsim.inputs.traces.zones import series_times
from capsim.scenario.curve import Floats


@dataclass(frozen=True)
class _Rows:
    lines: NDArray[np.int64]
    stamps: Stamps
    cells: list[list[str]]
    """Of each chosen column."""
    groups: NDArray[np.intp]
    labels: list[str]
    """The name of each group."""


def series_in(table: Table, columns: Columns, time: TimeReader | None, reading: Reading) -> list[Series]:
    """The series that are the traffic, to be summed."""
    names, asked = [table.names[position] for position in columns.values], reading.options.column
    if not names:
        request = f" If each row is one request, add {reading.flag('unit', 'request')}." if time else ""
        raise InputError(f"has no column of numbers among {quote_all(table.names)}.{request}")
    names_a_label = bool(asked and columns.labels and (asked == "*" or not matching(names, asked)))
    for_columns = reading.without("column")
    if not names_a_label or (len(names) > 1 and not any(is_telling(table, at) for at in columns.values)):
        for_columns, names_a_label = reading, False
    telling = [is_telling(table, position) for position in columns.values]
    foreign = [is_foreign(table, position) for position in columns.values]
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
            zeros = Series(name, distinct, np.zeros(len(distinct)), rows.lines[reported][first], table.row_word, None)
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


def _series(
    name: str,
    label: str,
    numbers: Numbers,
    times: Floats,
    lines: NDArray[np.int64],
    row_word: str,
    is_long: bool,
) -> Series:
    meaning = column_meaning(name, numbers.unit)
    by_label = column_meaning(label, numbers.unit) if words_of(name) == ["value"] else None
    shown = label if label and (is_long or by_label) else name
    return Series(shown, times, numbers.values, lines, row_word, meaning or by_label, numbers.unit)


def _holds_counts(name: str, reading: Reading) -> bool:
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


def _read_rows(table: Table, values: list[int], labels: list[int], time: TimeReader | None, reading: Reading) -> _Rows:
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
    stamps = Stamps(np.concatenate(seconds), np.concatenate(zoneless))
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


def _stamps_by_step(first: int, count: int, reading: Reading) -> Stamps:
    if reading.options.step is None:
        raise InputError(
            f"has no column of times. Say how far apart its values are, as in {reading.flag('step', '1m')}, "
            f"or name the column with {reading.flag('time_column', 'NAME')}."
        )
    return Stamps(np.arange(first, first + count, dtype=np.float64) * reading.options.step, np.zeros(count, dtype=bool))
