"""From what a user asks for to a sweep's cells and its number of seeds."""

from collections.abc import Sequence

from capsim.errors import InputError
from capsim.experiment.planning import default_repeats
from capsim.experiment.sweep.axes import Axis
from capsim.experiment.sweep.grid import Cell, build_grid
from capsim.experiment.sweep.remarks import remarks_on_grid
from capsim.inputs.layers import Layers
from capsim.scenario.remarks import announce

MAX_RUNS = 1_000_000


def plan_sweep(
    sources: Sequence[str],
    axes: Sequence[Axis],
    modes: str,
    layers: Layers,
    repeats: int | None,
    equal_cost: bool,
) -> tuple[list[Cell], int]:
    cells = build_grid(sources, axes, modes, layers, equal_cost=equal_cost)
    announce(remarks_on_grid(cells))
    repeats = repeats or min(default_repeats("sim", cell.arms[0].curve) for cell in cells)
    if (runs := repeats * sum(len(cell.arms) for cell in cells)) > MAX_RUNS:
        raise InputError(f"That is {runs:,} runs, and a sweep takes at most {MAX_RUNS:,}. Lower --repeats.")
    return cells, repeats
