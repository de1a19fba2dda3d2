"""What was assumed and warned of in a sweep, each thing once."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from capsim.experiment.planning import remarks_on
from capsim.experiment.sweep.grid import Cell
from capsim.scenario.remarks import Remarks
from capsim.text import one_line


def remarks_on_grid(cells: Sequence[Cell]) -> Remarks:
    notes, warnings = zip(*(remarks_on(cell.arms) for cell in cells), strict=True)
    return Remarks(list(_once_each(cells, notes)), [*_once_each(cells, warnings), *_unvaried(cells)])


def _once_each(cells: Sequence[Cell], remarks: Iterable[Sequence[str]]) -> Iterator[str]:
    """After the cells that it is about, unless it is about all."""
    holders: dict[str, list[Cell]] = {}
    for cell, own in zip(cells, remarks, strict=True):
        for remark in own:
            holders.setdefault(remark, []).append(cell)
    sizes = Counter(cell.scenario for cell in cells)
    for remark, some in holders.items():
        scenarios = Counter(cell.scenario for cell in some)
        if scenarios == sizes:
            yield remark
        elif all(count == sizes[name] for name, count in scenarios.items()):
            yield one_line(f"{', '.join(scenarios)}: {remark}")
        else:
            yield f"{some[0].label}{f' and {len(some) - 1:,} more' if some[1:] else ''}: {remark}"


def _unvaried(cells: Sequence[Cell]) -> Iterator[str]:
    first_cells: dict[tuple[str, str, str], Cell] = {}
    told = set()
    for cell in cells:
        for arm in cell.arms:
            mode = arm.mode
            first = first_cells.setdefault((cell.scenario, mode.name, repr(arm.scenario)), cell)
            if first is not cell and mode.name not in told:
                told.add(mode.name)
                yield (
                    f"{mode.name} has the same settings in '{first.label}' as in '{cell.label}': "
                    "the values mean the same, or --set or a later --vary replaces them."
                )
