"""Moved. It forwards until its last importer is changed."""

from tests.experiment.arms import arm_of as plan_of
from tests.experiment.arms import run_of

__all__ = ["plan_of", "run_of"]
