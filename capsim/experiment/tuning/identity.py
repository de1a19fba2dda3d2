"""Moved. It forwards until its last importer is changed."""

from capsim.experiment.tuning.planning import identify

__all__ = ["identify"]
