"""The table that every format draws and escapes in its own way, and the cells that tables share."""

from collections.abc import Sequence
from typing import NamedTuple

from capsim.analysis.statistics import LEAST_MISS_RATIO, Interval
from capsim.scenario.remarks import Remarks

LEAST_MISSES = f"Under {LEAST_MISS_RATIO * 100:g} % counts as {LEAST_MISS_RATIO * 100:g} %."
NONE = "-"
UNSURE = "~"
Line = list[str]


class Table(NamedTuple):
    title: str
    headers: list[str]
    rows: list[Line]
    """A label, then a cell for each mode. A label that begins with spaces belongs to the one above it."""
    sentences: list[str]
    labels: int = 1
    """How many columns name a row. A sweep has several, and a mode in each row."""
    is_for_a_paper: bool = False
    """Then the sentences are the author's to weave in."""
    legend: Sequence[str] = ()
    """What a paper's caption must add to the title, since the sentences are not typeset."""
    remarks: Remarks = Remarks()
    details: Sequence["Table"] = ()
    """Further tables, between this one and its sentences."""
    prose: Sequence[int] = ()
    """The columns of a further table that hold words, and wrap."""
    caveats: Sequence[str] = ()
    """Those of the sentences that a paper must print too, in a note under the table."""


def spread(interval: Interval | None, style: str, scale: float = 1) -> str:
    if interval is None:
        return NONE
    reach = "" if interval.high is None else f" ± {(interval.high - interval.mean) * scale:{style.lstrip('+')}}"
    return f"{interval.mean * scale:{style}}{reach}"


def factor_range(factor: Interval) -> str:
    return NONE if factor.low is None else f"{factor.low:.2f} to {factor.high:.2f}"


def seeds_met(met: Sequence[bool]) -> str:
    if not met:
        return NONE
    return "yes" if all(met) else f"{sum(met)} of {len(met)} seeds" if any(met) else "no"
