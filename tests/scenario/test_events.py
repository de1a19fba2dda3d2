from datetime import UTC, datetime

import pytest

from capsim.control.policy import Briefing, Observation
from capsim.errors import InputError
from capsim.inputs.layers import load_scenario
from capsim.inputs.loads import load_curve
from capsim.scenario.changes import parse_scenario
from capsim.scenario.event_windows import event_windows
from tests.sim.runs import prepare, simulate, steady, steps

HOUR, DAY = 3600, 86_400
MIDNIGHT = datetime(2024, 10, 25, tzinfo=UTC).timestamp()
"""Berlin is two hours ahead, until its clocks go back on the 27th."""


def event(at, duration="1m", factor=3, **more):
    return {"at": at, "duration": duration, "factor": factor, **more}


def staged(*events, load=None, **more):
    scenario = parse_scenario({"name": "x", "load": (load or steady(10, 600)) | {"events": events} | more}, "It")
    return scenario, load_curve(scenario)


@pytest.fixture
def traced(tmp_path):
    """Three days of 10 req/s, with an event of an hour."""
    path = tmp_path / "days.csv"
    path.write_text("time,rps\n" + "".join(f"{MIDNIGHT + hour * HOUR:.0f},10\n" for hour in range(72)))

    def traced(at, **load):
        events = f"load.events=[{{at: {at}, duration: 1h, factor: 3}}]"
        scenario = load_scenario(path, [events, *(f"load.{key}={value}" for key, value in load.items())])
        return scenario, load_curve(scenario)

    return traced


def test_an_event_multiplies_the_rate_while_it_lasts():
    _, curve = staged(event("2m"))
    assert curve.rate_at([0, 119.9, 120, 179.9, 180, 600]).tolist() == [10, 10, 30, 30, 10, 10]
    assert (curve.total_requests, curve.events) == (6000 + 20 * 60, ((120, 180),))
    assert curve.notes == ("An event is added to the load: 3× the traffic from 2m to 3m.",)


def test_overlapping_events_multiply_and_the_loads_own_steps_stay():
    _, curve = staged(event("1m", "2m"), event("2m", "2m", 2), load=steps((10, 150), (20, 150)))
    assert curve.rate_at([59, 60, 120, 149.9, 150, 180, 240]).tolist() == [10, 30, 60, 60, 120, 40, 20]


def test_a_ramp_comes_before_the_event_and_follows_a_rising_load():
    _, curve = staged(event("100s", ramp="100s"), load={"stages": [{"duration": "200s", "rps": 200}]})
    assert curve.events == ((0, 160),)
    assert curve.requests_until(100) == pytest.approx(100**2 / 2 + 2 * 100**2 / 3, rel=1e-3)  # of t (1 + 2t / 100)


def test_an_event_is_cut_to_the_load():
    _, curve = staged(event(0, ramp="1m"), event("9m", "1h"))
    assert (curve.events, curve.duration, curve.total_requests) == (((0, 60), (540, 600)), 600, 6000 + 20 * 120)
    assert all("The rest of it is outside" in note for note in curve.notes)


def test_it_comes_after_peak_rps_speeds_up_with_the_load_and_is_not_in_the_history(traced):
    _, curve = traced("0s", start="1d", duration="1d", history="1d", peak_rps=100, speedup=4)
    assert (curve.peak_rps, curve.history.peak_rps, curve.events) == (300, 100, ((0, 900),))


def test_events_go_with_a_stretch_a_speed_and_a_warm_up():
    _, curve = staged(event("1m"), event("4m"), event("8m"))
    assert curve.between(90, 270).events == ((0, 30), (150, 180))
    assert curve.scaled(1.5, 2).events == ((30, 60), (120, 150), (240, 270))
    assert curve.with_warmup(10).events[0] == (70, 130)


@pytest.mark.parametrize(
    ("at", "zone", "hour"),
    [
        *((at, "UTC", 20) for at in ("20:00", '"20:00"', "8:00 pm", "20h", "2024-10-26 20:00", MIDNIGHT + 44 * HOUR)),
        *((at, "europe/berlin", 18) for at in ("20:00", "2024-10-26 20:00", "18:00Z", "2024-10-26T18:00:00Z")),
        ("01:00", "Europe/Berlin", 23),
    ],
)
def test_the_time_is_read_in_the_traces_zone(traced, at, zone, hour):
    assert traced(at, start="1d", duration="1d", timezone=zone)[1].events == ((hour * HOUR, (hour + 1) * HOUR),)


def test_an_event_may_have_begun_before_the_stretch(traced):
    assert traced("19:30", start="20h", duration="2h")[1].events == ((0, 1800),)


@pytest.mark.parametrize(
    ("at", "load", "message"),
    [
        ("20:00", {}, "ambiguous: it comes 3 times .* as in 2024-10-25T20:00:00Z"),
        ("20:00", {"duration": "6h"}, "outside the load, which runs from 2024-10-25T00:00:00Z to 2024-10-25T06:00:00Z"),
        ("2024-10-24 23:00", {}, "outside the load"),
        ("3d", {}, "outside the load"),
        ("1200", {}, 'write "20:00" in quotes'),
        ("tonight", {}, "no time. Write it like 20:00"),
        ("2024-03-31 02:30", {"timezone": "Europe/Berlin"}, "skipped that time"),
    ],
)
def test_a_bad_time_is_refused_with_the_fix(traced, at, load, message):
    with pytest.raises(InputError, match=message):
        traced(at, **load)


def test_stages_take_only_a_duration():
    with pytest.raises(InputError, match="stages have no calendar"):
        staged(event("00:02"))


def test_a_log_takes_events_only_as_a_rate(tmp_path):
    (path := tmp_path / "log.csv").write_text("time\n" + "".join(f"{MIDNIGHT + n / 2}\n" for n in range(1200)))
    events = "load.events=[{at: 2m, duration: 1m, factor: 3}]"
    with pytest.raises(InputError, match=r"load\.arrivals=poisson"):
        load_curve(load_scenario(path, [events]))
    assert load_curve(load_scenario(path, [events, "load.arrivals=poisson"])).rate_at(150) == pytest.approx(6)


@pytest.mark.slow
def test_the_simulator_sends_it_and_the_oracle_is_ready():
    run = simulate(prepare(steady(20, 180, events=[event("1m", factor=5)])), "oracle")
    assert run.total("requests") == pytest.approx(20 * 180 + 80 * 60, abs=2)
    assert run.at(60).ready_replicas > 5


def test_windows_are_whole_minutes_around_the_event_in_the_traces_zone(traced):
    scenario, curve = traced("20:00:30", duration="1d", timezone="europe/berlin", speedup=10)
    assert event_windows(scenario, curve) == ("Europe/Berlin", [{"start": "0 20 25 10 *", "end": "1 21 25 10 *"}])
    assert event_windows(scenario, curve, lead=60).windows[0]["start"] == "50 19 25 10 *"
    assert event_windows(scenario, curve.between(HOUR, curve.duration)) == event_windows(scenario, curve)


def test_a_window_that_ends_in_a_repeated_hour_is_in_utc(traced):
    found = event_windows(*traced("2024-10-27 02:30", timezone="Europe/Berlin"))
    assert found == ("UTC", [{"start": "30 0 27 10 *", "end": "30 1 27 10 *"}])


@pytest.mark.parametrize(("lead", "opens"), [(0, 60), (300, 0)])
def test_scheduled_holds_the_windows_of_stages(lead, opens):
    scenario, curve = staged(event("150s", "3m"), speedup=2)
    zone, (window,) = event_windows(scenario, curve, lead)
    settings = {"timezone": zone, "lead": 0, "windows": [window | {"replicas": 9}]}
    policy = scenario.changed(policies={"scheduled": settings}).policy("scheduled", Briefing(speedup=2))
    held = [time for time in range(300) if policy.decide(Observation(time, {}, *[None] * 5)).floor]
    assert held == list(range(opens, 180))
