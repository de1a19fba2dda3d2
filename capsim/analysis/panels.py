"""What is drawn over time besides load, latency and replicas: nodes, a queue's backlog and other services' pods."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from capsim.analysis.elasticity import supply_of
from capsim.records.reading import RunFiles
from capsim.scenario.curve import Floats


class Panel(NamedTuple):
    kind: Literal["nodes", "backlog", "pods"]
    service: str | None = None
    """Whose Ready pods it shows."""

    def values(self, run: RunFiles) -> Floats:
        """For each row. NaN throughout for a run that has no such thing."""
        if self.kind == "nodes":
            return run.column("ready_nodes")
        if self.kind == "backlog" and has_queue(run):
            return run.column("backlog")
        if self.service is not None and run.record and (called := run.record.services.get(self.service)):
            return supply_of(called.pods).at(run.column("elapsed_s"))
        return np.full(len(run.rows), np.nan)


NODES = Panel("nodes")


def has_queue(run: RunFiles) -> bool:
    return bool(run.record and run.record.scenario.queue)


def further_panels(runs: Sequence[RunFiles]) -> list[Panel]:
    """A service whose pods are the same throughout every run has none: the table says it all."""
    names = dict.fromkeys(name for run in runs if run.record for name in run.record.services)
    panels = [NODES] * any(np.isfinite(NODES.values(run)).any() for run in runs)
    panels += [Panel("backlog")] * any(map(has_queue, runs))
    return panels + [panel for name in names if _moves(panel := Panel("pods", name), runs)]


def _moves(panel: Panel, runs: Sequence[RunFiles]) -> bool:
    levels = np.concatenate([np.unique(panel.values(run)) for run in runs])
    return bool(np.nanmin(levels) < np.nanmax(levels))
