"""A window of one value a second, as in upstream's aggregation/bucketing.go."""

from collections import deque
from itertools import islice, repeat


class Buckets:
    def __init__(self, seconds: int, *, is_weighted: bool = False) -> None:
        self._seconds, self._written = seconds, 0
        self._newest_first: deque[float] = deque(maxlen=seconds)
        share = max(0.2, 1 - 0.0001 ** (1 / seconds))
        self._weights = [share * (1 - share) ** age for age in range(seconds)] if is_weighted else None

    def record(self, second: int, value: float) -> None:
        """Later than the last one. A gap counts as zeros, and a whole window of it starts the history afresh."""
        if (gap := second - self._written - 1) >= self._seconds:
            self._newest_first.clear()
        if gap and self._newest_first:
            self._newest_first.extendleft(repeat(0.0, gap))
        self._newest_first.appendleft(value)
        self._written = second

    def mean(self, second: int) -> float:
        """Of the seconds from the first write to the last that are still in the window."""
        silence = second - self._written
        values = list(islice(self._newest_first, max(0, self._seconds - silence)))
        if self._weights:
            return round(sum(one * weight for one, weight in zip(values, self._weights[silence:], strict=False)), 6)
        return round(sum(values) / len(values), 6) if values else 0.0
