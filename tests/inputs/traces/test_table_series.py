"""Tables with one row for each time and label, and sums of series."""

import pytest

from tests.inputs.traces.builders import START, TIMES, long_table, minutes, spelled, table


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
    lines = long_table("metric,value", ["requests,6000", "cpu,40"]).splitlines()
    del lines[5]
    trace = read("\n".join(lines))
    assert (trace.mean_rps, len(trace.gaps)) == (100, 1)


@pytest.mark.parametrize("pods", [("web-a", "web-b"), (1, 2)])
def test_a_long_table_is_summed_over_its_labels(read, pods):
    text = "time,pod,rps\n" + "".join(f"{time},{pod},5\n" for time in TIMES for pod in pods)
    assert read(text).bins.rates.tolist() == [10] * 3


@pytest.mark.parametrize(
    ("cell", "message"), [("-3", "line 3: 'rps' is -3"), ("about 5", "line 3: 'about 5'"), ("1,5", "line 3 has more")]
)
def test_a_bad_value_is_an_error_with_its_line(refusal, cell, message):
    assert message in refusal(table("rps", [1, cell, 2, 3, 4]))
