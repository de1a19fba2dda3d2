from capsim.control.registry import mode_named
from capsim.inputs.layers import load_scenario
from capsim.inputs.loads import load_curve
from capsim.scenario.arms import Arm


def test_history_ends_before_the_warm_up_and_holds_nothing_later():
    scenario = load_scenario("azure-conv", ["load.start=30m", "load.history=20m"])
    curve = load_curve(scenario)
    history, foresight, *_ = Arm(mode_named("adaptive"), scenario, curve).briefing()
    assert foresight is None
    assert history[0][0] == curve.epoch - 1200
    assert curve.epoch - 120 <= history[-1][0] < curve.epoch - 60


def test_a_bin_that_the_start_cuts_tells_history_nothing(tmp_path):
    def history(later):
        minutes = "".join(f"2024-01-01 {m // 60:02}:{m % 60:02}:00,{10 if m < 90 else later}\n" for m in range(120))
        (tmp_path / "t.csv").write_text(f"time,rps\n{minutes}")
        scenario = load_scenario(tmp_path / "t.csv", ["load.step=20m", "load.start=88m", "load.history=1h"])
        return Arm(mode_named("adaptive"), scenario, load_curve(scenario)).briefing().history

    assert history(10) == history(500)
