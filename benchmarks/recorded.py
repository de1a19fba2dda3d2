"""The tables of the recorded live runs: `python -m benchmarks.recorded {spike,bursts,validation} [FOLDER]`.

A folder holds other live runs of the same scenarios, laid out as the recorded ones are.
"""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean

import capsim
from benchmarks.tables import print_table, signed
from capsim.experiment.fidelity import VALIDATION_SEEDS
from capsim.experiment.fidelity.validation import RunAgreement, validate_runs
from capsim.inputs.settings_file import read_settings

EXAMPLES = Path(__file__).parents[1] / "reports/examples"
VALIDATED = {
    "`steady`": "fidelity/steady-*.csv",
    "`spike`": "spike-*.csv",
    "`ramp`": "fidelity/ramp-*.csv",
    "`diurnal`": "fidelity/diurnal-*.csv",
    "Short spikes": "fidelity/spikes/*.csv",
    "Disturbed host": "fidelity/disturbed/*.csv",
}


def spike(folder: Path = EXAMPLES / "spike") -> None:
    runs = capsim.read_runs(sorted(folder.glob("spike-*.csv"))).summary.sort_values("mode", ascending=False)
    rows = [
        [
            f"`{run.mode}`",
            f"{100 * run.slo_miss_ratio:.1f} %",
            f"{100 * run.error_ratio:.1f} %",
            f"{run.p50_ms:,.0f} ms",
            f"{run.replica_seconds:,.0f}",
        ]
        for run in runs.itertuples()
    ]
    print_table(("Mode", "SLO misses", "Failed", "p50", "Replica-seconds"), rows)


def bursts(folder: Path = EXAMPLES / "timer-bursts", seeds: int = VALIDATION_SEEDS) -> None:
    csvs = sorted(folder.glob("timer-bursts-*.csv"))
    agreements = validate_runs(csvs, {}, seeds).agreements

    def row(mode: str) -> list[str]:
        runs = [one for one in agreements if one.record.mode == mode]
        return [
            f"`{mode}`",
            ", ".join(f"{one.live.replica_seconds:,.0f}" for one in runs),
            f"{fmean(one.simulated.replica_seconds.mean for one in runs):,.0f}",
            ", ".join(f"{100 * (one.live.slo_miss_ratio or 0):.2f}" for one in runs),
            f"{100 * fmean(one.simulated.slo_miss_ratio.mean for one in runs):.2f}",
        ]

    headings = "Arm", "Replica-seconds, live", "Simulated", "Misses in %, live", "Simulated"
    print_table(headings, map(row, ("rival", "adaptive", "dearer-rival")))
    print(f"\n{_count_met(agreements)} runs meet every target. The live differences in misses, with 95 % intervals:")
    for pair in capsim.read_runs(csvs).pairs.itertuples():
        change, high = 100 * pair.slo_miss_ratio_change, 100 * pair.slo_miss_ratio_change_high
        print(f"{pair.mode} less {pair.against}: {signed(change)} ± {high - change:.1f} points")


def validation(folder: Path = EXAMPLES, seeds: int = VALIDATION_SEEDS) -> None:
    settings = read_settings(folder / "fidelity/machine.yaml")

    def row(label: str, pattern: str) -> list[str]:
        runs = validate_runs(sorted(folder.glob(pattern)), settings, seeds).agreements
        errors = [one.replica_seconds_error for one in runs], [one.slo_miss_ratio_error for one in runs]
        return [label, *(signed(100 * max(some, key=abs)) for some in errors), _count_met(runs)]

    headings = "Runs", "Replica-seconds, %", "Misses, points", "Meet every target"
    print_table(headings, (row(*one) for one in VALIDATED.items()))


def _count_met(runs: Sequence[RunAgreement]) -> str:
    return f"{sum(not one.missed_targets for one in runs)} of {len(runs)}"


def main() -> None:
    tables: dict[str, Callable[..., None]] = {"spike": spike, "bursts": bursts, "validation": validation}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("folder", nargs="?", type=Path)
    arguments = parser.parse_args()
    tables[arguments.table](*filter(None, [arguments.folder]))


if __name__ == "__main__":
    main()
