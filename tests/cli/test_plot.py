from pathlib import Path

import pytest

LIVE = sorted((Path(__file__).parents[2] / "reports/examples").glob("spike-*.csv"))


@pytest.mark.slow
def test_the_trade_off_gets_the_rival_that_it_searched(cli, monkeypatch):
    drawn = []
    monkeypatch.setattr("capsim.report.figures.save_figure", lambda figure, _: drawn.append(figure))
    short = ("--set=load.duration=30s", "--repeats=1", "--no-plot", "--json")
    (run,) = cli("run", "steady", "--mode=reactive", *short).json["runs"]
    answer = cli("plot", run["csv"], "--view=trade-off", "--equal-cost", "--jobs=1", "-o", "a.pdf", "--json")
    assert answer.json == {"figure": "a.pdf"}
    (frontier,) = (line for line in drawn[0].axes[0].lines if line.get_label() == "best plain HPAs")
    assert min(frontier.get_xdata()) <= run["cost_a_month"] * 1.001


def test_equal_cost_is_refused_where_it_would_draw_nothing(cli):
    assert "Add --view trade-off" in cli("plot", *LIVE, "--equal-cost", "-o", "a.pdf", expect=2).stderr


def test_a_folder_is_told_from_a_missing_file(cli):
    assert "is a folder" in cli("plot", LIVE[0].parent, "-o", "a.pdf", expect=2).stderr
