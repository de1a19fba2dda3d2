from dataclasses import replace

import pytest

from capsim.control.registry import REACTIVE, mode_named
from capsim.experiment.sweep.files import csv_rows, sweep_data
from capsim.experiment.sweep.grid import GridCell
from capsim.experiment.sweep.results import Sweep, SweptArm, SweptRun
from capsim.report.search_tables import sweep_table
from capsim.scenario.arms import Arm
from tests.report.records import LOSES, SAVES, runs, with_rival


def cell(own, theirs, floor=2, savings=SAVES):
    records = with_rival(runs("rate", own, [9] * len(own)), theirs, savings[: len(own)], floor)
    arm = Arm(REACTIVE, records[0].scenario, records[0].load_curve.as_curve())
    seeds = [SweptRun(record.seed, record.summary, [], None, record.best_rival) for record in records]
    return SweptArm(GridCell("spike", {}, []), replace(arm, mode=mode_named("rate")), seeds)


@pytest.mark.parametrize(
    ("own", "theirs", "is_unsure"),
    [
        pytest.param([0.11, 0.02, 0.2], [0.3, 0.2, 0.4], False, id="a clear difference"),
        pytest.param([0.1, 0.21, 0.3], [0.3, 0.2, 0.4], True, id="an interval that spans zero"),
        pytest.param([0, 0, 0], [0.0008, 0.0009, 0.0008], True, id="a handful of misses"),
        pytest.param([0.1, 0.1], [0.3, 0.3], True, id="no spread"),
        pytest.param([0.3, 0.2, 0.4], None, True, id="a saving that comes of missing more"),
    ],
)
def test_a_cell_is_unsure_where_the_verdict_names_no_winner(own, theirs, is_unsure):
    result = cell(own, theirs)
    assert (result.is_unsure, result.contest.winner) == (is_unsure, None if is_unsure else "rate")


def test_the_cells_that_a_hindsight_floor_wins_are_counted():
    few, many = [0.11, 0.02, 0.2], [0.3, 0.2, 0.4]
    cells = [cell(few, many, floor=8), cell(many, few, 2, LOSES), cell(many, few, 8, LOSES), cell(few, few, floor=8)]
    overall = sweep_table(Sweep(cells, range(1, 4), equal_cost=True)).sentences[0]
    assert overall.endswith("It wins 1 and the best rival 2, 1 of them with minReplicas raised knowing the traffic.")


def test_the_mean_saving_leads_and_a_cell_outside_the_frontier_is_named():
    cells = [cell([0.11, 0.02, 0.2], [0.3, 0.2, 0.4]), cell([0.04] * 3, None, savings=[0.2, 0.21, 0.22])]
    sweep = Sweep(cells, range(1, 4), equal_cost=True)
    assert sweep_table(sweep).sentences[0] == (
        "rate: a saving of +16.0 %, the mean of 2 combinations. "
        "Miss factor 2.73×, the geometric mean of only 1 of 2 combinations. "
        "Outside the frontier: spike. It wins 2 and the best rival 0."
    )
    assert sweep_table(sweep).rows[1][-4:] == ["+21.0 ± 2.5", "outside frontier", "-", "-"]
    assert sweep_data(sweep)["modes"][0]["cells_outside_frontier"] == [{"scenario": "spike", "values": {}}]
    row = list(csv_rows(sweep))[-1]
    assert (row["best_rival_saving"], row["best_rival_slo_miss_ratio"]) == (0.22, None)


@pytest.mark.parametrize(("worst", "scored"), [(0.4, 0.4), (None, 0.1)])
def test_the_search_is_given_the_worst_window_or_else_the_whole_run(worst, scored):
    (record,) = runs("rate", [0.1], [9], summary={"worst_window_miss_ratio": worst})
    assert record.summary.score.worst_window_miss_ratio == scored
