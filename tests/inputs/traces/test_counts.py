"""The time that a count covers."""

import numpy as np
import pytest

from tests.inputs.traces.builders import START, long_table, minutes, spelled, table


def steady(widths, padded=False):
    """100 requests a second, in bins of these many minutes."""
    cells = [cell for width in widths for cell in (6000 * width, *["" if padded else "no row"] * (width - 1))]
    return "\n".join(line for line in table("requests", cells).split("\n") if "no row" not in line)


@pytest.mark.parametrize("length", [15, 300])
def test_a_count_joined_to_a_finer_metric_keeps_its_own_period(read, length):
    trace = read(table("RequestCount,CPUUtilization", [",40" if row % 5 else "30000,40" for row in range(length)]))
    assert (trace.mean_rps, trace.peak_rps, trace.step, len(trace.gaps)) == (100, 100, 300, 0)


def test_counts_of_different_periods_are_summed_as_rates(read):
    wide = table("web requests,api requests", ["3000," if row % 5 else "3000,15000" for row in range(30)])
    coarse = "".join(f"{spelled(time)},api,15000\n" for time in minutes(6, 300))
    for text in (wide, long_table("service,requests", ["web,3000"]) + coarse):
        assert read(text, column="*").bins.rates.tolist() == [100] * 6


@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize(
    "widths", [[1] * 30 + [5] * 5, [5] * 8 + [1] * 60, [5] + [1] * 10, [1] * 20 + [2] * 4 + [1] * 2]
)
def test_a_few_longer_bins_make_no_peak(read, refusal, widths, padded):
    assert "unevenly spaced" in refusal(steady(widths, padded))
    assert read(steady(widths, padded), step="5m" if 5 in widths else "2m").peak_rps == 100


@pytest.mark.parametrize("unknown", ["", "no row"])
def test_random_gaps_in_noisy_counts_are_only_gaps(read, unknown):
    random = np.random.default_rng(1)
    cells = [unknown if random.random() < 0.2 else int(count) for count in random.exponential(60, 2000)]
    trace = read("\n".join(line for line in table("requests", [60, *cells]).split("\n") if "no row" not in line))
    assert (trace.bins.start, trace.step) == (START, 60)
    assert trace.mean_rps == pytest.approx(1, rel=0.1)
