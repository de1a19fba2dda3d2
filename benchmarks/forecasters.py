"""The skill of the built-in forecasters on public traces: `python -m benchmarks.forecasters TRACES [FLAG...]`."""

from pathlib import Path

from benchmarks.command import run_capsim, traces_and_flags
from benchmarks.policies import SERIES
from benchmarks.tables import print_table, signed

FORECASTERS = ("line-fit", "damped-trend", "seasonal")
CASES = (("taxi", "1h"), ("world-cup", "1h"), ("world-cup", "1m"), ("aapl", "5m"), ("load-balancer", "5m"))


def row(traces: Path, series: str, horizon: str, *flags: str) -> list[str]:
    done = run_capsim("backtest", traces / SERIES[series]["trace"], "--unit=count", f"--horizon={horizon}", *flags)
    skills = {one["forecaster"]: one["skill"] for one in done.answer["results"]}
    return [f"{series}, {horizon}", *(signed(100 * skills[name]) for name in FORECASTERS)]


def main() -> None:
    traces, flags = traces_and_flags(__doc__)
    print_table(
        ("Trace, horizon", *(f"`{name}`" for name in FORECASTERS)), (row(traces, *one, *flags) for one in CASES)
    )


if __name__ == "__main__":
    main()
