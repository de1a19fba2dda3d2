"""Times the whole closed loop against SimPy and Ciw, then its scaling and its memory: `python -m benchmarks.speed`."""

import math
import multiprocessing
import platform
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table

from capsim.control.registry import MODES
from capsim.scenario.loading import load_curve, parse_scenario
from capsim.sim.backend import SimBackend

HOUR, DAY = 3600, 86_400
RATE, WORK = 1000, 0.05
PODS = math.ceil(RATE * WORK / 0.6)
"""Where the HPA holds the headline run."""

THROTTLED = {"service_time": "4.1ms", "overhead": "0.4ms", "cpu_request": "90m", "cpu_limit": "90m"}
VARIANTS: dict[str, dict[str, Any]] = {
    "exponential work": {"distribution": "exponential"},
    "round-robin": {"routing": "round-robin"},
    "sticky": {"routing": "sticky", "connections": 10_000},
    "least-request": {"routing": "least-request"},
    "shared-queue": {"routing": "shared-queue"},
    "throttled: 4.5 ms a request on 90m": THROTTLED,
    "8 workers on 1 core, 100 ms waits": {"concurrency": 8, "wait_time": "100ms"},
}

console = Console(width=120, markup=False, highlight=False)


class Timing(NamedTuple):
    requests: int
    seconds: float
    p95_ms: float

    @property
    def speed(self) -> float:
        return self.requests / self.seconds


def closed_loop(seconds: int, rate: float, pods: int | None = None, **workload: Any) -> Timing:
    """A predictive run with every controller and every row. `pods` pins the replicas."""
    data = {
        "name": "benchmark",
        "load": {"start_rps": rate, "stages": [{"duration": f"{seconds}s", "rps": rate}], "arrivals": "poisson"},
        "workload": {"service_time": f"{WORK}s", **workload},
        "hpa": {"minReplicas": pods or 2, "maxReplicas": pods or 200},
    }
    scenario, backend = parse_scenario(data, "The benchmark"), SimBackend(console.print)
    plan = backend.prepare(scenario, load_curve(scenario))
    started = time.process_time()
    run = backend.start(plan, MODES["predictive"], seed=1)
    requests = sum(row.requests for row in run.rows())
    return Timing(requests, time.process_time() - started, run.outcome().latencies.quantile_ms(0.95) or math.nan)


def baseline(simulate: Callable[[float, int, float, float], list[float]], seconds: float) -> Timing:
    started = time.process_time()
    latencies = simulate(RATE, PODS, WORK, seconds)
    spent = time.process_time() - started
    return Timing(len(latencies), spent, 1000 * sorted(latencies)[int(0.95 * len(latencies))])


def compare() -> None:
    from benchmarks.baselines import with_ciw, with_simpy  # here, to keep them out of the memory measurement

    timings = {
        "capsim, a day": closed_loop(DAY, RATE),
        "SimPy, 5 minutes": (simpy := baseline(with_simpy, 300)),
        "Ciw, 1 minute": baseline(with_ciw, 60),
        **{f"capsim, 6 hours, {name}": closed_loop(6 * HOUR, RATE, **change) for name, change in VARIANTS.items()},
    }
    table = _table(f"At {RATE:,} req/s", "Requests", "CPU s", "Requests/s", "× SimPy", "p95 ms")
    for name, timing in timings.items():
        figures = f"{timing.requests:,}", f"{timing.seconds:.2f}", f"{timing.speed:,.0f}"
        table.add_row(name, *figures, f"{timing.speed / simpy.speed:.1f}", f"{timing.p95_ms:.0f}")
    console.print(table)


def scale() -> None:
    base = closed_loop(6 * HOUR, RATE, pods=100, service_time="5ms")
    table = _table(f"From 6 hours at {RATE:,} req/s on 100 pods", "CPU s", "× the time")
    for name, timing in {
        "as it is": base,
        "10 × the duration": closed_loop(60 * HOUR, RATE, pods=100, service_time="5ms"),
        "10 × the rate": closed_loop(6 * HOUR, 10 * RATE, pods=100, service_time="5ms"),
        "10 × the pods": closed_loop(6 * HOUR, RATE, pods=1000, service_time="5ms"),
        "10 × the rate and the pods": closed_loop(6 * HOUR, 10 * RATE, pods=1000, service_time="5ms"),
    }.items():
        table.add_row(name, f"{timing.seconds:.2f}", f"{timing.seconds / base.seconds:.1f}")
    console.print(table)


def memory() -> None:
    table = _table("At 500 req/s, in a new process", "Requests", "CPU s", "Peak MB")
    for name, seconds in {"an hour": HOUR, "30 days": 30 * DAY}.items():
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
            timing, megabytes = process.submit(_peak_memory, seconds).result()
        table.add_row(name, f"{timing.requests:,}", f"{timing.seconds:.1f}", f"{megabytes:.0f}")
    console.print(table)


def _peak_memory(seconds: int) -> tuple[Timing, float]:
    timing = closed_loop(seconds, 500)
    unit = 1 if sys.platform == "darwin" else 1024
    return timing, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def _table(subject: str, *figures: str) -> Table:
    table = Table(subject, box=box.MARKDOWN)
    for heading in figures:
        table.add_column(heading, justify="right")
    return table


if __name__ == "__main__":
    console.print(f"Python {platform.python_version()} on {platform.machine()}, one core. About two minutes.")
    compare()
    scale()
    memory()
