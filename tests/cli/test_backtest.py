import math
import shutil
import sys
from pathlib import Path

import pytest

from capsim import plugins
from capsim.control.forecasting import FORECASTERS
from tests.inputs.traces.builders import START, spelled

EXAMPLE = Path(__file__).parents[2] / "examples/plugins/recent_peak.py"


def write_trace(rates, step=60):
    rows = (f"{spelled(START + step * row)},{rate}\n" for row, rate in enumerate(rates))
    Path("a.csv").write_text("time,rps\n" + "".join(rows))


@pytest.fixture
def backtest(cli):
    def run(flags="", source="a.csv"):
        return {
            result["forecaster"]: result for result in cli("backtest", source, "--json", *flags.split()).json["results"]
        }

    return run


@pytest.fixture
def own(cli, tmp_path, monkeypatch):
    """Writes a forecaster in the current folder, with some methods replaced, and gives its name."""
    module = tmp_path.name
    monkeypatch.setattr(sys, "path", [*sys.path])

    def write(methods):
        Path(f"{module}.py").write_text(
            "from capsim.control.forecasting import Forecaster\n"
            "class Mine(Forecaster):\n"
            "    def add(self, time, rate): pass\n"
            "    def forecast(self, horizon): return 1\n"
            f"    {methods}\n"
        )
        return f"{module}:Mine"

    yield write
    sys.modules.pop(module, None)


def test_on_a_rising_line_the_last_value_is_always_short_by_the_rise(backtest):
    write_trace(range(10, 210, 2))
    results = backtest("--horizon 5m")
    assert list(results) == ["last-value", "line-fit", "damped-trend", "seasonal"]
    assert {result["origins"] for result in results.values()} == {95}
    last = results["last-value"]
    assert [last[key] for key in ("mae_rps", "rmse_rps", "under_mean_rps", "under_worst_rps")] == [10] * 4
    assert (last["bias_rps"], last["under_share"], last["skill"]) == (-10, 1, 0)
    line = results["line-fit"]  # exact at every origin but the first
    assert (line["skill"], line["under_share"], line["fallback_share"]) == pytest.approx((94 / 95, 1 / 95, 1 / 95))


def test_under_prediction_is_shown_apart(backtest):
    write_trace([0, 2, 8, 0, 0])
    last = backtest()["last-value"]
    assert (last["mae_rps"], last["bias_rps"]) == (4, 0)
    assert last["rmse_rps"] == pytest.approx(math.sqrt((4 + 36 + 64) / 4))
    assert (last["under_share"], last["under_mean_rps"], last["under_worst_rps"]) == (0.5, 4, 6)
    assert last["under_worst_at"] == spelled(START + 120)


def test_seasonal_beats_the_last_value_on_a_cycle_and_owns_up_to_its_first_day(cli, backtest):
    write_trace((100 + 60 * math.sin(2 * math.pi * row / 48) for row in range(481)), step=1800)
    seasonal = backtest()["seasonal"]
    assert seasonal["fallback_share"] == 0.1
    assert 0.85 < seasonal["skill"] < 0.9
    assert "seasonal fell back at 48 origins (10.0 %): under 1 day of history" in cli("backtest", "a.csv").stdout


def test_no_traffic_has_no_error_and_no_skill(cli, backtest):
    write_trace([0] * 10)
    assert {(result["mae_rps"], result["skill"]) for result in backtest().values()} == {(0, None)}
    assert "skill is not defined" in cli("backtest", "a.csv").stdout


def test_nobody_sees_a_jump_coming(backtest):
    write_trace([10] * 600 + [110], step=300)
    assert [result["under_worst_rps"] for result in backtest().values()] == pytest.approx([100] * 4)


def test_a_bridged_gap_is_neither_shown_nor_scored(cli, own):
    write_trace([10, 10, "", "", "", 50, 50])
    name = own("def add(self, time, rate): print('saw', rate)")
    answer = cli("backtest", "a.csv", "--forecaster", f"last-value,{name}", "--json")
    assert answer.stderr.splitlines() == ["saw 10.0", "saw 10.0", "saw 50.0", "saw 50.0"]
    assert (answer.json["results"][0]["origins"], answer.json["results"][0]["mae_rps"]) == (2, 0)
    assert any("3 bridged bins" in note for note in answer.json["notes"])


def test_a_horizon_between_bins_is_rounded_up(cli):
    write_trace(range(20), step=300)
    answer = cli("backtest", "a.csv", "--horizon", "30s,5m,7m", "--forecaster", "last-value", "--json").json
    assert [(result["horizon_s"], result["mae_rps"]) for result in answer["results"]] == [(300, 1), (600, 2)]
    assert any("30s became 5m" in note for note in answer["notes"])


def test_a_longer_step_joins_whole_values_even_off_the_clock(backtest):
    rows = (f"{spelled(START + 17 + 60 * row)},{rate}\n" for row, rate in enumerate([0, 0, 8, 8] * 5))
    Path("a.csv").write_text("time,rps\n" + "".join(rows))
    assert backtest("--step 2m")["last-value"]["mae_rps"] == 8


def test_bare_numbers_take_their_step_from_the_flag(backtest):
    Path("a.csv").write_text("1\n4\n1\n4\n")
    assert backtest("--step 10s --unit rate --horizon 10s")["last-value"]["mae_rps"] == 3


def test_a_log_is_scored_without_the_bins_that_it_covers_in_part(backtest):
    Path("a.csv").write_text("time\n" + "".join(f"{spelled(START + second)}\n" for second in range(50, 310)))
    assert backtest("--unit request")["last-value"]["origins"] == 3


def test_a_scenario_gives_its_trace_and_how_to_read_it(backtest):
    Path("a.csv").write_text("time,value\n" + "".join(f"{spelled(START + 60 * row)},{row * 120}\n" for row in range(5)))
    Path("mine.yaml").write_text("load: {trace: a.csv, unit: count}")
    assert backtest(source="mine.yaml")["last-value"]["mae_rps"] == 2
    assert backtest("--unit rate", source="mine.yaml")["last-value"]["mae_rps"] == 120


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.csv --horizon 1d", "no two are 1d apart"),
        ("a.csv --horizon 0", "above zero"),
        ("a.csv --horizon 5", "--horizon: '5' is not a duration"),
        ("a.csv --step 10s", "multiple of 1m"),
        ("a.csv --step 90s", "multiple of 1m"),
        ("a.csv --unit litres", "--unit"),
        ("a.csv --forecaster sesonal", "Did you mean 'seasonal'?"),
        ("a.csv --forecaster seasonal,", "empty name"),
        ("a.csv --forecaster absent:Mine", "Cannot import the forecaster absent:Mine"),
        ("spike", "needs recorded traffic"),
        ("absent.csv", "absent.csv"),
    ],
)
def test_bad_input_names_the_cause(cli, arguments, message):
    write_trace(range(10))
    answer = cli("backtest", *arguments.split(), expect=2)
    assert message in answer.stderr
    assert answer.stdout == ""


@pytest.mark.parametrize(
    ("answer", "bias", "reason"),
    [
        ("float('nan')", 0, "not a finite number"),
        ("float('inf')", 0, "not a finite number"),
        ("10**400", 0, "not a finite number"),
        ("None", 0, "not a finite number"),
        ("'12'", 0, "not a finite number"),
        ("-3", -5, "negative"),
    ],
)
def test_a_bad_answer_falls_back_and_says_so(backtest, own, answer, bias, reason):
    write_trace([5] * 4)
    name = own(f"def forecast(self, horizon): return {answer}")
    result = backtest(f"--forecaster {name}")[name]
    assert (result["bias_rps"], result["fallback_share"]) == (bias, 1)
    assert reason in result["fallbacks"][0]["reason"]


def test_a_wild_answer_overflows_no_measure(backtest, own):
    write_trace([0.001, 0.002] * 4)
    name = own("def forecast(self, horizon): return 1e308")
    result = backtest(f"--forecaster {name}")[name]
    assert (result["mae_rps"], result["rmse_rps"], result["skill"]) == (1e308, 1e308, None)


@pytest.mark.parametrize(
    ("method", "where"),
    [
        ("def __init__(self, window): pass", "its constructor"),
        ("def add(self, time, rate): 1 / 0", "add("),
        ("def forecast(self, horizon): 1 / 0", "forecast(60.0): ZeroDivisionError"),
        ("fallback = property(lambda self: 1 / 0)", "fallback"),
    ],
)
def test_a_forecaster_that_raises_is_named(cli, own, method, where):
    write_trace(range(4))
    name = own(method)
    assert f"{name} failed in {where}" in cli("backtest", "a.csv", "--forecaster", name, expect=1).stderr


@pytest.mark.parametrize("name", ["recent_peak:RecentPeak", "recent-peak"], ids=["class", "entry point"])
def test_the_example_runs(backtest, monkeypatch, request, tmp_path, name):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(plugins, "loaded", set())
    monkeypatch.setattr(FORECASTERS, "_found", dict(FORECASTERS._found))
    request.addfinalizer(lambda: sys.modules.pop("recent_peak", None))
    assert len(EXAMPLE.read_text().splitlines()) < 30
    write_trace([9, 1, 1, 1, 1, 1], step=300)
    if ":" in name:
        shutil.copy(EXAMPLE, tmp_path)
    else:
        package = tmp_path / "site/recent_peak-1.0.dist-info"
        package.mkdir(parents=True)
        (package / "METADATA").write_text("Metadata-Version: 2.1\nName: recent-peak\nVersion: 1.0\n")
        (package / "entry_points.txt").write_text("[capsim.forecasters]\nrecent-peak = recent_peak:RecentPeak\n")
        shutil.copy(EXAMPLE, package.parent)
        monkeypatch.syspath_prepend(package.parent)
    result = backtest(f"--forecaster {name}" if ":" in name else "")[name]
    assert result["under_share"] == 0
    assert result["bias_rps"] == pytest.approx(8 * 4 / 5)  # the 9 stays in its window for four of five origins
