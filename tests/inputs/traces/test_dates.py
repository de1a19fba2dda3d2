import pytest

from tests.inputs.traces.builders import START, spelled


@pytest.mark.parametrize(
    "time",
    [
        *("2024-03-15 10:00:00", "2024-03-15T11:00:00+01:00", "2024-03-15T10:00:00.0000000Z", "20240315T100000Z"),
        *("15/03/2024 10:00", "3/15/2024 10:00:00 AM", "15.03.24 10:00", "15 MAR 2024 05:00 EST"),
        *("Mar 15, 2024 @ 10:00:00.000", "Fri, 15 Mar 2024 10:00:00 GMT", "15/Mar/2024:03:00:00 -0700"),
        *(START, START * 10**3, START * 10**6, START * 10**9),
    ],
)
def test_every_spelling_of_a_time(read, time):
    assert read(f"time;rps\n{time};5\n", step="1m").bins.start == START


def test_day_and_month_are_never_guessed(read, refusal):
    text = "time,rps\n01/02/2024 00:00,5\n01/02/2024 00:01,5\n"
    assert "--date-order dmy or --date-order mdy" in refusal(text)
    assert spelled(read(text, date_order="dmy").bins.start) == "2024-02-01T00:00:00Z"
    assert spelled(read(text, date_order="mdy").bins.start) == "2024-01-02T00:00:00Z"


def test_a_date_late_in_the_file_settles_day_and_month(read):
    first = START - 5 * 86400
    rows = (f"{spelled(time, '%d/%m/%Y %H:%M')},5\n" for time in range(first, START, 60))
    assert read("time,rps\n" + "".join(rows)).bins.start == first
