from capsim.autoscalers.hpa.reasons import Reason
from tests.autoscalers.hpa.ticks import OLD, step, using, verdicts


def test_the_floor_is_reached_in_one_step_and_leaves_no_proposal():
    ticks = verdicts(step([OLD], floor=12), step(using(1, 12), floor=12), step(using(1, 12)))
    assert ticks == [(12, Reason.RAISED_TO_FLOOR), (12, Reason.AT_FLOOR), (1, Reason.SCALED_DOWN)]


def test_the_maximum_is_the_reason_only_while_the_load_asks_for_more():
    ticks = verdicts(step(using(1000, 10)), step(using(1, 12)), ceiling=12)
    assert ticks == [(12, Reason.AT_MAXIMUM), (12, Reason.HELD_BY_WINDOW)]


def test_the_first_tick_holds_the_replicas_it_found_for_a_window():
    ticks = verdicts(*[step(using(50, 5))] * 21)
    assert ticks == [(5, Reason.HELD_BY_WINDOW)] * 20 + [(1, Reason.SCALED_DOWN)]


def test_each_direction_may_have_its_own_tolerance():
    behavior = {"scaleUp": {"tolerance": "0.02"}, "scaleDown": {"tolerance": "0.5", "stabilizationWindowSeconds": 0}}
    assert verdicts(step(using(630, 10)), step(using(310, 11)), behavior=behavior) == [
        (11, Reason.SCALED_UP),
        (11, Reason.WITHIN_TOLERANCE),
    ]
