"""Each policy against its best rival, on public traces: `python -m benchmarks.policies [--traces FOLDER]`.

With a folder it first measures the cells that the results file lacks, so it can be stopped and resumed.
"""

import argparse
import csv
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any, NamedTuple

from benchmarks.tables import print_table
from capsim.control.registry import mode_named
from capsim.experiment.equal_cost import rivals_of
from capsim.experiment.workers import open_workers
from capsim.inputs.loads import load_curve
from capsim.scenario.arms import Arm, Run
from capsim.scenario.changes import change_scenario, parse_scenario
from capsim.sim.backend import prepare_arm

RESULTS = Path(__file__).with_suffix(".csv")
_FUNCTIONS = "2aec780b 38589360 704b0cff 83c58605 9c61f960 a4cd3301 bd33ce4b d2138e08 e369a477 f44479da"
_COUNTS = {"unit": "count", "timezone": "UTC"}
SERIES: dict[str, dict[str, str]] = {
    **{
        f"function-{name[:4]}": {"trace": "azure_functions_2019_10_functions.csv", "column": f"f_{name}"}
        | {"unit": "count", "time_unit": "m"}
        for name in _FUNCTIONS.split()
    },
    **{
        name.replace("_", "-"): {"trace": "microsoft_cloud_monitoring.csv", "column": name, "unit": "rate"}
        for name in ("mongo_01", "mongo_03", "ingress_01", "ingress_02", "ingress_04")
    },
    "load-balancer": {"trace": "nab_elb_request_count.csv", **_COUNTS},
    "taxi": {"trace": "nab_nyc_taxi.csv", **_COUNTS},
    "aapl": {"trace": "nab_twitter_volume_aapl.csv", **_COUNTS},
    "world-cup": {"trace": "worldcup98_per_minute.csv", **_COUNTS},
}
HELD_OUT = list(SERIES)[2::3]
"""No day of these was used in choosing the policy's settings. Of the others, the eighth and the ninth were."""
SCORED_DAY = 11
PEAKS, SCRAPES, STARTUPS = (120, 1200), (15, 30), (10, 60, 300)
MODES = {
    "adaptive": ("adaptive", "metric"),
    "adaptive as a floor": ("adaptive", "floor"),
    **{name: (name, "metric") for name in ("predictive", "autopilot", "phpa", "crane", "oracle")},
}
FEWEST_MISSES = 0.001
SEED = 1


class Cell(NamedTuple):
    series: str
    peak_rps: int
    scrape_s: int
    startup_s: int


class Result(NamedTuple):
    replica_seconds: float
    slo_miss_ratio: float
    pod_starts: int
    saving: float | None
    """None if no rival misses as little."""
    rival_miss_ratio: float | None
    """None if no rival costs as little."""
    rival: str

    @property
    def factor(self) -> float | None:
        rival = self.rival_miss_ratio
        return None if rival is None else max(rival, FEWEST_MISSES) / max(self.slo_miss_ratio, FEWEST_MISSES)


Results = dict[tuple[Cell, str], Result]


def measure(cell: Cell, modes: Sequence[str], traces: Path, duration: str) -> Results:
    load: dict[str, Any] = SERIES[cell.series] | {"start": f"{SCORED_DAY - 1}d", "duration": duration, "history": "7d"}
    load |= {"trace": str(traces / load["trace"]), "peak_rps": cell.peak_rps, "arrivals": "poisson", "warmup": "2m"}
    data = {
        "name": cell.series,
        "load": load,
        "workload": {"service_time": "50ms", "startup": f"{cell.startup_s}s"},
        "hpa": {"minReplicas": 2, "maxReplicas": cell.peak_rps // 6},
        "cluster": {"scrape_interval": f"{cell.scrape_s}s"},
    }
    scenario = parse_scenario(data, "The benchmark")
    plain = prepare_arm(Arm(mode_named("reactive"), scenario, load_curve(scenario)))
    arms = [
        replace(plain, mode=mode_named(policy), scenario=change_scenario(plain.scenario, {"scaler.delivery": delivery}))
        for policy, delivery in map(MODES.__getitem__, modes)
    ]
    with open_workers(jobs=1) as workers:
        scores = workers.score([Run(arm, SEED) for arm in arms])
        rivals = rivals_of(workers, [(arm, {SEED: score}) for arm, score in zip(arms, scores, strict=True)])
    best = (one[SEED].best_rival for one in rivals)
    return {
        (cell, mode): Result(
            own.replica_seconds,
            own.slo_miss_ratio,
            own.pod_starts,
            rival.saving,
            rival.slo_miss_ratio,
            rival.description,
        )
        for mode, own, rival in zip(modes, scores, best, strict=True)
    }


def read(path: Path) -> Results:
    rows = list(csv.reader(path.read_text(encoding="utf-8").splitlines()))[1:] if path.exists() else []
    return {
        (Cell(series, int(peak), int(scrape), int(startup)), mode): Result(
            float(pods), float(misses), int(starts), *(float(one) if one else None for one in found), rival
        )
        for series, peak, scrape, startup, mode, pods, misses, starts, *found, rival in rows
    }


def write(path: Path, results: Results) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*Cell._fields, "mode", *Result._fields])
        for (cell, mode), result in sorted(results.items()):
            writer.writerow([*cell, mode, *(f"{one:.7g}" if isinstance(one, float) else one for one in result)])


def fill(path: Path, traces: Path, series: Sequence[str], modes: Sequence[str], duration: str = "1d") -> None:
    results = read(path)
    cells = map(Cell._make, product(series, PEAKS, SCRAPES, STARTUPS))
    lacking = {cell: [one for one in modes if (cell, one) not in results] for cell in cells}
    with ProcessPoolExecutor() as pool:
        jobs = [pool.submit(measure, cell, some, traces, duration) for cell, some in lacking.items() if some]
        for job in as_completed(jobs):
            write(path, results := results | job.result())


def _summary(results: Results, mode: str, holds: Callable[[Cell], bool]) -> str:
    found = [result for (cell, name), result in results.items() if name == mode and holds(cell)]
    savings = [one.saving for one in found if one.saving is not None]
    factors = [one.factor for one in found if one.factor is not None]
    return (
        f"{100 * fmean(savings):+.1f}, {geometric_mean(factors):.2f}×".replace("-", "−") if savings and factors else ""
    )


def _groups() -> Iterator[tuple[str, Callable[[Cell], bool]]]:
    def having(key: str, *values: object) -> Callable[[Cell], bool]:
        return lambda cell: getattr(cell, key) in values

    yield "All", lambda _: True
    yield "Held-out traces", having("series", *HELD_OUT)
    yield from ((f"Start-up {seconds} s", having("startup_s", seconds)) for seconds in STARTUPS)
    yield from ((f"Peak {peak:,} req/s", having("peak_rps", peak)) for peak in PEAKS)
    yield from ((f"Scrape {seconds} s", having("scrape_s", seconds)) for seconds in SCRAPES)
    yield from ((name + "*" * (name in HELD_OUT), having("series", name)) for name in SERIES)


def print_results(results: Results) -> None:
    cells = Counter(mode for _, mode in results)
    # A mode that still lacks cells would be averaged over others than its neighbours.
    modes = [mode for mode in MODES if cells[mode] == max(cells.values(), default=1)]
    by_mode = [[one for (_, name), one in results.items() if name == mode] for mode in modes]
    counts: dict[str, Callable[[Result], bool]] = {
        "Cells": lambda _: True,
        "Over 3 % dearer": lambda one: (one.saving or 0) < -0.03,
        "Past the SLO": lambda one: one.slo_miss_ratio > 0.05,
        "With no rival to compare": lambda one: one.saving is None or one.factor is None,
    }
    rows = [[label, *(_summary(results, mode, holds) for mode in modes)] for label, holds in _groups()]
    rows += ([label, *(str(sum(map(holds, some))) for some in by_mode)] for label, holds in counts.items())
    print_table(["Saving in %, and miss factor", *modes], rows)
    own = {cell: one.saving for (cell, mode), one in results.items() if mode == "adaptive" and one.saving is not None}
    settings = list(product(STARTUPS, PEAKS, SCRAPES))
    savings = ([own.get(Cell(name, peak, scrape, up)) for up, peak, scrape in settings] for name in SERIES)
    print_table(
        ["Saving of adaptive in %", *(f"{up} s, {peak:,}, {scrape} s" for up, peak, scrape in settings)],
        (
            [name, *("" if one is None else f"{100 * one:+.1f}".replace("-", "−") for one in row)]
            for name, row in zip(SERIES, savings, strict=True)
        ),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=Path, help="the folder with the files that docs/results.md names")
    parser.add_argument("--results", type=Path, default=RESULTS)
    parser.add_argument("--series", nargs="+", choices=SERIES, default=list(SERIES))
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    arguments = parser.parse_args()
    if arguments.traces:
        fill(arguments.results, arguments.traces, arguments.series, arguments.modes)
    print_results(read(arguments.results))


if __name__ == "__main__":
    main()
