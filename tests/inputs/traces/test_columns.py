import pytest

from tests.inputs.traces.builders import START, long_table, table


@pytest.mark.parametrize("header", ["user_requests", "status_count", "requests_by_status", "cache_hits", "success"])
@pytest.mark.parametrize("labels", [(200,), (200, 404)])
def test_values_on_a_grid_are_not_taken_for_a_log(read, refusal, header, labels):
    text = long_table(f"status,{header}", [f"{label},{6000 // len(labels)}" for label in labels])
    assert "--unit count" in refusal(text)
    assert read(text, unit="count", column="*").mean_rps == 100
    assert read(text, unit="request").rows == 30 * len(labels)


def test_a_count_that_is_asked_for_is_read_from_the_values(read, refusal):
    assert read(long_table("status,user_requests", ["200,6000"]), unit="count").mean_rps == 100
    assert "--column eu" in refusal(long_table("region,user_requests", ["eu,3000", "us,3000"]), unit="count")


def test_a_label_may_be_a_number(read, refusal):
    rows = ["101,2000", "102,4000"]
    assert read(long_table("tenant,requests", rows)).mean_rps == 100
    assert "name it 'series'" in refusal(long_table("shop,requests", rows), column="requests")


def test_a_column_that_is_only_named_like_a_label_stays_a_series(read, refusal):
    assert "--column account" in refusal(table("account,checkout", ["5,7"] * 9), unit="rate")
    assert read(table("server", [5] * 9), unit="rate").mean_rps == 5


def test_a_log_with_a_column_named_like_a_count_is_asked_about(read, refusal):
    log = "time,status,db_queries\n" + "".join(f"{START + row + row * row % 10 / 10:.1f},200,7\n" for row in range(120))
    assert "--unit request" in refusal(log, step="1m")
    assert read(log, step="1m", unit="request").bins.rates.tolist() == [1, 1]


def test_a_log_at_a_steady_pace_is_still_a_log(read):
    rows = (f"{START + row / 100:.2f},/item/{row},200,{10 + row % 7}\n" for row in range(300))
    assert read("time,path,status,latency_ms\n" + "".join(rows)).rows == 300


def test_a_value_each_second_is_not_taken_for_a_request_each_second(read, refusal):
    text = table("user-service", [50] * 20, step=1)
    assert "--unit request" in refusal(text)
    assert read(text, unit="count").mean_rps == 50
