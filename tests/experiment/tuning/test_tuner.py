from dataclasses import replace
from types import SimpleNamespace

import pytest

from capsim.autoscalers.contract import Identity
from capsim.control.registry import mode_named
from capsim.experiment.search import Measurement, Space
from capsim.experiment.tuning.candidates import PAUSE_PODS, Candidate, Step
from capsim.experiment.tuning.choosing import Charge, TunedArm
from capsim.experiment.tuning.days import BUSIER, CHECKED, SLOWER
from capsim.experiment.tuning.findings import findings, outcome
from capsim.experiment.tuning.planning import Stretch, Stretches
from capsim.experiment.tuning.ranking import choose
from capsim.experiment.tuning.results import HeldOut, Limit, Report, Standing, Tuning, standing
from capsim.records.summary import Score
from capsim.scenario.arms import Arm
from capsim.scenario.remarks import Remarks
from tests.experiment.arms import arm_of

SPIKE = arm_of("spike")


def measured(*costs):
    return Measurement({seed: Score(100, 0, cost, 0, 0, cost) for seed, cost in enumerate(costs)})


STEPS = {"reactive": Step.NUMBERS, "on rate": Step.OTHER_METRIC, "headroom": Step.HEADROOM, "size": Step.POD_SIZE}
OF_POLICIES = {"as a metric": Step.AS_METRIC}


def arm(name, *costs, passed=True, days=2, had="metrics-server"):
    mode, step = (
        mode_named("reactive" if name in STEPS else "rate" if name in OF_POLICIES else name),
        (STEPS | OF_POLICIES).get(name, Step.POLICY),
    )
    candidate = Candidate(step, name, Arm(mode, SPIKE.scenario, SPIKE.curve), Space(()), Identity({}, {}), (had,))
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
        pytest.param([PLAIN, arm("as a metric", 50, 50, 50)], "reactive", id="a metric, unasked"),
        pytest.param([arm("reactive", 9, 9, passed=False), arm("as a metric", 50, 50)], "as a metric", id="only it"),
        pytest.param([PLAIN, arm("oracle", 50, 50, 50)], "reactive", id="a bound"),
        pytest.param([arm("reactive", 9, 9, 9, passed=False), arm("adaptive", 20, 20, 20)], "adaptive", id="alone"),
        pytest.param([arm("reactive", 9, 9, 9, passed=False), arm("oracle", 5, 5, 5)], None, id="only a bound"),
        pytest.param([PLAIN, arm("adaptive", 50, 50, 50, days=1)], "reactive", id="cheaper but frail"),
        pytest.param(
            [PLAIN, arm("on rate", 91, 92, 93), arm("adaptive", 90, 91, 93)], "reactive", id="no better than a metric"
        ),
        pytest.param([arm("reactive", 9, 9, 9, passed=False), arm("on rate", 20, 20, 20)], "on rate", id="a metric"),
        pytest.param([PLAIN, arm("headroom", 90, 91, 92)], "headroom", id="headroom that pays"),
        pytest.param([PLAIN, arm("headroom", 97, 98, 99)], "reactive", id="headroom that hardly pays"),
        pytest.param([PLAIN, arm("headroom", 100, 101, 102, had=PAUSE_PODS)], "headroom", id="own headroom is free"),
        pytest.param([PLAIN, arm("headroom", 102, 103, 104, had=PAUSE_PODS)], "reactive", id="own headroom costs"),
        pytest.param(
            [PLAIN, arm("headroom", 80, 81, 82), arm("adaptive", 79, 80, 81)], "headroom", id="no better than headroom"
        ),
        pytest.param([PLAIN, arm("size", 90, 91, 92)], "size", id="a size that pays"),
        pytest.param(
            [PLAIN, arm("headroom", 80, 81, 82), arm("size", 79, 80, 81)], "headroom", id="a size that hardly pays"
        ),
    ],
)
def test_a_further_step_has_to_earn_its_place(arms, chosen):
    choice = choose(arms)
    assert (choice and choice.candidate.name) == chosen


@pytest.mark.parametrize(
    ("misses", "expected"),
    [((30, 40, 35), Standing.MEETS), ((30, 60, 45), Standing.UNCLEAR), ((49, 53, 51), Standing.FAILS)],
)
def test_meeting_the_slo_takes_the_whole_interval(misses, expected):
    result = Measurement({seed: Score(1000, count, 1, 0, count / 1000, 1) for seed, count in enumerate(misses)})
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
    _, _, step, _, fresh, later, *_ = findings(tuning)
    assert step.startswith("With a policy (adaptive): a saving of 2.0 % (95 %: -0.5 to +4.5), at ")
    assert "a month. It needs capsim's" in step
    assert fresh.startswith("On fresh seeds it costs 2.0 % less than that HPA (95 %: -4.5 to +0.5 %)")
    assert later.startswith("On held-out traffic it costs 10.0 % more than that HPA")


def test_a_worse_day_changes_the_load_or_the_pod_and_not_what_a_policy_was_taught():
    own = Arm(mode_named("adaptive"), SPIKE.scenario, replace(SPIKE.curve, history=SPIKE.curve))
    busier, slower = BUSIER.of(own), SLOWER.of(own).scenario.workload
    assert (busier.curve.peak_rps, busier.curve.history) == (1.5 * own.curve.peak_rps, SPIKE.curve)
    assert (slower.service_time, slower.startup) == (0.0625, 12.5)


def test_a_start_is_charged_a_minute_of_a_pod_but_for_those_that_are_waived():
    charge = Charge.on(arm_of("spike", "prices.replica=6"))
    result = Measurement({1: Score(100, 0, 1200, 10, 0, 2)})
    assert [charge._replace(waived=waived)(result) for waived in (0, 0.4, 5)] == pytest.approx([3, 2.6, 2])


def test_a_neighbour_has_a_usual_day():
    beside = "services.batch={load: {start_rps: 9, stages: [{duration: 1m, rps: 9}]}, workload: {service_time: 10ms}}"
    own = arm_of("node-wait", beside)
    assert BUSIER.of(own).curve.neighbours["batch"].peak_rps == 9
    assert SLOWER.of(own).scenario.services == own.scenario.services


def test_a_slower_day_is_slower_in_what_is_called_too():
    arm = arm_of("spike", "workload.calls=[{service: db, count: 2}]", "services.db.workload.service_time=10ms")
    assert SLOWER.of(arm).scenario.service.alone.unqueued_time == pytest.approx(1.25 * (0.05 + 2 * 0.01))


def test_a_choice_that_collapses_only_on_the_whole_trace_is_not_to_be_applied():
    days, fine = dict.fromkeys(CHECKED, PLAIN.result), measured(100, 100, 100)
    reports = {PLAIN: Report(HeldOut(fine, fine), days)}
    stretches = Stretches(*[Stretch(SPIKE.curve, {})] * 2)
    request, limits = SimpleNamespace(scenario=SPIKE.scenario, stretches=stretches, margin=0), [Limit(BUSIER, None)] * 2
    tuning = Tuning(request, Remarks(), [PLAIN], PLAIN, reports[PLAIN], reports, limits, None, [], [], fine)
    assert outcome(tuning) == "holds"
    collapsed = Measurement({seed: Score(100, count, 1, 0, count / 100, 1) for seed, count in enumerate((1, 1, 30))})
    assert outcome(tuning := replace(tuning, unsplit=collapsed)) == "fails_held_out"
    assert any(one.startswith("Do not apply these settings as they are. On the whole") for one in findings(tuning))
