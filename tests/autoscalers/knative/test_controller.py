from itertools import pairwise

import pytest

from capsim.autoscalers import Signal
from capsim.errors import InputError
from capsim.scenario.changes import change_scenario
from tests.sim.runs import prepare, simulate, steady, steps, with_floor

ON_RATE = {"metric": "rps", "target": 10, "target-utilization-percentage": 100, "min-scale": 1, "max-scale": 30}


def test_a_step_panics_within_seconds_and_the_pods_stay_for_a_window():
    run = simulate(prepare(steps((15, 100), (95, 100), (15, 200)), knative=ON_RATE))
    assert [run.at(now).desired_replicas for now in (95, 110, 195, 400)] == [2, 10, 10, 2]
    assert run.at(110).reason == "in panic: follows the panic window"
    assert run.at(400).reason == "follows the stable window"
    assert run.at(230).desired_replicas == 6  # half of the window at 95 req/s, and half at 15


def test_concurrency_settles_by_littles_law():
    """20 req/s that each stay 0.5 s are 10 in flight, which is 5 pods at 70 % of 3."""
    plan = prepare(
        steady(20, 200),
        knative={"target": 3, "min-scale": 1, "max-scale": 30},
        workload={"service_time": "1ms", "wait_time": "499ms", "concurrency": 50},
        cluster={"initial_replicas": 1},
    )
    assert simulate(plan).at(200).ready_replicas == 5


def test_it_keeps_within_a_policys_floor_and_its_maximum():
    run = with_floor(prepare(steps((5, 100), (500, 30)), knative=ON_RATE), lambda _: 4)
    assert (run.at(95).desired_replicas, run.at(95).reason) == (4, "held at the floor")
    assert (run.at(130).desired_replicas, run.at(130).reason) == (30, "at maximum")


@pytest.mark.parametrize(
    ("knative", "message"),
    [
        ({"min-scale": 1, "class": "hpa.autoscaling.knative.dev"}, "State an hpa in its place"),
        ({"min-scale": 5, "max-scale": 3}, r"min-scale \(5\) is above max-scale \(3\)"),
        ({"minScale": 1}, "Did you mean 'min-scale'"),
        ({"window": "5s"}, "knative.window: should be greater than or equal to 6"),
    ],
)
def test_what_cannot_run_is_refused(knative, message):
    with pytest.raises(InputError, match=message):
        prepare(steady(5, 10), knative=knative)


def test_a_maximum_of_zero_is_no_bound():
    assert simulate(prepare(steady(1495, 5), knative=ON_RATE | {"max-scale": 0})).at(5).ready_replicas == 150


@pytest.mark.parametrize("metric", ["rps", "concurrency"])
def test_each_step_of_the_target_runs_a_few_percent_fewer_pods(metric):
    scenario = prepare(steady(5, 10), knative={"metric": metric, "target": 1.5, "min-scale": 1}).scenario
    target, *others = scenario.service.new_autoscaler().search_family(100)
    tried = (change_scenario(scenario, {"knative.target": value}) for value in target.values)
    pods = [one.service.new_autoscaler().replicas_at(100) for one in tried]
    assert all(1 <= more / fewer < 1.035 for more, fewer in pairwise(pods[1:]))
    for axis in others:
        tried = [change_scenario(scenario, {f"knative.{axis.key}": value}).knative for value in axis.values]
        assert [one.as_data() == scenario.knative.as_data() for one in tried].index(True) == axis.own


def test_it_switches_to_its_other_metric():
    scenario = prepare(steady(5, 10), knative={"min-scale": 1}).scenario
    (switch,) = scenario.service.new_autoscaler().switches(None)
    switched = change_scenario(scenario, switch.settings).service.new_autoscaler()
    assert (switch.signal, switched.replicas_at(120)) == (Signal.RATE, pytest.approx(120 * 0.05 / 0.6, rel=0.01))
