import pytest

from tests.inputs.traces.builders import table


@pytest.mark.parametrize(
    ("header", "rate"),
    [
        *((header, 600) for header in ("rps", "QPS", "Requests/s", "arrival_rate", "job:http_requests:rate5m")),
        *((header, 2) for header in ("count", "Requests", "RequestCount", "Count of records")),
        *((header, 10) for header in ("rpm", "requests per minute", "increase(http_requests_total[1m])")),
    ],
)
def test_a_telling_header_gives_the_unit(read, header, rate):
    assert read(table(header, [600] * 3, step=300)).mean_rps == rate


@pytest.mark.parametrize(
    "header",
    [
        *("value", "error_rate", "cache_hit_rate", "bounce_rate", "thread_count", "concurrent requests"),
        *("requests_sec", "requests_5m", "requests per week", "hourly_rate", "RequestCountPerTarget"),
        *("Requests (thousands)", "k req/s", "peak_requests", "rate(http_requests_total[1m]) * 60"),
    ],
)
def test_any_other_header_asks_for_the_unit(read, refusal, header):
    assert "--unit rate" in refusal(table(header, [600] * 3))
    assert read(table(header, [600] * 3), unit="count").mean_rps == 10
