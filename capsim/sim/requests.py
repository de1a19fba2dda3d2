"""The requests of a run, made a block at a time so that memory does not grow with their number."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from capsim.control.queueing import Work
from capsim.scenario.curve import Floats, LoadCurve
from capsim.scenario.load import Load
from capsim.scenario.service import ServiceSpec
from capsim.sim.engine import Streams
from capsim.sim.kernel.entry_points import load_kernel
from capsim.sim.kernel.records import SLACK


class Requests:
    """They depend on the load, the work and the seed alone; not on the size of the blocks, nor on what befalls them."""

    def __init__(self, service: ServiceSpec, load: Load, curve: LoadCurve, streams: Streams) -> None:
        self._workload = service.workload
        self._streams = streams
        sent = curve.with_warmup(load.warmup)
        # The whole of the network's delay is spent on the way in, so that a request ends for pod and client at once.
        shift = service.cluster.network_latency - load.warmup
        self._arrivals: _Logged | _Drawn
        if sent.log:
            self._arrivals = _Logged(times + shift for times in sent.log.arrivals(streams.arrivals))
        else:
            is_even = load.arrivals in (None, "even")
            self._arrivals = _Drawn(sent, shift, None if is_even else streams.arrivals)

    def fill(self, arrived: Floats, work: Floats, draws: NDArray[np.uint32]) -> None:
        """Write the next requests: when each reaches the service, its CPU time, and a number to route it by."""
        self._arrivals.fill(arrived)
        self._fill_work(work)
        if self._workload.answer_cpu:
            work += self._workload.answer_cpu
        draws.view(np.uint64)[:] = self._streams.routing.bit_generator.random_raw(len(draws) // 2)

    def _fill_work(self, work: Floats) -> None:
        mean = self._workload.service_time
        match self._workload.distribution:
            case "fixed":
                work.fill(mean)
            case "exponential":
                self._streams.work.standard_exponential(out=work)
                work *= mean
            case "lognormal":
                logarithm = Work("lognormal", self._workload.variation).logarithm
                work[:] = self._streams.work.lognormal(math.log(mean) + logarithm.mean, logarithm.stdev, len(work))


class _Drawn:
    """Arrivals that follow a curve: Poisson, or even if there is no `rng`."""

    def __init__(self, sent: LoadCurve, shift: float, rng: np.random.Generator | None) -> None:
        self._rng, self._place = rng, load_kernel().place_arrivals
        self._mark, self._segment = 0.0, 0
        self._times, self._rates = sent.times + shift, np.array(sent.rates, dtype=np.float64)
        totals = sent.requests_until(sent.times)
        # A request due exactly at time zero is sent and counted, so one due exactly at the end is not.
        self._totals = np.minimum(totals, totals[-1] - max(SLACK, totals[-1] * 1e-13))

    def fill(self, arrived: Floats) -> None:
        if self._rng:
            self._rng.standard_exponential(out=arrived)
        else:
            arrived.fill(1)
        self._mark, self._segment = self._place(
            arrived, self._mark, self._segment, self._times, self._rates, self._totals
        )


class _Logged:
    """A log's arrivals, cut to the kernel's blocks; infinite past the last."""

    def __init__(self, blocks: Iterator[Floats]) -> None:
        self._blocks, self._left = blocks, np.empty(0)

    def fill(self, arrived: Floats) -> None:
        while len(self._left) < len(arrived):
            arrived[: len(self._left)] = self._left
            arrived = arrived[len(self._left) :]
            self._left = next(self._blocks, np.full(len(arrived), math.inf))
        arrived[:], self._left = self._left[: len(arrived)], self._left[len(arrived) :]
