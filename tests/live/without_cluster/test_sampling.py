import pytest

from capsim.autoscalers.hpa.proposal import Reason
from capsim.autoscalers.hpa.spec import cpu_metric
from capsim.live.sampling import ClusterSnapshot, desired_replicas, hpa_reason, imbalance


def hpa(current, desired, cpu, able="ReadyForNewScale", limited="DesiredWithinRange", active="True"):
    conditions = [
        {"type": "AbleToScale", "status": "True", "reason": able},
        {"type": "ScalingActive", "status": active},
        {"type": "ScalingLimited", "reason": limited},
    ]
    seen = None if cpu is None else [{"resource": {"current": {"averageUtilization": cpu}}}]
    status = {"currentReplicas": current, "desiredReplicas": desired, "currentMetrics": seen, "conditions": conditions}
    return {"spec": {"metrics": [cpu_metric(60)]}, "status": status}


@pytest.mark.parametrize(
    ("state", "reason"),
    [
        ({"status": {"desiredReplicas": 0}}, Reason.NOT_YET),
        (hpa(2, 2, None, active="False"), Reason.NO_METRICS),
        (hpa(2, 8, None, limited="TooFewReplicas"), Reason.RAISED_TO_FLOOR),
        (hpa(2, 2, 25, limited="TooFewReplicas"), Reason.AT_FLOOR),
        (hpa(12, 12, 99, limited="TooManyReplicas"), Reason.AT_MAXIMUM),
        (hpa(12, 12, 5, limited="TooManyReplicas"), Reason.HELD_BY_WINDOW),
        (hpa(2, 4, 300, limited="ScaleUpLimit"), Reason.LIMITED_BY_POLICY),
        (hpa(2, 4, 100), Reason.SCALED_UP),
        (hpa(4, 8, 5), Reason.RAISED_BY_WINDOW),
        (hpa(9, 9, 5, able="ScaleDownStabilized"), Reason.HELD_BY_WINDOW),
        (hpa(9, 9, 65), Reason.WITHIN_TOLERANCE),
        (hpa(3, 3, 45), Reason.ROUNDS_TO_CURRENT),
        (hpa(4, 4, 100), Reason.AWAITING_PODS),
    ],
)
def test_the_status_is_put_in_plain_words(state, reason):
    assert hpa_reason(state) is reason


def test_desired_replicas_are_unknown_before_the_first_tick():
    assert desired_replicas({"status": {"desiredReplicas": 0}}) is None


def test_imbalance_is_among_the_ready_pods():
    rates = {"a": 30, "b": 10, "unready": 99}
    assert imbalance(ClusterSnapshot(rate_by_pod=rates, ready_since=dict.fromkeys("abcd", 0))) == 3
    assert imbalance(ClusterSnapshot(rate_by_pod=rates, ready_since={})) is None
