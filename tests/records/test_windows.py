import csv
from itertools import pairwise
from pathlib import Path

import pytest

from capsim.errors import InputError
from capsim.inputs.layers import load_scenario
from capsim.records.summary import worst_window


@pytest.mark.parametrize(
    ("duration", "worst"), [(180, 0.5), (150, 0.5), (149, 0.06)], ids=["whole", "half a window", "less joins the last"]
)
def test_a_quiet_window_does_not_pay_for_a_bad_one(duration, worst):
    assert worst_window([[1000, 10], [90, 1], [10, 5]], duration, 60) == worst


def test_a_window_with_no_requests_misses_nothing():
    assert worst_window([[0, 0], [10, 1]], 120, 60) == 0.1


@pytest.mark.parametrize("order", [1, -1])
def test_the_window_and_the_percentile_are_set_apart(order):
    slo = load_scenario("spike", ["slo.window=2m", "slo.p99.9=1s"][::order]).slo
    assert slo.model_dump() == {"p99.9": "1s", "window": "2m"}


@pytest.mark.parametrize("window", ["0s", "90s", "60"])
def test_a_window_is_whole_minutes(window):
    with pytest.raises(InputError, match="slo"):
        load_scenario("spike", [f"slo.window={window}"])


def test_the_summary_has_the_worst_window_of_the_rows_and_the_pods_that_started(cli):
    (run,) = cli("run", "spike", "--mode=reactive", "--repeats=1", "--set=slo.window=3m", "--no-plot", "--json").json[
        "runs"
    ]
    rows = list(csv.DictReader(Path(run["csv"]).read_text().splitlines()))
    windows = [rows[start : start + 36] for start in range(0, len(rows), 36)]
    ratios = [sum(int(row["slo_misses"]) for row in one) / sum(int(row["requests"]) for row in one) for one in windows]
    assert run["worst_window_miss_ratio"] == max(ratios) > run["slo_miss_ratio"]
    desired = [2, *(int(row["desired_replicas"]) for row in rows)]
    assert run["pod_starts"] == sum(max(0, after - before) for before, after in pairwise(desired))
