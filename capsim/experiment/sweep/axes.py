"""Moved. It forwards until its last importer is changed."""

from capsim.experiment.sweep.grid import Varied as Axis
from capsim.experiment.sweep.grid import checked_varied as checked_axes

__all__ = ["Axis", "checked_axes"]
