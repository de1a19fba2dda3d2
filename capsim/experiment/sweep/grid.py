"""The cells of a sweep, each checked and made ready before any runs."""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from capsim.errors import InputError
from capsim.experiment.equal_cost import check_searchable
from capsim.experiment.planning import reviewed
from capsim.experiment.sweep.axes import Axis
from capsim.inputs.layers import Layers
from capsim.scenario.arms import Arm
from capsim.sim.backend import SimBackend
from capsim.text import one_line

MAX_CELLS = 10_000
_MOST_FAULTS = 5


class Cell(NamedTuple):
    scenario: str
    """Its name, or the source as typed if that name is not its alone."""
    values: dict[str, str]
    arms: list[Arm]

    @property
    def label(self) -> str:
        return _label(self.scenario, self.values)


def build_grid(
    sources: Sequence[str], axes: Sequence[Axis], modes: str, layers: Layers, *, equal_cost: bool
) -> list[Cell]:
    """In the order typed, the last axis changing fastest. One InputError names the cells that cannot run."""
    _check_extent(sources, axes)
    cells = []
    faults: dict[str, str] = {}
    for source, *chosen in product(sources, *(axis.values for axis in axes)):
        values = {axis.key: value for axis, value in zip(axes, chosen, strict=True)}
        try:
            loaded = layers.load(source, modes, [f"{key}={value}" for key, value in values.items()])
            arms = SimBackend().prepare(reviewed(loaded.arms))
            for arm in arms if equal_cost else ():
                check_searchable(arm)
        except InputError as error:
            faults.setdefault(str(error), _label(source, values))
            if len(faults) == _MOST_FAULTS:
                break
            continue
        cells.append(Cell(source, values, arms))
    if faults:
        raise InputError("\n".join(f"{label}: {fault}" for fault, label in faults.items()))
    return _named(cells)


def _check_extent(sources: Sequence[str], axes: Sequence[Axis]) -> None:
    for source in sources:
        if sources.count(source) > 1:
            raise InputError(f"Scenario {source} is listed twice. List it once; --repeats runs it again.")
    if (count := len(sources) * math.prod(len(axis.values) for axis in axes)) > MAX_CELLS:
        raise InputError(f"The grid has {count:,} cells, and a sweep takes at most {MAX_CELLS:,}. Vary fewer values.")


def _named(cells: Sequence[Cell]) -> list[Cell]:
    names = {cell.scenario: cell.arms[0].scenario.name for cell in reversed(cells)}
    taken = list(names.values())
    for source, name in names.items():
        if taken.count(name) > 1 or name in names:
            names[source] = source
    return [cell._replace(scenario=names[cell.scenario]) for cell in cells]


def _label(scenario: str, values: dict[str, str]) -> str:
    return one_line(", ".join([scenario, *(f"{key}={value}" for key, value in values.items())]))
