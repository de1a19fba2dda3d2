from hypothesis import given, settings
from hypothesis import strategies as st

from capsim.control.registry import create_policy
from tests.control.adaptive.observations import SERVICE, decisions

DAY = 86_400


def floor(rates, **more):
    return decisions(rates, **more)[-1].floor


def test_separate_queues_need_more_pods_than_one_shared_queue():
    assert 11 <= floor([120] * 5) <= 14  # Erlang C says 8


def test_the_knob_buys_pods():
    floors = [floor([120] * 5, settings={"miss_penalty": penalty}) for penalty in (1, 10, 100, 10_000)]
    assert floors == sorted(set(floors))


def test_inflated_latency_asks_for_nothing_but_a_backlog_does():
    calm = floor([120] * 5, ready=12)
    assert floor([120] * 5, ready=12, latency=4) == calm
    assert floor([120] * 5, ready=12, backlog=624) == floor([120 + 600 / 20] * 5)


def test_the_first_reading_of_a_burst_is_acted_on_in_full():
    last = decisions([10] * 60 + [120])[-1]
    assert last.replicas == last.floor >= floor([120] * 5)


def test_one_low_reading_drops_no_pod_but_a_real_fall_does():
    assert floor([120] * 60 + [60, 120], settings={"hold": 0}) == floor([120] * 60 + [60], settings={"hold": 0})
    assert floor([120] * 60 + [60], settings={"hold": 0}) == floor([120] * 60)
    assert floor([120] * 60 + [10] * 12) <= 2


def test_a_slower_start_up_looks_further_along_a_ramp():
    ramp = [10 + 2.5 * step for step in range(60)]
    assert floor(ramp, startup=10) < floor(ramp, startup=120)
    assert "in 125 s" in decisions(ramp, startup=120)[-1].reason


def test_history_raises_the_floor_before_the_daily_rise():
    def usual(time):
        return 200 if 9 * 3600 <= time % DAY < 17 * 3600 else 20

    history = [(time, usual(time)) for time in range(0, 7 * DAY + 8 * 3600, 60)]
    until_nine = {"rates": [20] * 720, "start": 7 * DAY + 8 * 3600, "startup": 120}
    assert floor(**until_nine) == 2
    assert decisions(**until_nine)[0].reason.endswith("by trend alone")
    assert floor(**until_nine, history=history) >= 12


def test_it_keeps_a_margin_after_it_has_fallen_short():
    jumpy = ([20] * 12 + [60] * 12) * 6
    assert floor(jumpy + [20] * 12) > floor([20] * 180)


def test_direct_scaling_can_be_turned_off():
    assert decisions([50], settings={"direct": False})[0].replicas is None
    assert not create_policy("adaptive", SERVICE, {"direct": False}).scales_directly


def test_with_no_rate_it_says_so():
    assert decisions([50, None])[-1] == (None, "no arrival rate", None)


@settings(deadline=None, max_examples=50)
@given(st.lists(st.one_of(st.none(), st.just(0), st.floats(0, 1e9)), max_size=60), st.floats(1e-6, 100))
def test_any_traffic_gives_a_sound_decision(rates, cpu):
    for decision in decisions(rates, cpu=cpu):
        assert decision.floor is None or decision.floor >= 0
        assert "nan" not in decision.reason
