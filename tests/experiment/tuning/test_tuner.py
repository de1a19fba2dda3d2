from types import SimpleNamespace

import pytest

from capsim.control.registry import mode_named
from capsim.experiment.tuning.findings import _on_choice
from capsim.experiment.tuning.measuring import Measurement
from capsim.experiment.tuning.tuner import Check, Seeds, TunedArm, choose
from capsim.records.summary import Score


def arm(name, *costs, passed=True):
    result = Measurement([Score(100, 0, cost) for cost in costs])
    return TunedArm(mode_named(name), SimpleNamespace(changes=lambda _: {"key": 1}), {}, {(): result}, (), passed, None)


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


@pytest.mark.parametrize("duration", [600, 7200, 86400])
def test_no_seed_serves_two_stages(duration):
    seeds = [seed for stage in Seeds.starting_at(7, 5, duration) for seed in stage]
    assert seeds == list(range(7, 7 + len(seeds)))


def test_a_policys_saving_is_measured_again_on_the_held_out_data():
    policy = arm("adaptive", 90, 91, 93)
    checks = {
        policy: Check(arm("adaptive", 97, 98, 99).result, arm("adaptive", 109, 110, 111).result),
        PLAIN: Check(*[arm("reactive", 100, 100, 100).result] * 2),
    }
    tuning = SimpleNamespace(arms=[PLAIN, policy], choice=policy, checks=checks, allowed=0.05)
    _, fresh, later = _on_choice(tuning, policy)
    assert fresh.startswith("On fresh seeds it costs 2.0 % less than that HPA (95 %: -4.5 to +0.5 %)")
    assert later.startswith("On the later stretch it costs 10.0 % more than that HPA")
