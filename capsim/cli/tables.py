"""A verdict on the terminal."""

import os
import sys
from collections.abc import Iterator

from rich import box
from rich.cells import cell_len
from rich.table import Column
from rich.table import Table as RichTable

from capsim.cli import output
from capsim.report.tables import Table
from capsim.scenario.remarks import Remarks

_GAP = 3
_WIDEST_NAME = 24


def print_table(table: Table, *, were_said: bool = False) -> None:
    output.print_line(f"\n{table.title}")
    for part in _parts_that_fit(table):
        modes = (Column(name, justify="right", overflow="fold", max_width=_WIDEST_NAME) for name in part.headers[1:])
        drawn = RichTable(Column(overflow="fold"), *modes, box=box.SIMPLE_HEAD, show_edge=False)
        for row in part.rows:
            drawn.add_row(*row)
        output.print_line("")
        output.out.print(drawn)
    if table.sentences:
        output.print_line("\n".join(["", *table.sentences]))
    print_remarks(table.remarks, were_said=were_said)


def print_remarks(remarks: Remarks, *, were_said: bool) -> None:
    """What was said on stderr before the runs is repeated only where the results go elsewhere, as to a file."""
    if were_said and _share_a_destination():
        if count := len(remarks.warnings):
            output.print_line(f"Read this with the {'warning' if count == 1 else f'{count} warnings'} above.")
        return
    for heading, sentences in remarks.sections.items():
        output.print_line("\n".join(["", f"{heading}:", *(f"- {sentence}" for sentence in sentences)]))


def _share_a_destination() -> bool:
    try:
        return os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
    except OSError:  # a stream in memory
        return False


def _parts_that_fit(table: Table) -> Iterator[Table]:
    """Modes that the terminal has no room for go in a further table, so that no number is folded."""
    labels, *modes = (max(map(cell_len, column)) + _GAP for column in zip(table.headers, *table.rows, strict=True))
    widths, first = [min(width, _WIDEST_NAME + _GAP) for width in modes], 0
    for last in range(1, len(widths) + 1):
        if last == len(widths) or labels + sum(widths[first : last + 1]) - 1 > output.out.width:
            yield table.columns(first, last)
            first = last
