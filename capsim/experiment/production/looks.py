"""A period at a few moments: enough to tell which series exist and what settings they hold."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from capsim.clients.prometheus_history import History, Series

_LOOKS = 200


@dataclass(frozen=True)
class Looks:
    history: History
    start: float
    end: float

    def __call__(self, query: str, count: int = _LOOKS) -> list[Series]:
        step = max(1, (self.end - self.start) // count)
        first = self.end - (self.end - self.start) // step * step  # so that the last look is at the end
        return [series for series in self.history.range(query, first, self.end, step) if series.values]

    def lately(self) -> Self:
        """The last tenth."""
        return replace(self, start=self.end - (self.end - self.start) // 10)


def latest(series: Series, what: str, note: Callable[[str], None]) -> float:
    if min(series.values) != max(series.values):
        note(f"{what} changed during the period; the scenario has the last value, {series.values[-1]:g}.")
    return series.values[-1]


def current(found: Sequence[Series]) -> list[Series]:
    """Without those that ended before the others, as a container or a metric that was removed did."""
    last = max((series.times[-1] for series in found), default=0)
    return [series for series in found if series.times[-1] == last]


def values_by_time(found: Iterable[Series], label: str) -> dict[float, set[str]]:
    values = defaultdict(set)
    for series in found:
        for time in series.times:
            values[time].add(series.labels.get(label, ""))
    return values
