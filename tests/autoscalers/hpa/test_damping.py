import pytest

from capsim.autoscalers.hpa.reasons import Reason
from tests.autoscalers.hpa.ticks import step, using, verdicts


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
