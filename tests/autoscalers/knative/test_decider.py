"""The numbers are those that Knative's own tests of its autoscaler and buckets expect."""

import pytest

from capsim.autoscalers.knative.buckets import Buckets
from capsim.autoscalers.knative.decider import Decider, excess_burst_capacity
from capsim.autoscalers.knative.spec import KnativeSpec


def spec_of(target, **annotations):
    rates = {"max-scale-up-rate": 10, "max-scale-down-rate": 10, "target-utilization-percentage": 75}
    given = {key.replace("_", "-"): value for key, value in annotations.items()}
    return KnativeSpec.parse({"target": target / 0.75, **rates, **given}, "The test")


@pytest.mark.parametrize(
    ("target", "annotations", "steps"),
    [
        (10, {}, [(0, 8, 100, 100, 10), (0, 8, 50, 50, 5)]),
        (10, {}, [(0, 1, 1000, 1001, 10), (0, 10, 1000, 1001, 100)]),
        (10, {}, [(0, 100, 1, 1, 10), (0, 10, 1, 1, 1)]),
        (1, {"max_scale_up_rate": 1.1}, [(0, 2, 3, 3.1, 3)]),
        (10, {"max_scale_down_rate": 1.1}, [(0, 100, 1, 1, 90)]),
        (10, {"target_burst_capacity": 84}, [(0, 1, 50, 100, 10)]),
        (10, {}, [(0, 1, 100, 100, 10), (0, 10, 100, 1000, 100), (30, 10, 1, 1, 100), (61, 10, 1, 1, 1)]),
        (1, {}, [(0, 10, 11, 25, 25), (30, 40, 30, 41, 41), (62, 55, 50, 56, 50)]),
        (
            10,
            {"scale_down_delay": "300s", "panic_threshold_percentage": 1000},
            [(2, 0, 40, 40, 4), (300, 0, 0, 0, 4), (302, 0, 0, 0, 0)],
        ),
        (10, {"activation_scale": 3}, [(0, 1, 0, 0, 0), (2, 1, 1, 1, 3)]),
    ],
)
def test_each_step_of_time_ready_stable_and_panic_wants_these_pods(target, annotations, steps):
    decider = Decider(spec_of(target, **annotations))
    assert [decider.decide(*step[:4]).replicas for step in steps] == [step[4] for step in steps]


@pytest.mark.parametrize(("burst", "excess"), [(84, -171), (0, 0), (-1, -1)])
def test_the_excess_burst_capacity(burst, excess):
    assert excess_burst_capacity(spec_of(10, target_burst_capacity=burst), ready=1, panic=100) == excess


def test_it_keeps_the_pods_that_it_finds_for_a_window():
    decider = Decider(spec_of(10))
    decider.take_over(0, ready=5)
    assert decider.decide(60, 5, 1, 1) == (5, "in panic: does not scale down")
    assert decider.decide(62, 5, 1, 1) == (1, "follows the stable window")


def test_buckets_leave_out_the_silence_at_their_end_and_count_a_gap_as_zero():
    buckets = Buckets(5)
    for second in range(5):
        buckets.record(second, second + 1)
    assert [buckets.mean(second) for second in (4, 6, 10)] == [3, 4, 0]
    buckets.record(6, 91)
    assert buckets.mean(6) == 20.6
    buckets.record(20, 7)
    assert buckets.mean(20) == 7


def test_weighted_buckets_favour_the_newest():
    buckets = Buckets(60, is_weighted=True)  # the least weight of the newest, 0.2, applies
    buckets.record(0, 100)
    buckets.record(1, 10)
    assert buckets.mean(1) == pytest.approx(0.2 * 10 + 0.2 * 0.8 * 100)


@pytest.mark.parametrize(
    ("annotations", "aim"),
    [
        ({}, 70),
        ({"metric": "rps", "container-concurrency": 10}, 140),
        ({"container-concurrency": 10}, 7),
        ({"container-concurrency": 10, "target": 50}, 7),
        ({"container-concurrency": 10, "target": 5, "target-utilization-percentage": 100}, 5),
    ],
)
def test_what_a_pod_is_held_to(annotations, aim):
    assert KnativeSpec.parse(annotations, "The test").aim == aim
