"""The time of `capsim tune` by traffic and cores, and against release 0.1: `python -m benchmarks.scale`."""

import subprocess
import sys
import tarfile
import tempfile
from io import BytesIO
from pathlib import Path

from benchmarks.command import Measured, run_capsim
from benchmarks.days import day_settings
from benchmarks.tables import print_table

RELEASE = "f782e51"
ITS_PACKAGES = ("scipy", "plotly", "prometheus-api-client")
"""Those that capsim no longer installs."""
ROOT = Path(__file__).parents[1]


def tune(day: str, peak_rps: int, out: Path, *flags: str, release: Path | None = None) -> Measured:
    scenario, overrides = day_settings(day, peak_rps)
    settings = [f"--set={one}" for one in overrides]
    return run_capsim("tune", scenario, *settings, "--out", out, *flags, source=release)


def unpack_release(folder: Path) -> Path | None:
    """None in a copy without its history."""
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE], capture_output=True, check=False)
    if archive.returncode:
        return None
    with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", sys.executable, "--no-deps"]
    subprocess.run([*install, "--target", folder, *ITS_PACKAGES], check=True)
    return folder


def main(day: str = "taxi") -> None:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder)
        release = unpack_release(out / "release")
        for source in {None, release}:  # fills the kernels' and the fonts' caches
            tune(day, 1000, out, "--budget=4", "--repeats=2", "--set=load.duration=2h", release=source)
        runs = {f"{peak:,} req/s": tune(day, peak, out, "--jobs=2") for peak in (100, 1000, 10_000)}
        runs["1,000 req/s, one core"] = tune(day, 1000, out, "--jobs=1")
        if release:
            runs[f"1,000 req/s, `{RELEASE}`"] = tune(day, 1000, out, "--jobs=2", release=release)
        low, middle, high, alone, *old = runs.values()
        if len({Path(one.answer["csv"]).read_bytes() for one in (middle, alone)}) > 1:
            sys.exit("One core and two give different answers.")
    rows = [(name, f"{one.wall_seconds:.1f}", f"{one.peak_mb:.0f}") for name, one in runs.items()]
    print_table((f"`capsim tune`, {day}, at a peak of", "Seconds", "MB, largest process"), rows)
    ratios = [
        ("Time at 10,000 req/s over that at 100", high.wall_seconds / low.wall_seconds, "at most", 3),
        ("GB at 10,000 req/s, were all three processes that large", 3 * high.peak_mb / 1000, "at most", 1),
        ("Speed of two cores over one", alone.wall_seconds / middle.wall_seconds, "at least", 1.7),
        *((f"Speed over `{RELEASE}`", one.wall_seconds / middle.wall_seconds, "at least", 10) for one in old),
    ]
    verdicts = [
        (name, f"{value:.2f}", f"{side} {aim}: {'met' if (value <= aim) == (side == 'at most') else 'missed'}")
        for name, value, side, aim in ratios
    ]
    print_table(("Ratio", "Measured", "Target"), verdicts)


if __name__ == "__main__":
    main(*sys.argv[1:])
