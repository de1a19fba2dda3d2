import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.inputs.traces.builders import RATES, TIMES, matrix, table
from tests.scenario.seeded import SEEDED


def test_two_values_for_one_time_are_refused_but_a_repeated_row_counts_once(read, refusal):
    assert "line 2 and line 5" in refusal(table("rps", RATES) + f"{TIMES[0]},11\n")
    assert read(table("rps", RATES) + f"{TIMES[0]},10\n").bins.rates.tolist() == RATES


@settings(SEEDED, max_examples=25)
@given(st.lists(st.tuples(st.integers(600, 1000), st.booleans()), min_size=2, max_size=30))
def test_a_counter_gives_back_its_increases_whatever_its_resets(read, steps):
    readings = [10**6, 10**6 + 1000]
    for increase, restarts in steps:
        readings.append(increase if restarts and increase < readings[-1] else readings[-1] + increase)
    trace = read(matrix(({}, readings)), unit="counter")
    assert trace.bins.rates * 60 == pytest.approx([1000, *(increase for increase, _ in steps)])


@pytest.mark.parametrize("header", ["count", "request_count"])
def test_fractions_under_the_name_of_a_count_may_be_rates(read, refusal, header):
    text = table(header, [10.5, 30.25, 20.5])
    assert "holds fractions" in refusal(text)
    assert read(text, unit="rate").peak_rps == 30.25


@pytest.mark.parametrize("header", ["count", "istio_request_count"])
@pytest.mark.parametrize(("length", "reset"), [(9, 9), (15, 15), (30, 20)])
def test_a_running_total_under_the_name_of_a_count_asks(read, refusal, header, length, reset):
    text = table(header, [10**6 + 6000 * row if row < reset else 6000 * (row - reset + 1) for row in range(length)])
    assert "--unit counter" in refusal(text)
    assert read(text, unit="counter").mean_rps == 100


def test_counts_under_the_name_of_a_running_total_ask(read, refusal):
    text = table("requests_total", [600, 1800, 1200])
    assert "but falls" in refusal(text)
    assert read(text, unit="count").mean_rps == 20


@pytest.mark.parametrize(("header", "peak"), [("rps", 1815), ("increase(requests_total[$__interval])", 30.25)])
def test_a_ramp_is_read_where_the_unit_is_beyond_doubt(read, header, peak):
    assert read(table(header, [60.5 * row for row in range(1, 31)])).peak_rps == peak
