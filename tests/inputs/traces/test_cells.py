import pytest

from tests.inputs.traces.builders import START, TIMES, spelled, table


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


@pytest.mark.parametrize(("separator", "other"), [(",", "950"), ("\t", "2.5")])
def test_a_point_is_decimal_where_the_file_tells(read, separator, other):
    assert read(table("rps", ["1.200", other]).replace(",", separator)).bins.rates[0] == 1.2


@pytest.mark.parametrize(
    "time",
    [
        *("2024-03-15 10:00:00", "2024-03-15T11:00:00+01:00", "2024-03-15T10:00:00.0000000Z", "20240315T100000Z"),
        *("15/03/2024 10:00", "3/15/2024 10:00:00 AM", "15.03.24 10:00", "15 MAR 2024 05:00 EST"),
        *("Mar 15, 2024 @ 10:00:00.000", "Fri, 15 Mar 2024 10:00:00 GMT", "15/Mar/2024:03:00:00 -0700"),
        *("2024-03-15 11:00:00 +0100 CET", "Fri Mar 15 2024 11:00:00 GMT+0100 (CET)", "2024031510", "15-Mar-24 10:00"),
        *(START, START * 10**3, START * 10**6, START * 10**9),
    ],
)
def test_every_spelling_of_a_time(read, time):
    assert read(f"time;rps\n{time};5\n", step="1m").bins.start == START


@pytest.mark.parametrize(("clock", "hour"), [("12:30 AM", 0.5), ("12:30 PM", 12.5), ("1:30 pm", 13.5), ("00:30", 0.5)])
def test_noon_and_midnight(read, clock, hour):
    assert read(f"time,rps\n15 Mar 2024 {clock},5\n", step="1m").bins.start == START + 3600 * (hour - 10)


@pytest.mark.parametrize(
    "time",
    ["01:00.5", "2024-03 10:01", "Mar 15 10:01", "2024-03-15 10:01 IST", "2024-15-03 10:01", "2024-03-15 13:01 PM"],
)
@pytest.mark.parametrize("row", [0, 1])
def test_a_time_that_lacks_a_part_is_not_completed_or_skipped(refusal, time, row):
    assert f"line {row + 2}: '{time}' is not a time" in refusal(table("rps", [5] * 5).replace(TIMES[row], time))


def test_day_and_month_are_never_guessed(read, asked):
    text = "time,rps\n01/02/2024 00:00,5\n01/02/2024 00:01,5\n"
    assert list(asked(text)[0]) == ["--date-order dmy", "--date-order mdy"]
    assert spelled(read(text, date_order="dmy").bins.start) == "2024-02-01T00:00:00Z"
    assert spelled(read(text, date_order="mdy").bins.start) == "2024-01-02T00:00:00Z"


def test_a_date_late_in_the_file_settles_day_and_month(read):
    first = START - 5 * 86400
    rows = (f"{spelled(time, '%d/%m/%Y %H:%M')},5\n" for time in range(first, START, 60))
    assert read("time,rps\n" + "".join(rows)).bins.start == first
