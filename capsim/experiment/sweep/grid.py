"""The cells of a sweep, from its scenarios and `--vary`, each checked and made ready before any runs."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from capsim.errors import InputError, Unanswered
from capsim.experiment.equal_cost import check_searchable
from capsim.experiment.running import at_price, check_price, default_repeats, remarks_on, reviewed
from capsim.inputs.layers import Layers, parse_override
from capsim.scenario.arms import Arm
from capsim.scenario.changes import setting_of
from capsim.scenario.remarks import Remarks, announce
from capsim.sim.backend import SimBackend
from capsim.text import one_line

MAX_CELLS = 10_000
_MAX_RUNS = 1_000_000
_MOST_FAULTS = 5
_EXAMPLE = "--vary workload.startup=10s,60s"


class Varied(NamedTuple):
    """`--vary KEY=a,b,c`."""

    key: str
    values: tuple[str, ...]
    """As typed. Each means what it would after `--set KEY=`."""


class GridCell(NamedTuple):
    """One scenario with one value of each varied key, and an arm for each mode."""

    scenario: str
    """Its name, or the source as typed if that name is not its alone."""
    values: dict[str, str]
    arms: list[Arm]

    @property
    def label(self) -> str:
        return _label(self.scenario, self.values)


def plan_sweep(
    sources: Sequence[str],
    varied: Sequence[Varied],
    modes: str,
    layers: Layers,
    repeats: int | None,
    equal_cost: bool,
    price: float | None = None,
) -> tuple[list[GridCell], int]:
    """The cells, and on how many seeds each runs."""
    if price is not None and (keys := [one.key for one in varied if one.key.partition(".")[0] == "prices"]):
        raise InputError(f"--price fixes what a pod costs, and --vary varies {keys[0]}. Drop one.")
    cells = _cells(sources, varied, modes, at_price(layers, price), equal_cost=equal_cost)
    check_price([arm for cell in cells for arm in cell.arms], price)
    announce(remarks_on_grid(cells))
    repeats = repeats or min(default_repeats("sim", cell.arms[0].curve) for cell in cells)
    if (runs := repeats * sum(len(cell.arms) for cell in cells)) > _MAX_RUNS:
        raise InputError(f"That is {runs:,} runs, and a sweep takes at most {_MAX_RUNS:,}. Lower --repeats.")
    return cells, repeats


def _cells(
    sources: Sequence[str], varied: Sequence[Varied], modes: str, layers: Layers, *, equal_cost: bool
) -> list[GridCell]:
    """In the order typed, the last key changing fastest. One InputError names the cells that cannot run."""
    _check_extent(sources, varied)
    cells = []
    faults: dict[str, str] = {}
    for source, *chosen in product(sources, *(one.values for one in varied)):
        values = {one.key: value for one, value in zip(varied, chosen, strict=True)}
        try:
            loaded = layers.load(source, modes, [f"{key}={value}" for key, value in values.items()])
            arms = SimBackend().prepare(reviewed(loaded.arms))
            for arm in arms if equal_cost else ():
                check_searchable(arm)
        except InputError as error:
            is_shared = len(sources) == 1 and not any(key.partition(".")[0] == "load" for key in values)
            if isinstance(error, Unanswered) and is_shared:  # its flags go for every cell
                raise
            faults.setdefault(str(error), _label(source, values))
            if len(faults) == _MOST_FAULTS:
                break
            continue
        cells.append(GridCell(source, values, arms))
    if faults:
        lines = (fault if fault.startswith(label) else f"{label}: {fault}" for fault, label in faults.items())
        raise InputError("\n".join(lines))
    return _named(cells)


def _check_extent(sources: Sequence[str], varied: Sequence[Varied]) -> None:
    for source in sources:
        if sources.count(source) > 1:
            raise InputError(f"Scenario {source} is listed twice. List it once; --repeats runs it again.")
    if (count := len(sources) * math.prod(len(one.values) for one in varied)) > MAX_CELLS:
        raise InputError(
            f"The grid has {count:,} combinations, and a sweep takes at most {MAX_CELLS:,}. Vary fewer values."
        )


def _named(cells: Sequence[GridCell]) -> list[GridCell]:
    names = {cell.scenario: cell.arms[0].scenario.name for cell in reversed(cells)}
    taken = list(names.values())
    for source, name in names.items():
        if taken.count(name) > 1 or name in names:
            names[source] = source
    return [cell._replace(scenario=names[cell.scenario]) for cell in cells]


def _label(scenario: str, values: dict[str, str]) -> str:
    return one_line(", ".join([scenario, *(f"{key}={value}" for key, value in values.items())]))


def parse_varied(flags: Sequence[str], overrides: Sequence[str] = ()) -> list[Varied]:
    return checked_varied([_parsed(flag) for flag in flags], overrides)


def checked_varied(varied: list[Varied], overrides: Sequence[str]) -> list[Varied]:
    keys, fixed = [one.key for one in varied], {setting_of(parse_override(override)[0]) for override in overrides}
    for key, values in varied:
        if keys.count(key) > 1:
            raise InputError(f"--vary names {key} twice. Give all its values at once, as in {_EXAMPLE}.")
        if setting_of(key) in fixed:
            raise InputError(f"--set fixes {key}, and --vary varies it. Drop one.")
        if not values:
            raise InputError(f"The values of {key} are empty. Give at least one.")
        if not all(values):
            raise InputError(f"--vary {key} has an empty value. Remove the spare comma, or write null for no value.")
        if len(set(values)) < len(values):
            repeated = next(value for value in values if values.count(value) > 1)
            raise InputError(f"--vary {key} lists {repeated} twice. List it once; --repeats runs it again.")
    return varied


def _parsed(flag: str) -> Varied:
    key, equals, text = flag.partition("=")
    key = key.strip()
    if not equals or not all(key.split(".")):
        raise InputError(f"--vary {flag} is not KEY=a,b,c. Write it like {_EXAMPLE}.")
    return Varied(key, tuple(value.strip() for value in _split(text, key)))


def _split(text: str, key: str) -> Iterator[str]:
    """At the commas that are outside brackets, braces and quotes."""
    start, depth, quote, previous = 0, 0, "", ","
    for at, character in enumerate(text):
        if quote:
            quote = "" if character == quote else quote
        elif character in "'\"" and previous in ",:[{":  # elsewhere it is an apostrophe
            quote = character
        elif character == "," and depth == 0:
            yield text[start:at]
            start = at + 1
        else:
            depth += (character in "[{") - (character in "]}")
        previous = character.strip() or previous
    if depth or quote:
        raise InputError(
            f"--vary {key} has a bracket, brace or quote without its partner. Quote the flag for the shell."
        )
    yield text[start:]


def remarks_on_grid(cells: Sequence[GridCell]) -> Remarks:
    """What was assumed and warned of, each thing once."""
    notes, warnings = zip(*(remarks_on(cell.arms) for cell in cells), strict=True)
    return Remarks(list(_once_each(cells, notes)), [*_once_each(cells, warnings), *_unvaried(cells)])


def _once_each(cells: Sequence[GridCell], remarks: Iterable[Sequence[str]]) -> Iterator[str]:
    """After the cells that it is about, unless it is about all."""
    holders: dict[str, list[GridCell]] = {}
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


def _unvaried(cells: Sequence[GridCell]) -> Iterator[str]:
    first_cells: dict[tuple[str, str, str], GridCell] = {}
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
