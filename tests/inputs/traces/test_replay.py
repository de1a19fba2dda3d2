import pytest

from capsim.errors import InputError
from capsim.inputs.layers import load_scenario
from capsim.inputs.loads import load_curve
from capsim.inputs.traces import read_trace
from tests.inputs.traces.builders import START, table


@pytest.fixture
def curve(tmp_path):
    """The load of a run on six minutes of traffic, with the given settings of `load`."""

    def curve(rates=(10, 20, 40, 80, 40, 0), **settings):
        path = tmp_path / "traffic.csv"
        path.write_text(table("rps", rates))
        return load_curve(load_scenario(path, [f"load.{key}={value}" for key, value in settings.items()]))

    return curve


def test_the_rate_is_linear_between_bin_centres_and_keeps_every_request(curve):
    load = curve()
    assert load.rate_at([0, 30, 60, 90, 210, 360]).tolist() == [10, 10, 15, 20, 80, 0]
    assert (load.epoch, load.duration, load.total_requests) == (START, 360, 190 * 60)


@pytest.mark.parametrize("start", ["1m", "2024-03-15 10:01", "2024-03-15T11:01:00+01:00", START + 60])
def test_a_slice_starts_at_a_time_or_after_a_duration(curve, start):
    load = curve(start=start, duration="2m")
    assert (load.epoch, load.duration, load.total_requests) == (START + 60, 120, 60 * 60)


def test_peak_rps_rescales_the_slice_and_its_history_alike(curve):
    load = curve(start="1m", duration="2m", history="1m", peak_rps=0.4)
    assert (load.peak_rps, load.history.peak_rps) == pytest.approx((0.4, 0.1))


def test_speedup_shortens_time_and_keeps_rates(curve):
    load = curve(start="2m", duration="4m", history="2m", speedup=4)
    assert (load.duration, load.history.duration, load.peak_rps) == (60, 30, 80)


def test_a_slice_says_what_it_lacks(curve):
    notes = " ".join(curve([10, 10, "", 10], start="1m", duration="1h", history="1h").notes)
    for note in ("short of the duration", "short of load.history", "Bridged 1 gap, 1m in all (33.3 %"):
        assert note in notes


def test_a_large_gap_stops_only_a_run_that_replays_it_or_learns_from_it(curve):
    rates = [10] * 5 + [""] * 20 + [40] * 5
    assert curve(rates, start="25m").peak_rps == 40
    for settings, fix in (({}, "load.start=2024-03-15T10:25"), ({"start": "27m", "history": "27m"}, "load.history=2m")):
        with pytest.raises(InputError, match=fix):
            curve(rates, **settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"start": "1h"}, "runs for 6m from 2024-03-15T10:00:00Z"),
        ({"start": "noon"}, "neither a time nor a duration"),
        ({"start": "5m"}, "has no traffic"),
        ({"history": "1m"}, "--set load.start=1m"),
        ({"unit": "request", "column": "rps"}, "--set load.column=rps"),
    ],
)
def test_a_stretch_that_cannot_be_replayed_is_refused(curve, settings, message):
    with pytest.raises(InputError, match=message):
        curve(**settings)


@pytest.mark.parametrize(
    ("name", "busiest_bin", "step"), [("azure-code", 585, 60), ("azure-conv", 502, 60), ("flash-crowd", 13_479, 300)]
)
def test_the_built_in_traces_keep_the_peaks_of_their_sources(name, busiest_bin, step):
    trace = read_trace(f"builtin:{name}")
    assert (trace.peak_rps, len(trace.gaps)) == (pytest.approx(busiest_bin / step), 0)
    assert load_curve(load_scenario(name)).peak_rps == pytest.approx(120)
