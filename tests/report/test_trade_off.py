import numpy as np
import pytest
from matplotlib.text import Text

from capsim.report.trade_off import trade_off_figure
from tests.report.records import COST, FEW, MANY, MORE, PAR, runs, with_hpa, with_rival

T_OF_THREE = 4.3027 / 3**0.5
"""The reach of a 95 % interval of three values, in their standard deviations."""


def marks(figure):
    return {bars.get_label(): bars for bars in figure.axes[0].containers}


def words(figure):
    return " ".join(" ".join(text.get_text() for text in (*figure.texts, *figure.legends[0].get_texts())).split())


def test_a_mode_has_its_intervals_and_is_joined_to_its_rival_between_two_real_ones():
    own = with_rival(runs("adaptive", MANY, COST, overrides=PAR), [0.4, 0.5, 0.6], [0.4, 0.5, 0.6])
    sides = [
        own[0].best_rival.between[0].model_copy(update={"cost": cost / 3600 * 540 / 730, "slo_miss_ratio": ratio})
        for cost, ratio in ((1000, 0.6), (1200, 0.4))
    ]
    for record in own:
        record.best_rival = record.best_rival.model_copy(update={"between": tuple(sides)})
    figure = trade_off_figure([*own, *runs("reactive", FEW, MORE, overrides=PAR)])
    assert list(marks(figure)) == ["reactive", "adaptive", "best rival at the cost of adaptive"]
    across, upright = (bars.get_segments()[0] for bars in marks(figure)["adaptive"].lines[2])
    assert across[:, 0] == pytest.approx([1100 - 100 * T_OF_THREE, 1100 + 100 * T_OF_THREE], rel=1e-4)
    assert upright[:, 1] == pytest.approx([30 - 10 * T_OF_THREE, 30 + 10 * T_OF_THREE], rel=1e-4)
    assert marks(figure)["reactive"].lines[2][1].get_segments()[0][0, 1] == 0
    lines = [np.round(line.get_xydata(), 6).tolist() for line in figure.axes[0].lines]
    assert [[1100, 30], [1100, 50]] in lines
    assert [[1000, 60], [1100, 50], [1200, 40]] in lines
    assert [[1100, 30], [2200, 30]] in lines
    assert "Saving at equal misses: adaptive +50.0 ± 24.8 %" in words(figure)
    assert figure.get_figwidth() == 3.5


def test_one_live_run_claims_no_interval_and_its_hpa_is_called_simulated():
    figure = trade_off_figure(with_hpa(runs("_$a$", [0], [900], backend="cluster"), [0], min_replicas=5), "")
    assert figure.get_suptitle() == "Live"
    assert not any(bars.has_xerr or bars.has_yerr for bars in marks(figure).values())
    assert all(
        said in words(figure) for said in ("no interval", "CPU-only HPA at equal cost (simulated)", "hindsight", "_$a$")
    )
    assert figure.axes[0].get_ylim()[0] < 0 < figure.axes[0].get_ylim()[1]


def test_clairvoyant_and_invalid_runs_are_marked_and_few_misses_stay_apart():
    records = runs("oracle", [0], [1], is_bound=True) + runs("rate", [0.002], [2], valid=False, problems=["k6 lagged"])
    figure = trade_off_figure(records + runs("reactive", [0.5], [3]))
    assert all(said in words(figure) for said in ("oracle (clairvoyant)", "rate (invalid)"))
    assert figure.axes[0].get_title("left") == "rate, seed 1: k6 lagged"
    assert figure.axes[0].get_yscale() == "symlog"


def test_an_hpa_that_was_matched_to_other_seeds_is_not_drawn():
    records = with_hpa(runs("rate", MANY, COST), FEW)
    records[0].equal_cost_hpa = None
    assert list(marks(trade_off_figure(records))) == ["rate"]


@pytest.mark.parametrize(("cost", "saving", "overrides"), [(0, 1, []), (900, 0.1, ["slo.window=2m"])])
def test_a_saving_with_no_place_on_the_axes_is_only_said(cost, saving, overrides):
    figure = trade_off_figure(with_rival(runs("mine", [0.5], [cost], overrides=overrides), None, [saving]))
    assert "X" not in {line.get_marker() for line in figure.axes[0].lines}
    said = " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())
    assert f"Saving at equal misses{' in the worst 2m window' * bool(overrides)}: mine +{saving * 100:.1f} %" in said
