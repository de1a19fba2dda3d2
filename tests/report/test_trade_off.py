from itertools import combinations

import numpy as np
import pytest

from capsim.analysis.verdict import judge
from capsim.records.cost import price_of_replicas
from capsim.records.record import FrontierPoint
from capsim.report.tables import answer_table
from capsim.report.trade_off import trade_off_figure
from tests.report.records import COST, FEW, MANY, MORE, PAR, SAVES, runs, with_hpa, with_rival

T_OF_THREE = 4.3027 / 3**0.5
"""The reach of a 95 % interval of three values, in their standard deviations."""
PLAIN = "best plain HPAs"


def marks(figure):
    return {bars.get_label(): bars for bars in figure.axes[0].containers}


def words(figure):
    texts = (*figure.texts, *figure.legends[0].get_texts(), *figure.axes[0].texts)
    return " ".join(" ".join(text.get_text() for text in texts).split())


def dots(figure, name=PLAIN):
    return [np.round(line.get_xydata(), 6).tolist() for line in figure.axes[0].lines if line.get_label() == name]


def segments(figure):
    """Of the frontier."""
    return [line for line in figure.axes[0].lines if line.get_color() == "0.25" and line.get_linestyle() != "None"]


def searched(mode, *points, overrides=PAR, **fields):
    """Each point is replica-seconds and a miss ratio. Its worst window misses twice as much."""
    records = with_rival(runs(mode, MANY, COST, overrides=overrides, **fields), FEW, SAVES)
    for record in records:
        record.rival_frontier = [
            FrontierPoint(
                description=f"setting {seconds}",
                cost=price_of_replicas(record.scenario, seconds),
                replica_seconds=seconds,
                slo_miss_ratio=ratio,
                worst_window_miss_ratio=2 * ratio,
            )
            for seconds, ratio in points
        ]
    return records


def test_a_mode_has_its_intervals_and_the_users_own_is_marked():
    figure = trade_off_figure(
        [*runs("adaptive", MANY, COST, overrides=PAR), *runs("reactive", FEW, MORE, overrides=PAR)]
    )
    assert list(marks(figure)) == ["reactive", "adaptive"]
    across, upright = (bars.get_segments()[0] for bars in marks(figure)["adaptive"].lines[2])
    assert across[:, 0] == pytest.approx([1100 - 100 * T_OF_THREE, 1100 + 100 * T_OF_THREE], rel=1e-4)
    assert upright[:, 1] == pytest.approx([30 - 10 * T_OF_THREE, 30 + 10 * T_OF_THREE], rel=1e-4)
    assert marks(figure)["reactive"].lines[2][1].get_segments()[0][0, 1] == 0
    named = {text.get_text(): text.xy for text in figure.axes[0].texts}
    assert named == {"your HPA\n(reactive)": pytest.approx((1600, 11)), "adaptive": pytest.approx((1100, 30))}
    assert all(said in words(figure) for said in ("SLO limit (5 %)", "--equal-cost adds the frontier"))
    assert figure.get_figwidth() == 3.5


def test_the_frontier_is_the_best_of_every_search_and_is_dotted_across_a_gap():
    one, other = searched("reactive", (1000, 0.4), (1200, 0.3)), searched("adaptive", (1100, 0.2), (2000, 0))
    figure = trade_off_figure(one + other)
    assert dots(figure) == [[[1000, 40], [1100, 20], [2000, 0]]]
    assert [line.get_linestyle() == "-" for line in segments(figure)] == [True, False]
    assert f"{PLAIN} (simulated)" in words(figure)
    assert "--equal-cost" not in words(figure)


def cheapest_within_slo(records):
    return [one for one in answer_table(judge(records)).sentences if one.startswith("The cheapest rival")]


def test_a_rival_names_the_arm_whose_other_settings_it_needs():
    today, opening = searched("reactive", (1000, 0.4), (2000, 0)), "The cheapest rival tried"
    roomy = searched("roomy", (1500, 0.01), overrides=(*PAR, "hpa.maxReplicas=50"))
    assert cheapest_within_slo(today + roomy) == [
        f"{opening} that meets the SLO costs 1,500: setting 1500, otherwise as roomy."
    ]
    assert cheapest_within_slo(today + searched("fast", (900, 0.01), overrides=(*PAR, "workload.startup=1s"))) == [
        f"{opening} for reactive that meets the SLO costs 2,000: setting 2000.",
        f"{opening} for fast that meets the SLO costs 900: setting 900.",
    ]


def test_a_rival_like_a_mode_has_to_meet_a_window_on_every_seed():
    records = searched("reactive", (1000, 0.02), (2000, 0), overrides=(*PAR, "slo.window=1m"))
    assert cheapest_within_slo(records)[0].endswith("setting 1000.")
    points = records[0].rival_frontier
    points[0] = points[0].model_copy(update={"worst_window_miss_ratio": 0.06})  # the mean stays under 5 %
    assert cheapest_within_slo(records)[0].endswith("setting 2000.")


@pytest.mark.parametrize("other", [{"overrides": (*PAR, "workload.startup=1s")}, {"first_seed": 7}])
def test_another_workload_or_other_seeds_have_a_frontier_of_their_own(other):
    figure = trade_off_figure(searched("reactive", (1000, 0.4)) + searched("fast", (900, 0.1), **other))
    assert dots(figure) == [[[1000, 40]], [[900, 10]]]
    assert f"{PLAIN} for fast" in words(figure)


def test_a_new_price_moves_the_frontier_with_the_modes():
    records = [record.at_price(2 * 540 / 730) for record in searched("adaptive", (1000, 0.4))]
    assert dots(trade_off_figure(records)) == [[[2000, 40]]]


def test_with_a_window_the_misses_are_those_of_the_worst():
    worst = {"worst_window_miss_ratio": 0.9}
    figure = trade_off_figure(searched("adaptive", (1000, 0.4), overrides=(*PAR, "slo.window=2m"), summary=worst))
    assert (dots(figure), figure.axes[0].texts[0].xy[1]) == ([[[1000, 80]]], pytest.approx(90))
    assert "worst 2m window" in figure.axes[0].get_ylabel()


def test_with_node_pools_the_frontier_goes_down_in_steps():
    pool = "node_pools=[{name: general, cpu: 2, price: 0.2}]"
    (step,) = segments(trade_off_figure(searched("adaptive", (1000, 0.4), (2000, 0.1), overrides=[pool])))
    assert step.get_ydata().tolist() == pytest.approx([40, 40, 10])


def test_runs_of_an_earlier_release_have_the_settings_next_to_each_mode():
    figure = trade_off_figure(searched("adaptive"))
    assert dots(figure) == [[[1100, 11]]]
    assert "Only the settings next to each mode" in words(figure)


def test_seven_names_cover_neither_each_other_nor_the_edge():
    modes = ("reactive", "adaptive", "predictive", "rate", "autopilot", "phpa", "scheduled")
    records = [run for place, mode in enumerate(modes) for run in runs(mode, [0.3], [1000 + 200 * (place // 3)])]
    (axes,) = (figure := trade_off_figure(records)).axes
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in axes.texts]
    assert len(boxes) == 7
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(axes.bbox.contains(*box.min) and axes.bbox.contains(*box.max) for box in boxes)


def test_one_live_run_claims_no_interval_and_its_hpa_is_called_simulated():
    figure = trade_off_figure(with_hpa(runs("_$a$", [0], [900], backend="cluster"), [0], min_replicas=5), "")
    assert figure.get_suptitle() == "Live"
    assert not any(bars.has_xerr or bars.has_yerr for bars in marks(figure).values())
    assert all(said in words(figure) for said in ("no interval", "CPU-only HPAs (simulated)", "knowing the", "_$a$"))
    assert figure.axes[0].get_ylim()[0] < 0 < 5 < figure.axes[0].get_ylim()[1]


def test_clairvoyant_and_invalid_runs_are_marked_and_few_misses_stay_apart():
    records = runs("oracle", [0], [1], is_bound=True) + runs("rate", [0.002], [2], valid=False, problems=["k6 lagged"])
    figure = trade_off_figure(records + runs("reactive", [0.5], [3]))
    assert all(said in words(figure) for said in ("oracle (clairvoyant)", "rate (invalid)"))
    assert figure.axes[0].get_title("left") == "rate, seed 1: k6 lagged"
    assert figure.axes[0].get_yscale() == "symlog"


def test_an_hpa_that_was_matched_to_other_seeds_is_not_drawn():
    records = with_hpa(runs("rate", MANY, COST), FEW)
    records[0].equal_cost_hpa = None
    assert dots(trade_off_figure(records), "best CPU-only HPAs") == []
