import pytest


@pytest.mark.parametrize(("header", "first"), [(",requests\n", 0), (",requests\n", 100), ("period,requests\n", 1)])
def test_row_numbers_are_steps_and_not_seconds(read, refusal, header, first):
    text = header + "".join(f"{first + row},6000\n" for row in range(30))
    assert "--step 1m" in refusal(text)
    trace = read(text, step="1m")
    assert (trace.duration, trace.mean_rps) == (1800, 100)


def test_a_time_that_counts_by_one_asks_whether_a_step_spaces_or_averages_it(read, refusal):
    text = "time,rps\n" + "".join(f"{row},5\n" for row in range(120))
    assert "--time-column time" in refusal(text, step="1m")
    assert read(text).duration == read(text, step="1m", time_column="time").duration == 120


def test_time_since_the_start_takes_its_unit_from_the_header(read):
    trace = read("minute,rps\n0,5\n2,5\n4,5\n")
    assert (trace.step, trace.is_calendar) == (120, False)
