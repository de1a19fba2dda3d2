import pytest

from tests.inputs.traces.builders import table


@pytest.mark.parametrize(
    ("header", "rate"),
    [
        *((header, 600) for header in ("rps", "QPS", "Requests/s", "arrival_rate", "job:http_requests:rate5m")),
        *((header, 2) for header in ("count", "request_count", "RequestCount", "Count of records")),
        *((header, 10) for header in ("rpm", "requests per minute", "increase(http_requests_total[1m])")),
    ],
)
def test_a_telling_header_gives_the_unit(read, header, rate):
    assert read(table(header, [600] * 3, step=300)).mean_rps == rate


@pytest.mark.parametrize(
    "header",
    [
        *(
            "Requests",
            "hits",
            "value",
            "error_rate",
            "cache_hit_rate",
            "bounce_rate",
            "thread_count",
            "concurrent requests",
        ),
        *("requests_sec", "requests_5m", "requests per week", "hourly_rate", "RequestCountPerTarget"),
        *("Requests (thousands)", "k req/s", "peak_requests", "rate(http_requests_total[1m]) * 60"),
    ],
)
def test_any_other_header_asks_for_the_unit(read, refusal, header):
    assert "--unit rate" in refusal(table(header, [600] * 3))
    assert read(table(header, [600] * 3), unit="count").mean_rps == 10


def test_several_candidate_columns_ask_for_one(read, refusal):
    text = table("web rps,api rps", ["1,10", "2,20"])
    assert "--column 'web rps'" in refusal(text)
    assert read(text, column="API RPS").bins.rates.tolist() == [10, 20]
    assert read(text, column="*").bins.rates.tolist() == [11, 22]
    assert "Did you mean 'api rps'" in refusal(text, column="api rsp")


def test_the_only_column_of_traffic_is_taken_and_the_rest_named(read):
    trace = read(table("errors,count", ["1,60", "2,120"]))
    assert trace.bins.rates.tolist() == [1, 2]
    assert trace.notes == ("Read 'count' and left out 'errors'.",)


@pytest.mark.parametrize(
    ("header", "options"),
    [("Total,Bot requests", {}), ("value,count", {"unit": "rate"}), ("user_requests,bot_requests", {})],
)
def test_a_telling_column_is_not_preferred_to_one_that_may_be_the_traffic(refusal, header, options):
    assert "The traffic may be in" in refusal(table(header, ["6000,60"] * 3), **options)


@pytest.mark.parametrize(
    ("header", "cell"),
    [("ready_replicas", 3), ("CPUUtilization", 40), ("error_count", 1), ("db", "20 ms"), ("weekday", 4), ("note", "")],
)
def test_a_column_that_cannot_be_the_traffic_needs_no_choice(read, header, cell):
    assert read(table(f"rps,{header}", [f"5,{cell}"] * 3)).mean_rps == 5
