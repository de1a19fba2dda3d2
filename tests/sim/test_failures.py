"""Whatever becomes of the predictor or the scaler, the service does as well as with its HPA alone."""

from statistics import fmean

import pytest

from capsim.control.agent import Controls
from capsim.control.policy import Decision
from capsim.control.registry import mode_named
from capsim.scenario.arms import Arm
from capsim.sim.backend import ScalingSimulation
from tests.experiment.arms import run_of
from tests.sim.runs import prepare, simulate, steps

QUIET, SPIKE = 10, 120
BUMP = ((QUIET, 60), (30, 60))
"""The policy scales up at 60 s, and down at 120 s."""
MOMENTS = range(55, 200, 10)


def scaler_is_killed(policy, observation):
    return None


def predictor_is_killed(policy, observation):
    return Decision(None, "no fresh prediction")


def rate_reads_zero(policy, observation):
    return policy.decide(observation._replace(rates=dict.fromkeys(observation.rates, 0), cpu_per_request=None))


def bump_then_spike(at, **sections):
    levels, left = [], at
    for rate, seconds in (*BUMP, (QUIET, at)):
        levels.append((rate, min(seconds, left)))
        left -= levels[-1][1]
    return prepare(steps(*(level for level in levels if level[1]), (SPIKE, 180)), **sections)


def misses(rows, since):
    later = [row for row in rows if row.elapsed_s > since]
    return sum(row.slo_misses for row in later) / sum(row.requests for row in later)


def with_failure(plan, name, failure, moment, seed):
    policy = plan.scenario.policy(name, Arm(mode_named(name), plan.scenario, plan.curve).briefing(seed))
    simulation = ScalingSimulation(run_of(plan, mode_named(name), seed), Controls.of(policy))
    observation, rows = simulation.step()
    while observation:
        decision = policy.decide(observation) if observation.time < moment else failure(policy, observation)
        observation, more = simulation.step(decision)
        rows += more
    return rows


def extra_misses(name, failure, wait, repeats=1, **sections):
    """For each moment, the miss ratio in a spike `wait` seconds after the failure, less that of the HPA alone."""
    for moment in MOMENTS:
        plan = bump_then_spike(at := moment + wait, **sections)
        for seed in range(moment, moment + repeats):
            failed, alone = with_failure(plan, name, failure, moment, seed), simulate(plan, seed=seed).rows
            yield misses(failed, at) - misses(alone, at)


FAILURES = pytest.mark.parametrize("failure", [scaler_is_killed, predictor_is_killed, rate_reads_zero])


@FAILURES
@pytest.mark.parametrize(("name", "wait"), [("adaptive", 0), ("adaptive", 60), ("predictive", 0)])
@pytest.mark.slow
def test_no_moment_of_failure_costs_two_points_in_a_twelvefold_spike(name, failure, wait):
    # When the kubelet happens to sample a pod moves one run by 7 points either way, so here it samples every second.
    cluster = {"kubelet_sample_min": "1s", "kubelet_sample_max": "1s"}
    assert max(extra_misses(name, failure, wait, cluster=cluster)) <= 0.02


@FAILURES
@pytest.mark.parametrize(("scrape", "startup", "repeats"), [("5s", "10s", 5), ("30s", "60s", 1)])
@pytest.mark.slow
def test_nor_does_a_spike_that_comes_as_the_held_floor_lapses(failure, scrape, startup, repeats):
    """Whether the last spare pod goes a tick before the spike or after it is luck, with capsim or without."""
    sections = {"cluster": {"scrape_interval": scrape}, "workload": {"startup": startup}}
    assert fmean(extra_misses("adaptive", failure, 300, repeats, **sections)) <= 0.02
