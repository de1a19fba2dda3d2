from types import SimpleNamespace

import pytest

from capsim.control.registry import mode_named
from capsim.experiment.search import Measurement, Space
from capsim.experiment.tuning.findings import findings
from capsim.experiment.tuning.planning import Stretch, Stretches
from capsim.experiment.tuning.tuner import HeldOut, Standing, TunedArm, Tuning, choose, standing
from capsim.records.summary import Score
from capsim.scenario.remarks import Remarks
from tests.experiment.arms import arm_of

SPIKE = arm_of("spike")


def arm(name, *costs, passed=True):
    result = Measurement({seed: Score(100, 0, cost, 0, 0) for seed, cost in enumerate(costs)})
    return TunedArm(mode_named(name), Space(()), {}, {(): result}, (), passed, SPIKE.scenario)


PLAIN = arm("reactive", 100, 101, 102)


@pytest.mark.parametrize(
    ("arms", "chosen"),
    [
        pytest.param([PLAIN, arm("adaptive", 90, 91, 93)], "adaptive", id="clearly and materially cheaper"),
        pytest.param([PLAIN, arm("adaptive", 97, 98, 99)], "reactive", id="clearly but hardly cheaper"),
        pytest.param([PLAIN, arm("adaptive", 60, 110, 90)], "reactive", id="cheaper only on average"),
        pytest.param([PLAIN, arm("adaptive", 50, 50, 50, passed=False)], "reactive", id="cheaper but missing"),
        pytest.param([PLAIN, arm("oracle", 50, 50, 50)], "reactive", id="a bound"),
        pytest.param([arm("reactive", 9, 9, 9, passed=False), arm("adaptive", 20, 20, 20)], "adaptive", id="alone"),
        pytest.param([arm("reactive", 9, 9, 9, passed=False), arm("oracle", 5, 5, 5)], None, id="only a bound"),
    ],
)
def test_a_policy_has_to_earn_its_place(arms, chosen):
    choice = choose(arms)
    assert (choice and choice.mode.name) == chosen


@pytest.mark.parametrize(
    ("misses", "expected"),
    [((30, 40, 35), Standing.MEETS), ((30, 60, 45), Standing.UNCLEAR), ((49, 53, 51), Standing.FAILS)],
)
def test_meeting_the_slo_takes_the_whole_interval(misses, expected):
    result = Measurement({seed: Score(1000, count, 1, 0, count / 1000) for seed, count in enumerate(misses)})
    assert standing(result, 0.05) is expected


def test_a_policys_saving_is_measured_again_on_the_held_out_data():
    policy = arm("adaptive", 90, 91, 93)
    checks = {
        policy: HeldOut(arm("adaptive", 97, 98, 99).result, arm("adaptive", 109, 110, 111).result),
        PLAIN: HeldOut(*[arm("reactive", 100, 100, 100).result] * 2),
    }
    request = SimpleNamespace(scenario=SPIKE.scenario, stretches=Stretches(*[Stretch(SPIKE.curve, {})] * 2))
    tuning = Tuning(request, Remarks(), [PLAIN, policy], policy, checks[PLAIN], checks, {}, None, [], [])
    _, fresh, later, *_ = findings(tuning)
    assert fresh.startswith("On fresh seeds it costs 2.0 % less than that HPA (95 %: -4.5 to +0.5 %)")
    assert later.startswith("On the later stretch it costs 10.0 % more than that HPA")
