import sys
from pathlib import Path

from capsim.control.registry import REACTIVE, mode_named
from capsim.experiment.workers import open_workers
from capsim.sim.backend import score
from tests.experiment.arms import run_of

POLICY = """
import os
from capsim.control.policy import Decision, Policy
from capsim.errors import InputError
from {module}_floor import FLOOR

class Fixed(Policy):
    def decide(self, observation):
        return Decision(FLOOR, "fixed")

class Failing(Policy):
    def decide(self, observation):
        raise InputError("no floor today")

class Dying(Policy):
    def decide(self, observation):
        os._exit(1)
"""


def runs_of(arm, *modes, seeds=(1, 2)):
    return [run_of(arm, mode, seed) for mode in [*map(mode_named, modes)] or [REACTIVE] for seed in seeds]


def write_policy(module, floor):
    """A user's policies in the current folder, which take their floor from a second file."""
    Path(f"{module}.py").write_text(POLICY.format(module=module))
    Path(f"{module}_floor.py").write_text(f"FLOOR = {floor}\n")
    sys.path_importer_cache.clear()


JOURNAL = Path("out/journal")


def resumed(runs):
    with open_workers(1, journal=JOURNAL) as workers:
        assert workers.score(runs) == [score(run) for run in runs]
    return workers.resumed
