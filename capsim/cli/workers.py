"""Many simulated runs with their progress on stderr, and the journal that lets them resume."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from capsim.cli import output

if TYPE_CHECKING:
    from capsim.experiment.workers import Progress, Workers


_SECONDS_BETWEEN_LINES = 10


def journal_path(out: Path, command: str, question: object) -> Path:
    """One for each question, so that a command that ends does not remove the journal of another."""
    return out / f"{command}-{sha256(ascii(question).encode()).hexdigest()[:12]}.journal"


@contextmanager
def watched_workers(
    jobs: int | None, dask: str | None, journal: Path | None = None, description: str = "Simulating"
) -> "Iterator[Workers]":
    """`open_workers`, with its progress on stderr. The journal is removed if the block ends well."""
    from capsim.experiment.workers import open_workers

    try:
        with (
            _watch(description) as progress,
            open_workers(jobs, dask, journal, progress=progress) as workers,
        ):
            yield workers
    except BaseException:
        if journal and journal.is_file():
            output.say(f"The finished runs are kept in {journal}. Run the same command again to resume.")
        raise
    if journal:
        journal.unlink(missing_ok=True)


@contextmanager
def _watch(description: str) -> "Iterator[Progress]":
    """A bar on a terminal, and a line now and then elsewhere."""
    from rich import progress as bars

    next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
    columns = (bars.TextColumn(description), bars.BarColumn(), bars.MofNCompleteColumn(), bars.TextColumn("runs"))
    best = bars.TextColumn("{task.fields[best]}", markup=False)
    view = bars.Progress(*columns, best, console=output.err, transient=True, redirect_stdout=False)
    bar = view.add_task(description, total=None, visible=False, best="")

    def show(done: int, asked: int, best: str) -> None:
        nonlocal next_line
        view.update(bar, completed=done, total=asked, visible=True, best=best)
        if not output.err.is_terminal and time.monotonic() > next_line:
            next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
            output.say(f"{description}: {done:,} of {asked:,} runs{best and f'. {best}'}")

    if not output.err.is_terminal:
        yield show
        return
    with view:
        yield show
