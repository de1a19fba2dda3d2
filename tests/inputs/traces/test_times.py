from zoneinfo import ZoneInfo

import pytest

from tests.inputs.traces.builders import START, spelled


@pytest.mark.parametrize(("header", "first"), [(",count\n", 0), (",count\n", 100), ("period,count\n", 1)])
def test_row_numbers_are_steps_and_not_seconds(read, refusal, header, first):
    text = header + "".join(f"{first + row},6000\n" for row in range(30))
    assert "--step 1m" in refusal(text)
    trace = read(text, step="1m")
    assert (trace.duration, trace.mean_rps) == (1800, 100)


def test_a_step_does_not_say_what_a_time_counts(read, refusal):
    text = "time,rps\n" + "".join(f"{row},5\n" for row in range(120))
    assert "--time-unit s" in refusal(text, step="1m")
    assert read(text, step="1m", time_unit="s").duration == 120


def test_a_bin_in_the_name_of_epoch_times_is_not_their_unit(read):
    assert read(f"@timestamp per minute,Count\n{START}000,60\n{START + 60}000,60\n").mean_rps == 1


def test_time_since_the_start_takes_its_unit_from_the_header(read):
    trace = read("minute,rps\n0,5\n2,5\n4,5\n")
    assert (trace.step, trace.is_calendar) == (120, False)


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
    trace = read("year,month,day,count\n2024,2,28,86400\n2024,2,29,86400\n2024,3,1,86400\n")
    assert (trace.duration, trace.mean_rps) == (3 * 86400, 1)


BERLIN = ZoneInfo("Europe/Berlin")
CLOCK_CHANGES = {"spring": 1_711_846_800, "autumn": 1_729_990_800}
"""01:00 UTC on 31 March and 27 October 2024."""


@pytest.mark.parametrize("change", CLOCK_CHANGES)
@pytest.mark.parametrize(("offset", "options"), [("%z", {}), ("", {"timezone": "Europe/Berlin"})])
def test_a_clock_change_leaves_no_gap_and_no_double(read, refusal, change, offset, options):
    times = range(CLOCK_CHANGES[change] - 7200, CLOCK_CHANGES[change] + 7200, 600)
    rows = (f"{spelled(time, '%Y-%m-%d %H:%M' + offset, BERLIN)},{at}\n" for at, time in enumerate(times))
    trace = read(text := "time,rps\n" + "".join(rows), **options)
    assert offset or "--timezone Europe/Berlin" in refusal(text)
    assert trace.bins.rates.tolist() == list(range(24))
    assert (trace.duration, len(trace.gaps)) == (4 * 3600, 0)


@pytest.mark.parametrize("change", CLOCK_CHANGES)
def test_a_log_through_a_clock_change_needs_its_zone(read, refusal, change):
    times = range(CLOCK_CHANGES[change] - 7200, CLOCK_CHANGES[change] + 7200, 10)
    text = "time,path\n" + "".join(f"{spelled(time, '%Y-%m-%d %H:%M:%S', BERLIN)},/\n" for time in times)
    assert "--timezone Europe/Berlin" in refusal(text, unit="request")
    assert set(read(text, unit="request", timezone="Europe/Berlin").bins.rates[:-1]) == {0.1}


def test_a_mistyped_time_or_zone_is_named(refusal):
    text = "time,rps\n2024-03-15 10:00,5\n2024-03-15 10:01,5\n2024-03-15 10:61,5\n2024-03-15 10:03,5\n"
    assert "line 4: '2024-03-15 10:61' is not a time" in refusal(text)
    assert "Did you mean 'Europe/Berlin'" in refusal(text, timezone="Europe/Berln")
