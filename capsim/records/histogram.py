"""Latencies in constant memory, with percentiles good to 0.4 %.

A latency's bucket is the top bits of its float64: the exponent and seven bits of mantissa, so 128 buckets an octave.
That makes it one shift and one subtraction in the simulator's inner loop.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

BUCKET_SHIFT = 52 - 7
FIRST_BUCKET = (1023 - 20) << 7
"""The shifted bits of 2⁻²⁰ s, about a microsecond. Anything faster shares bucket 0."""
BUCKETS = 32 << 7
"""Up to 2¹² s, past the longest timeout that a scenario may set."""

_EDGES = ((np.arange(BUCKETS + 1, dtype=np.int64) + FIRST_BUCKET) << BUCKET_SHIFT).view(np.float64)
MIDPOINTS = (_EDGES[:-1] + _EDGES[1:]) / 2


@dataclass
class LatencyHistogram:
    """Successful requests by latency, and failed ones, which count as the timeout however soon they failed."""

    timeout: float
    counts: NDArray[np.int64] = field(default_factory=lambda: np.zeros(BUCKETS, dtype=np.int64))
    failures: int = 0

    @property
    def total(self) -> int:
        return int(self.counts.sum()) + self.failures

    def add(self, latencies: ArrayLike, failures: int = 0, counts: ArrayLike = 1) -> None:
        bits = np.ascontiguousarray(latencies, dtype=np.float64).view(np.int64)
        np.add.at(
            self.counts, np.clip((bits >> BUCKET_SHIFT) - FIRST_BUCKET, 0, BUCKETS - 1), np.asarray(counts, np.int64)
        )
        self.failures += failures

    def quantile(self, share: float) -> float | None:
        """The latency, in seconds, of the request at the nearest rank; None with no requests."""
        if not (total := self.total):
            return None
        rank = max(1, math.ceil(round(share * total, 6)))
        bucket = int(np.searchsorted(np.cumsum(self.counts), rank))
        return self.timeout if bucket == BUCKETS else min(float(MIDPOINTS[bucket]), self.timeout)

    def quantile_ms(self, share: float) -> float | None:
        seconds = self.quantile(share)
        return None if seconds is None else seconds * 1000
