"""Searches that go on side by side, each waiting only for its own runs, so that no core idles at the end of a round.

They are coroutines that `Workers.drive` resumes whenever results have come. asyncio would not start in a notebook.
"""

from collections.abc import Coroutine, Generator, Iterable
from types import coroutine
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")
Plan: TypeAlias = Coroutine[None, None, T]


@coroutine
def pause() -> Generator[None, None, None]:
    yield


async def together(plans: Iterable[Plan[T]]) -> list[T]:
    """Their results, in order."""
    active: dict[int, Plan[T]] = dict(enumerate(plans))
    results: list[Any] = [None] * len(active)
    try:
        while True:
            for place, plan in list(active.items()):
                try:
                    plan.send(None)
                except StopIteration as end:
                    results[place] = end.value
                    del active[place]
            if not active:
                return results
            await pause()
    finally:
        for plan in active.values():
            plan.close()
