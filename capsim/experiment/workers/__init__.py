"""Many simulated runs at once, and none twice: in this process, on every core or on Dask, with the same results."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, cast

from capsim.errors import InputError
from capsim.experiment.workers.dask_cluster import DaskCluster
from capsim.experiment.workers.journal import Journal
from capsim.experiment.workers.plans import Plan, T, pause
from capsim.experiment.workers.processes import Processes
from capsim.experiment.workers.tasks import Identities, Task, rough_seconds
from capsim.progress import log
from capsim.records.summary import Score
from capsim.scenario.arms import Run
from capsim.sim.backend import score

Progress = Callable[[int, int, str], None]
"""Told how many runs are done, how many have been asked for so far, and the best that a search has found."""
_BACKLOG = 16
"""Runs for each worker, above which no search is resumed."""


class Workers:
    def __init__(
        self, runner: Processes | DaskCluster, identities: Identities, journal: Journal | None, progress: Progress
    ) -> None:
        self._runner, self._identities, self._journal = runner, identities, journal
        self._progress = progress
        self._results: dict[str, Any] = {}
        self._awaited: set[str] = set()
        self.resumed = 0
        """How many runs the journal supplied."""
        self.best_so_far = ""
        """A search writes it, and it is shown with the progress."""

    @property
    def runs(self) -> int:
        """How many different runs have been answered, the journal's among them."""
        return len(self._results)

    def score(self, runs: Sequence[Run]) -> list[Score]:
        return [Score(*numbers) for numbers in self.map(score, runs)]

    def map(self, task: Task, runs: Sequence[Run]) -> list[Any]:
        return self.drive(self.results(task, runs))

    async def results(self, task: Task, runs: Sequence[Run]) -> list[Any]:
        """The task's result for each run, in order, as JSON gives it back: the same whether new or resumed."""
        keys = [self._identities.key(task, run) for run in runs]
        self._resume(keys)
        new = {key: run for key, run in zip(keys, runs, strict=True) if key not in self._results}
        if queue := sorted((key for key in new if key not in self._awaited), key=lambda key: -rough_seconds(new[key])):
            self._awaited.update(queue)
            self._show_progress()
            for key in queue:
                self._runner.submit(key, task, new[key])
        for key in new:
            while key not in self._results:
                await pause()
        return [self._results[key] for key in keys]

    def drive(self, plan: Plan[T]) -> T:
        """Runs it to its end. It is resumed only once the workers are short of runs, since that takes time too."""
        try:
            with closing(plan):
                while True:
                    plan.send(None)
                    self._collect()
                    while len(self._awaited) > _BACKLOG * self._runner.slots:
                        self._collect()
        except StopIteration as end:
            return cast(T, end.value)
        finally:
            self._awaited.clear()
            self._runner.forget()

    def _collect(self) -> None:
        for key, result in self._runner.next_results():
            self._awaited.remove(key)
            self._results[key] = json.loads(json.dumps(result))
            if self._journal:
                self._journal.append(key, result)
        self._show_progress()

    def _show_progress(self) -> None:
        self._progress(self.runs, self.runs + len(self._awaited), self.best_so_far)

    def _resume(self, keys: Sequence[str]) -> None:
        earlier = self._journal.earlier if self._journal else {}
        found = {key: earlier[key] for key in keys if key in earlier and key not in self._results}
        if found and not self.resumed:
            log.info(f"Resuming: an earlier attempt finished {len(earlier):,} of the runs.")
        self.resumed += len(found)
        self._results |= found


@contextmanager
def open_workers(
    jobs: int | None = None,
    dask: str | None = None,
    journal: Path | None = None,
    *,
    progress: Progress = lambda *_: None,
) -> Iterator[Workers]:
    """`jobs` processes, by default one for each core once there is enough work, or the Dask scheduler at `dask`.

    Results are added to `journal`, and those already there are not computed again. The journal is the caller's to
    remove, once what was made of the results is safe.
    """
    if jobs is not None and dask is not None:
        raise InputError("--jobs counts processes on this machine, and --dask uses a cluster's instead. Drop one.")
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs is {jobs}. Give 1 or more, or leave it out to use every core.")
    identities = Identities()
    with ExitStack() as held:
        kept = held.enter_context(closing(Journal(journal))) if journal else None
        runner = Processes(jobs) if dask is None else DaskCluster(dask, identities)
        held.callback(runner.close)
        yield Workers(runner, identities, kept, progress)
