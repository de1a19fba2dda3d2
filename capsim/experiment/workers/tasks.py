"""The unit of work, and the seam to whatever does it."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from capsim.scenario.arms import Run

Task = Callable[[Run], Any]
"""A function at the top of a capsim module that simulates a run, and returns what JSON can hold."""


class Runner(Protocol):
    def run(self, task: Task, runs: Sequence[Run]) -> Iterator[tuple[int, Any]]:
        """Each run's position and result, as they finish."""

    def close(self) -> None:
        """Stop at once, whatever is running."""


def rough_seconds(run: Run) -> float:
    """Good only for starting the longest first, and for telling whether processes are worth their start-up."""
    curve = run.arm.curve
    seconds = curve.duration + run.arm.scenario.load.warmup
    return 2e-3 + seconds * (2e-5 if run.arm.mode.acts else 4e-6) + curve.total_requests * 3e-8


def run_remotely(task: Task, run: Run) -> Any:
    """An error that cannot be unpickled would look like a dead worker, so it travels as its text."""
    try:
        return task(run)
    except Exception as error:  # a user's policy may raise anything
        try:
            pickle.loads(pickle.dumps(error))
        except Exception:
            raise RuntimeError(f"{type(error).__name__}: {error}") from error
        raise
