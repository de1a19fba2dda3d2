"""Tables with one row for each time and label, and sums of series."""

import pytest

from tests.scenario.traces.builders import START, long_table, matrix, minutes, spelled, table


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


TOTALS = {
    "label": (long_table("pod,rps", ["a,90", "b,10", "Total,100"]), {}),
    "one of two labels": (long_table("service,status,requests", ["web,2xx,5400", "web,5xx,600", "web,total,6000"]), {}),
    "locust": (long_table("Type,Name,Requests/s", ["GET,/a,60", "GET,/b,41", ",Aggregated,100"], step=1), {}),
    "any label": (long_table("series,value", ["a,90", "b,10", "all,100"]), {"column": "*", "unit": "rate"}),
    "column": (table("2xx,5xx,Total", ["90,10,100"] * 3), {"column": "*", "unit": "rate"}),
    "column with labels": (long_table("region,web rps,total rps", ["eu,50,50", "us,50,50"]), {"column": "*rps"}),
    "prometheus": (
        matrix(*(({"__name__": "requests_total", "code": code}, [0, 6000]) for code in ("200", "total"))),
        {},
    ),
}


@pytest.mark.parametrize("name", TOTALS)
def test_a_total_is_not_added_to_its_parts(read, name):
    text, options = TOTALS[name]
    trace = read(text, **options)
    assert trace.mean_rps == 100
    assert any("left out the other series" in note for note in trace.notes)


@pytest.mark.parametrize("cells", [["10,100"] * 9, ["100,"] * 7 + ["100,100"] * 2])
def test_a_total_that_the_other_series_do_not_add_up_to_asks(refusal, cells):
    assert "--column Total" in refusal(table("web,Total", cells), column="*", unit="rate")


@pytest.mark.parametrize("rows", [["/cart/total,50", "/cart,50"], ["Aggregate,1", "Find,99"]])
def test_a_part_that_is_only_named_like_a_total_is_summed(read, rows):
    assert read(long_table("route,rps", rows)).mean_rps == 100


def test_series_of_the_old_grafana_export_may_be_named_by_numbers(read):
    rows = (f'"{code}";"{spelled(time)}";{rate}\n' for code, rate in ((200, 90), (500, 10)) for time in minutes(9))
    text = "sep=;\nSeries;Time;Value\n" + "".join(rows)
    assert read(text, unit="rate", column="*").mean_rps == 100
    assert read(text, unit="rate", column="500").mean_rps == 10


def test_a_label_may_be_a_number(read, refusal):
    rows = ["101,2000", "102,4000"]
    assert read(long_table("tenant,requests", rows)).mean_rps == 100
    assert "name it 'series'" in refusal(long_table("shop,requests", rows), column="requests")


def test_a_column_that_is_only_named_like_a_label_stays_a_series(read, refusal):
    assert "--column account" in refusal(table("account,checkout", ["5,7"] * 9), unit="rate")
    assert read(table("server", [5] * 9), unit="rate").mean_rps == 5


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
    lines = long_table("metric,value", ["requests,6000", "cpu,40"]).splitlines()
    del lines[5]
    trace = read("\n".join(lines))
    assert (trace.mean_rps, len(trace.gaps)) == (100, 1)
