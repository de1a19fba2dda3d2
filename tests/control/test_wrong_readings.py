"""Every built-in policy forgets one wrong reading within ten minutes, and learns while pods stay Pending."""

import math
import sys
from collections import deque

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from capsim.control.floor import FloorRule, ScalerSettings
from capsim.control.policy import Briefing, Foresight, Observation, Service
from capsim.control.registry import POLICIES, create_policy

DAY, FORGOTTEN, MOST_PODS = 86_400, 600, 200
START = 20_000 * DAY + 8.5 * 3600
NEEDED = {"scheduled": {"windows": [{"start": "0 9 * * *", "end": "5 9 * * *", "replicas": 30}]}}
NEEDED["phpa"] = {"tolerance": 0}  # as an HPA does, it rests on any size within its tolerance
VARIANTS = [
    *((name, NEEDED.get(name, {})) for name in POLICIES.names()),
    ("adaptive", {"direct": False}),
    ("rate", {"service_time_from": "latency"}),
    *(("predictive", {"forecaster": name}) for name in ("line-fit", "damped-trend", "seasonal")),
]
INPUTS = ("rate", "cpu_per_request", "latency", "backlog", "ready_replicas", "startup", "time")


def floors(variant, fault=lambda time: {}, *, rate=60, scrape=5, startup=10, room=MOST_PODS, history=(), minutes=25):
    """The scaler's floor by the time since START, on a cluster with `room` for so many pods.

    `fault(time)` gives the readings that differ from a steady `rate` of 50 ms requests.
    """
    name, own = variant
    service = Service(0.25, 0.95, 1, 1, 1, 2, MOST_PODS, idle_cpu=0.01, scrape_interval=scrape)
    briefing = Briefing(history, Foresight([(START, rate)], 0.05, startup))
    policy = create_policy(name, service, own, briefing)
    scaler = FloorRule(0 if policy.holds_floor else ScalerSettings().down_delay, ScalerSettings().unknown_hold)
    step = int(policy.interval)
    asked, result = deque([2], maxlen=math.ceil(startup / step)), {}
    for time in range(-600, 60 * minutes, step):
        ready = min(*asked, room)
        seen = {"rate": rate, "latency": 0.06, "backlog": 1, "ready_replicas": ready, "startup": startup}
        seen |= {"time": START + time, "cpu_per_request": 0.05 + 0.01 * ready / rate} | fault(time)
        decision = policy.decide(Observation(rates=dict.fromkeys(policy.rate_windows, seen.pop("rate")), **seen))
        asked.append(scaler.update(time, decision.floor, 2, MOST_PODS))
        result[time] = asked[-1]
    return result


def wrong(name, size, when, true_rate=60):
    if name == "time":
        value = START + when + math.copysign(min(size, 1e9), math.sin(size)) if 0 < size < math.inf else 0
    else:
        value = size * {"rate": true_rate, "cpu_per_request": 0.05, "latency": 0.06}.get(name, 10)
    return lambda time: {name: value} if time == when else {}


def after(time, by_time):
    return [floor for at, floor in by_time.items() if at >= time]


def alike(name, floors):
    """The reading is one among the thousands that `adaptive` learns from, which may tip a rounding."""
    return pytest.approx(floors, abs=1, rel=0.02) if name == "adaptive" else floors


sizes = st.one_of(
    st.floats(-3, 12).map(lambda power: 10**power),
    st.sampled_from([0.0, 5e-324, sys.float_info.max, math.inf, math.nan, -1.0]),
)


@pytest.mark.parametrize("variant", VARIANTS, ids=lambda variant: "-".join([variant[0], *map(str, variant[1])]))
@settings(deadline=None, derandomize=True, max_examples=25)
@given(
    name=st.sampled_from(INPUTS),
    size=sizes,
    when=st.sampled_from([-600, -570, -540, 0, 120]),
    rate=st.sampled_from([3, 60, 900]),
    scrape=st.sampled_from([5, 15, 30]),
    startup=st.sampled_from([10, 60, 300]),
    room=st.sampled_from([4, 20, MOST_PODS]),
)
@example(name="cpu_per_request", size=600, when=0, rate=60, scrape=5, startup=10, room=20)
@example(name="rate", size=10_000, when=0, rate=60, scrape=5, startup=10, room=MOST_PODS)
@pytest.mark.slow
def test_one_wrong_reading_is_forgotten_within_ten_minutes(variant, name, size, when, rate, scrape, startup, room):
    cluster = {"rate": rate, "scrape": scrape, "startup": startup, "room": room}
    clean, faulty = floors(variant, **cluster), floors(variant, wrong(name, size, when, cluster["rate"]), **cluster)
    assert after(when + FORGOTTEN, faulty) == alike(variant[0], after(when + FORGOTTEN, clean))


def office_hours(time):
    return 200 if 9 * 3600 <= time % DAY < 17 * 3600 else 60


@pytest.mark.parametrize("variant", [("adaptive", {}), ("predictive", {"forecaster": "seasonal", "horizon": "5m"})])
@pytest.mark.parametrize("size", [0, 10, 1e7])
def test_a_wrong_rate_does_not_spoil_what_history_taught(variant, size):
    history = [(time, office_hours(time)) for time in range(int(START) - 2 * DAY, int(START) - 600, 300)]
    cluster = {"history": history, "startup": 300, "minutes": 30}
    clean, faulty = floors(variant, **cluster), floors(variant, wrong("rate", size, 900), **cluster)
    assert clean[1740] > 1.5 * clean[0]  # ahead of nine o'clock
    assert after(900 + FORGOTTEN, faulty) == alike(variant[0], after(900 + FORGOTTEN, clean))


@pytest.mark.parametrize("name", ["adaptive", "predictive", "rate"])
@pytest.mark.parametrize("scrape", [5, 30])
@pytest.mark.parametrize("size", [0, 10, 1e7])
def test_a_wrong_sample_that_stays_in_the_rates_window_is_forgotten_too(name, scrape, size):
    def fault(time):
        return {"rate": 60 * size} if 0 <= time < max(30 * (name != "adaptive"), 2.4 * scrape) else {}

    clean, faulty = floors((name, {}), scrape=scrape), floors((name, {}), fault, scrape=scrape)
    assert after(FORGOTTEN, faulty) == alike(name, after(FORGOTTEN, clean))


@pytest.mark.parametrize("name", ["adaptive", "predictive", "rate"])
@settings(deadline=None, derandomize=True, max_examples=15)
@given(
    room=st.integers(2, 12),
    cost=st.sampled_from([0.02, 0.1, 0.15]),
    scrape=st.sampled_from([5, 30]),
    startup=st.sampled_from([10, 300]),
)
@pytest.mark.slow
def test_no_estimate_freezes_while_pods_stay_pending(name, room, cost, scrape, startup):
    def doubled(since):
        return lambda time: {"rate": 120, "cpu_per_request": cost + 0.01 * room / 120} if time >= since else {}

    cluster = {"room": room, "scrape": scrape, "startup": startup}
    changed, always = floors((name, {}), doubled(0), **cluster), floors((name, {}), doubled(-math.inf), **cluster)
    assert after(900, changed) == pytest.approx(after(900, always), abs=1)
