"""One sweep on one core and on two, through the command: `python -m benchmarks.parallel [REPEATS [FLAG...]]`."""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.command import run_capsim
from benchmarks.tables import print_table
from capsim.experiment.workers.processes import usable_cores

TARGET = 1.7
REPEATS = 3


def write_scenario(folder: Path) -> Path:
    """A day of traffic that swells and falls, with a burst every two hours."""
    stages = []
    for hour in range(0, 24, 2):
        usual = 40 - 2.5 * abs(hour - 14)
        for duration, rps in (("100m", usual), ("2m", 3 * usual), ("8m", 3 * usual), ("10m", usual)):
            stages.append({"duration": duration, "rps": rps})
    load = {"start_rps": 5, "stages": stages, "arrivals": "poisson"}
    path = folder / "day.yaml"
    path.write_text(json.dumps({"load": load, "hpa": {"minReplicas": 2, "maxReplicas": 20}}))
    return path


def sweep(scenario: Path, *flags: str) -> tuple[bytes, float]:
    """The CSV, and the wall-clock seconds from start-up to the figure."""
    done = run_capsim("sweep", scenario, "--vary", "workload.startup=10s,60s", "--out", scenario.parent, *flags)
    return Path(done.answer["csv"]).read_bytes(), done.wall_seconds


def main() -> None:
    if usable_cores() < 2:
        sys.exit("This benchmark needs two cores.")
    flags = ["--equal-cost", "--repeats", sys.argv[1] if sys.argv[1:] else str(REPEATS), *sys.argv[2:]]
    with tempfile.TemporaryDirectory() as folder:
        scenario = write_scenario(Path(folder))
        sweep(scenario, "--set", "load.duration=1m", "--repeats", "1")  # fills the kernel's and the fonts' caches
        (one_csv, one), (two_csv, two) = (sweep(scenario, *flags, "--jobs", jobs) for jobs in "12")
    print_table(
        ("`--jobs`", "Seconds", "Speed-up"), [("1", f"{one:.1f}", "1.00"), ("2", f"{two:.1f}", f"{one / two:.2f}")]
    )
    if one_csv != two_csv:
        sys.exit("The CSVs differ.")
    print(f"\nThe CSVs are identical. The target of {TARGET}× is {'met' if one / two >= TARGET else 'missed'}.")


if __name__ == "__main__":
    main()
