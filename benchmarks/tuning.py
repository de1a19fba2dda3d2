"""The search of `capsim tune` against an exhaustive grid: python -m benchmarks.tuning flash-crowd azure-code"""

import sys
from collections.abc import Iterable
from random import Random
from statistics import median

from capsim.control.registry import REACTIVE
from capsim.experiment.tuning.axes import search_space
from capsim.experiment.tuning.measuring import Bench
from capsim.experiment.tuning.search import Estimate, Search
from capsim.experiment.tuning.space import Space
from capsim.experiment.workers import open_workers
from capsim.inputs.layers import load_curve, load_scenario
from capsim.scenario.arms import Arm
from capsim.sim.backend import prepare_arm

BUDGET = 200
SEARCHES = range(1, 11)


def cheapest(estimates: Iterable[Estimate], line: float) -> float:
    return min((cost for cost, misses in estimates if misses <= line), default=float("inf"))


def compare(name: str) -> None:
    """Every point runs once, on seed 1, and the searches look their results up."""
    scenario = load_scenario(name)
    arm = prepare_arm(Arm(REACTIVE, scenario, load_curve(scenario)))
    axes = search_space(scenario, REACTIVE, arm.curve.peak_rps).axes
    space = Space(tuple(axis for axis in axes if "scaleUp" not in axis.key))
    with open_workers() as workers:
        bench = Bench(workers, arm, space)
        grid = Search(space, lambda points: bench.estimate(points, range(1, 2)), 1)
        grid.try_all()
    everything = [grid.found[point] for point in sorted(grid.found)]
    for line in (0.05, 0.01):
        searches = [Search(space, lambda points: [grid.found[point] for point in points], seed) for seed in SEARCHES]
        for search in searches:
            search.spread(BUDGET // 4)
            search.refine(BUDGET, line)
        for method, samples in (
            ("search", [list(search.found.values()) for search in searches]),
            ("random", [Random(seed).sample(everything, BUDGET) for seed in SEARCHES]),
        ):
            gaps = [cheapest(sample, line) / cheapest(everything, line) - 1 for sample in samples]
            print(f"{name}, {len(everything):,} points, {line:.0%} misses, {method}: ", end="")
            print(f"median {median(gaps):.1%} dearer than the best, worst {max(gaps):.1%}")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        compare(argument)
