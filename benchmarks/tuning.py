"""The choice of `capsim tune` against an exhaustive search: `python -m benchmarks.tuning [DAY... | pools]`."""

import itertools
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace

from benchmarks.days import day_settings
from benchmarks.tables import print_table
from capsim.analysis.frontier import MeanScore, Point
from capsim.control.registry import REACTIVE
from capsim.experiment.axes import search_space
from capsim.experiment.descent import Descent, Goal
from capsim.experiment.search import measure, pod_cost
from capsim.experiment.tuning.candidates import Step
from capsim.experiment.tuning.choosing import ONE_SEEDS_ERROR, Charge, TunedArm
from capsim.experiment.tuning.days import BUSIER, SLOWER
from capsim.experiment.tuning.planning import Effort, TuneRequest, plan_tuning
from capsim.experiment.tuning.tuner import tune
from capsim.experiment.workers import Workers, open_workers
from capsim.experiment.workers.plans import together
from capsim.inputs.layers import Layers
from capsim.scenario.arms import Arm
from capsim.sim.backend import prepare_arm

TARGET = 0.02
PEAK_RPS = 1000
FLOORS = 10
MARGINS = (0, Effort().margin)
FINALISTS = 5
POOL_GRID = {
    "averageUtilization": range(25, 86, 10),
    "minReplicas": (2, 6, 9, 12, 15, 18, 21),
    "headroom": (1, 3, 6, 9, 12, 16),
    "scaleDown.stabilizationWindowSeconds": (0, 300),
}
POOL_CASES = {"cluster-autoscaler": (), "Karpenter": ("node_autoscaler=karpenter",)}


async def exhaustive(workers: Workers, request: TuneRequest) -> tuple[int, float]:
    """Every `behavior` at several floors, each at its highest target that meets the SLO on the days that `tune` asks.

    The model ranks them. The best are simulated request by request, and chosen among by `tune`'s rule.
    Returns their number, and the cost of the choice on fresh seeds.
    """
    (searched, later, _), allowed = request.stretches, request.scenario.slo.allowed_misses
    arm = prepare_arm(replace(request.arms[0], curve=searched.curve))
    space, seeds = search_space(arm.scenario, REACTIVE, searched.peak_rps), request.seeds
    lever, charge = space.starts[0][1], Charge.on(arm)

    def descent(
        on: Sequence[int], screened: bool, day: Callable[[Arm], Arm] = lambda arm: arm, more: float = 1
    ) -> Descent:
        async def scores(points: Sequence[Point]) -> list[MeanScore | None]:
            results = await measure(workers, [day(space.apply(point, arm)) for point in points], on, screened)
            return [
                MeanScore(charge(one), more * (one.bound(2) if len(on) > 1 else one.misses.mean)) for one in results
            ]

        return Descent(space, scores, pod_cost(arm))

    days = [SLOWER.of, BUSIER.of, *([lambda arm: replace(arm, curve=later.curve)] if later else [])]
    usual, exact = descent(seeds.search, True), descent(seeds.choice, False)
    checks = [descent(seeds.choice[:1], True, day, ONE_SEEDS_ERROR) for day in days] if request.margin else [usual]

    async def safe(point: Point, on: Sequence[Descent], only_safer: bool) -> Point | None:
        for check in on:
            if (found := (await check.settle(Goal(allowed), point, lever, only_safer=only_safer)).safe) is None:
                return None
            point = found
        await usual.try_points([point])
        return point

    async def walk(floor: int) -> list[Point]:
        places = [range(len(axis.values)) if "behavior" in axis.key else [axis.own] for axis in space.axes]
        places[space.floor.axis], found, target = [floor], [], space.origin[lever.axis]
        for _, *shape in itertools.product(*places):
            if point := await safe((target, *shape), checks[:1], False):
                found.append(point)
                target = point[lever.axis]
        return found

    await usual.try_points([space.origin])
    most = 1.1 * usual.found[space.origin].cost / pod_cost(arm)  # a higher floor alone costs more
    useful = [at for at, pods in enumerate(space.axes[space.floor.axis].values) if pods <= most]
    floors = useful[:: -(-len(useful) // FLOORS)]
    points = sorted(itertools.chain(*await together(map(walk, floors))), key=lambda point: usual.found[point])
    held: list[Point] = []
    for point in points:  # a further day only makes a point dearer, so the rest cannot be among the best
        if len(held) >= FINALISTS and usual.found[point] > usual.found[held[FINALISTS - 1]]:
            break
        held = sorted({*held, *filter(None, [await safe(point, checks[1:], True)])}, key=lambda one: usual.found[one])
    best = await exact.settle_all(Goal(allowed), [(one, lever) for one in held[:FINALISTS]], bool(request.margin))
    choice = min((one.safe for one in best if one.safe), key=exact.found.__getitem__)
    return len(points), charge((await measure(workers, [space.apply(choice, arm)], seeds.report))[0])


def rows(day: str, *more: str) -> list[tuple[str, ...]]:
    table, (scenario, overrides) = [], day_settings(day, PEAK_RPS)
    for margin in MARGINS:
        request = plan_tuning(
            Layers(overrides=[*overrides, *more]).load(str(scenario), REACTIVE.name), Effort(margin=margin)
        )
        with open_workers() as workers:
            tuning = tune(workers, request)
            shapes, least = workers.drive(exhaustive(workers, request))
        assert tuning.choice
        excess = Charge.on(tuning.choice.arm)(tuning.reports[tuning.choice].held_out.searched) / least - 1
        verdict = "met" if excess <= TARGET else "missed"
        table.append(
            (day, f"{margin:g}", f"{len(tuning.choice.searched)}", f"{shapes:,}", f"{excess * 100:+z.1f} %", verdict)
        )
    return table


async def cheapest_in_grid(workers: Workers, tuned: TunedArm, seeds: range) -> tuple[int, float]:
    """With pools cost moves in steps and no lever is sure to be monotonic, so every point of a coarse grid is run.

    Returns their number, and the least cost of those that meet the SLO by `tune`'s rule on the seeds that it chose on.
    """
    space, arm = tuned.space, tuned.candidate.arm
    places = []
    for axis in space.axes:
        values = next((values for ending, values in POOL_GRID.items() if axis.key.endswith(ending)), ())
        places.append([place for place, value in enumerate(axis.values) if value in values] or [axis.own])
    arms = [space.apply(point, arm) for point in itertools.product(*places) if space.holds(point)]
    first, allowed = await measure(workers, arms, seeds[:1]), arm.scenario.slo.allowed_misses
    for result, one in sorted(zip(first, arms, strict=True), key=lambda pair: pair[0].cost):
        if (
            result.worst_misses.mean <= allowed
            and (full := (await measure(workers, [one], seeds))[0]).bound(2) <= allowed
        ):
            return len(arms), full.cost
    raise AssertionError("nothing in the grid meets the SLO")


def pool_rows(case: str, *overrides: str) -> list[tuple[str, ...]]:
    request = plan_tuning(Layers(overrides=overrides).load("node-wait", REACTIVE.name), Effort(margin=0, repeats=4))
    table = []
    with open_workers() as workers:
        for tuned in tune(workers, request).answers:
            if tuned.candidate.step in (Step.NUMBERS, Step.HEADROOM):
                points, least = workers.drive(cheapest_in_grid(workers, tuned, request.seeds.choice))
                excess = f"{(tuned.result.cost / least - 1) * 100:+z.1f} %"
                table.append((case, f"`{tuned.candidate.step}`", f"{len(tuned.searched)}", f"{points:,}", excess))
    return table


def main(days: Sequence[str] = ("taxi", "aapl", "load-balancer")) -> None:
    if list(days) == ["pools"]:
        table = [row for case, overrides in POOL_CASES.items() for row in pool_rows(case, *overrides)]
        print_table(("`node-wait`, `--margin 0`", "Step", "Points tried", "Points in the grid", "Extra cost"), table)
        return
    headers = (
        f"At {PEAK_RPS:,} req/s",
        "`--margin`",
        "Points tried",
        "Points in the grid",
        "Extra cost",
        "At most 2 %",
    )
    print_table(headers, [row for day in days for row in rows(day)])


if __name__ == "__main__":
    main(*filter(None, [sys.argv[1:]]))
