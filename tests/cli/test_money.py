import json
from pathlib import Path

import pytest

import capsim

STEADY = """
name: held
load: {start_rps: 20, stages: [{duration: 1m, rps: 20}]}
hpa: {minReplicas: 3, maxReplicas: 3}
"""
POOL = ("--set", "node_pools=[{name: general, cpu: 4, price: 0.2}]")
QUICK = ("--mode", "reactive", "--repeats", 1, "--jobs", 1, "--no-plot")
RUN = ("run", "held.yaml", "--backend", "sim", *QUICK)


@pytest.fixture(autouse=True)
def scenario(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("held.yaml").write_text(STEADY)


def test_a_price_is_stored_and_a_later_one_reprices_the_run_and_its_rivals(cli):
    (run,) = cli(*RUN, "--price", "6e-5", "--equal-cost", "--json").json["runs"]
    stored = json.loads(Path(run["json"]).read_text())
    assert stored["scenario"]["prices"]["replica"] == 6e-5
    assert stored["summary"]["cost"] == run["cost"] == pytest.approx(3e-6)  # three pods for a minute
    assert cli("compare", run["csv"], "--json").json["verdict"]["price"] == 6e-5

    (again,) = cli("compare", run["csv"], "--price", 2, "--json").json["runs"]
    rivals = [again["best_rival"], again["equal_cost_hpa"], again["rivals"]["rate"], *again["best_rival"]["between"]]
    assert [(one["cost"], one["replica_seconds"]) for one in (again, *rivals)] == [(pytest.approx(0.1), 180)] * 6
    assert again["cost_a_month"] == pytest.approx(3 * 2 * 730)
    assert json.loads(Path(run["json"]).read_text()) == stored


def test_a_record_without_cost_gets_it_and_so_does_its_rival():
    csvs = sorted((Path(__file__).parents[1] / "released" / "stored" / "equal-cost").glob("*.csv"))
    summary = capsim.read_runs(csvs).summary.dropna(subset="equal_cost_hpa_cost")
    assert len(summary)
    for prefix in ("", "equal_cost_hpa_"):
        assert list(summary[f"{prefix}cost"]) == pytest.approx(
            list(summary[f"{prefix}replica_seconds"] * 0.031611 / 3600)
        )


def test_three_pods_on_one_node_cost_that_node_and_take_no_price(cli):
    (run,) = cli(*RUN, *POOL, "--json").json["runs"]
    assert (run["node_seconds"], run["cost_a_month"]) == (60, pytest.approx(0.2 * 730))
    (cell,) = cli("sweep", "held.yaml", *QUICK, *POOL, "--json").json["cells"]
    assert (cell["cost"], cell["cost_basis"]) == (pytest.approx(0.2 / 60), "node time at the pools' prices")
    for command in (
        (*RUN, *POOL),
        ("sweep", "held.yaml", *POOL),
        ("compare", run["csv"]),
        ("report", run["csv"], "-o", "page.html"),
        ("plot", run["csv"], "--view", "trade-off", "-o", "figure.png"),
    ):
        assert "node_pools.0.price" in cli(*command, "--price", 1, expect=2).stderr


@pytest.mark.filterwarnings("ignore::capsim.CapsimWarning")
def test_only_a_run_with_pools_has_nodes_under_its_pods():
    def labels(**settings):
        figure = capsim.run("held.yaml", "reactive", repeats=1, set=settings).plot()
        return {axes.get_ylabel(): axes for axes in figure.axes}

    panels = labels(node_pools=[{"name": "small", "cpu": 2, "price": 0.1}])
    assert list(panels)[-2:] == ["Ready replicas", "Ready\nnodes"]
    assert set(panels["Ready\nnodes"].lines[0].get_ydata()) == {2}
    assert "Ready\nnodes" not in labels()
