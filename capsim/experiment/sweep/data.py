"""Moved. It forwards until its last importer is changed."""

from capsim.experiment.sweep.results import csv_rows

__all__ = ["csv_rows"]
