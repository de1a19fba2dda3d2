"""Each policy against its best rival, on public traces: `python -m benchmarks.policies [--traces FOLDER]`.

With a folder it first measures the cells that the results file lacks, so it can be stopped and resumed.
With `--check N` too, it instead measures a random sample of the file's rows again, and fails if one differs.
"""

import argparse
import csv
import random
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any, NamedTuple

from benchmarks.tables import print_table, signed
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


def _as_written(result: Result) -> list[str]:
    return ["" if one is None else f"{one:.7g}" if isinstance(one, float) else str(one) for one in result]


def write(path: Path, results: Results) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*Cell._fields, "mode", *Result._fields])
        for (cell, mode), result in sorted(results.items()):
            writer.writerow([*cell, mode, *_as_written(result)])


def fill(path: Path, traces: Path, series: Sequence[str], modes: Sequence[str], duration: str = "1d") -> None:
    results = read(path)
    cells = map(Cell._make, product(series, PEAKS, SCRAPES, STARTUPS))
    lacking = {cell: [one for one in modes if (cell, one) not in results] for cell in cells}
    with ProcessPoolExecutor() as pool:
        jobs = [pool.submit(measure, cell, some, traces, duration) for cell, some in lacking.items() if some]
        for job in as_completed(jobs):
            write(path, results := results | job.result())


def sample(results: Results, rows_per_mode: int, seed: int) -> Results:
    """Each round draws one row of every mode, so a larger sample begins with the smaller one."""
    by_mode = [sorted(key for key in results if key[1] == mode) for mode in MODES]
    draw = random.Random(seed)
    for keys in by_mode:
        draw.shuffle(keys)
    return {keys[at]: results[keys[at]] for at in range(rows_per_mode) for keys in by_mode if at < len(keys)}


def check(recorded: Results, traces: Path, duration: str = "1d") -> int:
    """Measures each row again and prints how it differs. Returns the number of rows that do."""
    differing = []

    def row(cell: Cell, mode: str) -> list[str]:
        old, new = (_as_written(one[cell, mode]) for one in (recorded, measure(cell, [mode], traces, duration)))
        changes = [f"{name}: {a} → {b}" for name, a, b in zip(Result._fields, old, new, strict=True) if a != b]
        differing.append(bool(changes))
        return [*map(str, cell), mode, "; ".join(changes) or "none"]

    print_table([*Cell._fields, "mode", "Differences from the file"], (row(*key) for key in recorded))
    print(f"\n{sum(differing)} of {len(differing)} rows differ.")
    return sum(differing)


def _summary(results: Results, mode: str, holds: Callable[[Cell], bool] = lambda _: True) -> str:
    found = [result for (cell, name), result in results.items() if name == mode and holds(cell)]
    savings = [one.saving for one in found if one.saving is not None]
    factors = [one.factor for one in found if one.factor is not None]
    return f"{signed(100 * fmean(savings))}, {geometric_mean(factors):.2f}×" if savings and factors else ""


def print_results(results: Results) -> None:
    cells = Counter(mode for _, mode in results)
    # A mode that still lacks cells would be averaged over others than its neighbours.
    modes = [mode for mode in MODES if cells[mode] == max(cells.values(), default=1)]

    def by_mode(mode: str) -> list[str]:
        own = [one for (_, name), one in results.items() if name == mode]
        counts = sum((one.saving or 0) < -0.03 for one in own), sum(one.slo_miss_ratio > 0.05 for one in own)
        held_out = _summary(results, mode, lambda cell: cell.series in HELD_OUT)
        return [mode, _summary(results, mode), held_out, *map(str, counts)]

    def by_trace(name: str) -> list[str]:
        summaries = (_summary(results, mode, lambda cell: cell.series == name) for mode in shown)
        return [name + "\\*" * (name in HELD_OUT), *summaries]

    print_table(
        ["Mode", "All traces", "Held out", "Cases over 3 % costlier", "Cases past the SLO"], map(by_mode, modes)
    )
    shown = [mode for mode in modes if mode in ("adaptive", "oracle")]
    print_table(["Trace", *shown], map(by_trace, SERIES))
    if lacking := sum(one.saving is None or one.factor is None for one in results.values()):
        print(f"\n{lacking} rows have no rival to compare with, and are left out of a mean.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=Path, help="the folder with the files that docs/method/results.md names")
    parser.add_argument("--results", type=Path, default=RESULTS)
    parser.add_argument("--series", nargs="+", choices=SERIES, default=list(SERIES))
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    parser.add_argument("--check", type=int, metavar="N", help="measure N random rows of each mode again")
    parser.add_argument("--sample-seed", type=int, default=1, help="which rows --check draws")
    arguments = parser.parse_args()
    if arguments.check is not None:
        if not arguments.traces or arguments.check < 1:
            parser.error("--check needs --traces, and at least one row")
        chosen = {
            (cell, mode): result
            for (cell, mode), result in read(arguments.results).items()
            if cell.series in arguments.series and mode in arguments.modes
        }
        sys.exit(bool(check(sample(chosen, arguments.check, arguments.sample_seed), arguments.traces)))
    if arguments.traces:
        fill(arguments.results, arguments.traces, arguments.series, arguments.modes)
    print_results(read(arguments.results))


if __name__ == "__main__":
    main()
