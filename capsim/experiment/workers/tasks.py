"""The unit of work: what it is called, how long it takes, and how it fails in another process."""

import pickle
from collections.abc import Callable
from typing import Any

from capsim.experiment.provenance import digest, installation, named_classes, users_modules
from capsim.plugins import Sources, read_sources
from capsim.scenario.arms import Run
from capsim.scenario.model import LABEL, Scenario

Task = Callable[[Run], Any]
"""A function at the top of a capsim module that simulates a run, and returns what JSON can hold."""


class Identities:
    """Names a result after all that it depends on, so that a remembered one is never stale.

    A user's code is read once, since that is how often Python imports it.
    """

    def __init__(self) -> None:
        self._modules: dict[str, list[str]] = {}
        self._sources: dict[str, Sources] = {}
        self._scenario: Scenario | None = None
        self._settings = ""

    def key(self, task: Task, run: Run) -> str:
        arm, mode = run.arm, run.arm.mode
        # Not as the scenario is written to a file, which rounds durations.
        if arm.scenario is not self._scenario:  # its seeds come one after another
            sections = [getattr(arm.scenario, section) for section in Scenario.sections_without(LABEL)]
            self._scenario, self._settings = arm.scenario, repr(sections)
        facts = (installation(), task.__module__, task.__qualname__, mode.policy, mode.acts, run.seed, self._settings)
        return digest([repr((*facts, arm.curve.identity, self.users_code(run))).encode()])

    def users_code(self, run: Run) -> dict[str, Sources]:
        if (named := named_classes(run.arm)) not in self._modules:
            self._modules[named] = users_modules(run.arm)
        for module in set(self._modules[named]) - self._sources.keys():
            self._sources[module] = read_sources(module)
        return {module: self._sources[module] for module in self._modules[named]}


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
