from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from capsim.analysis.timelines import timelines_by_arm
from capsim.analysis.verdict import judge
from capsim.records.reading import RunFiles
from tests.report.records import runs


def report(mode="rate", seed=1, rows=None, **fields):
    (record,) = runs(mode, [0], [1], first_seed=seed, **fields)
    table = pd.DataFrame({"elapsed_s": [5, 10], "offered_rps": [1, 1], "p95_ms": [1, 1]} | (rows or {}))
    return RunFiles(Path("run.csv"), table, record)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("static,reactive,adaptive", ["reactive", "static", "adaptive"]),
        ("oracle,static,adaptive", ["static", "oracle", "adaptive"]),
    ],
)
def test_modes_are_in_the_verdicts_order(typed, expected):
    reports = [report(mode, arms=typed.split(","), is_bound=mode == "oracle") for mode in sorted(expected)]
    assert [arm[0].runs[0].mode for arm in timelines_by_arm(reports)] == expected
    assert [arm.name for arm in judge([each.record for each in reports]).arms] == expected


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"backend": "cluster"},
        {"valid": False},
        {"overrides": ["hpa.minReplicas=5"]},
        {"overrides": ["slo.p95=1s"]},
        {"overrides": ["load.arrivals=poisson"]},
        {"rows": {"elapsed_s": [5, 15]}},
        {"rows": {"offered_rps": [1, 2]}},
    ],
    ids=str,
)
def test_only_other_seeds_of_the_same_arm_and_rows_are_pooled(change):
    arms = timelines_by_arm([report(), report(seed=2), report(**{"seed": 3} | change)])
    assert sorted(len(timeline.runs) for arm in arms for timeline in arm) == [1, 2]


def test_a_row_is_taken_over_the_seeds_that_know_it():
    latencies = ([np.nan, np.nan], [10, np.nan], [30, np.nan])
    ((timeline,),) = timelines_by_arm([report(seed=seed, rows={"p95_ms": own}) for seed, own in enumerate(latencies)])
    taken = [timeline.least("p95_ms"), timeline.median("p95_ms"), timeline.most("p95_ms")]
    np.testing.assert_array_equal(taken, [[10, np.nan], [20, np.nan], [30, np.nan]])
