"""Times the whole closed loop against SimPy and Ciw: `python -m benchmarks.speed`.

It prints the first two tables of docs/method/performance.md. Times are CPU seconds, which other work disturbs least.
"""

import json
import math
import os
import platform
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.baselines import with_ciw, with_simpy, with_simpy_retrying
from benchmarks.command import run_capsim
from benchmarks.tables import print_table
from capsim.control.registry import mode_named
from capsim.inputs.loads import load_curve
from capsim.scenario.arms import Arm, Run
from capsim.scenario.changes import parse_scenario
from capsim.sim.backend import SimRun, prepare_arm

HOUR, DAY = 3600, 86_400
RATE, WORK = 1000, 0.05
PODS = math.ceil(RATE * WORK / 0.6)
"""Where the HPA holds the headline run."""

TIMEOUT, RETRIES = 0.25, 2
"""Short enough that about one attempt in a hundred is a retry."""


class Timing(NamedTuple):
    requests: int
    seconds: float
    p95_ms: float

    @property
    def speed(self) -> float:
        return self.requests / self.seconds


def steady_load(seconds: int, rate: float, pods: int | None = None, **workload: Any) -> dict[str, Any]:
    """A scenario's data. `pods` pins the replicas."""
    return {
        "name": "benchmark",
        "load": {"start_rps": rate, "stages": [{"duration": f"{seconds}s", "rps": rate}], "arrivals": "poisson"},
        "workload": {"service_time": f"{WORK}s", **workload},
        "hpa": {"minReplicas": pods or 2, "maxReplicas": pods or 200},
    }


def retrying(seconds: int) -> dict[str, Any]:
    return steady_load(seconds, RATE, PODS, timeout=f"{TIMEOUT}s") | {"client": {"retries": RETRIES}}


def closed_loop(data: dict[str, Any]) -> Timing:
    """A predictive run with every controller and every row."""
    scenario = parse_scenario(data, "The benchmark")
    arm = prepare_arm(Arm(mode_named("predictive"), scenario, load_curve(scenario)))
    started = time.process_time()
    run = SimRun(Run(arm, 1))
    requests = sum(row.requests for row in run.rows())
    return Timing(requests, time.process_time() - started, run.outcome().latencies.quantile_ms(0.95) or math.nan)


def baseline(simulate: Callable[[float, int, float, float], list[float]], seconds: float) -> Timing:
    started = time.process_time()
    latencies = simulate(RATE, PODS, WORK, seconds)
    spent = time.process_time() - started
    return Timing(len(latencies), spent, 1000 * sorted(latencies)[int(0.95 * len(latencies))])


def command(data: dict[str, Any], *flags: str) -> tuple[Timing, float]:
    """`capsim run`, and its peak memory in MB."""
    with tempfile.TemporaryDirectory() as folder:
        scenario = Path(folder, "benchmark.yaml")
        scenario.write_text(json.dumps(data))
        done = run_capsim("run", scenario, "--dry-run", "--repeats=1", "--out", folder, *flags)
    runs = done.answer["runs"]
    return Timing(sum(run["requests"] for run in runs), done.cpu_seconds, runs[0]["p95_ms"]), done.peak_mb


def whole_command() -> None:
    command(retrying(60))  # fills the compile and font caches
    one_mode = "--mode", "predictive", "--no-plot"
    runs = {
        "A day at 1,000 req/s": command(steady_load(DAY, RATE), *one_mode),
        "The same, with retries": command(retrying(DAY), *one_mode),
        "30 days at 500 req/s": command(steady_load(30 * DAY, 500), *one_mode),
        "The same, in both modes with the figure": command(steady_load(30 * DAY, 500), "--mode", "both"),
    }
    rows = ((name, f"{run.seconds:.1f}", f"{peak:.0f}") for name, (run, peak) in runs.items())
    print_table(("`capsim run`", "CPU s", "Peak MB"), rows)


def comparison() -> None:
    closed_loop(retrying(60))  # loads that loop
    calling = steady_load(HOUR, RATE, concurrency=4, calls=[{"service": "db"}])
    calling["services"] = {"db": {"workload": {"service_time": "2ms"}}}
    plain = {
        "capsim": closed_loop(steady_load(DAY, RATE)),
        "SimPy": (simpy := baseline(with_simpy, 300)),
        "Ciw": baseline(with_ciw, 120),
        "capsim, `shared-queue`": closed_loop(steady_load(6 * HOUR, RATE, routing="shared-queue")),
    }
    simpy_retrying = baseline(partial(with_simpy_retrying, timeout=TIMEOUT, retries=RETRIES), 300)
    with_retries = {
        "capsim, retries": closed_loop(retrying(6 * HOUR)),
        "SimPy, retries": simpy_retrying,
        "capsim, a call": closed_loop(calling),
    }
    rows = [*_against(simpy, plain), *_against(simpy_retrying, with_retries)]
    print_table(("Simulator", "Requests/s", "× SimPy", "p95 ms"), rows)


def _against(simpy: Timing, timings: dict[str, Timing]) -> Iterator[tuple[str, ...]]:
    for name, run in timings.items():
        ratio = run.speed / simpy.speed
        yield name, f"{round(run.speed, -3):,.0f}", f"{ratio:.{0 if ratio >= 10 else 1}f}", f"{run.p95_ms:.0f}"


def _machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    name = next((line.split(":")[1].strip() for line in lines if line.startswith("model name")), platform.machine())
    libraries = ", ".join(f"{library} {version(library)}" for library in ("Numba", "NumPy", "SimPy", "Ciw"))
    return f"{name}, {os.cpu_count()} vCPU, {platform.system()}. Python {platform.python_version()}, {libraries}."


if __name__ == "__main__":
    print("This takes about five minutes.", file=sys.stderr)
    print(_machine(), flush=True)
    whole_command()  # first, since a child's peak memory starts from its parent's
    comparison()
