"""Moved. It forwards until its last importer is changed."""

from capsim.experiment.tuning.planning import split

__all__ = ["split"]
