"""Simulates on this machine's cores."""

import math
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from capsim.errors import CapsimError
from capsim.experiment.workers.tasks import Task, rough_seconds, run_remotely
from capsim.scenario.arms import Run
from capsim.sim.kernel.entry_points import load_kernel

_WORTH_STARTING = 3.0
"""Seconds of work. A process takes about half of that to import capsim and load the kernel."""
_CPU_QUOTAS = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that this process may run on, or its container's CPU limit if that is lower."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in _CPU_QUOTAS:
        with suppress(OSError, ValueError):  # no such file, or the word "max"
            quota, period = (int(word) for file in files for word in (cgroup / file).read_text().split())
            if quota > 0:
                return min(cores, math.ceil(quota / period))
    return cores


class Processes:
    """With no number of `jobs`, work stays in this process until there has been enough to pay for starting others."""

    def __init__(self, jobs: int | None) -> None:
        self._jobs = jobs or usable_cores()
        self._patience = _WORTH_STARTING if jobs is None else 0.0
        self._executor: ProcessPoolExecutor | None = None
        self._others: set[BaseProcess] = set()

    def run(self, task: Task, runs: Sequence[Run]) -> Iterator[tuple[int, Any]]:
        """Each run's position and result, as they finish."""
        self._patience -= sum(map(rough_seconds, runs))
        if self._jobs == 1 or len(runs) == 1 or self._patience > 0:
            for position, run in enumerate(runs):
                yield position, task(run)
            return
        executor = self._executor or self._start()
        try:
            with _interrupts_held():
                futures = {executor.submit(run_remotely, task, run): at for at, run in enumerate(runs)}
            for future in as_completed(futures):
                yield futures[future], future.result()
        except BrokenProcessPool:
            raise CapsimError(
                "A worker process died, most likely for lack of memory. Run the command again with fewer --jobs."
            ) from None

    def close(self) -> None:
        """Stop at once, whatever is running."""
        if self._executor is None:
            return
        for process in set(multiprocessing.active_children()) - self._others:
            process.kill()
        self._executor.shutdown()
        self._executor = None

    def _start(self) -> ProcessPoolExecutor:
        load_kernel()  # into the cache, or every worker would compile it
        self._others = set(multiprocessing.active_children())
        # Not fork, which is unsafe beside the progress bar's thread.
        self._executor = ProcessPoolExecutor(self._jobs, multiprocessing.get_context("spawn"), _serve_parent)
        return self._executor


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """A terminal sends Ctrl-C to the workers too. They inherit this mask, and so stay quiet while they start."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _serve_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A parent that is killed outright cannot stop its workers."""
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)
