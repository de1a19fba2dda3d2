import re
import tracemalloc
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capsim.inputs.traces import files, read_trace
from tests.inputs.traces.builders import START, access_line
from tests.inputs.traces.forms import LOGS
from tests.scenario.seeded import SEEDED

ARRIVALS = [START + second for second in range(180) for _ in range((1, 3, 2)[second // 60])]


def test_a_time_in_a_path_is_not_another_request(read):
    assert read("".join(access_line(time, "/[15/Mar/2020:10:00:00 +0000]") for time in ARRIVALS)).rows == 360


def test_a_log_stays_a_log_when_a_count_is_asked_for(read):
    header, line = LOGS["csv"]
    assert read(header + "".join(map(line, ARRIVALS)), unit="count").bins.rates.tolist() == [1, 3, 2]


def test_a_silent_minute_is_no_traffic_and_not_a_gap(read):
    trace = read("".join(access_line(time) for time in ARRIVALS if not 60 <= time - START < 120))
    assert (trace.bins.rates.tolist(), len(trace.gaps)) == ([1, 0, 2], 0)


def test_a_log_that_starts_within_a_minute_shows_no_dip(read):
    assert read("".join(map(access_line, range(START + 45, START + 130)))).bins.rates.tolist() == [1, 1, 1]


def test_bins_finer_than_the_times_are_refused(refusal):
    assert "--step 1s" in refusal("".join(map(access_line, ARRIVALS)), step="100ms")


def test_a_few_broken_lines_are_reported_and_many_refused(read, refusal):
    text = "".join(map(access_line, ARRIVALS))
    assert read(text + "oops\n").notes == ("Skipped 1 line of 361 with no readable time, first line 361.",)
    assert "first on line 361" in refusal(text + "oops\n" * 50)


def test_evenly_spaced_times_with_no_values_are_doubted(read):
    assert "no column holds its values" in read("".join(f"{START + 60 * row}\n" for row in range(9))).notes[0]


def test_a_real_log_out_of_order_and_with_a_missing_quote():
    path = Path(__file__).parent / "samples" / "apache_combined_access.log"
    by_minute = Counter(re.findall(r"\[(.{17})", path.read_text()))
    trace = read_trace(path)
    assert trace.rows == 200
    assert trace.peak_rps == pytest.approx(max(by_minute.values()) / 60)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["combined", "json lines"])
def test_memory_does_not_grow_with_the_lines(tmp_path, monkeypatch, name):
    monkeypatch.setattr(files, "_BLOCK", 1 << 15)
    path, text, peaks = tmp_path / "log", "".join(map(LOGS[name][1], ARRIVALS)), []
    for copies in (5, 5, 50):  # the first reading loads modules
        path.write_text(text * copies)
        tracemalloc.start()
        try:
            assert read_trace(path).rows == 360 * copies
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
    assert peaks[2] - peaks[1] < path.stat().st_size / 4


@settings(SEEDED, max_examples=20)
@given(st.lists(st.integers(0, 3000), min_size=1, max_size=100), st.sampled_from(["1s", "7s", "1m", "1h"]))
def test_binning_a_log_keeps_every_request(read, offsets, step):
    offsets = [*offsets, 1]  # a log of whole minutes is refused shorter steps
    trace = read("".join(access_line(START + offset) for offset in offsets), step=step)
    assert trace.bins.rates @ trace.bins.widths == pytest.approx(len(offsets), rel=1e-5)


@pytest.mark.parametrize(("last_rate", "is_noted"), [(9, True), (2, False)])
def test_a_burst_that_the_log_ends_in_is_held_to_the_busiest_whole_bin_and_noted(read, last_rate, is_noted):
    tail = [START + 180 + second for second in range(10) for _ in range(last_rate)]
    trace = read("".join(f"{time}\n" for time in ARRIVALS + tail))
    assert trace.bins.rates[-1] == pytest.approx(min(last_rate, 3))
    assert any("ends in a burst" in note for note in trace.notes) == is_noted
