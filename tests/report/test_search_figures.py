from dataclasses import replace

import pytest

from capsim.control.registry import REACTIVE, mode_named
from capsim.experiment.sweep.grid import GridCell
from capsim.experiment.sweep.results import Sweep, SweptArm, SweptRun
from capsim.report.search_figures import sweep_figure
from capsim.scenario.arms import Arm
from tests.report.records import runs, with_rival


def figure_of(values, modes=("rate",), seeds=1, equal_cost=False):
    """The nth value misses n %, and its best rival twice that."""
    results = []
    for number, value in enumerate(values, 1):
        for mode in modes:
            records = runs(mode, [number / 100] * seeds, [900] * seeds)
            if equal_cost:
                with_rival(records, [number / 50] * seeds, [-number / 10] * seeds)
            arm = Arm(REACTIVE, records[0].scenario, records[0].load_curve.as_curve())
            own = [SweptRun(record.seed, record.summary, [], None, record.best_rival) for record in records]
            results.append(SweptArm(GridCell("spike", {"key": value}, []), replace(arm, mode=mode_named(mode)), own))
    return sweep_figure(Sweep(results, range(1, seeds + 1), equal_cost=equal_cost))


@pytest.mark.parametrize(
    ("values", "points", "scale"),
    [
        (["1m", "10s", "20s"], [[10, 2], [20, 3], [60, 1]], "linear"),
        (["250m", "1"], [[0.25, 1], [1, 2]], "linear"),
        (["1", "10", "100"], [[1, 1], [10, 2], [100, 3]], "log"),
        (["4", "null"], [[0, 1], [1, 2]], None),
    ],
)
def test_numbers_and_durations_are_at_their_true_places_and_only_they_are_joined(values, points, scale):
    figure = figure_of(values)
    (line,) = figure.axes[0].lines
    assert line.get_xydata().tolist() == points
    assert (figure.axes[0].get_xscale(), line.get_linestyle() == "None") == (scale or "linear", scale is None)
    assert not any("interval" in text.get_text() for text in figure.texts)


def test_the_best_rival_is_beside_each_mode_and_reactive_comes_first():
    figure = figure_of(["10s", "60s"], ("rate", "reactive"), seeds=2, equal_cost=True)
    assert [(bars.get_label(), list(bars.lines[0].get_ydata())) for bars in figure.axes[1].containers] == [
        ("reactive", [1, 2]),
        ("best rival at the cost of reactive", [2, 4]),
        ("rate", [1, 2]),
        ("best rival at the cost of rate", [2, 4]),
    ]
    assert figure.axes[1].get_ylim()[1] > 4
    assert list(figure.axes[0].containers[0].lines[0].get_ydata()) == [-10, -20]
    assert figure.axes[0].get_ylim()[0] < -20
    assert figure.get_suptitle() == "Simulated, mean of 2 seeds"
