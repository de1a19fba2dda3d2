"""The search of `capsim tune` against an exhaustive grid: python -m benchmarks.tuning flash-crowd azure-code"""

import sys
from collections.abc import Iterable, Sequence
from random import Random
from statistics import median

from capsim.analysis.frontier import MeanScore, Point
from capsim.control.registry import REACTIVE
from capsim.experiment.search import Space, evaluate
from capsim.experiment.tuning.axes import search_space
from capsim.experiment.tuning.surrogate import SurrogateSearch
from capsim.experiment.workers import open_workers
from capsim.inputs.layers import load_curve, load_scenario
from capsim.scenario.arms import Arm
from capsim.sim.backend import prepare_arm

BUDGET = 200
SEARCHES = range(1, 11)


def cheapest(estimates: Iterable[MeanScore], line: float) -> float:
    return min((cost for cost, misses in estimates if misses <= line), default=float("inf"))


def compare(name: str) -> None:
    """Every point runs once, on seed 1, and the searches look their results up."""
    scenario = load_scenario(name)
    arm = prepare_arm(Arm(REACTIVE, scenario, load_curve(scenario)))
    axes = search_space(scenario, REACTIVE, arm.curve.peak_rps).axes
    space = Space(tuple(axis for axis in axes if "scaleUp" not in axis.key))
    with open_workers() as workers:

        def score(points: Sequence[Point]) -> list[MeanScore]:
            return [one.mean for one in evaluate(workers, [(space.apply(point, arm), [1]) for point in points])]

        grid = SurrogateSearch(space, score, 1)
        grid.try_all()
    everything = [grid.found[point] for point in sorted(grid.found)]
    for line in (0.05, 0.01):
        searches = [
            SurrogateSearch(space, lambda points: [grid.found[point] for point in points], seed) for seed in SEARCHES
        ]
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
