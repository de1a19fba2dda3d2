"""The screening model against the request-level simulator: `python -m benchmarks.screening [OVERRIDE...]`."""

import sys
from itertools import product
from statistics import median

from benchmarks.days import day_settings
from benchmarks.tables import print_table
from capsim.control.registry import mode_named
from capsim.experiment.workers import open_workers
from capsim.inputs.layers import load_scenario
from capsim.inputs.loads import load_curve
from capsim.records.summary import Score
from capsim.scenario.arms import Arm, Run
from capsim.sim.backend import prepare_arm
from capsim.sim.screening.run import screen

SHORT_WINDOW = "hpa.behavior.scaleDown.stabilizationWindowSeconds=30"


def on_pods(signal: str, target: float) -> tuple[str, ...]:
    metric = f"{{metric: {{name: m}}, target: {{type: AverageValue, averageValue: {target}}}}}"
    return f"hpa.metrics=[{{type: Pods, pods: {metric}}}]", f"signals.m={signal}"


CASES = {
    "CPU 60 %": ("reactive", ()),
    "CPU 50 %, scale-down window 30 s": ("reactive", ("hpa.targetCPUUtilizationPercentage=50", SHORT_WINDOW)),
    "11 req/s a pod, scale-down window 30 s": ("reactive", (*on_pods("rate", 11), SHORT_WINDOW)),
    "1 in flight a pod": ("reactive", on_pods("in_flight", 1)),
    "`adaptive`, beside CPU 85 %": ("adaptive", ("hpa.targetCPUUtilizationPercentage=85", SHORT_WINDOW)),
}


def row(label: str, mode: str, settings: tuple[str, ...]) -> list[str]:
    runs = []
    for day, peak in product(("aapl", "load-balancer", "taxi"), (120, 1000)):
        path, overrides = day_settings(day, peak)
        scenario = load_scenario(str(path), [*overrides, *settings, *sys.argv[1:]])
        runs.append(Run(prepare_arm(Arm(mode_named(mode), scenario, load_curve(scenario))), 1))
    with open_workers() as workers:
        pairs = list(zip((Score(*one) for one in workers.map(screen, runs)), workers.score(runs), strict=True))
    costs = [100 * abs(model.replica_seconds / real.replica_seconds - 1) for model, real in pairs]
    misses = [100 * abs(model.slo_miss_ratio - real.slo_miss_ratio) for model, real in pairs]
    return [label, f"{median(costs):.1f}, {max(costs):.1f}", f"{median(misses):.2f}, {max(misses):.2f}"]


if __name__ == "__main__":
    print_table(("Autoscaler", "Cost, %", "Misses, points"), [row(label, *case) for label, case in CASES.items()])
