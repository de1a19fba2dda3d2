"""Hypothesis is derandomized, so that every run tries the same examples."""

import csv
import gzip
import io
import json
from datetime import timedelta, timezone

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from capsim.errors import InputError
from tests.scenario.traces.builders import START, access_line, matrix, minutes, spelled, table

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=[*HealthCheck])

TIME_SPELLINGS = [
    spelled,
    str,
    lambda time: str(time * 1000),
    lambda time: spelled(time, "%d.%m.%Y %H:%M:%S"),
    lambda time: spelled(time, "%m/%d/%Y %I:%M:%S %p"),
    lambda time: spelled(time, "%Y-%m-%d %H:%M:%S%z", timezone(timedelta(hours=5, minutes=30))),
]
NUMBER_SPELLINGS = [
    "{:.2f}".format,
    "{:,.2f}".format,
    "{:.8E}".format,
    lambda rate: f"{rate:.2f}".replace(".", ","),
    lambda rate: f"{rate:,.2f}".translate(str.maketrans(",.", ".,")),
    lambda rate: f"{rate:,.2f}".translate(str.maketrans(",.", "\u202f,")),
]
INTACT = [
    table("requests", [600, 1200, "", 900, 30]),
    "".join(access_line(START + 7 * line) for line in range(5)),
    "".join(json.dumps({"time": time, "rps": 5}) + "\n" for time in minutes(5)),
    matrix(({"__name__": "requests_total", "pod": "a"}, [0, 60, 120, 5])),
    json.dumps(
        {"Label": "RequestCount", "Datapoints": [{"Timestamp": spelled(time), "Sum": 6} for time in minutes(3)]}
    ),
]


@seeded
@given(st.lists(st.integers(0, 10**8), min_size=2, max_size=30), st.sampled_from([1, 15, 60, 3600]), st.data())
def test_a_series_survives_any_way_of_saving_it(read, hundredths, step, data):
    def one_of(choices):
        return data.draw(st.sampled_from(choices))

    rates, as_time, as_number = np.array(hundredths) / 100, one_of(TIME_SPELLINGS), one_of(NUMBER_SPELLINGS)
    rows = [[as_time(time), as_number(rate)] for time, rate in zip(minutes(len(rates), step), rates, strict=True)]
    rows = data.draw(st.permutations(rows))
    rows.insert(data.draw(st.integers(0, len(rows))), [])
    above = [*one_of([[], [["Traffic report"], []]]), one_of([["time", "rps"], ["TIMESTAMP", "Requests/s"]])]
    text = io.StringIO()
    quoting = one_of([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(text, delimiter=one_of(",;\t|"), lineterminator=one_of(["\n", "\r\n", "\r"]), quoting=quoting).writerows(
        above + rows
    )
    trace = read(one_of([bytes, gzip.compress])(text.getvalue().encode(one_of(["utf-8", "utf-8-sig", "utf-16"]))))
    assert trace.bins.rates == pytest.approx(rates)
    assert (trace.bins.start, trace.step, len(trace.gaps)) == (START, step, 0)


@seeded
@given(st.lists(st.integers(0, 7200), min_size=1, max_size=100), st.sampled_from(["1s", "7s", "1m", "1h"]))
def test_binning_a_log_keeps_every_request(read, offsets, step):
    offsets = [*offsets, 1]  # a log of whole minutes is refused shorter steps
    trace = read("".join(access_line(START + offset) for offset in offsets), step=step)
    assert trace.bins.rates @ trace.bins.widths == pytest.approx(len(offsets), rel=1e-5)


@seeded
@given(st.lists(st.tuples(st.integers(600, 1000), st.booleans()), min_size=2, max_size=30))
def test_a_counter_gives_back_its_increases_whatever_its_resets(read, steps):
    readings = [10**6, 10**6 + 1000]
    for increase, restarts in steps:
        readings.append(increase if restarts and increase < readings[-1] else readings[-1] + increase)
    trace = read(matrix(({}, readings)), unit="counter")
    assert trace.bins.rates * 60 == pytest.approx([1000, *(increase for increase, _ in steps)])


@seeded
@given(st.lists(st.none() | st.integers(1, 1000), max_size=30))
def test_unknown_values_never_become_zero_or_a_new_peak(read, inner):
    values = [500, *inner, 500]
    known = [value for value in values if value is not None]
    trace = read(table("rps", ["" if value is None else value for value in values]))
    assert (trace.bins.rates.min(), trace.peak_rps) == (min(known), max(known))
    assert (trace.mean_rps, trace.missing) == pytest.approx((np.mean(known), 60 * inner.count(None)))


@settings(seeded, max_examples=300)
@given(
    st.sampled_from(INTACT), st.integers(0, 500), st.integers(0, 20), st.text('019-+.,;:"e/ \n[]{}\\\0é', max_size=6)
)
def test_a_damaged_file_is_read_or_refused_but_never_crashes(read, text, at, cut, inserted):
    at %= len(text)
    try:
        trace = read(text[:at] + inserted + text[at + cut :])
    except InputError:
        return
    assert np.isfinite(trace.bins.rates).all()
    assert trace.bins.rates.min() >= 0
    assert json.loads(json.dumps(trace.as_data(), allow_nan=False))["duration_s"] > 0
