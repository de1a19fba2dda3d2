"""Moved. It forwards until its last importer is changed."""

from capsim.experiment.tuning.handover import commented_yaml

__all__ = ["commented_yaml"]
