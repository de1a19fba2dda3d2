"""Tells a mistyped name from one that capsim merely does not know."""

from difflib import SequenceMatcher
from functools import lru_cache


@lru_cache(maxsize=4096)
def misspelled(word: str, known: tuple[str, ...]) -> str | None:
    """The known name that `word` is but for its case, a slip or two, or a lost end."""
    word = word[:100].lower()
    likeness = {name: SequenceMatcher(None, word, name.lower()).ratio() for name in known}
    for name in sorted(known, key=lambda name: -likeness[name]):
        both = len(word) + len(name)
        unlike = round(both * (1 - likeness[name]))
        # A swapped or replaced letter counts twice, which would be too much for `cpu`.
        most = min(2 + both // 20, max(both / 5, 2 * (len(word) == len(name) > 2)))
        if unlike <= most or (name.lower().startswith(word) and 2 * len(word) >= len(name)):
            return name
    return None
