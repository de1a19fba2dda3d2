"""The kernel's functions that Python calls, compiled once a process."""

from collections.abc import Callable
from functools import cache

import numpy as np

from capsim.sim.kernel import advance, client, metrics_server, ordered, prometheus, records
from capsim.sim.kernel.jit import Compiler
from capsim.sim.kernel.records import Arrays, Mesh, Traffic


class Kernel:
    def __init__(self) -> None:
        floats, indices = np.empty(0), np.empty(0, np.uint32)
        arrays = Arrays(
            rules=np.empty(0, records.RULES),
            progress=np.empty(0, records.PROGRESS),
            tally=np.empty(0, records.TALLY),
            pods=np.empty(0, records.POD),
            scrapes=np.empty((0, 0), records.SCRAPE),
            ingress=floats,
            pool=np.empty(0, records.REQUEST),
        )
        connections, inbox = np.empty(0, records.CONNECTION), np.empty(0, records.ARRIVAL)
        traffic = Traffic(floats, floats, indices, indices, connections, indices, inbox, indices)

        entry_point = Compiler().entry_point
        self.place_arrivals = entry_point(advance.place, floats, 0.0, 0, floats, floats, floats)
        self.advance = entry_point(advance.advance, arrays, traffic, 0.0)
        self.replica_seconds = entry_point(advance.replica_seconds, arrays, 0.0, 0.0)
        self.close_row = entry_point(client.close_row, arrays)
        self.query = entry_point(prometheus.query, arrays, 0.0)
        self.rate_census = entry_point(prometheus.rate_census, arrays, 0.0)
        self.ingress_rate = entry_point(prometheus.ingress_rate, arrays, 0.0)
        self.gauge_census = entry_point(prometheus.gauge_census, arrays, 0.0, False)
        self.gauge_total = entry_point(prometheus.gauge_total, arrays, 0.0, False)
        self.seconds_in_flight = entry_point(client.seconds_in_flight, arrays)
        self.unfinished = entry_point(client.unfinished, arrays)
        self.cpu_census = entry_point(metrics_server.cpu_census, arrays)
        self._entry_point = entry_point
        self._advance_in_order: Callable[[Mesh, Traffic, float], int] | None = None

    def advance_in_order(self, mesh: Mesh, traffic: Traffic, until: float) -> int:
        """Compiled only for a scenario that needs it."""
        if self._advance_in_order is None:
            self._advance_in_order = self._entry_point(ordered.advance, mesh, traffic, 0.0)
        return self._advance_in_order(mesh, traffic, until)


@cache
def load_kernel() -> Kernel:
    # Once glibc has freed a block this large it keeps smaller ones, which every run would else fault in afresh.
    np.empty(1 << 24, np.uint8)
    return Kernel()
