"""Moved. It forwards until its last importer is changed."""

from capsim.experiment.tuning.planning import with_assured_cpu

__all__ = ["with_assured_cpu"]
