"""Trains the example's scaling agent, and sets it against its best rival: `python -m benchmarks.scaling_agent`."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.command import run_capsim
from benchmarks.tables import print_table, signed

EXAMPLE = Path(__file__).parents[1] / "examples/gym"
TRAINED_ON, HELD_OUT = ("spike", "diurnal"), ("flash-crowd", "azure-code", "azure-conv")


def train(folder: Path, *flags: str) -> None:
    """Leaves the agent's module and its agent.yaml in the folder."""
    shutil.copy(EXAMPLE / "scale_agent.py", folder)
    subprocess.run([sys.executable, EXAMPLE / "scale.py", *flags], cwd=folder, check=True, stdout=subprocess.DEVNULL)


def row(folder: Path, scenario: str, *flags: str) -> list[str]:
    command = "run", scenario, "--backend=sim", "--mode=agent", "--settings=agent.yaml", "--equal-cost", "--repeats=5"
    (rival,) = run_capsim(*command, "--no-plot", *flags, cwd=folder).answer["verdict"]["best_rival"]
    saving, half = 100 * rival["saving"], 100 * (rival["saving_high"] - rival["saving"])
    return [f"`{scenario}`" + "\\*" * (scenario in HELD_OUT), f"{signed(saving)} ± {half:.1f}"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        train(Path(temporary))
        print_table(("Scenario", "Saving in %"), (row(Path(temporary), one) for one in (*TRAINED_ON, *HELD_OUT)))
