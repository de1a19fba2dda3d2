"""Simulates on the workers of a Dask scheduler."""

import logging
import queue
import time
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from capsim.errors import CapsimError, InputError
from capsim.experiment.provenance import installation
from capsim.experiment.workers import dask_worker
from capsim.experiment.workers.identity import Identities
from capsim.experiment.workers.tasks import Task
from capsim.scenario.arms import Run
from capsim.scenario.curve import LoadCurve

SCHEDULER_PATIENCE = 10.0
"""Seconds to wait for an answer."""
WORKER_PATIENCE = 30.0
"""Seconds that a scheduler may be without workers, as while they start or restart."""


class DaskCluster:
    def __init__(self, address: str, identities: Identities) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError("--dask needs Dask, which is not installed. Run: pip install 'capsim[dask]'") from None
        self._address, self._identities = address, identities
        self._lost = (CancelledError, distributed.KilledWorker, distributed.comm.CommClosedError)
        self._curves: dict[LoadCurve, Any] = {}
        self._client = _connect(distributed.Client, address)
        try:
            self._await_a_worker()
            self._check_workers()
        except BaseException:
            self.close()
            raise

    def run(self, task: Task, runs: Sequence[Run]) -> Iterator[tuple[int, Any]]:
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        with self._explaining_losses():
            positions = {self._submit(task, run, -position): position for position, run in enumerate(runs)}
            for future in positions:
                future.add_done_callback(finished.put)
            while positions:
                try:
                    future = finished.get(timeout=5)
                except queue.Empty:
                    self._await_a_worker()
                else:
                    yield positions.pop(future), future.result()

    def close(self) -> None:
        """The scheduler drops the tasks of a client that has left."""
        self._client.close(timeout=2)

    def _submit(self, task: Task, run: Run, priority: int) -> Any:
        curve = run.arm.curve
        if curve not in self._curves:  # it may be large, and thousands of runs share it
            portable = replace(curve, log=curve.log and curve.log.in_memory())
            self._curves[curve] = self._client.submit(dask_worker.hold, portable, pure=False)
        bare = run._replace(arm=replace(run.arm, curve=LoadCurve(curve.times[:0], curve.rates[:0])))
        order = dask_worker.Order(installation(), self._identities.users_code(run), task, bare)
        return self._client.submit(dask_worker.fulfil, order, self._curves[curve], pure=False, priority=priority)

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
            dask_worker.check_installation(worker, theirs, installation())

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
