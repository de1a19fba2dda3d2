"""Simulates on the workers of a Dask scheduler, which outlive a command and may be on other machines."""

import importlib
import itertools
import logging
import queue
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from capsim.errors import CapsimError, InputError
from capsim.experiment.provenance import installation
from capsim.experiment.workers.tasks import Identities, Task, run_remotely
from capsim.plugins import Sources, read_sources
from capsim.scenario.arms import Run
from capsim.scenario.curve import LoadCurve

SCHEDULER_PATIENCE = 10.0
"""Seconds to wait for an answer."""
WORKER_PATIENCE = 30.0
"""Seconds that a scheduler may be without workers, as while they start or restart."""

_one_at_a_time = threading.Lock()
"""A worker's threads gain nothing side by side, since a run holds Python's lock. And they would race to import users'
code, and to build the settings' models, which older versions of pydantic do not guard."""
_imported: dict[str, bytes] = {}
"""Users' files, as a worker has them for good."""


class DaskCluster:
    def __init__(self, address: str, identities: Identities) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError("--dask needs Dask, which is not installed. Run: pip install 'capsim[dask]'") from None
        self._address, self._identities = address, identities
        self._lost = (CancelledError, distributed.KilledWorker, distributed.comm.CommClosedError)
        self._curves: dict[LoadCurve, Any] = {}
        self._turns = itertools.count()
        self.forget()
        self._client = _connect(distributed.Client, address)
        try:
            self._await_a_worker()
            self._check_workers()
            self.slots: int = sum(self._client.nthreads().values())
        except BaseException:
            self.close()
            raise

    def submit(self, key: str, task: Task, run: Run) -> None:
        with self._explaining_losses():
            self._keys[future := self._submit(task, run, -next(self._turns))] = key
            future.add_done_callback(self._finished.put)

    def next_results(self) -> list[tuple[str, Any]]:
        """With their keys. They come as they finish."""
        with self._explaining_losses():
            while True:
                try:
                    future = self._finished.get(timeout=5)
                except queue.Empty:
                    self._await_a_worker()
                else:
                    return [(self._keys.pop(future), future.result())]

    def forget(self) -> None:
        """The runs that have given no result yet."""
        self._keys: dict[Any, str] = {}
        self._finished: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def close(self) -> None:
        """The scheduler drops the tasks of a client that has left."""
        self._client.close(timeout=2)

    def _submit(self, task: Task, run: Run, priority: int) -> Any:
        curve = run.arm.curve
        if curve not in self._curves:  # it may be large, and thousands of runs share it
            portable = replace(curve, log=curve.log and curve.log.in_memory())
            self._curves[curve] = self._client.submit(_hold, portable, pure=False)
        bare = run._replace(arm=replace(run.arm, curve=LoadCurve(curve.times[:0], curve.rates[:0])))
        submission = _Submission(installation(), self._identities.users_code(run), task, bare)
        return self._client.submit(_run_on_worker, submission, self._curves[curve], pure=False, priority=priority)

    def _await_a_worker(self) -> None:
        deadline = time.monotonic() + WORKER_PATIENCE
        while not self._client.nthreads():
            if time.monotonic() > deadline:
                raise CapsimError(
                    f"The Dask scheduler at {self._address} has no workers. "
                    f"Start some, where capsim is installed, with: dask worker {self._address} --nthreads 1"
                )
            time.sleep(0.1)

    def _check_workers(self) -> None:
        try:
            answers = self._client.run(installation)
        except (ImportError, AttributeError) as error:
            raise CapsimError(
                f"A Dask worker at {self._address} lacks this capsim ({error}). Install {installation()} on each."
            ) from None
        for worker, theirs in answers.items():
            _check_installation(worker, theirs, installation())

    @contextmanager
    def _explaining_losses(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                yield
        except Exception as error:
            if not isinstance(error, self._lost) and self._client.status == "running":
                raise
            raise CapsimError(
                f"The Dask cluster at {self._address} lost a run ({type(error).__name__}). "
                "Check that its scheduler is up and its workers have memory, and run the command again."
            ) from None


def _connect(client: Any, address: str) -> Any:
    if not address.strip():
        raise InputError("--dask needs the address of a scheduler, such as tcp://127.0.0.1:8786.")
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # it logs, with tracebacks, what it also raises
    try:
        return client(address, timeout=SCHEDULER_PATIENCE, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise InputError(f"--dask {address}: {error}. Give an address such as tcp://127.0.0.1:8786.") from None
    except (OSError, RuntimeError):
        raise CapsimError(
            f"No Dask scheduler answers at {address}. Check the address, or start one with: dask scheduler"
        ) from None


def _check_installation(worker: str, theirs: str, ours: str) -> None:
    if theirs != ours:
        raise CapsimError(
            f"The Dask worker {worker} has {theirs}, and this is {ours}, so their results could differ. "
            "Install the same on both, and restart the workers."
        )


# The rest runs on a worker.


class _Submission:
    """Not a dataclass or a tuple, which Dask would take apart in search of futures."""

    def __init__(self, installation: str, users_code: dict[str, Sources], task: Task, run: Run) -> None:
        self.installation, self.users_code, self.task, self.run = installation, users_code, task, run


def _hold(curve: LoadCurve) -> LoadCurve:
    return curve


def _run_on_worker(submission: _Submission, curve: LoadCurve) -> Any:
    from distributed import get_worker

    worker = get_worker()
    _check_installation(worker.address, installation(), submission.installation)  # it may have joined since the start
    with _one_at_a_time:
        for module, sources in submission.users_code.items():
            _provide(module, sources, worker.address, worker.local_directory)
        return run_remotely(submission.task, submission.run._replace(arm=replace(submission.run.arm, curve=curve)))


def _provide(module: str, sources: Sources, worker: str, scratch: str) -> None:
    """Make a user's module importable, from the worker's own copy if it has one."""
    if not sources.keys() <= _imported.keys():
        if find_spec(module) is None:
            folder = Path(tempfile.mkdtemp(dir=scratch))
            for name, source in sources.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(source)
            sys.path.append(str(folder))
            importlib.invalidate_caches()
        for name, source in read_sources(module).items():
            _imported.setdefault(name, source)
    for name, source in sources.items():
        if _imported.get(name) != source:
            raise CapsimError(
                f"The Dask worker {worker} has another version of {name}. "
                "Restart the workers, and update their copy if they have one."
            )
