"""The terminal. Results go to stdout and everything else to stderr; users' text is never read as markup."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from capsim.progress import log
from capsim.scenario.remarks import Remarks

_GAP = 3
_WIDEST_ARM = 24

_console = partial(Console, markup=False, highlight=False, emoji=False)
out, err = _console(), _console(stderr=True)
_answer: list[str] = []


def say(message: str) -> None:
    """Progress or a remark."""
    err.print(message, soft_wrap=True)


def warn(message: str) -> None:
    err.print(Text.assemble(("warning: ", "yellow"), message), soft_wrap=True)


def fail(message: str) -> None:
    err.print(Text.assemble(("error: ", "bold red"), message), soft_wrap=True)


@contextmanager
def showing_progress() -> Iterator[None]:
    log.say, log.warn = partial(_if_possible, say), partial(_if_possible, warn)
    try:
        yield
    finally:
        log.say = log.warn = None


def _if_possible(show: Callable[[str], None], message: str) -> None:
    """A closed terminal or a full disk must not keep a cluster from being restored. Rich exits on a closed pipe."""
    with suppress(OSError, SystemExit):
        show(message)


def print_line(text: str) -> None:
    out.print(text, soft_wrap=True)


def print_paragraph(text: str) -> None:
    out.print(text)


def print_answer(sentences: Iterable[str]) -> None:
    """What a command opens with. A terminal gets it broken between words, and apart from the progress above it."""
    if out.is_terminal:
        _answer[:], out.record = sentences, True
        out.print("\n".join(["", *_answer]), style="bold")
    else:
        print_line("\n".join(sentences))


def repeat_answer_if_scrolled() -> None:
    """On a small terminal, what follows the answer pushes it off the screen."""
    if _answer:
        rows = sum(1 + max(0, cell_len(line) - 1) // out.width for line in out.export_text().splitlines())
        if rows > out.height:
            print_answer(list(_answer))
        out.record = False
        _answer.clear()


def print_sentences(sentences: Sequence[str]) -> None:
    """Under a table."""
    if sentences:
        out.print("\n".join(["", *sentences]), soft_wrap=not out.is_terminal)


@contextmanager
def printing_to(path: Path) -> Iterator[None]:
    """Results go to that file in place of stdout."""
    global out
    with path.open("w", encoding="utf-8", errors="replace") as file:
        usual, out = out, _console(file=file, width=120, force_terminal=False)
        try:
            yield
        finally:
            out = usual


def print_next(purpose: str, *commands: str) -> None:
    print_line("\n  ".join([f"\n{purpose}:", *commands]))


def print_written(*files: object) -> None:
    """Under a result, the files that hold it. None is left out."""
    for line in ("", *(f"Wrote {file}" for file in files if file)):
        print_line(line)


def print_table(headers: Sequence[str], lines: Iterable[Sequence[object]], *, has_arms_across: bool = False) -> None:
    """In a narrow terminal cells wrap; a number is never cut short.

    With an arm in each column after the first, those that do not fit go in a further table, so no number is folded.
    """
    rows = [[str(cell) for cell in line] for line in lines]
    for number, places in enumerate(_parts_that_fit([headers, *rows]) if has_arms_across else [range(len(headers))]):
        table = Table(box=box.SIMPLE_HEAD, show_edge=False)
        for place in places:
            if has_arms_across and place:
                table.add_column(headers[place], overflow="fold", justify="right", max_width=_WIDEST_ARM)
            else:
                table.add_column(headers[place], overflow="fold")
        for row in rows:
            table.add_row(*(cell for place, cell in enumerate(row) if place in places))
        if number:
            print_line("")
        out.print(table)


def print_prose_table(headers: Sequence[str], rows: Sequence[Sequence[str]], prose: Sequence[int]) -> None:
    """The columns in `prose` wrap, so that the numbers in the others need not."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for place, header in enumerate(headers):
        if place in prose or place == 0:
            table.add_column(header, overflow="fold")
        else:
            table.add_column(header, justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*row)
    out.print(table)


def _parts_that_fit(lines: Sequence[Sequence[str]]) -> Iterator[Sequence[int]]:
    """The columns of each table. All begin with the labels."""
    labels, *arms = (max(map(cell_len, column)) for column in zip(*lines, strict=True))
    widths = [labels + _GAP, *(min(width, _WIDEST_ARM) + _GAP for width in arms)]
    part = [0]
    for place in range(1, len(widths)):
        if len(part) > 1 and sum(widths[at] for at in (*part, place)) - 1 > out.width:
            yield part
            part = [0]
        part.append(place)
    yield part


def print_json(value: object) -> None:
    sys.stdout.write(json.dumps(value, indent=2, allow_nan=False, default=os.fspath) + "\n")


def print_remarks(remarks: Remarks, *, were_said: bool) -> None:
    """What was said on stderr before the runs is repeated only where the results go elsewhere, as to a file."""
    if were_said and _share_a_destination():
        if count := len(remarks.warnings):
            print_line(f"Read this with the {'warning' if count == 1 else f'{count} warnings'} above.")
        return
    for heading, sentences in remarks.sections.items():
        print_line("\n".join(["", f"{heading}:", *(f"- {sentence}" for sentence in sentences)]))


def _share_a_destination() -> bool:
    try:
        return os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
    except OSError:  # a stream in memory
        return False
