import pytest

from capsim.control.registry import REACTIVE, mode_named
from capsim.experiment.tuning.planning import Seeds, split
from capsim.inputs.layers import load_scenario
from capsim.inputs.loads import load_curve
from capsim.scenario.arms import Arm
from capsim.sim.backend import prepare_arm, score
from tests.experiment.arms import run_of


def stretches(tmp_path, rates, *overrides, share=1 / 3):
    rows = (f"2024-03-05T{minute // 60:02}:{minute % 60:02}:00Z,{rate}\n" for minute, rate in enumerate(rates))
    (path := tmp_path / "traffic.csv").write_text("time,rps\n" + "".join(rows))
    scenario = load_scenario(path, overrides)
    return (whole := load_curve(scenario)), split(scenario, whole, share)


def test_the_parts_keep_the_scale_of_the_whole_and_the_later_one_has_all_before_it_as_history(tmp_path):
    overrides = ["load.start=30m", "load.history=10m", "load.duration=60m", "load.peak_rps=100", "load.speedup=2"]
    whole, (searched, later, _) = stretches(tmp_path, [7] * 30 + [10] * 40 + [50] * 20 + [999] * 5, *overrides)
    assert (searched.curve.duration, searched.curve.peak_rps, searched.curve.history.duration) == (1200, 20, 300)
    assert (later.curve.duration, later.curve.peak_rps, later.curve.history.duration) == (600, 100, 1500)
    assert later.curve.epoch == whole.epoch + 40 * 60
    assert later.curve.history.peak_rps == pytest.approx(20)


def test_nothing_of_the_later_stretch_is_in_the_searched_one(tmp_path):
    _, (searched, _, _) = stretches(tmp_path, [10] * 20 + [500] * 10)
    assert set(searched.curve.rates) == {10}


@pytest.mark.parametrize(
    ("rates", "share", "why"),
    [([5] * 12, 1 / 3, "under 5m"), ([5] * 20 + [0] * 10, 1 / 3, "no traffic"), ([5] * 30, 0, "--hold-out is 0")],
)
def test_a_trace_that_is_not_split_is_searched_whole_and_says_why(tmp_path, rates, share, why):
    whole, (searched, later, reason) = stretches(tmp_path, rates, share=share)
    assert (searched.curve, later) == (whole, None)
    assert why in reason


@pytest.mark.slow
def test_both_parts_of_a_request_log_keep_its_bursts(tmp_path):
    """Every minute, 120 requests come within a second."""
    stamps = [minute * 60 + 0.5 + n / 400 for minute in range(31) for n in range(120)]
    rows = (f"2024-03-05T10:{int(at // 60):02}:{at % 60:07.4f}Z\n" for at in stamps)
    (path := tmp_path / "log.csv").write_text("time\n" + "".join(rows))
    scenario = load_scenario(path, ["load.duration=30m"])
    searched, later, _ = split(scenario, whole := load_curve(scenario), 1 / 3)
    assert searched.curve.total_requests + later.curve.total_requests == whole.total_requests
    assert min(searched.peak_rps, later.peak_rps) >= 120
    for part in (searched, later):
        arm = prepare_arm(Arm(REACTIVE, scenario, part.curve))
        # Two pods serve at most 2 x 11 of a burst within 250 ms of its last request.
        assert score(run_of(arm, REACTIVE, 1)).slo_miss_ratio > 0.75


@pytest.mark.parametrize("duration", [600, 7200, 86400])
def test_no_seed_serves_two_stages(duration):
    seeds = [seed for stage in Seeds.starting_at(7, 5, duration) for seed in stage]
    assert seeds == list(range(7, 7 + len(seeds)))


def test_a_policy_is_briefed_on_all_before_the_later_stretch_and_on_nothing_of_it(tmp_path):
    _, (searched, later, _) = stretches(tmp_path, [10] * 20 + [500] * 10)
    scenario = load_scenario(tmp_path / "traffic.csv")
    assert not Arm(mode_named("adaptive"), scenario, searched.curve).briefing().history
    times, rates = zip(*Arm(mode_named("adaptive"), scenario, later.curve).briefing().history, strict=True)
    assert set(rates) == {10}
    assert times[0] == searched.curve.epoch
    assert max(times) < later.curve.epoch
