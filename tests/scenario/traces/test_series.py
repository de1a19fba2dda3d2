import gzip
import io
import json

import pandas as pd
import pytest

from tests.scenario.traces.builders import START, minutes, spelled, table

RATES = [10, 30, 20]
TIMES = [spelled(time) for time in minutes(3)]
RECORDS = [{"time": time, "rps": rate} for time, rate in zip(TIMES, RATES, strict=True)]


def rows(pattern, header=""):
    fields = ({**record, "epoch": time} for record, time in zip(RECORDS, minutes(3), strict=True))
    return header + "".join(pattern.format(**each) + "\n" for each in fields)


def parquet():
    buffer = io.BytesIO()
    pd.DataFrame({"rps": RATES}, pd.DatetimeIndex(TIMES, name="time").tz_convert("Asia/Tokyo")).to_parquet(buffer)
    return buffer.getvalue()


FILES = {
    "csv": table("rps", RATES),
    "tsv": rows("{time}\t{rps}", "time\trps\n"),
    "gzip": gzip.compress(table("rps", RATES).encode()),
    "json lines": "\n".join(map(json.dumps, RECORDS)),
    "json records": json.dumps({"data": RECORDS}, indent=2),
    "json columns": json.dumps({"time": TIMES, "rps": RATES}),
    "parquet": parquet(),
    "gzipped parquet": gzip.compress(parquet()),
    "pandas index": ",time,rps\n" + "".join(f"{at},{TIMES[at]},{RATES[at]}\n" for at in range(3)),
    "old grafana": rows('"sum(rate(http_requests_total[1m]))";"{time}";{rps}', "sep=;\nSeries;Time;Value\n"),
    "grafana": rows("{epoch}000,{rps}", '"Time","sum(rate(http_requests_total[$__rate_interval]))"\n'),
    "formatted grafana": rows("{time},{rps} req/s", '\ufeff"Time","checkout"\n'),
    "title and total": "Traffic report\nExported 2024-03-20\n\n" + table("rps", RATES) + "\nTotal,60\n",
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_trace(read, name):
    trace = read(FILES[name])
    assert trace.bins.rates.tolist() == RATES
    assert (trace.bins.start, trace.step, trace.duration) == (START, 60, 180)
    assert (trace.mean_rps, trace.peak_rps, len(trace.gaps)) == (20, 30, 0)


@pytest.mark.parametrize("text", ["10\n30\n20\n", "10, 30, 20", "[10, 30, 20]"])
def test_bare_numbers_need_a_step(read, refusal, text):
    assert "--step" in refusal(text, unit="rate")
    assert read(text, unit="count", step="10s").bins.rates.tolist() == [1, 3, 2]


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


def test_a_value_each_second_is_not_taken_for_a_request_each_second(read, refusal):
    text = table("user-service", [50] * 20, step=1)
    assert "--unit request" in refusal(text)
    assert read(text, unit="count").mean_rps == 50


def test_several_candidate_columns_ask_for_one(read, refusal):
    text = table("web rps,api rps", ["1,10", "2,20"])
    assert "--column 'web rps'" in refusal(text)
    assert read(text, column="API RPS").bins.rates.tolist() == [10, 20]
    assert read(text, column="*").bins.rates.tolist() == [11, 22]
    assert "Did you mean 'api rps'" in refusal(text, column="api rsp")


def test_the_only_column_of_traffic_is_taken_and_the_rest_named(read):
    trace = read(table("errors,requests", ["1,60", "2,120"]))
    assert trace.bins.rates.tolist() == [1, 2]
    assert trace.notes == ("Read 'requests' and left out 'errors'.",)


@pytest.mark.parametrize("pods", [("web-a", "web-b"), (1, 2)])
def test_a_long_table_is_summed_over_its_labels(read, pods):
    text = "time,pod,rps\n" + "".join(f"{time},{pod},5\n" for time in TIMES for pod in pods)
    assert read(text).bins.rates.tolist() == [10] * 3


@pytest.mark.parametrize(
    ("header", "options"),
    [("Total,Bot requests", {}), ("value,count", {"unit": "rate"}), ("user_requests,bot_requests", {})],
)
def test_a_telling_column_is_not_preferred_to_one_that_may_be_the_traffic(refusal, header, options):
    assert "2 columns that may be the traffic" in refusal(table(header, ["6000,60"] * 3), **options)


@pytest.mark.parametrize(
    ("header", "cell"),
    [("ready_replicas", 3), ("CPUUtilization", 40), ("error_count", 1), ("db", "20 ms"), ("weekday", 4), ("note", "")],
)
def test_a_column_that_cannot_be_the_traffic_needs_no_choice(read, header, cell):
    assert read(table(f"rps,{header}", [f"5,{cell}"] * 3)).mean_rps == 5


def test_a_quoted_empty_cell_in_one_column_is_a_gap(read):
    trace = read(pd.Series([10, None, None, 40], name="rps").to_csv(index=False), step="1m")
    assert trace.bins.rates.tolist() == [10, 20, 30, 40]
    assert trace.gaps.tolist() == [[60, 180]]


@pytest.mark.parametrize("unknown", ["", "NaN", "null", "#N/A", "no row"])
def test_a_gap_is_bridged_and_reported(read, unknown):
    text = table("rps", [10, 10, unknown, unknown, 40, 40])
    trace = read("\n".join(line for line in text.split("\n") if "no row" not in line))
    assert trace.bins.rates == pytest.approx([10, 10, 25, 40, 40] if unknown == "no row" else [10, 10, 20, 30, 40, 40])
    assert trace.gaps.tolist() == [[START + 120, START + 240]]
    assert trace.mean_rps == 25
    assert "Bridged 1 gap, 2m in all" in trace.notes[-1]


@pytest.mark.parametrize(
    ("cell", "message"), [("-3", "line 3: 'rps' is -3"), ("about 5", "line 3: 'about 5'"), ("1,5", "line 3 has more")]
)
def test_a_bad_value_is_an_error_with_its_line(refusal, cell, message):
    assert message in refusal(table("rps", [1, cell, 2, 3, 4]))


def test_two_values_for_one_time_are_refused_but_a_repeated_row_counts_once(read, refusal):
    assert "line 2 and line 5" in refusal(table("rps", RATES) + f"{TIMES[0]},11\n")
    assert read(table("rps", RATES) + f"{TIMES[0]},10\n").bins.rates.tolist() == RATES


@pytest.mark.parametrize(
    ("cell", "rate"),
    [("1.234,5", 1234.5), ("1,234.5", 1234.5), ("1 234,5", 1234.5), ("1'234.5", 1234.5), ("1.2K req/s", 1200)],
)
def test_numbers_as_spreadsheets_write_them(read, cell, rate):
    assert read(f"time;rps\n{TIMES[0]};{cell}\n{TIMES[1]};{cell}\n").mean_rps == rate


def test_a_mark_before_an_exponent_is_decimal(read):
    assert read(table("count", ["1.200E+03"] * 2)).mean_rps == 20


def test_a_mark_that_may_be_either_asks(read, refusal):
    text = f"time;rps\n{TIMES[0]};1,234\n{TIMES[1]};1,234\n"
    assert "--decimal comma" in refusal(text)
    assert read(text, decimal="comma").mean_rps == pytest.approx(1.234)
    assert read(text, decimal="point").mean_rps == 1234


@pytest.mark.parametrize("separator", ["\t", "|", ";"])
def test_a_point_that_may_group_thousands_asks(read, refusal, separator):
    text = table("rps", ["950", "1.200"]).replace(",", separator)
    assert "--decimal comma" in refusal(text)
    assert read(text, decimal="comma").peak_rps == 1200


@pytest.mark.parametrize("text", ["950\n1.200\n950\n", "950 1.200 950"])
def test_a_point_in_bare_numbers_may_group_thousands_too(refusal, text):
    assert "--decimal comma" in refusal(text, unit="rate", step="1m")


@pytest.mark.parametrize(("separator", "other"), [(",", "950"), ("\t", "1500"), ("\t", "2.5")])
def test_a_point_is_decimal_where_the_file_tells(read, separator, other):
    assert read(table("rps", ["1.200", other]).replace(",", separator)).bins.rates[0] == 1.2


def test_a_longer_step_averages_over_clock_bins(read):
    assert read(table("rps", [10, 30, 20, 60]), step="2m").bins.rates.tolist() == [20, 40]


@pytest.mark.parametrize("text", ["", "\n\n", "time,rps\n", "Dear reader,\nthis is prose.\n", "{}"])
def test_a_file_with_no_traffic_is_refused(refusal, text):
    assert any(cause in refusal(text) for cause in ("is empty", "holds no"))
