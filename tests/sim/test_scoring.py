"""A search gets exactly the numbers that a run's summary has."""

from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capsim.control.registry import mode_named
from capsim.experiment.recording import summarise
from capsim.kube.workload import Routing
from capsim.records.cost import PodTiming, replica_seconds_of
from capsim.sim.backend import SimRun, score
from tests.experiment.arms import run_of
from tests.sim.test_watching import METRICS, restless


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(
    routing=st.sampled_from(get_args(Routing)),
    metric=st.sampled_from(list(METRICS)),
    nodes=st.booleans(),
    mode=st.sampled_from(["reactive", "predictive", "adaptive", "oracle"]),
    seed=st.integers(0, 1000),
)
def test_a_score_is_the_sum_of_the_rows_as_the_csv_has_them(routing, metric, nodes, mode, seed):
    run = run_of(restless(routing, seed, metric, nodes), mode_named(mode), seed)
    rows = list(SimRun(run).rows())
    cost = round(sum(round(row.replica_seconds, 3) for row in rows), 3)
    assert score(run)[:3] == (sum(row.requests for row in rows), sum(row.slo_misses for row in rows), cost)


def test_a_score_is_part_of_the_summary():
    run = run_of(restless("random", 1), mode_named("adaptive"), 1)
    summary, _ = summarise(run)
    assert score(run)[:4] == (summary.requests, summary.slo_misses, summary.replica_seconds, summary.pod_starts)


@pytest.mark.parametrize(
    ("lives", "duration", "seconds"),
    [([], 7, 0), ([(-3, None)], 12.5, 12.5), ([(1, 11.25), (4, 4), (10, 99)], 20, 20.25), ([(-9, -1), (5, 10)], 10, 5)],
)
def test_a_pod_costs_from_its_creation_until_it_is_gone(lives, duration, seconds):
    cost = replica_seconds_of([PodTiming("web", created, gone=gone) for created, gone in lives], duration)
    assert cost == seconds
