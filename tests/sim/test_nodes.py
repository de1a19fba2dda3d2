"""Replicas on nodes. A pod requests one core, is Pending for 1 s once bound, Ready after 10 s, and takes 2 s to go."""

import math
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capsim.control.registry import REACTIVE
from capsim.errors import CapsimError
from capsim.scheduling import Bind, Delete, GenericScheduler, Scheduler, ScheduleResult, State
from capsim.scheduling.profiles import MaintScheduler
from capsim.sim.backend import score
from capsim.sim.deployment import Deployment
from capsim.sim.engine import Streams, fire_next
from capsim.sim.nodes import Nodes
from tests.experiment.arms import run_of
from tests.sim.runs import pinned, prepare, simulate, steady, steps, with_floor, world_of

ROUTINGS = ["random", "round-robin", "least-request", "shared-queue", "sticky"]


def nodes(**cores):
    return [{"name": name, "cpu": cpu} for name, cpu in cores.items()]


def window(node, start, duration=None, notice=None):
    seconds = {"start": start, "duration": duration, "notice": notice}
    return {"node": node} | {key: f"{value}s" for key, value in seconds.items() if value is not None}


def evictions(run):
    return {row.elapsed_s: row.evictions for row in run.rows if row.evictions}


def node_of(pod, run):
    return run.outcome.pod_nodes.get(pod.name)


def replicas_by_node(deployment):
    return Counter(deployment.nodes(100).get(pod.name) for pod in deployment.timings(100) if pod.deleted is None)


def scaled(plan, replicas, *changes):
    """The Deployment at 100 s, with no HPA: each change is a time and a number of replicas."""
    streams = Streams(1)
    world = world_of(plan, streams)
    nodes = Nodes(plan.scenario, epoch=0)
    deployment = Deployment(plan.scenario.service, world, streams, nodes, longest_window=60)
    deployment.open(replicas)
    nodes.open()
    for time, wanted in (*changes, (100, changes[-1][1])):
        while min(deployment.due, nodes.due) < time:
            fire_next([deployment, nodes])
        world.advance(time)
        deployment.scale(wanted, time)
    return deployment


def test_one_node_with_room_for_all_changes_no_number():
    load = steps((10, 60), (100, 120), (10, 400))
    with_node, without = (simulate(prepare(load, **more), "predictive") for more in ({"nodes": nodes(a=12)}, {}))
    assert with_node.rows == without.rows


@pytest.mark.parametrize(
    ("node", "workload", "fit"),
    [
        ({"cpu": 3.9}, {}, 3),
        ({"cpu": "300m"}, {"cpu_request": "100m"}, 3),
        ({"cpu": 3}, {"sidecars": [{"name": "proxy", "cpu_request": "500m"}]}, 2),
        ({"cpu": 1, "pods": 4}, {"cpu_request": None}, 4),
    ],
    ids=["whole pods", "no rounding", "a sidecar counts", "no request"],
)
def test_pods_that_fit_nowhere_stay_pending_and_cost_as_any_other(node, workload, fit):
    run = simulate(prepare(steady(1, 60), hpa=pinned(5), nodes=[{"name": "a", **node}], workload=workload))
    assert {(row.ready_replicas, row.pending_replicas) for row in run.rows} == {(fit, 5 - fit)}
    assert run.total("replica_seconds") == 5 * 60
    assert sum(pod.seconds_without_node(0, 60) for pod in run.outcome.pods) == (5 - fit) * 60


def test_a_pod_is_pending_until_its_container_starts_with_or_without_nodes():
    plan = prepare(steady(1, 100), workload={"startup": "30s"}, cluster={"container_start": "20s"})
    run = with_floor(plan, lambda _: 5)
    assert run.total("pending_replicas") == 3 * 20 / 5
    assert [row.pending_replicas for row in run.rows] == [
        sum(pod.is_pending(row.elapsed_s) for pod in run.outcome.pods) for row in run.rows
    ]


def test_the_hpa_counts_pending_pods_as_idle_and_so_stops_short_of_its_maximum():
    """Two saturated pods against a target of 60 % ask for 4. Over those 4 they are at 50 %, which asks for no more."""
    run = simulate(prepare(steady(100, 300), nodes=nodes(a=2), cluster={"initial_replicas": 2}))
    last = run.rows[-1]
    assert (last.desired_replicas, last.ready_replicas, last.pending_replicas) == (4, 2, 2)
    assert last.reason == "waiting for metrics of new pods"


def test_a_drain_evicts_on_the_second_and_the_replicaset_replaces_at_once():
    run = simulate(prepare(steady(10, 100), hpa=pinned(4), nodes=nodes(a=4, b=4), maintenance=[window("a", 42)]))
    evicted, replacements = [pod for pod in run.outcome.pods if pod.evicted], run.outcome.pods[4:]
    assert [(node_of(pod, run), pod.deleted, pod.gone) for pod in evicted] == [("a", 42, 44)] * 2
    assert [(node_of(pod, run), pod.created, pod.bound, pod.ready) for pod in replacements] == [("b", 42, 42, 52)] * 2
    assert evictions(run) == {45: 2}
    assert [run.at(time).ready_replicas for time in (40, 45, 50, 55)] == [4, 2, 2, 4]
    assert (run.total("errors"), run.total("replica_seconds")) == (0, 4 * 100 + 2 * 2)


@pytest.mark.parametrize("routing", ROUTINGS)
def test_with_the_only_node_away_every_request_fails_until_its_pods_are_back(routing):
    away = {"nodes": nodes(a=2), "maintenance": [window("a", 20, duration=33)], "workload": {"routing": routing}}
    run = simulate(prepare(steady(10, 100), hpa=pinned(2), **away))
    assert [(pod.created, pod.bound, pod.ready) for pod in run.outcome.pods[2:]] == [(20, 53, 63)] * 2
    assert run.total("errors") == pytest.approx(10 * (33 + 10), abs=1)
    assert [run.at(time).pending_replicas for time in (15, 20, 50, 55)] == [0, 2, 2, 0]


def test_a_search_without_rows_sees_the_same_drain():
    plan = prepare(steady(10, 100), hpa=pinned(2), nodes=nodes(a=2), maintenance=[window("a", 20, duration=33)])
    assert list(score(run_of(plan, REACTIVE, 1))[:3]) == pytest.approx([1000, 10 * (33 + 10), 2 * 100 + 2 * 2], abs=1)


def test_windows_that_touch_keep_the_node_closed():
    windows = [window("a", 30, duration=20), window("a", 10, duration=20)]
    run = simulate(prepare(steady(1, 80), hpa=pinned(1), nodes=nodes(a=1), maintenance=windows))
    assert (evictions(run), run.outcome.pods[-1].bound) == ({10: 1}, 50)


def test_a_terminating_pod_holds_its_room_until_it_is_gone():
    plan = prepare(steady(1, 100), nodes=nodes(a=2), workload={"shutdown": "20s"})
    assert [(pod.created, pod.bound) for pod in scaled(plan, 2, (10, 1), (15, 2)).timings(100)[2:]] == [(15, 30)]


def test_a_scale_down_takes_pods_with_no_node_and_then_those_on_the_most_crowded():
    plan = prepare(steady(1, 100), nodes=nodes(a=3, b=1), scheduler="bin-pack")
    assert replicas_by_node(scaled(plan, 6, (10, 4))) == {"a": 3, "b": 1}
    assert replicas_by_node(scaled(plan, 6, (10, 2))) == {"a": 1, "b": 1}


@pytest.mark.parametrize(("scheduler", "shares"), [("kube", [2, 2, 2]), ("bin-pack", [6])])
def test_the_scheduler_decides_how_many_pods_share_a_node(scheduler, shares):
    plan = prepare(steady(1, 5), hpa=pinned(6), nodes=[{"name": "n", "count": 3, "cpu": 8}], scheduler=scheduler)
    assert list(Counter(simulate(plan).outcome.pod_nodes.values()).values()) == shares


@pytest.mark.parametrize(
    ("scheduler", "notice", "evicted"),
    [("kube", None, 3), ("maint", None, 0), ("maint", 100, 1), ("maint", 10, 3)],
    ids=["kube ignores it", "known before any pod", "known before the scale-up", "known too late"],
)
@pytest.mark.parametrize("epoch", [0, 1.9e9])
def test_maint_spares_only_the_pods_placed_after_the_announcement(scheduler, notice, evicted, epoch):
    """Two pods, one a node, grow to six within half a minute."""
    windows = [window("a", 100, notice=notice)]
    plan = prepare(steady(1, 110), nodes=nodes(a=6, b=6), scheduler=scheduler, maintenance=windows)
    run = with_floor(replace(plan, curve=replace(plan.curve, epoch=epoch)), lambda _: 6)
    assert run.total("evictions") == evicted


def test_maint_leaves_pods_pending_beside_a_node_with_room_until_its_maintenance_is_over():
    windows = [window("a", 40, duration=20)]
    run = simulate(prepare(steady(1, 80), hpa=pinned(3), nodes=nodes(a=2, b=2), scheduler="maint", maintenance=windows))
    assert (run.at(35).pending_replicas, run.total("evictions")) == (1, 0)
    assert (node_of(run.outcome.pods[2], run), run.outcome.pods[2].bound) == ("a", 60)


class Evacuating(MaintScheduler):
    """Also deletes, 50 s into the run, whatever is on node a."""

    def schedule(self, clock, queue, nodes, node_infos):
        doomed = [pod for info in node_infos.infos if info.name == "a" and clock >= 50 for pod in info.pods]
        deletions = [Delete(pod.namespace, pod.name) for pod in doomed if pod.status.state is State.RUNNING]
        return [*deletions, *super().schedule(clock, queue, nodes, node_infos)]

    def idle_until(self, clock):
        return 50 if clock < 50 else math.inf


class Overfilling(Scheduler):
    def schedule(self, clock, queue, nodes, node_infos):
        return [Bind(queue.pop(), ScheduleResult("a")) for _ in range(len(queue))]


class Heedless(GenericScheduler):
    """It has no predicates."""


class Broken(Scheduler):
    def schedule(self, clock, queue, nodes, node_infos):
        raise KeyError("zone")


def test_a_pod_that_a_users_scheduler_deletes_is_evicted_and_replaced():
    windows = [window("a", 90, notice=90)]
    own = f"{__name__}:Evacuating"
    run = simulate(prepare(steady(1, 100), hpa=pinned(2), nodes=nodes(a=2, b=2), scheduler=own, maintenance=windows))
    assert evictions(run) == {50: 1}
    assert [(pod.created, pod.bound, node_of(pod, run)) for pod in run.outcome.pods[2:]] == [(50, 51, "b")]


@pytest.mark.parametrize(
    ("name", "cores", "message"),
    [
        ("Overfilling", 1, "bound echo-2 to a full node, a"),
        ("Heedless", 4, "bound echo-3 to a, which is cordoned"),
        ("Broken", 4, r"Broken raised KeyError.*test_nodes\.py"),
    ],
)
def test_a_faulty_scheduler_stops_the_run_and_is_named(name, cores, message):
    faulty = {"nodes": nodes(a=cores), "scheduler": f"{__name__}:{name}", "maintenance": [window("a", 10)]}
    with pytest.raises(CapsimError, match=message):
        simulate(prepare(steady(1, 20), hpa=pinned(2), **faulty))


@pytest.mark.slow
@settings(max_examples=25, deadline=None)
@given(
    cores=st.lists(st.integers(1, 4), min_size=3, max_size=3),
    spans=st.lists(st.tuples(st.integers(0, 200), st.integers(1, 80)), min_size=1, max_size=3),
    scheduler=st.sampled_from(["kube", "bin-pack", "maint", "classic"]),
    shutdown=st.sampled_from(["0s", "2s", "25s"]),
    routing=st.sampled_from(ROUTINGS),
)
def test_no_node_is_overfilled_or_used_in_its_window_and_all_adds_up(cores, spans, scheduler, shutdown, routing):
    room, away = dict(zip("abc", cores, strict=True)), dict(zip("abc", spans, strict=False))
    plan = prepare(
        steps((20, 20), (100, 80), (5, 50), (60, 50)),
        workload={"shutdown": shutdown, "routing": routing},
        cluster={"hpa_downscale_stabilization": "0s"},
        nodes=nodes(**room),
        scheduler=scheduler,
        maintenance=[window(node, start, length, notice=40) for node, (start, length) in away.items()],
    )
    run = simulate(plan)
    placed = [pod for pod in run.outcome.pods if pod.bound is not None]
    for pod in placed:
        node = node_of(pod, run)
        neighbours = [one for one in placed if node_of(one, run) == node and one.bound <= pod.bound]
        assert sum(one.gone is None or one.gone > pod.bound for one in neighbours) <= room[node]
        start, length = away.get(node, (math.inf, 0))
        if pod.bound < start + length and start <= 200:
            assert pod.bound < start >= pod.deleted
        assert pod.evicted == (start if pod.deleted == start else None)
    assert run.total("evictions") == sum(pod.evicted is not None for pod in placed)
    assert run.total("requests") == pytest.approx(plan.curve.total_requests, abs=1)
