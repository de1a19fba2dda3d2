"""Traffic is not made up across a large gap, or up to a stray time."""

import pytest

from tests.inputs.traces.builders import START, access_line, spelled, table

HOUR = table("rps", [20] * 60)
LOG = [access_line(START + second) for second in range(0, 3600, 10)]


@pytest.mark.parametrize(("year", "cut"), [("2025", {"duration": "1h"}), ("2023", {"start": spelled(START)})])
def test_a_wrong_year_is_refused_with_its_line_and_the_way_to_cut_it_out(read, refusal, year, cut):
    text = HOUR.replace("2024-03-15T10:30", f"{year}-03-15T10:30")
    message = refusal(text)
    assert "line 32 " in message
    assert "--{} {}".format(*next(iter(cut.items()))) in message
    trace = read(text, **cut)
    assert (trace.bins.start, trace.duration, trace.mean_rps, trace.rows, trace.missing) == (START, 3600, 20, 59, 60)


@pytest.mark.parametrize("distance", [86400, -400 * 86400, -START])
def test_a_stray_time_in_a_log_is_refused_with_its_line(refusal, distance):
    assert "line 101" in refusal("".join([*LOG[:100], access_line(START + distance), *LOG[100:]]))


def test_a_stray_time_is_refused_even_if_it_adds_little(refusal):
    assert "line 722 is 3d after" in refusal(
        table("rps", [20] * 720, step=3600) + f"{spelled(START + 33 * 86400)},20\n"
    )


@pytest.mark.parametrize("unknown", ["", "no row"])
def test_a_large_gap_is_cut_out_or_taken_as_idle(read, asked, refusal, unknown):
    text = "\n".join(row for row in table("rps", [10] * 10 + [unknown] * 20 + [40] * 30).split("\n") if "no" not in row)
    assert f"up to line {12 if unknown else 32}" in refusal(text)
    assert list(asked(text)[0]) == ["--start 2024-03-15T10:30:00Z", "--duration 10m", "--gaps zero"]
    assert [read(text, **answer).mean_rps for answer in ({"start": "30m"}, {"duration": "10m"})] == [40, 10]
    assert read(text, gaps="zero").bins.rates.tolist() == [10] * 10 + [0] * 20 + [40] * 30
    assert read(text, gaps="bridge").missing == 1200


def test_a_gap_is_judged_by_the_stretch_that_is_used(read, refusal):
    text = table("rps", [10] * 10 + [""] * 10 + [10] * 100)
    assert read(text).missing == 600
    assert "Nothing was recorded for 50% of 20m" in refusal(text, duration="20m")


def test_many_short_gaps_are_not_bridged_if_they_are_most_of_the_trace(refusal):
    assert "--gaps zero" in refusal(table("rps", [5, 5, "", "", ""] * 30 + [5]))


def test_a_log_that_is_mostly_one_silence_is_asked_about(read, refusal):
    text = "".join(LOG) + "".join(LOG).replace("15/Mar", "25/Mar")
    assert "up to line 361" in refusal(text)
    assert "--gaps zero" in refusal(text + "".join(LOG).replace("15/Mar", "05/Mar"))
    assert read(text, gaps="zero").rows == 720
    assert read(text, duration="1h").rows == 360


def test_a_quiet_service_is_not_taken_for_one_with_stray_times(read):
    assert read("".join(access_line(START + 5000 * at + at * at) for at in range(12))).rows == 12
