"""Moved. It forwards until its last importer is changed."""

from capsim.experiment.sweep.grid import plan_sweep

__all__ = ["plan_sweep"]
