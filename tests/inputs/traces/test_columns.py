import pytest

from tests.inputs.traces.builders import START, TIMES, long_table, minutes, spelled, table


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
    assert read(long_table("tenant,count", rows), column="*").mean_rps == 100
    assert "name it 'series'" in refusal(long_table("shop,count", rows), column="count")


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


def test_series_of_the_old_grafana_export_may_be_named_by_numbers(read):
    rows = (f'"{code}";"{spelled(time)}";{rate}\n' for code, rate in ((200, 90), (500, 10)) for time in minutes(9))
    text = "sep=;\nSeries;Time;Value\n" + "".join(rows)
    assert read(text, unit="rate", column="*").mean_rps == 100
    assert read(text, unit="rate", column="500").mean_rps == 10


def test_a_label_with_no_row_has_no_requests(read):
    errors = "".join(f"{spelled(START + 60 * row)},503,6000\n" for row in (5, 10, 15, 20))
    text = long_table("status,count", ["200,6000"]) + errors
    trace = read(text)
    assert (trace.mean_rps, trace.peak_rps, len(trace.gaps)) == (pytest.approx(34 * 6000 / 1800), 200, 0)
    assert read(text, column="503").mean_rps == pytest.approx(4 * 6000 / 1800)


def test_an_empty_cell_or_a_time_with_no_label_is_still_a_gap(read):
    lines = long_table("status,count", ["200,3000", "404,3000"], count=9).splitlines()
    lines[4] = lines[4].removesuffix("3000")
    del lines[9:11], lines[-1]
    trace = read("\n".join(lines))
    assert trace.bins.rates.tolist() == [100] * 8 + [50]
    assert trace.gaps.tolist() == [[START + 60, START + 120], [START + 240, START + 300]]


def test_another_metrics_rows_do_not_turn_a_gap_into_zero(read):
    lines = long_table("metric,value", ["count,6000", "cpu,40"]).splitlines()
    del lines[5]
    trace = read("\n".join(lines))
    assert (trace.mean_rps, len(trace.gaps)) == (100, 1)


@pytest.mark.parametrize("pods", [("web-a", "web-b"), (1, 2)])
def test_a_long_table_is_summed_over_its_labels(read, pods):
    text = "time,pod,rps\n" + "".join(f"{time},{pod},5\n" for time in TIMES for pod in pods)
    assert read(text).bins.rates.tolist() == [10] * 3


def test_a_time_that_is_written_once_for_several_rows_is_refused(refusal):
    assert "line 3 has a value and no time" in refusal(
        f"time,status,count\n{TIMES[0]},200,6\n,404,3\n{TIMES[1]},200,6\n"
    )


def test_a_lone_column_holds_the_values_if_a_unit_is_given(read):
    assert read(table("status", [600] * 3), unit="count").mean_rps == 10


def test_a_path_after_a_number_is_not_its_unit(read):
    assert read("time,path\n" + "".join(f"{at}.354,/checkout\n" for at in range(9)), time_unit="s").rows == 9


def test_labels_that_may_overlap_are_summed_only_if_asked(read, asked):
    text = long_table("tier,rps", ["ingress,50", "database,20"])
    assert list(asked(text)[0]) == ["--column ingress", "--column database", "--column '*'"]
    assert [read(text, column=name).mean_rps for name in ("ingress", "*", "rps")] == [50, 70, 70]


@pytest.mark.parametrize(
    ("cell", "message"), [("-3", "line 3: 'rps' is -3"), ("about 5", "line 3: 'about 5'"), ("1,5", "line 3 has more")]
)
def test_a_bad_value_is_an_error_with_its_line(refusal, cell, message):
    assert message in refusal(table("rps", [1, cell, 2, 3, 4]))
