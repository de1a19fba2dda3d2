"""What is drawn over time besides load, latency and replicas: a queue's backlog, and the pods of called services."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from capsim.analysis.elasticity import supply_of
from capsim.records.reading import RunFiles
from capsim.scenario.curve import Floats


class Panel(NamedTuple):
    service: str | None
    """Whose Ready pods it shows. None for the backlog."""

    def values(self, run: RunFiles) -> Floats:
        """For each row. NaN throughout for a run that has no such thing."""
        if self.service is None and has_queue(run):
            return run.column("backlog")
        if self.service is not None and run.record and (called := run.record.services.get(self.service)):
            return supply_of(called.pods).at(run.column("elapsed_s"))
        return np.full(len(run.rows), np.nan)


def has_queue(run: RunFiles) -> bool:
    return bool(run.record and run.record.scenario.queue)


def further_panels(runs: Sequence[RunFiles]) -> list[Panel]:
    """A service whose pods are the same throughout every run has none: the table says it all."""
    names = dict.fromkeys(name for run in runs if run.record for name in run.record.services)
    panels = [Panel(None)] * any(map(has_queue, runs))
    return panels + [panel for panel in map(Panel, names) if _moves(panel, runs)]


def _moves(panel: Panel, runs: Sequence[RunFiles]) -> bool:
    levels = np.concatenate([np.unique(panel.values(run)) for run in runs])
    return bool(np.nanmin(levels) < np.nanmax(levels))
