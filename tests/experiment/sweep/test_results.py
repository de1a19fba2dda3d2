from dataclasses import replace

import pytest

from capsim.control.registry import REACTIVE, mode_named
from capsim.experiment.sweep.grid import GridCell
from capsim.experiment.sweep.results import Sweep, SweptArm, SweptRun
from capsim.report.search_tables import sweep_table
from capsim.scenario.arms import Arm
from tests.report.records import runs, with_hpa


def cell(own, theirs, floor=2):
    records = with_hpa(runs("rate", own, [9] * len(own)), theirs, min_replicas=floor)
    arm = Arm(REACTIVE, records[0].scenario, records[0].load_curve.as_curve())
    seeds = [SweptRun(record.seed, record.summary, [], record.equal_cost_hpa) for record in records]
    return SweptArm(GridCell("spike", {}, []), replace(arm, mode=mode_named("rate")), seeds)


@pytest.mark.parametrize(
    ("own", "theirs", "is_unsure"),
    [
        pytest.param([0.11, 0.02, 0.2], [0.3, 0.2, 0.4], False, id="a clear difference"),
        pytest.param([0.1, 0.21, 0.3], [0.3, 0.2, 0.4], True, id="an interval that spans zero"),
        pytest.param([0, 0, 0], [0.0008, 0.0009, 0.0008], True, id="a handful of misses"),
        pytest.param([0.1, 0.1], [0.3, 0.3], True, id="no spread"),
    ],
)
def test_a_cell_is_unsure_where_the_verdict_names_no_winner(own, theirs, is_unsure):
    result = cell(own, theirs)
    assert (result.is_unsure, result.rival.winner) == (is_unsure, None if is_unsure else "rate")


def test_the_cells_that_a_hindsight_floor_wins_are_counted():
    few, many = [0.11, 0.02, 0.2], [0.3, 0.2, 0.4]
    cells = [cell(few, many, floor=8), cell(many, few), cell(many, few, floor=8), cell(few, few, floor=8)]
    overall = sweep_table(Sweep(cells, range(1, 4), equal_cost=True, price=None)).sentences[0]
    assert overall.endswith("It wins 1 and the plain HPA 2, 1 of them with a floor fixed in hindsight.")
