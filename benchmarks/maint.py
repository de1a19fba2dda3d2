"""Maint against kube-scheduler's scores while nodes are drained: `python -m benchmarks.maint [FLAG...]`."""

import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.command import run_capsim
from benchmarks.tables import print_table

FIGURE = Path("reports/maintenance.png")
POOL = "{name: worker, cpu: 3, price: 0.15, min: 4, max: 8}"
CASES = {
    "With spare capacity": (),
    "Of 3 CPUs": ("--set=nodes.0.cpu=3", "--no-plot"),
    "The same, autoscaled": ("--set=nodes=[]", f"--set=node_pools=[{POOL}]", "--no-plot"),
}


def row(label: str, *flags: str) -> list[str]:
    with tempfile.TemporaryDirectory() as out:
        command = "run", "maintenance", "--mode=kube,maint", "--backend=sim", "--repeats=20", "--out", out
        answer = run_capsim(*command, *flags).answer
        if answer["figure"]:
            FIGURE.parent.mkdir(exist_ok=True)
            shutil.copy(answer["figure"], FIGURE)
    return [label, *(f"{100 * mode['slo_miss_ratio']:.2f}" for mode in answer["verdict"]["modes"])]


if __name__ == "__main__":
    rows = (row(label, *flags, *sys.argv[1:]) for label, flags in CASES.items())
    print_table(("Misses in %, on nodes", "`kube`", "`maint`"), rows)
