import json
from itertools import pairwise

import pytest

from capsim.autoscalers import Signal
from capsim.inputs.layers import Layers
from capsim.sim.backend import prepare_arm
from tests.sim.runs import prepare, simulate, steady, steps


class Traffic:
    """Requests at `rps` in each of `spans`, that stay for a second. A pod is Ready `startup` after the first."""

    def __init__(self, spans, rps=1, startup=0):
        self.spans, self.rps, self.startup, self.now, self.replicas = spans, rps, startup, 0, 0

    def counted(self, signal):
        begun = [min(self.now, end) - start for start, end in self.spans if start <= self.now]
        return self.rps * sum(begun) + len(begun) * (signal is Signal.RATE)

    def ready_pods(self):
        return self.replicas if self.now >= self.spans[0][0] + self.startup else 0


def ticks(traffic, until, replicas=0, floor=None, **knative):
    """By time: the replicas, the reason and whether the activator is in the path."""
    kpa, seen = prepare(steady(1, 10), knative=knative).scenario.service.new_autoscaler(), {}
    traffic.replicas, starts = replicas, [start for start, _ in traffic.spans]
    for traffic.now in sorted({*range(0, until + 1, 2), *starts}):
        if traffic.now % 2 == 0 or not traffic.replicas:
            least = floor(traffic.now) if floor else kpa.spec.min_replicas
            traffic.replicas, reason = kpa.reconcile(traffic.now, traffic.replicas, least, traffic)
            seen[traffic.now] = traffic.replicas, reason, kpa.is_activator_in_path
    return seen


def changes(seen):
    counts = [(now, one[0]) for now, one in seen.items()]
    return dict([counts[0], *(new for old, new in pairwise(counts) if new[1] != old[1])])


@pytest.mark.parametrize(
    ("knative", "gone"),
    [
        ({}, 160),
        ({"target-burst-capacity": 0}, 190),
        ({"target-burst-capacity": 0, "scale-to-zero-grace-period": "10s"}, 170),
        ({"target-burst-capacity": -1}, 160),
        ({"scale-to-zero-pod-retention-period": "2m"}, 280),
        ({"target-burst-capacity": 0, "scale-to-zero-pod-retention-period": "20s"}, 190),
        ({"window": "20s"}, 120),
        ({"scale-down-delay": "40s"}, 198),
    ],
)
def test_the_last_pod_goes_after_the_window_and_the_longer_of_retention_and_grace(knative, gone):
    seen = ticks(Traffic([(10.5, 100)]), 300, **knative)
    assert changes(seen) == {0: 0, 10.5: 1, gone: 0}
    assert (seen[10][1], seen[10.5][1]) == ("at zero: no request", "activated by a request")


@pytest.mark.parametrize("ready", [40, 100])
def test_a_pod_that_starts_slowly_is_kept_for_a_window_from_when_it_is_ready(ready):
    seen = ticks(Traffic([(10.5, 12)], startup=ready - 10.5), 300, metric="rps")
    assert changes(seen) == {0: 0, 10.5: 1, ready + 60: 0}


@pytest.mark.parametrize("start", [0, 100, 100.01, 101.2, 101.99])
def test_neither_the_silence_nor_the_early_tick_dilutes_the_window(start):
    """Of the seconds in the window, only the first can be partly idle."""
    seen = ticks(Traffic([(start, 400)], rps=70), 300, target=10, **{"panic-threshold-percentage": 1000})
    assert all(replicas == 10 for now, (replicas, *_) in seen.items() if now > start + 12)
    assert max(replicas for replicas, *_ in seen.values()) == 10


@pytest.mark.parametrize(("knative", "pods"), [({"activation-scale": 4}, 4), ({"container-concurrency": 1}, 2)])
def test_the_first_request_counts_as_one_in_flight(knative, pods):
    assert ticks(Traffic([(10.5, 11)]), 12, **knative)[10.5][0] == pods


@pytest.mark.parametrize(("pods", "in_flight", "is_in_path"), [(2, 1, True), (3, 89, False), (3, 90, True)])
def test_the_activator_leaves_the_path_when_the_pods_have_the_burst_capacity_to_spare(pods, in_flight, is_in_path):
    """3 pods of 100, less 211, leave 89."""
    assert ticks(Traffic([(0, 99)], in_flight), 20, pods, **{"min-scale": pods})[20][2] == is_in_path


@pytest.mark.parametrize(("least", "burst", "slots"), [(1, 0, None), (0, 0, 5), (1, -1, 5), (1, 211, 5)])
def test_there_is_no_activator_only_if_it_can_never_be_in_the_path(least, burst, slots):
    knative = {"min-scale": least, "target-burst-capacity": burst, "container-concurrency": 5}
    assert prepare(steady(1, 10), knative=knative).scenario.service.new_autoscaler().activator_slots == slots


def test_a_policys_floor_wakes_it_and_lets_it_go():
    """With 3 pods the activator has left the path, so the last one waits for the grace period."""
    traffic = Traffic([(999, 999)], startup=-999)
    assert changes(ticks(traffic, 300, floor=lambda now: 3 * (20 <= now < 200))) == {
        0: 0,
        20: 3,
        200: 1,
        232: 0,
        999: 1,
    }


@pytest.mark.parametrize("metric", ["concurrency", "rps"])
def test_requests_are_held_through_each_cold_start_and_none_is_lost(metric):
    load = steps((0, 20), (5, 60), (0, 200), (5, 60), (0, 10))
    knative = {"metric": metric, "max-scale": 5}
    run = simulate(prepare(load, knative=knative, workload={"timeout": "60s", "startup": "8s"}))
    assert [run.at(now).desired_replicas for now in (15, 25, 135, 150, 275, 285)] == [0, 1, 1, 0, 0, 1]
    assert (run.total("requests"), run.total("errors")) == (pytest.approx(600, abs=2), 0)
    # Each time, 8.5 s of requests pile up, and are worked off at 20 - 5 a second until one waits under 200 ms.
    assert run.total("slo_misses") == pytest.approx(2 * (8.5 - 0.2) * 5 * 20 / 15, abs=4)


def test_a_held_request_fails_when_its_client_gives_up():
    run = simulate(prepare(steps((0, 20), (2, 60)), knative={"max-scale": 5}, workload={"startup": "20s"}))
    assert run.total("errors") == pytest.approx(2 * (20.5 - 5), abs=2)


@pytest.mark.parametrize(("burst", "refused"), [(0, 1), (-1, 0)])
def test_a_pod_queues_ten_times_its_limit_and_the_activator_holds_the_rest(tmp_path, burst, refused):
    """For 10 s, 10 a second more than the pod serves."""
    knative = {"container-concurrency": 1, "min-scale": 1, "max-scale": 1, "target-burst-capacity": burst}
    data = {"load": steps((1, 10), (30, 10), (1, 20)), "knative": knative, "workload": {"timeout": "60s"}}
    (source := tmp_path / "own.yaml").write_text(json.dumps(data))
    run = simulate(prepare_arm(Layers().load(source, "reactive").arms[0]))
    assert run.total("errors") == pytest.approx(refused * (100 - 11), abs=2)
