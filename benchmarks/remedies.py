"""A higher floor, headroom or prediction, when pods wait for nodes: `python -m benchmarks.remedies [FLAG...]`."""

import sys
import tempfile

from benchmarks.command import run_capsim
from benchmarks.tables import print_table

CLIMBS = {"4 minutes": (), "15 minutes": ("--set=load.stages.1.duration=15m",)}
STEPS = {"numbers": "Tuned HPA", "headroom": "Headroom", "policy": "`adaptive`", "policy_as_metric": "As a metric"}


def row(label: str, *flags: str) -> list[str]:
    with tempfile.TemporaryDirectory() as out:
        answer = run_capsim("tune", "node-wait", "--mode=reactive,adaptive", "--no-plot", "--out", out, *flags).answer
    costs = {one["step"]: f"{one['fresh_seeds']['cost_a_month']:,.0f}" for one in answer["steps"]}
    return [label, *(costs.get(step, "") for step in STEPS)]


if __name__ == "__main__":
    print_table(
        ("Load rises in", *STEPS.values()), (row(label, *flags, *sys.argv[1:]) for label, flags in CLIMBS.items())
    )
