import pytest

from tests.inputs.traces.builders import table


@pytest.mark.parametrize("header", ["Requests", "count", "request_count"])
def test_fractions_under_the_name_of_a_count_may_be_rates(read, refusal, header):
    text = table(header, [10.5, 30.25, 20.5])
    assert "holds fractions" in refusal(text)
    assert read(text, unit="rate").peak_rps == 30.25


@pytest.mark.parametrize("header", ["requests", "Total requests", "nginx_ingress_controller_requests"])
@pytest.mark.parametrize(("length", "reset"), [(9, 9), (15, 15), (30, 20)])
def test_a_running_total_under_the_name_of_a_count_asks(read, refusal, header, length, reset):
    text = table(header, [10**6 + 6000 * row if row < reset else 6000 * (row - reset + 1) for row in range(length)])
    assert "--unit counter" in refusal(text)
    assert read(text, unit="counter").mean_rps == 100
    assert "keep rising" in read(text, unit="count").notes[0]


@pytest.mark.parametrize(("header", "peak"), [("rps", 1815), ("increase(requests_total[$__interval])", 30.25)])
def test_a_ramp_is_read_where_the_unit_is_beyond_doubt(read, header, peak):
    assert read(table(header, [60.5 * row for row in range(1, 31)])).peak_rps == peak
