"""What runs on a Dask worker, which outlives a command and may be on another machine."""

import importlib
import sys
import tempfile
import threading
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from capsim.errors import CapsimError
from capsim.experiment.provenance import installation
from capsim.experiment.workers.tasks import Task, run_remotely
from capsim.plugins import Sources, read_sources
from capsim.scenario.arms import Run
from capsim.scenario.curve import LoadCurve

_one_at_a_time = threading.Lock()
"""A worker's threads gain nothing side by side, since a run holds Python's lock. And they would race to import users'
code, and to build the settings' models, which older versions of pydantic do not guard."""
_imported: dict[str, bytes] = {}
"""Users' files, as this process has them for good."""


class Order:
    """Not a dataclass or a tuple, which Dask would take apart in search of futures."""

    def __init__(self, installation: str, users_code: dict[str, Sources], task: Task, run: Run) -> None:
        self.installation, self.users_code, self.task, self.run = installation, users_code, task, run


def hold(curve: LoadCurve) -> LoadCurve:
    return curve


def fulfil(order: Order, curve: LoadCurve) -> Any:
    from distributed import get_worker

    worker = get_worker()
    check_installation(worker.address, installation(), order.installation)  # it may have joined since the start
    with _one_at_a_time:
        for module, sources in order.users_code.items():
            _provide(module, sources, worker.address, worker.local_directory)
        return run_remotely(order.task, order.run._replace(arm=replace(order.run.arm, curve=curve)))


def check_installation(worker: str, theirs: str, ours: str) -> None:
    if theirs != ours:
        raise CapsimError(
            f"The Dask worker {worker} has {theirs}, and this is {ours}, so their results could differ. "
            "Install the same on both, and restart the workers."
        )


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
