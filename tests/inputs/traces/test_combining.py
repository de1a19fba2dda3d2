import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.inputs.traces.builders import START, table
from tests.scenario.seeded import SEEDED


@pytest.mark.parametrize("unknown", ["", "NaN", "null", "#N/A", "no row"])
def test_a_gap_is_bridged_and_reported(read, unknown):
    text = table("rps", [10, 10, unknown, unknown, 40, 40])
    trace = read("\n".join(line for line in text.split("\n") if "no row" not in line))
    assert trace.bins.rates == pytest.approx([10, 10, 25, 40, 40] if unknown == "no row" else [10, 10, 20, 30, 40, 40])
    assert trace.gaps.tolist() == [[START + 120, START + 240]]
    assert trace.mean_rps == 25
    assert "Bridged 1 gap, 2m in all" in trace.notes[-1]


def test_a_longer_step_averages_over_clock_bins(read):
    assert read(table("rps", [10, 30, 20, 60]), step="2m").bins.rates.tolist() == [20, 40]


@settings(SEEDED, max_examples=40)
@given(st.lists(st.none() | st.integers(1, 1000), max_size=30))
def test_unknown_values_never_become_zero_or_a_new_peak(read, inner):
    values = [500, *inner, 500]
    known = [value for value in values if value is not None]
    trace = read(table("rps", ["" if value is None else value for value in values]))
    assert (trace.bins.rates.min(), trace.peak_rps) == (min(known), max(known))
    assert (trace.mean_rps, trace.missing) == pytest.approx((np.mean(known), 60 * inner.count(None)))
