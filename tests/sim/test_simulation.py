"""The HPA, the scaler and the policy at work on simulated pods."""

import pytest

from capsim.autoscalers.hpa.proposal import Reason
from capsim.control.registry import mode_named
from capsim.sim.backend import SimRun
from tests.experiment.arms import run_of
from tests.sim.runs import prepare, simulate, steady, steps, with_floor

EVEN_SPLIT = {"routing": "round-robin"}


def rate_metric(kind, **target):
    return {"type": kind, kind.lower(): {"metric": {"name": "http_requests_per_second"}, "target": target}}


def cpu_metric(container=None, **target):
    if container is None:
        return {"type": "Resource", "resource": {"name": "cpu", "target": target}}
    return {"type": "ContainerResource", "containerResource": {"name": "cpu", "container": container, "target": target}}


def settled(metrics, **workload):
    """The last row after coming down from 30 pods, at 90 req/s of 50 ms: 4.5 cores."""
    hpa = {"minReplicas": 1, "maxReplicas": 30, "metrics": metrics}
    cluster = {"initial_replicas": 30}
    return simulate(prepare(steady(90, 900), workload=EVEN_SPLIT | workload, hpa=hpa, cluster=cluster)).rows[-1]


def floor_raised_at_100(seed, **cluster):
    run = with_floor(prepare(steady(1, 150), cluster=cluster), lambda time: 6 if time >= 100 else 2, seed)
    return run.outcome.pods[-1].created - 100


@pytest.mark.parametrize(
    ("metrics", "replicas"),
    [
        pytest.param([cpu_metric(type="Utilization", averageUtilization=60)], 8, id="CPU utilisation"),
        pytest.param([cpu_metric(type="AverageValue", averageValue="400m")], 12, id="CPU a pod"),
        pytest.param([rate_metric("Pods", type="AverageValue", averageValue=7)], 13, id="each pod's rate"),
        pytest.param([rate_metric("External", type="AverageValue", averageValue=11)], 9, id="the total rate"),
        pytest.param([rate_metric("Object", type="Value", value=90)], 30, id="a total on its target"),
        pytest.param(
            [
                cpu_metric(type="Utilization", averageUtilization=60),
                rate_metric("Pods", type="AverageValue", averageValue=7),
            ],
            13,
            id="the highest of two",
        ),
    ],
)
def test_the_hpa_settles_at_the_load_over_its_target_rounded_up(metrics, replicas):
    assert settled(metrics).ready_replicas == replicas


def test_a_sidecars_request_dilutes_utilisation_unless_the_metric_names_a_container():
    sidecars, target = [{"name": "proxy", "cpu_request": "500m"}], {"type": "Utilization", "averageUtilization": 45}
    assert settled([cpu_metric(**target)], sidecars=sidecars).ready_replicas == 7
    assert settled([cpu_metric("echo", **target | {"averageUtilization": 47})], sidecars=sidecars).ready_replicas == 10


def test_rows_show_the_utilisation_that_the_hpa_sees():
    target = [cpu_metric(type="Utilization", averageUtilization=45)]
    alone = settled(target, cpu_request=1, sidecars=[])
    beside = settled(target, cpu_request=1, sidecars=[{"name": "proxy", "cpu_request": 1, "idle_cpu": 0.1}])
    work = alone.cpu_utilization * alone.ready_replicas
    assert beside.cpu_utilization == pytest.approx((work / beside.ready_replicas + 0.1) / 2, rel=0.02)


def test_without_a_cpu_request_the_hpa_does_nothing_and_says_why():
    row = settled([cpu_metric(type="Utilization", averageUtilization=60)], cpu_request=None)
    assert (row.ready_replicas, row.reason, row.cpu_utilization) == (30, Reason.NO_REQUEST, None)


def test_a_rate_metric_sees_an_overload_that_cpu_cannot():
    # Saturated pods read 100 %, so CPU asks for ceil(2 × 100 / 60) = 4. The rate asks for all 10, given time.
    def desired(metric):
        hpa = {"minReplicas": 2, "maxReplicas": 30, "metrics": [metric]}
        plan = prepare(steps((10, 30), (118, 200)), workload=EVEN_SPLIT | {"startup": "10m"}, hpa=hpa)
        return simulate(plan).rows[-1].desired_replicas

    assert desired(cpu_metric(type="Utilization", averageUtilization=60)) == 4
    assert desired(rate_metric("Pods", type="AverageValue", averageValue=12)) in (9, 10)


def test_a_raised_floor_waits_for_the_hpas_tick():
    delays = [floor_raised_at_100(seed) for seed in range(30)]
    # Up to a second each for the policy's look and the scaler's poll, then anywhere in the HPA's 15 s.
    assert 0 < min(delays) < 4
    assert 13 < max(delays) < 17


def test_an_immediate_reconcile_does_not_wait():
    assert all(0 < floor_raised_at_100(seed, hpa_immediate_reconcile=True) < 2 for seed in range(30))


def test_pods_that_only_the_floor_wanted_go_without_the_hpas_window():
    run = with_floor(prepare(steady(1, 600)), lambda time: 8 if 50 <= time < 400 else 2)
    assert [run.at(time).desired_replicas for time in (45, 70, 455, 480)] == [2, 8, 8, 2]
    assert run.at(455).reason == Reason.AT_FLOOR


@pytest.mark.slow
def test_but_a_brief_floor_is_held_if_a_tick_finds_its_pods_without_metrics():
    def replicas_left(**cluster):
        plan = prepare(steady(1, 800), cluster=cluster)
        runs = [with_floor(plan, lambda time: 8 if 350 <= time < 400 else 2, seed) for seed in range(10)]
        assert {(run.at(600).floor_replicas, run.at(730).desired_replicas) for run in runs} == {(2, 2)}
        return {run.at(600).desired_replicas for run in runs}

    # Such pods count as busy. Ticks a second apart cannot miss them; ticks 15 s apart may.
    assert replicas_left(hpa_period="1s") == {8}
    assert replicas_left() == {2, 8}


def test_pods_that_load_wanted_stay_for_the_window():
    run = simulate(prepare(steps((90, 400), (1, 500)), workload=EVEN_SPLIT))
    assert (run.at(690).desired_replicas, run.at(690).reason) == (8, Reason.HELD_BY_WINDOW)
    assert run.at(780).desired_replicas == 2


def test_reactive_records_the_prediction_and_leaves_the_floor():
    plan = prepare(steady(115, 200), workload=EVEN_SPLIT)
    reactive, predictive = (simulate(plan, mode).rows[-1] for mode in ("reactive", "predictive"))
    assert (reactive.predicted_replicas, reactive.floor_replicas) == (8, 2)  # ceil(115 × 0.05 / 0.75)
    assert (predictive.predicted_replicas, predictive.floor_replicas) == (8, 8)


def test_a_run_closed_early_accounts_only_for_the_rows_it_gave():
    run = SimRun(run_of(prepare(steady(10, 600)), mode_named("predictive"), 1))
    rows = run.rows()
    taken = [next(rows) for _ in range(7)]
    rows.close()
    assert run.outcome().latencies.total == sum(row.requests for row in taken) == 350
