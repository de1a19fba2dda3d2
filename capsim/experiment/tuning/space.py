"""Moved. It forwards until its last importer is changed."""

from capsim.experiment.search import Space, moved

__all__ = ["Space", "moved"]
