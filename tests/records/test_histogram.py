import numpy as np
import pytest

from capsim.records.histogram import LatencyHistogram


@pytest.mark.parametrize("share", [0.01, 0.5, 0.95, 0.999])
def test_percentiles_match_the_exact_ones(share):
    latencies = np.random.default_rng(1).lognormal(-3, 1.5, 50_000)
    histogram = LatencyHistogram(timeout=3600)
    histogram.add(latencies)
    assert histogram.quantile(share) == pytest.approx(np.quantile(latencies, share, method="inverted_cdf"), rel=0.004)


def test_a_failure_counts_as_the_timeout():
    histogram = LatencyHistogram(timeout=5)
    histogram.add([0.001] * 94, failures=6)
    assert histogram.quantile(0.94) == pytest.approx(0.001, rel=0.004)
    assert histogram.quantile(0.95) == 5
