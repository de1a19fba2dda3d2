import pytest

from capsim.autoscalers.hpa.proposal import Reason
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


@pytest.mark.parametrize(("behavior", "path"), [(None, [1, 4, 8, 16, 17]), ({}, [1, 5, 10, 17])])
def test_an_empty_behavior_does_not_scale_like_none(behavior, path):
    ticks = verdicts(*(step(using(10_000), replicas=pods) for pods in path[:-1]), behavior=behavior)
    assert ticks == [*((pods, Reason.LIMITED_BY_POLICY) for pods in path[1:-1]), (17, Reason.SCALED_UP)]


@pytest.mark.parametrize(
    ("behavior", "then"), [(None, (17, Reason.RAISED_BY_WINDOW)), ({}, (10, Reason.HELD_BY_WINDOW))]
)
def test_an_old_proposal_adds_pods_only_without_behavior(behavior, then):
    assert verdicts(step(using(2000, 5)), step(using(1, 10)), behavior=behavior)[1] == then


def test_a_scale_event_overwrites_one_that_only_the_other_direction_still_counted():
    up = {"policies": [{"type": "Pods", "value": 4, "periodSeconds": 15}]}
    down = {"stabilizationWindowSeconds": 0, "policies": [{"type": "Pods", "value": 1, "periodSeconds": 600}]}
    ticks = verdicts(
        step(using(3000, 10)), step(using(3000, 14)), step(using(1, 18)), behavior={"scaleUp": up, "scaleDown": down}
    )
    # The period began at 10 pods, which would allow 9. Only one of the two scale-ups is remembered.
    assert [replicas for replicas, _ in ticks] == [14, 18, 13]
