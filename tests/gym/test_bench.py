import csv
from pathlib import Path

import numpy as np
import pytest

from capsim.gym import (
    SJF,
    ClusterEnv,
    Packer,
    QueueWrapper,
    Tetris,
    deeprm_setting,
)
from capsim.gym.bench import BASELINES, measure
from tests.gym.clusters import play


def test_the_bench_measures_what_the_environment_does_behind_a_queue_of_ten():
    env = QueueWrapper(ClusterEnv(**deeprm_setting(1.3)), 10)
    measured = {point.baseline: point.slowdown.mean for point in measure(1.3, 3, seed=5)}
    for name, baseline in (("SJF", SJF()), ("Packer", Packer()), ("Tetris", Tetris())):
        infos = [play(env, lambda _, one=baseline: one.act(env), seed)[1] for seed in (5, None, None)]
        assert measured[name] == pytest.approx(np.mean([info["mean_slowdown"] for info in infos]))


@pytest.mark.parametrize(
    ("load", "expected"),
    [(0.7, (3.1, 5.5, 3.1)), (1.3, (5.1, 13.4, 4.9))],
)
@pytest.mark.slow
def test_slowdowns_are_within_a_tenth_of_an_independent_model_s(load, expected, monkeypatch):
    """The model's values are means of 1,000 job sets, with a standard error under 2 %."""
    monkeypatch.setattr("capsim.gym.bench.BASELINES", {name: BASELINES[name] for name in ("SJF", "Packer", "Tetris")})
    points = measure(load, 200, seed=1)
    assert [point.slowdown.mean for point in points] == pytest.approx(expected, rel=0.1)
    sjf, packer, tetris = (point.slowdown for point in points)
    assert max(sjf.high, tetris.high) < packer.low
    assert not any(point.never_placed for point in points)


@pytest.mark.slow
def test_the_command_prints_a_table_and_writes_a_csv_and_a_figure(cli):
    printed = cli("gym", "bench", "--loads", "110%, 1", "--job-sets", 3).stdout
    (table,), (figure,) = Path("reports").glob("gym-bench-*.csv"), Path("reports").glob("gym-bench-*.png")
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert [(row["load"], row["job_sets"]) for row in rows] == [("0.01", "3")] * 4 + [("1.1", "3")] * 4
    assert all(f"{float(row['mean_slowdown']):.2f} ± " in printed for row in rows)
    assert "simulated" in printed
    assert figure.read_bytes().startswith(b"\x89PNG")


def test_json_repeats_with_the_seed_and_one_job_set_has_no_interval(cli):
    def answer(seed):
        return cli("gym", "bench", "--loads", 184.5, "--job-sets", 1, "--seed", seed, "--no-plot", "--json").json

    first = answer(3)
    assert answer(3)["points"] == first["points"] != answer(4)["points"]
    assert [point["baseline"] for point in first["points"]] == ["Random", "SJF", "Packer", "Tetris"]
    assert first["points"][0]["arrival_rate"] == pytest.approx(1)
    assert (first["points"][0]["mean_slowdown_high"], first["figure"]) == (None, None)


@pytest.mark.parametrize(
    ("loads", "message"),
    [("190", "from 1 % to 184.5 %"), ("0.7", "0.7 % is out of range"), ("nan", "out of range"), ("70,", "commas")],
)
def test_bad_loads_are_refused(cli, loads, message):
    assert message in cli("gym", "bench", "--loads", loads, expect=2).stderr
