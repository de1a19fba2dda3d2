"""Results as Markdown, ready for the docs."""

from collections.abc import Iterable, Sequence
from itertools import chain


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """After a blank line: a column of labels, then columns of numbers."""
    print()
    for cells in chain([headings, ["---", *["---:"] * (len(headings) - 1)]], rows):
        print(f"| {' | '.join(cells)} |", flush=True)


def signed(value: float, digits: int = 1) -> str:
    return f"{value:+z.{digits}f}".replace("-", "−")
