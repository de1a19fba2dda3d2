import pytest

from capsim.autoscalers.hpa.proposal import Reason
from tests.autoscalers.hpa.ticks import OLD, step, using, verdicts

PENDING = {"phase": "Pending", "ready": False, "started": None, "ready_changed": None}
NO_WINDOW = {
    "scaleDown": {"stabilizationWindowSeconds": 0},
    "scaleUp": {"policies": [{"type": "Pods", "value": 99, "periodSeconds": 1}]},
}


@pytest.mark.parametrize(
    ("pods", "replicas", "reason"),
    [
        pytest.param(using(669, 10), 10, Reason.WITHIN_TOLERANCE, id="66.9 % is 66 %"),
        pytest.param(using(540, 10), 10, Reason.WITHIN_TOLERANCE, id="the lower edge"),
        pytest.param(using(669.000001, 10), 12, Reason.SCALED_UP, id="usage is rounded up"),
        pytest.param(using(539, 10), 9, Reason.SCALED_DOWN, id="below the lower edge"),
        pytest.param(using(1240, 15), 32, Reason.SCALED_UP, id="floats give 32 for 31"),
        pytest.param(using(500, 2), 2, Reason.ROUNDS_TO_CURRENT, id="rounding up"),
        pytest.param(using(900, 2) + [OLD] * 2, 4, Reason.AWAITING_PODS, id="missing pods count as idle going up"),
        pytest.param([*using(1000, 3), OLD], 5, Reason.SCALED_UP, id="but may not stop it"),
        pytest.param([*using(100, 3), OLD], 3, Reason.SCALED_DOWN, id="and as busy going down"),
        pytest.param(using(1000, 2) + [PENDING] * 2, 4, Reason.AWAITING_PODS, id="pending pods going up"),
        pytest.param(using(300, 2) + [PENDING] * 2, 1, Reason.SCALED_DOWN, id="pending pods going down"),
        pytest.param([OLD] * 3, 3, Reason.NO_METRICS, id="no samples"),
        pytest.param(using(900, 2, started=-20, ready_changed=-10), 2, Reason.NO_METRICS, id="sampled before Ready"),
        pytest.param(using(900, 2, ready=False, ready_changed=-10), 3, Reason.SCALED_UP, id="lost readiness later"),
        pytest.param([], 0, Reason.DISABLED, id="zero replicas"),
    ],
)
def test_one_tick(pods, replicas, reason):
    assert verdicts(step(pods), behavior=NO_WINDOW) == [(replicas, reason)]


def test_deleted_and_failed_pods_are_ignored():
    pods = using(600, 2) + using(5000, deleting=True) + using(5000, phase="Failed")
    assert verdicts(step(pods, replicas=2)) == [(2, Reason.WITHIN_TOLERANCE)]
