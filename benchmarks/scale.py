"""The time of `capsim tune` by traffic and cores: `python -m benchmarks.scale [FLAG...]`."""

import sys
import tempfile
from pathlib import Path

from benchmarks.command import Measured, run_capsim
from benchmarks.days import day_settings
from benchmarks.tables import print_table

DAYS = ("taxi", "load-balancer")
HEADINGS = (
    "Seconds at 100 req/s",
    "At 1,000",
    "At 10,000",
    "10,000 over 100 (target: ≤ 3)",
    "GB at 10,000 (≤ 1)",
    "Speed-up from a second core (≥ 1.7)",
)


def tune(day: str, peak_rps: int, out: Path, *flags: str) -> Measured:
    scenario, overrides = day_settings(day, peak_rps)
    return run_capsim("tune", scenario, *(f"--set={one}" for one in overrides), "--out", out, *flags)


def figures(day: str, out: Path, *flags: str) -> list[str]:
    """Memory counts each of the three processes as large as the largest."""
    low, middle, high = (tune(day, peak, out, "--jobs=2", *flags) for peak in (100, 1000, 10_000))
    alone = tune(day, 1000, out, "--jobs=1", *flags)
    if len({Path(one.answer["csv"]).read_bytes() for one in (middle, alone)}) > 1:
        sys.exit("One core and two give different answers.")
    ratios = high.wall_seconds / low.wall_seconds, 3 * high.peak_mb / 1000, alone.wall_seconds / middle.wall_seconds
    return [*(f"{one.wall_seconds:.1f}" for one in (low, middle, high)), *(f"{ratio:.2f}" for ratio in ratios)]


def main(*flags: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder)
        tune(DAYS[0], 1000, out, "--budget=4", "--repeats=2", "--set=load.duration=2h")  # fills the caches
        columns = [figures(day, out, *flags) for day in DAYS]
    print_table(("Day", *(f"`{day}`" for day in DAYS)), zip(HEADINGS, *columns, strict=True))


if __name__ == "__main__":
    main(*sys.argv[1:])
