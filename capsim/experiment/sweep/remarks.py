"""Moved. It forwards until its last importer is changed."""

from capsim.experiment.sweep.grid import remarks_on_grid

__all__ = ["remarks_on_grid"]
