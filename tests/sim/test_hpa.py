"""The controller on its own. Expected replicas are those of the real 1.34.3 controller, or follow upstream's source."""

from pathlib import Path

import pytest

from capsim.control.reasons import Reason
from capsim.sim.hpa.recording import Case, read_cases
from capsim.sim.hpa.replay import replay

DECISIONS = Path(__file__).parent / "data/decisions-1.34.3.jsonl.gz"
OLD = {"phase": "Running", "ready": True, "started": -900, "ready_changed": -890}
PENDING = {"phase": "Pending", "ready": False, "started": None, "ready_changed": None}
NO_WINDOW = {
    "scaleDown": {"stabilizationWindowSeconds": 0},
    "scaleUp": {"policies": [{"type": "Pods", "value": 99, "periodSeconds": 1}]},
}


def using(millicores, pods=1, **changes):
    return [OLD | {"cpu_milli": millicores, "measured": 0, "window": 15} | changes] * pods


def step(pods, floor=1, replicas=None):
    return {"min_replicas": floor, "replicas": len(pods) if replicas is None else replicas, "pods": pods}


def verdicts(*steps, behavior=None, ceiling=50, apart=15.01):
    metric = {
        "type": "Resource",
        "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 60}},
    }
    spec = {"maxReplicas": ceiling, "metrics": [metric], "behavior": behavior}
    timed = [{"t": number * apart, **one} for number, one in enumerate(steps)]
    case = Case.parse({"name": "test", "cpu_request_milli": 1000, "spec": spec, "steps": timed}, "The test")
    return [tuple(verdict) for _, verdict in replay(case)]


def test_all_2800_decisions_of_the_real_controller():
    decisions = [(case.name, *pair) for case in read_cases(DECISIONS) for pair in replay(case)]
    assert len(decisions) == 2800
    assert [(name, step.t) for name, step, verdict in decisions if verdict.replicas != step.expected] == []


def test_no_reason_contradicts_what_the_real_controller_did():
    up = {Reason.SCALED_UP, Reason.RAISED_BY_WINDOW, Reason.RAISED_TO_FLOOR}
    either = {Reason.LIMITED_BY_POLICY, Reason.AT_FLOOR, Reason.AT_MAXIMUM}
    for case in read_cases(DECISIONS):
        for step, (_, reason) in replay(case):
            if reason not in either:
                assert (reason in up) == (step.expected > step.replicas)
                assert (reason is Reason.SCALED_DOWN) == (step.expected < step.replicas)
            assert reason is not Reason.AT_FLOOR or step.expected == step.min_replicas
            assert reason is not Reason.AT_MAXIMUM or step.expected == case.spec.max_replicas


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


@pytest.mark.parametrize(("behavior", "path"), [(None, [1, 4, 8, 16, 17]), ({}, [1, 5, 10, 17])])
def test_an_empty_behavior_does_not_scale_like_none(behavior, path):
    ticks = verdicts(*(step(using(10_000), replicas=pods) for pods in path[:-1]), behavior=behavior)
    assert ticks == [*((pods, Reason.LIMITED_BY_POLICY) for pods in path[1:-1]), (17, Reason.SCALED_UP)]


@pytest.mark.parametrize(
    ("behavior", "then"), [(None, (17, Reason.RAISED_BY_WINDOW)), ({}, (10, Reason.HELD_BY_WINDOW))]
)
def test_an_old_proposal_adds_pods_only_without_behavior(behavior, then):
    assert verdicts(step(using(2000, 5)), step(using(1, 10)), behavior=behavior)[1] == then


def test_the_floor_is_reached_in_one_step_and_leaves_no_proposal():
    ticks = verdicts(step([OLD], floor=12), step(using(1, 12), floor=12), step(using(1, 12)))
    assert ticks == [(12, Reason.RAISED_TO_FLOOR), (12, Reason.AT_FLOOR), (1, Reason.SCALED_DOWN)]


def test_the_maximum_is_the_reason_only_while_the_load_asks_for_more():
    ticks = verdicts(step(using(1000, 10)), step(using(1, 12)), ceiling=12)
    assert ticks == [(12, Reason.AT_MAXIMUM), (12, Reason.HELD_BY_WINDOW)]


def test_the_first_tick_holds_the_replicas_it_found_for_a_window():
    ticks = verdicts(*[step(using(50, 5))] * 21)
    assert ticks == [(5, Reason.HELD_BY_WINDOW)] * 20 + [(1, Reason.SCALED_DOWN)]


def test_a_scale_event_overwrites_one_that_only_the_other_direction_still_counted():
    up = {"policies": [{"type": "Pods", "value": 4, "periodSeconds": 15}]}
    down = {"stabilizationWindowSeconds": 0, "policies": [{"type": "Pods", "value": 1, "periodSeconds": 600}]}
    ticks = verdicts(
        step(using(3000, 10)), step(using(3000, 14)), step(using(1, 18)), behavior={"scaleUp": up, "scaleDown": down}
    )
    # The period began at 10 pods, which would allow 9. Only one of the two scale-ups is remembered.
    assert [replicas for replicas, _ in ticks] == [14, 18, 13]


def test_each_direction_may_have_its_own_tolerance():
    behavior = {"scaleUp": {"tolerance": "0.02"}, "scaleDown": {"tolerance": "0.5", "stabilizationWindowSeconds": 0}}
    assert verdicts(step(using(630, 10)), step(using(310, 11)), behavior=behavior) == [
        (11, Reason.SCALED_UP),
        (11, Reason.WITHIN_TOLERANCE),
    ]
