import pytest

from tests.inputs.traces.builders import TIMES, table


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
