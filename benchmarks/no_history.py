"""`adaptive` against its best rival with nothing to learn from: `python -m benchmarks.no_history TRACES [FLAG...]`."""

import tempfile
from pathlib import Path

from benchmarks.command import run_capsim, traces_and_flags
from benchmarks.tables import print_table, signed

SCENARIOS = ("spike", "ramp", "diurnal", "steady", "flash-crowd")
LOGS = {"Request log `code`": "azure_llm_2023_code.csv", "Request log `conv`": "azure_llm_2023_conv.csv"}
SWEEP = ("--mode=adaptive", "--set=scaler.delivery=metric", "--vary=workload.startup=10s,60s", "--equal-cost")
RESCALED = ("--set=load.peak_rps=120", "--set=hpa.maxReplicas=50", "--set=workload.service_time=50ms")


def row(label: str, scenario: str | Path, *flags: str) -> list[str]:
    with tempfile.TemporaryDirectory() as out:
        cells = run_capsim("sweep", scenario, *SWEEP, "--repeats=5", "--no-plot", "--out", out, *flags).answer["cells"]
    rivals = [cell["best_rival"] for cell in cells]
    savings = [(100 * one["saving"], 100 * (one["saving_high"] - one["saving"])) for one in rivals]
    return [label, *(f"{signed(saving)} ± {half:.1f}" for saving, half in savings)]


def main() -> None:
    traces, flags = traces_and_flags(__doc__)
    cases = [(f"`{name}`", name) for name in SCENARIOS]
    cases += [(label, traces / file, *RESCALED) for label, file in LOGS.items()]
    print_table(("Saving in %", "Start-up 10 s", "Start-up 60 s"), (row(*case, *flags) for case in cases))


if __name__ == "__main__":
    main()
