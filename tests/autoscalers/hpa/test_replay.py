"""Against the recorded decisions of the real 1.34.3 controller."""

from pathlib import Path

import pytest

from capsim.autoscalers.hpa.proposal import Reason
from capsim.inputs.hpa_recording import read_cases, replay

DECISIONS = Path(__file__).parents[2] / "sim/data/decisions-1.34.3.jsonl.gz"


@pytest.fixture(scope="module")
def decisions():
    return [(case, step, verdict) for case in read_cases(DECISIONS) for step, verdict in replay(case)]


def test_all_2800_decisions_of_the_real_controller(decisions):
    assert len(decisions) == 2800
    assert [(case.name, step.t) for case, step, verdict in decisions if verdict.replicas != step.expected] == []


def test_no_reason_contradicts_what_the_real_controller_did(decisions):
    up = {Reason.SCALED_UP, Reason.RAISED_BY_WINDOW, Reason.RAISED_TO_FLOOR}
    either = {Reason.LIMITED_BY_POLICY, Reason.AT_FLOOR, Reason.AT_MAXIMUM}
    for case, step, (_, reason) in decisions:
        if reason not in either:
            assert (reason in up) == (step.expected > step.replicas)
            assert (reason is Reason.SCALED_DOWN) == (step.expected < step.replicas)
        assert reason is not Reason.AT_FLOOR or step.expected == step.min_replicas
        assert reason is not Reason.AT_MAXIMUM or step.expected == case.spec.max_replicas
