"""What a table's columns are for, and the series in them: one a column, or in a long table one a label."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from capsim.errors import InputError
from capsim.inputs.traces import choosing, limits, numbers
from capsim.inputs.traces.dates import Times
from capsim.inputs.traces.meaning import Meaning, cannot_be_traffic, meaning_of, phrase_of, speaks_of_requests
from capsim.inputs.traces.questions import FIRST_PART, Question, TraceReading, answers
from capsim.inputs.traces.series import UNITS, TrafficSeries, usual_spacing
from capsim.inputs.traces.tables import BROKEN, TextTable, unnamed
from capsim.inputs.traces.times import ROW_NUMBERS, TimeReader, first_filled, holds_times, step_of_rows
from capsim.inputs.traces.wording import counted, quote, quote_all
from capsim.inputs.traces.zones import series_times
from capsim.scenario.curve import Floats

_STATUS = re.compile(r"(?:.* )?(?:status|code)")
_LABEL = re.compile(rf"{_STATUS.pattern}|(?:.* )?(?:port|shard)|series")
_OWNER = re.compile(
    r"(?:node|instance|pod|host|worker|partition|server|replica|cluster|zone|region|legend|label|name|tenant|customer|"
    r"account|site|service|endpoint|group)(?: id)?"
)
_MOST_TRIED_LABELS = 500


class Roles(NamedTuple):
    values: list[int]
    """Columns of numbers."""
    labels: list[int]
    """Columns that may say which series a row belongs to."""
    traffic: list[int]
    """The values that are not named or measured as something else."""


def sort_columns(table: TextTable, time_positions: Sequence[int], reading: TraceReading) -> Roles:
    roles, times = Roles([], [], []), list(zip(*(table.sample[at] for at in time_positions), strict=True))
    others = [at for at in range(len(table.names)) if at not in time_positions]
    has_header, is_long = table.names[-1] != unnamed(len(table.names) - 1), len(set(times)) < len(times)
    for at in others:
        name, phrase, cells = table.names[at], phrase_of(table.names[at]), first_filled(table.sample[at])
        # A tenant may be a number. Unlike a series that is called `tenant`, it tells apart the rows of one time.
        is_label = _LABEL.fullmatch(phrase) or (is_long and len(others) > 1 and _OWNER.fullmatch(phrase))
        is_index = has_header and len(others) > 1 and ROW_NUMBERS.fullmatch(phrase) and all(map(str.isdecimal, cells))
        if is_label and not speaks_of_requests(name) and (others[1:] or reading.options.unit not in UNITS):
            roles.labels.append(at)
        elif not meaning_of(name) and sum(map(numbers.is_number, cells)) < len(cells) / 2:
            roles.labels.extend([] if holds_times(cells) else [at])
        elif not is_index and (cells or name != unnamed(at)):
            roles.values.append(at)
            may_be = meaning_of("count", unit) if (unit := numbers.unit_of(cells)) else not cannot_be_traffic(name)
            if may_be and (cells or len(table.sample[at]) >= 200):  # in a long table it may begin later
                roles.traffic.append(at)
    return roles


def is_request_log(table: TextTable, roles: Roles, time: TimeReader, reading: TraceReading) -> bool:
    """A log has nothing that may be traffic, and its rows come when they will. A series has one in each step."""
    unit = reading.options.unit
    if unit == "request" or not roles.values:
        return True
    if reading.options.column is not None or unit in ("rate", "counter"):
        return False
    rows = pd.DataFrame({at: table.sample[at] for at in roles.labels} | {"time": time.in_sample(table)}).dropna()
    step, spacings = usual_spacing(times := np.unique(rows["time"])) or 0, np.diff(times)
    is_even = step > 0 and ((abs(spacings / step - 1) <= 0.2).mean() >= 0.7 or (step > 1 and not any(spacings % step)))
    places = len(times) * max(len(rows[roles.labels].drop_duplicates()) if roles.labels else 1, 1)
    # A busy log has a row in every second too, but not one for most labels.
    is_grid = is_even and rows.duplicated().mean() <= 0.1 and (step > 1 or (step == 1 and places < 2 * len(rows)))
    traffic = [at for at in roles.traffic if first_filled(table.sample[at])]
    if not traffic and not is_grid:
        return True
    has_status = any(_STATUS.fullmatch(phrase_of(table.names[at])) for at in roles.labels)
    is_stated = any(_meaning(table, at) for at in traffic) and (is_grid or not has_status)
    if unit or is_stated or (traffic and is_grid):
        return False
    as_log, as_series = answers("unit", request="each row is one request"), answers("unit", **UNITS)
    names = quote_all([table.names[at] for at in traffic or roles.values])
    raise Question(f"Each row may be one request, or the traffic may be in {names}.", as_log + as_series)


def series_in(table: TextTable, roles: Roles, time: TimeReader | None, reading: TraceReading) -> list[TrafficSeries]:
    """The series that are the traffic, to be summed."""
    names, asked = [table.names[at] for at in roles.values], reading.options.column
    if not names:
        raise InputError(f"has no column of numbers among {quote_all(table.names)}. Export one with the traffic.")
    names_a_label = bool(asked and roles.labels and (asked == "*" or not choosing.matching(names, asked)))
    if names_a_label and len(roles.traffic) > 1:
        positions = roles.traffic
    else:
        others = [place for place, at in enumerate(roles.values) if at not in roles.traffic]
        positions = [
            roles.values[at] for at in choosing.choose(names, None if names_a_label else asked, reading, others)
        ]
    found = _read_series(table, positions, roles.labels if time else [], time, reading)
    labels = [series.name for series in found]
    is_of_requests = all(_meaning(table, at) or speaks_of_requests(table.names[at]) for at in positions)
    if names_a_label or (len(found) > len(positions) and len(names) == 1 and not is_of_requests):
        wanted = choosing.choose(labels, asked if names_a_label else None, reading)
        found = [found[at] for at in wanted]
    kept = choosing.without_totals(found, reading)
    are_parts = all(choosing.is_part(*label) for series in found for label in series.labels.items() if label[0])
    if asked is None and len(kept) == len(found) > 1 and not are_parts:
        raise choosing.which_of(labels, labels)
    return kept


def _meaning(table: TextTable, position: int) -> Meaning | None:
    return meaning_of(table.names[position], numbers.unit_of(first_filled(table.sample[position])))


def _read_series(
    table: TextTable, values: list[int], labels: list[int], time: TimeReader | None, reading: TraceReading
) -> list[TrafficSeries]:
    rows = _read_rows(table, values, labels, time, reading)
    rows["group"] = rows.groupby(labels, sort=False).ngroup() if labels else 0
    turns = rows.sort_values("time", kind="stable")["group"].diff() != 0
    # Labels share times, or take turns as series scraped at different moments do. Otherwise they are only remarks.
    is_long = rows.drop_duplicates(["time", "group"])["time"].duplicated().any()
    if rows["group"].any() and not is_long and (turns.mean() <= 0.9 or rows["group"].value_counts().min() < 3):
        rows["group"], labels = 0, []
    if reading.is_trial and rows["group"].max() > _MOST_TRIED_LABELS:
        reading.note(FIRST_PART)
        raise InputError("has too many series to try.")
    groups, lines = rows["group"].to_numpy(), rows.index.to_numpy()
    times = series_times(Times(rows["time"].to_numpy(), rows["zoneless"].to_numpy()), groups, reading)
    members = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
    texts, varying, found = rows[labels].to_numpy(), [at for at in labels if rows[at].nunique() > 1], []
    for at in values:
        name, cells, stated = table.names[at], rows[at].tolist(), _meaning(table, at)
        are_whole = (reading.options.unit or (stated and stated.kind)) in ("count", "counter")
        mark = numbers.decimal_mark(cells, table.separator, are_whole, reading)
        # Under a header such as `value`, the other labels may be other metrics, which say nothing of traffic.
        is_shared = varying and is_long and (stated or speaks_of_requests(name))
        grid = (
            _grid(times[~rows[at].map(numbers.is_missing).to_numpy()], times[max(members, key=len)])
            if is_shared
            else None
        )
        for own in members:
            parsed, unit, bad = numbers.parse_numbers([cells[row] for row in own.tolist()], mark)
            if bad is not None:
                raise InputError(
                    f"{table.row_word} {lines[own[bad]]}: {quote(cells[own[bad]])} in {quote(name)} is not a number "
                    f"with a decimal {mark}. Correct it, or empty it to mark it as unknown."
                )
            label = " ".join(" ".join(texts[own[0]]).split())
            by_label = meaning_of(label, unit) if phrase_of(name) == "value" else None
            title = (
                " ".join([name] * (len(values) > 1) + [label or "(empty)"]) if varying or (label and by_label) else name
            )
            keys = {"": name} | {
                table.names[key]: texts[own[0], labels.index(key)].strip() or "(empty)" for key in varying
            }
            meaning = meaning_of(name, unit) or by_label
            found.append(
                TrafficSeries(title, times[own], parsed, lines[own], table.row_word, meaning, unit, keys, grid)
            )
    return found


def _grid(times: Floats, of_fullest: Floats) -> Floats | None:
    """The times at which some label has a value, if the labels report together, as the groups of one query do."""
    together, own = usual_spacing(grid := np.unique(times)), usual_spacing(np.unique(of_fullest))
    return grid if together and together >= 0.8 * (own or 0) else None


def _read_rows(
    table: TextTable, values: list[int], labels: list[int], time: TimeReader | None, reading: TraceReading
) -> pd.DataFrame:
    """By line: the cells of these columns under their positions, `time` and `zoneless`."""
    clock, parts, skipped, unplaced, count = time.positions if time else [], [], [], [], 0
    step = 0.0 if time else step_of_rows("It has no times, and does not say how far apart its values are.", reading)
    for lines, cells, overfull in table.chunks([*clock, *values, *labels]):
        if overfull:
            raise InputError(
                f"line {overfull[0]} has more fields than the header. Quote a value that holds the separator."
            )
        part = pd.DataFrame(dict(zip([*values, *labels], cells[len(clock) :], strict=True)), [*lines], dtype=object)
        part["time"], part["zoneless"] = time.read(cells) if time else ((count + np.arange(len(part))) * step, False)
        for row in np.flatnonzero(part["time"].isna()).tolist():
            # A total, a remark or a repeated header may be skipped; a value with a mistyped time may not.
            written = " ".join(column[row] for column in cells[: len(clock)]).strip()
            has_value = not all(numbers.is_missing(column[row]) for column in cells[len(clock) :][: len(values)])
            if written[:1].isdigit() or BROKEN in written or (has_value and re.search(r"\d", written)):
                fix = "Write it like 2024-03-05T10:00:00Z."
                raise InputError(f"{table.row_word} {lines[row]}: {quote(written)} is not a time. {fix}")
            skipped.append(lines[row])
            unplaced += [lines[row]] if has_value and not written else []
        parts += [timed] if len(timed := part[part["time"].notna()]) else []
        if (count := count + len(part)) * len(values) > limits.VALUES:
            raise InputError(f"has over {limits.VALUES:,} values, the limit for a series. Export a longer step.")
    if not parts:
        raise InputError("has no row with a readable time. Write times like 2024-03-05T10:00:00Z.")
    for line in (line for line in unplaced if parts[0].index[0] < line < parts[-1].index[-1]):  # so it is no total
        raise InputError(f"{table.row_word} {line} has a value and no time. Write the time in every row.")
    if skipped:
        reading.note(
            f"Skipped {counted(len(skipped), table.row_word)} with no time, first {table.row_word} {skipped[0]}."
        )
    return pd.concat(parts)
