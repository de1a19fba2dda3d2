from dataclasses import replace
from types import SimpleNamespace

import pytest

from capsim.autoscalers.contract import Identity
from capsim.control.registry import mode_named
from capsim.experiment.search import Measurement, Space
from capsim.experiment.tuning.candidates import Candidate, Step
from capsim.experiment.tuning.choosing import TunedArm
from capsim.experiment.tuning.days import BUSIER, CHECKED, SLOWER
from capsim.experiment.tuning.findings import findings
from capsim.experiment.tuning.planning import Stretch, Stretches
from capsim.experiment.tuning.tuner import HeldOut, Limit, Report, Standing, Tuning, choose, standing
from capsim.records.summary import Score
from capsim.scenario.arms import Arm
from capsim.scenario.remarks import Remarks
from tests.experiment.arms import arm_of

SPIKE = arm_of("spike")


def measured(*costs):
    return Measurement({seed: Score(100, 0, cost, 0, 0) for seed, cost in enumerate(costs)})


def arm(name, *costs, passed=True, days=2):
    mode = mode_named("reactive" if name == "on rate" else name)
    step = Step.POLICY if mode.acts else Step.OTHER_METRIC if name == "on rate" else Step.NUMBERS
    candidate = Candidate(
        step, name, Arm(mode, SPIKE.scenario, SPIKE.curve), Space(()), Identity({}, {}), ("metrics-server",)
    )
    results = {(): measured(*costs)}
    return TunedArm(candidate, results, results, (), passed, days, False, (), list(costs), None)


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
        pytest.param([PLAIN, arm("adaptive", 50, 50, 50, days=1)], "reactive", id="cheaper but frail"),
        pytest.param(
            [PLAIN, arm("on rate", 91, 92, 93), arm("adaptive", 90, 91, 93)], "reactive", id="no better than a metric"
        ),
        pytest.param([arm("reactive", 9, 9, 9, passed=False), arm("on rate", 20, 20, 20)], "on rate", id="a metric"),
    ],
)
def test_a_policy_has_to_earn_its_place(arms, chosen):
    choice = choose(arms)
    assert (choice and choice.candidate.name) == chosen


@pytest.mark.parametrize(
    ("misses", "expected"),
    [((30, 40, 35), Standing.MEETS), ((30, 60, 45), Standing.UNCLEAR), ((49, 53, 51), Standing.FAILS)],
)
def test_meeting_the_slo_takes_the_whole_interval(misses, expected):
    result = Measurement({seed: Score(1000, count, 1, 0, count / 1000) for seed, count in enumerate(misses)})
    assert standing(result, 0.05) is expected


def test_a_policys_saving_is_measured_again_on_the_held_out_data():
    policy = arm("adaptive", 90, 91, 93)
    days = dict.fromkeys(CHECKED, PLAIN.result)
    reports = {
        PLAIN: Report(HeldOut(*[measured(100, 100, 100)] * 2), days),
        policy: Report(HeldOut(measured(97, 98, 99), measured(109, 110, 111)), days),
    }
    stretches = Stretches(*[Stretch(SPIKE.curve, {})] * 2)
    request, limits = SimpleNamespace(scenario=SPIKE.scenario, stretches=stretches, margin=0), [Limit(BUSIER, None)] * 2
    tuning = Tuning(request, Remarks(), [PLAIN, policy], policy, reports[PLAIN], reports, limits, None, [], [])
    _, step, _, fresh, later, *_ = findings(tuning)
    assert step.startswith("With a policy (adaptive): a saving of 2.0 % (95 %: -0.5 to +4.5). It needs capsim's")
    assert fresh.startswith("On fresh seeds it costs 2.0 % less than that HPA (95 %: -4.5 to +0.5 %)")
    assert later.startswith("On the later stretch it costs 10.0 % more than that HPA")


def test_a_worse_day_changes_the_load_or_the_pod_and_not_what_a_policy_was_taught():
    own = Arm(mode_named("adaptive"), SPIKE.scenario, replace(SPIKE.curve, history=SPIKE.curve))
    busier, slower = BUSIER.of(own), SLOWER.of(own).scenario.workload
    assert (busier.curve.peak_rps, busier.curve.history) == (1.5 * own.curve.peak_rps, SPIKE.curve)
    assert (slower.service_time, slower.startup) == (0.0625, 12.5)


def test_a_slower_day_is_slower_in_what_is_called_too():
    arm = arm_of("spike", "workload.calls=[{service: db, count: 2}]", "services.db.workload.service_time=10ms")
    assert SLOWER.of(arm).scenario.service.alone.unqueued_time == pytest.approx(1.25 * (0.05 + 2 * 0.01))
