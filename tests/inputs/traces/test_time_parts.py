import pytest

from tests.inputs.traces.builders import START


@pytest.mark.parametrize(("header", "clock"), [("time", "{}:00:00"), ("hour", "{}")])
def test_date_and_time_of_day_in_two_columns(read, header, clock):
    trace = read(f"date,{header},rps\n" + "".join(f"2024-03-15,{clock.format(hour)},5\n" for hour in (10, 11, 12)))
    assert (trace.bins.start, trace.step, trace.duration) == (START, 3600, 3 * 3600)


@pytest.mark.parametrize(
    ("header", "cells", "step"),
    [
        ("date,hour,minute", "2024-03-15,10,{}", 60),
        ("date,hour,minute", "20240315,10,{}", 60),
        ("Date,Hr,Min,Sec", "15/03/2024,10,0,{}", 1),
        ("year,month,day,hour,minute", "2024,3,15,10,{}", 60),
        ("day,month,year,hour", "15,Mar,2024,1{}", 3600),
        ("year,month,day,time", "2024,03,15,10:0{}:00", 60),
    ],
)
def test_a_time_in_parts(read, header, cells, step):
    trace = read(f"{header},rps\n" + "".join(f"{cells.format(row)},5\n" for row in range(3)))
    assert (trace.bins.start, trace.step, trace.duration, trace.mean_rps) == (START, step, 3 * step, 5)


def test_a_date_in_parts_runs_past_the_end_of_a_month(read):
    trace = read("year,month,day,requests\n2024,2,28,86400\n2024,2,29,86400\n2024,3,1,86400\n")
    assert (trace.duration, trace.mean_rps) == (3 * 86400, 1)
