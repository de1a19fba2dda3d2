"""Shows a run as it goes: a live view on a terminal, plain lines elsewhere. All of it on stderr."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path

from rich.console import Group
from rich.live import Live
from rich.progress import Progress
from rich.progress_bar import ProgressBar
from rich.table import Table

from capsim.cli import output
from capsim.records.record import ORIGIN, Record
from capsim.records.rows import Row
from capsim.text import one_line

_SECONDS_BETWEEN_FRAMES = 0.2
_SECONDS_BETWEEN_LINES = 4
_LONGEST_REASON = 200


class _Progress:
    def __init__(self, record: Record) -> None:
        self._title = f"{record.label}, {ORIGIN[record.backend]}, seed {record.seed}"
        self._policy_acts = record.policy is not None
        self._duration = record.load_curve.times_s[-1]
        self._is_live = record.backend == "cluster"
        self._began = time.monotonic()
        self._pause = _SECONDS_BETWEEN_FRAMES if output.err.is_terminal else _SECONDS_BETWEEN_LINES
        self._next_shown = self._began + self._pause  # a quick simulation shows nothing at all
        self.view = Live(console=output.err, transient=True, auto_refresh=False)

    def show(self, row: Row) -> None:
        if (now := time.monotonic()) < self._next_shown:
            return
        self._next_shown = now + self._pause
        pace = 1 if self._is_live else (now - self._began) / row.elapsed_s
        left = (self._duration - row.elapsed_s) * pace
        clock = f"{_clock(row.elapsed_s)} of {_clock(self._duration)}, {_clock(left)} left"
        facts = {
            "load": f"{row.offered_rps:.1f} req/s",
            "latency": f"p95 {_known(row.p95_ms, '.0f')} ms, errors {_known(row.error_ratio, '.1%')}",
            "replicas": (
                f"predicted {_known(row.predicted_replicas)}, floor {_known(row.floor_replicas)}, "
                f"desired {_known(row.desired_replicas)}, ready {_known(row.ready_replicas)}"
                + (f", Pending {row.pending_replicas}" if row.pending_replicas else "")
            ),
            "Autoscaler": row.reason,
        }
        if row.ready_nodes is not None:
            facts["nodes"] = f"{row.ready_nodes} nodes Ready, {row.booting_nodes} booting"
        if self._policy_acts and row.policy_reason:
            facts["policy"] = one_line(row.policy_reason[:_LONGEST_REASON])
        if not output.err.is_terminal:
            output.say(" | ".join([self._title, clock, *facts.values()]))
            return
        table = Table.grid(padding=(0, 2))
        for label, fact in facts.items():
            table.add_row(label, fact)
        bar = ProgressBar(self._duration, row.elapsed_s, width=min(60, output.err.width))
        self.view.update(Group(f"{self._title}: {clock}", bar, "", table), refresh=True)


@contextmanager
def watch_run(csv: Path, record: Record) -> Iterator[Callable[[Row], None]]:
    if record.backend == "cluster":
        output.say(f"Running {record.label} live on seed {record.seed}, into {csv}")
    progress = _Progress(record)
    try:
        with ExitStack() as stack:
            if output.err.is_terminal:
                stack.enter_context(progress.view)
            yield progress.show
    finally:
        if record.status != "complete":
            output.say(f"The rows so far are in {csv}, as a partial run.")


@contextmanager
def count_steps(description: str, total: int) -> Iterator[Callable[[], None]]:
    """A bar on a terminal, moved by calling the function given."""
    with Progress(console=output.err, transient=True, disable=not output.err.is_terminal) as progress:
        task = progress.add_task(description, total=total)
        yield lambda: progress.advance(task)


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds))).removeprefix("0:")


def _known(value: float | None, style: str = "d") -> str:
    return "?" if value is None else format(value, style)
