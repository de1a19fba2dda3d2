import pytest

from capsim.analysis.doubts import Doubt
from capsim.analysis.frontier import MeanScore, bracket, frontier
from capsim.analysis.gates import breaches, parse_gates
from capsim.analysis.money import money_digits
from capsim.analysis.statements import verdict_data
from capsim.analysis.verdict import judge
from capsim.report.tables import brief_table, verdict_table
from tests.report.records import COST, FEW, LESS, MANY, MORE, SAVES, runs, with_rival, with_service, words

POOL = "node_pools=[{name: general, cpu: 4, price: 0.2}]"
BESIDE = (POOL, "services.batch={workload: {service_time: 10ms}, load: {stages: [{duration: 9m, rps: 5}]}}")


def on_nodes(mode, misses, replica_seconds, nodes, overrides=(POOL,)):
    """That many nodes for all of the 540 s, at 0.2 an hour: 146 a month each."""
    summary = {"node_seconds": nodes * 540, "cost": nodes * 0.03, "peak_nodes": nodes}
    return runs(mode, misses, replica_seconds, overrides=overrides, summary=summary)


def rows(table):
    return {label: cells for label, *cells in table.rows}


def test_without_pools_a_month_is_the_requests_at_their_prices():
    sized = ["workload.cpu_request=500m", "workload.memory_request=2Gi", "prices={cpu: 0.04, memory: 0.005}"]
    records = runs("reactive", [0.1], [1080], overrides=sized)  # two pods, at 0.02 + 0.01 an hour
    assert rows(verdict_table(judge(records)))["Cost a month"] == ["43.80"]
    assert "at 0.04 a core-hour and 0.005 a GiB-hour. A month is this load of 9m, repeated." in words(records)
    gates = parse_gates(["cost>0.008", "cost>0.01", "cost_a_month>43", "cost_a_month>44"], ["reactive"], False)
    assert [bool(breaches([gate], records)) for gate in gates] == [True, False, True, False]


def test_with_pools_the_nodes_decide_whatever_the_pods():
    records = on_nodes("reactive", MANY, COST, 3) + on_nodes("mine", FEW, MORE, 2)
    table = rows(verdict_table(verdict := judge(records)))
    assert [table[label] for label in ("Cost a month", "Node-hours", "Peak nodes", "Change in cost a month")] == [
        ["438.00", "292.00"],
        ["0.45", "0.30"],
        ["3", "2"],
        ["-", "-146.00"],
    ]
    assert "-33.3 % cost (95 %: -33.3 to -33.3), or -146.00 a month. mine wins" in words(records)
    assert words(records).count("node time at the pools' prices") == 1
    assert verdict.cost_basis in brief_table(verdict).legend


def test_fewer_pods_on_the_same_nodes_save_nothing():
    records = on_nodes("reactive", MANY, COST, 3) + on_nodes("mine", MANY, LESS, 3)
    assert "and the same cost. No winner" in words(records)
    assert "mine runs fewer pods than reactive, but frees no node, so that saves nothing." in words(records)
    assert "frees no node" not in words(records[:3] + on_nodes("mine", MANY, LESS, 2))
    assert "frees no node" not in words(runs("reactive", MANY, COST) + runs("mine", MANY, LESS))


def test_a_rival_on_the_same_nodes_leaves_no_saving_and_wins_by_its_misses():
    rival = with_rival(on_nodes("mine", MANY, COST, 3), FEW, [0, 0, 0])
    records = on_nodes("mine", MANY, LESS, 3)
    for record, other in zip(records, rival, strict=True):
        record.best_rival = other.best_rival
    assert "mine has no saving against the best rival" in (said := words(records))
    assert "It runs fewer pods, but that frees no node." in said
    assert "The rival wins." in said


def test_a_saving_in_money_is_its_share_of_the_rivals_cost():
    (data,) = verdict_data(judge(with_rival(on_nodes("mine", FEW, COST, 2), MANY, SAVES)))["best_rival"]
    assert data["saving_a_month"] == pytest.approx(292 / 0.89 - 292)
    assert (data["cost"], data["cost_a_month"], data["node_seconds"]) == pytest.approx((0.06, 292, 1080))


@pytest.mark.parametrize(
    ("overrides", "is_alike"),
    [
        ([], False),
        ([POOL, "node_pools.0.price=0.1"], False),
        ([POOL, "nodes=[{name: owned, cpu: 8}]"], False),
        ([POOL, "node_pools.0.price=0.1", "node_pools.0.cpu=2"], True),
        ([POOL, "prices.cpu=9"], True),
    ],
)
def test_costs_are_compared_only_if_they_are_priced_alike(overrides, is_alike):
    (pair,) = judge(on_nodes("reactive", MANY, COST, 3) + on_nodes("mine", FEW, COST, 2, overrides)).pairs
    assert (pair.winner, pair.doubt) == (("mine", None) if is_alike else (None, Doubt.OTHER_PRICES))
    assert (pair.cost_a_month is not None) == is_alike


def test_one_price_for_pods_of_two_sizes_names_no_winner():
    records = runs("reactive", MANY, COST) + runs("mine", FEW, LESS, overrides=["workload.cpu_request=500m"])
    assert judge([record.at_price(0.04) for record in records]).pairs[0].doubt is Doubt.OTHER_PODS


@pytest.mark.parametrize(
    ("misses", "said", "winner"),
    [
        ([0.011, 0.009, 0.01], None, "mine"),
        ([0.03, 0.031, 0.032], "batch misses clearly more under mine than under reactive.", None),
        ([0.2, 0.21, 0.22], "batch misses its SLO under mine, and misses clearly more under mine", None),
    ],
)
def test_a_mode_does_not_win_at_a_neighbours_expense(misses, said, winner):
    records = with_service(on_nodes("reactive", MANY, COST, 3, BESIDE), "batch", misses=[0.01] * 3)
    records += with_service(on_nodes("mine", FEW, COST, 3, BESIDE), "batch", 900, misses)
    verdict = judge(records)
    assert verdict.pairs[0].winner == winner
    assert said in words(records) if said else "neighbour" not in words(records)
    (table,) = verdict_table(verdict).details
    assert (table.headers[0], table.rows[1][1]) == ("Neighbour and mode", "1.00%")
    assert "called" not in words(records)


def test_a_mode_without_the_neighbour_is_no_pair():
    records = on_nodes("reactive", MANY, COST, 3, BESIDE) + on_nodes("mine", FEW, COST, 2)
    assert judge(records).pairs[0].doubt is Doubt.OTHER_WORK


@pytest.mark.parametrize(("amount", "text"), [(0.003, "0.00300"), (0.5, "0.500"), (12.3, "12.30"), (4321.5, "4,322")])
def test_an_amount_keeps_its_figures(amount, text):
    assert f"{amount:,.{money_digits([amount, None, 0])}f}" == text


def test_the_frontier_tells_small_costs_apart_and_ties_those_that_differ_by_rounding():
    found = {
        (0,): MeanScore(0.0001, 0.5),
        (1,): MeanScore(0.0002, 0.5),
        (2,): MeanScore(0.0003, 0.3),
        (3,): MeanScore(0.0001 + 0.0002, 0.1),
    }
    assert found[(2,)].cost < found[(3,)].cost
    assert frontier(found) == [(0,), (3,)]
    assert bracket(found, 0.00025, lambda point: point) == ((1,), (3,))


@pytest.mark.parametrize("misses", [[1.0] * 3, [0.01, 0.01, 0.2]], ids=["the same on every seed", "past its SLO"])
def test_a_harm_to_a_neighbour_needs_no_interval(misses):
    records = with_service(on_nodes("reactive", MANY, COST, 3, BESIDE), "batch", misses=[0.01] * 3)
    records += with_service(on_nodes("mine", FEW, COST, 3, BESIDE), "batch", 900, misses)
    assert judge(records).pairs[0].doubt is Doubt.NEIGHBOUR_PAYS
