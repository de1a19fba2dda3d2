from zoneinfo import ZoneInfo

import pytest

from tests.inputs.traces.builders import spelled

BERLIN = ZoneInfo("Europe/Berlin")
CLOCK_CHANGES = {"spring": 1_711_846_800, "autumn": 1_729_990_800}
"""01:00 UTC on 31 March and 27 October 2024."""


@pytest.mark.parametrize("change", CLOCK_CHANGES)
@pytest.mark.parametrize(("offset", "options"), [("%z", {}), ("", {"timezone": "Europe/Berlin"}), ("", {})])
def test_a_clock_change_leaves_no_gap_and_no_double(read, change, offset, options):
    times = range(CLOCK_CHANGES[change] - 7200, CLOCK_CHANGES[change] + 7200, 600)
    rows = (f"{spelled(time, '%Y-%m-%d %H:%M' + offset, BERLIN)},{at}\n" for at, time in enumerate(times))
    trace = read("time,rps\n" + "".join(rows), **options)
    assert trace.bins.rates.tolist() == list(range(24))
    assert (trace.duration, len(trace.gaps)) == (4 * 3600, 0)


def test_a_log_through_the_repeated_hour_needs_its_zone(read, refusal):
    times = range(CLOCK_CHANGES["autumn"] - 7200, CLOCK_CHANGES["autumn"] + 7200, 10)
    text = "time,path\n" + "".join(f"{spelled(time, '%Y-%m-%d %H:%M:%S', BERLIN)},/\n" for time in times)
    assert "--timezone Europe/Berlin" in refusal(text, unit="request")
    assert set(read(text, unit="request", timezone="Europe/Berlin").bins.rates[:-1]) == {0.1}


def test_a_mistyped_time_or_zone_is_named(refusal):
    text = "time,rps\n2024-03-15 10:00,5\n2024-03-15 10:01,5\n2024-03-15 10:61,5\n2024-03-15 10:03,5\n"
    assert "line 4: '2024-03-15 10:61' is not a time" in refusal(text)
    assert "Did you mean 'Europe/Berlin'" in refusal(text, timezone="Europe/Berln")
