"""A pod requests one core, and is Ready 10 s after it is bound. A node holds two and boots in 60 s."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import capsim
from capsim.control.registry import REACTIVE, mode_named
from capsim.errors import CapsimWarning
from capsim.experiment.recording import summarise
from capsim.sim.backend import score
from tests.experiment.arms import run_of
from tests.sim.runs import pinned, prepare, simulate, steady, steps, with_floor

AUTOSCALERS = ["cluster-autoscaler", "karpenter"]
IDLE = {"minReplicas": 2, "maxReplicas": 20, "behavior": {"scaleDown": {"stabilizationWindowSeconds": 0}}}
LONGEST_DECISION = 12
"""A scan of cluster-autoscaler, and its wait for young pods."""


def pool(**changes):
    return [{"name": "general", "cpu": 2, "price": 0.36, "boot": "60s", "max": 20} | changes]


def raised(floor, seconds=300, **sections):
    """The floor goes up at 20 s, under next to no load."""
    plan = prepare(steady(1, seconds), hpa=IDLE, **{"node_pools": pool()} | sections)
    return with_floor(plan, lambda time: floor if time >= 20 else 2)


def waits(run):
    return sorted(pod.bound - pod.created for pod in run.outcome.pods if pod.created > 0)


@pytest.mark.parametrize("autoscaler", AUTOSCALERS)
def test_steady_pods_cost_the_nodes_that_hold_them(autoscaler):
    plan = prepare(steady(10, 100), hpa=pinned(5), node_pools=pool(), node_autoscaler=autoscaler)
    summary, _ = summarise(run_of(plan, REACTIVE, 1))
    assert (summary.peak_nodes, summary.node_seconds, summary.replica_seconds) == (3, 300, 500)
    assert summary.cost == pytest.approx(300 / 3600 * 0.36)
    assert summary.unscheduled_seconds == 0


def test_a_pod_less_that_frees_no_node_saves_nothing():
    costs = [score(run_of(prepare(steady(10, 100), hpa=pinned(n), node_pools=pool()), REACTIVE, 1)) for n in (4, 5, 6)]
    assert [one.cost for one in costs] == pytest.approx([0.02, 0.03, 0.03])


def test_daemonsets_and_memory_take_room():
    def nodes(workload, **changes):
        plan = prepare(steady(1, 10), hpa=pinned(6), workload=workload, node_pools=pool(cpu=4, **changes))
        return simulate(plan).rows[-1].ready_nodes

    assert nodes({}, daemonsets={"cpu": "1100m"}) == 3
    assert nodes({"memory_request": "3Gi"}, memory="4Gi") == 6
    assert nodes({}, pods=5, daemonsets={"pods": 3}) == 3


def test_without_pools_the_cost_is_that_of_the_requests():
    workload = {"cpu_request": 0.5, "memory_request": "2Gi"}
    plan = prepare(steady(1, 360), hpa=pinned(10), workload=workload, prices={"cpu": 0.04, "memory": 0.005})
    found = score(run_of(plan, REACTIVE, 1))
    assert (found.cost, found.node_seconds) == (pytest.approx(0.5 * 0.04 + 2 * 0.005), None)


@pytest.mark.parametrize("autoscaler", AUTOSCALERS)
def test_new_pods_wait_for_the_boot_and_the_node_is_paid_meanwhile(autoscaler):
    run = raised(4, node_autoscaler=autoscaler)
    assert len(waits(run)) == 2
    assert all(60 < wait <= 60 + LONGEST_DECISION for wait in waits(run))
    _, new = run.outcome.nodes
    assert new.ready - new.launched == pytest.approx(60)
    assert (run.at(60).ready_nodes, run.at(60).booting_nodes, run.at(60).pending_replicas) == (1, 1, 2)
    assert (run.at(300).ready_nodes, run.at(300).booting_nodes, run.at(300).ready_replicas) == (2, 0, 4)


@pytest.mark.parametrize("autoscaler", AUTOSCALERS)
def test_pods_within_the_headroom_skip_the_wait_and_the_headroom_comes_back(autoscaler):
    run = raised(4, headroom=2, node_autoscaler=autoscaler)
    assert max(waits(run)) <= 1
    assert (run.at(5).ready_nodes, run.at(300).ready_nodes) == (2, 3)
    assert run.total("evictions") == 0


def test_pods_beyond_the_headroom_wait():
    assert [wait > 60 for wait in waits(raised(5, headroom=2))] == [False, False, True]


def test_pods_past_the_pools_maximum_stay_pending():
    run = raised(10, node_pools=pool(max=3))
    assert (run.at(300).ready_nodes, run.at(300).ready_replicas, run.at(300).pending_replicas) == (3, 6, 4)


def test_time_to_capacity_has_the_wait_for_a_node():
    plan = prepare(steps((10, 200), (45, 400)), hpa={"minReplicas": 2, "maxReplicas": 4}, node_pools=pool())
    summary, _ = summarise(run_of(plan, REACTIVE, 1))
    assert 60 < summary.waiting_for_node_s <= 60 + LONGEST_DECISION
    assert summary.starting_s == pytest.approx(10)
    parts = summary.noticing_s + summary.deciding_s + summary.waiting_for_node_s + summary.starting_s
    assert summary.time_to_capacity_s == pytest.approx(parts)
    assert max(summary.miss_causes, key=summary.miss_causes.get) == "no_node"


def test_the_oracle_asks_in_time_for_a_node():
    plan = prepare(steps((10, 200), (100, 100)), hpa={"minReplicas": 2, "maxReplicas": 20}, node_pools=pool())
    run = simulate(plan, "oracle")
    assert run.at(200).ready_replicas == max(row.ready_replicas for row in run.rows) > 5


def test_requests_feel_a_consolidation():
    """Pods that come one at a time get a small node each, and one large node is cheaper than two."""
    stays = {"scheduling": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}}
    pools = [*pool(name="small", cpu=1, price=1), *pool(name="large", cpu=2, price=1.5)]

    def run(workload):
        sections = {"node_pools": pools, "node_autoscaler": "karpenter", "workload": workload | {"startup": "30s"}}
        karpenter = {"disruption": {"budgets": [{"nodes": "100%"}]}}
        plan = prepare(steady(10, 600), hpa=IDLE | {"minReplicas": 1}, karpenter=karpenter, **sections)
        return with_floor(plan, lambda time: 1 + (time >= 20))

    moved, kept, budgeted = run({}), run(stays), run({"disruption_budget": {"maxUnavailable": 1}})
    assert (moved.total("evictions"), kept.total("evictions"), budgeted.total("evictions")) == (2, 0, 2)
    assert (moved.at(600).ready_nodes, kept.at(600).ready_nodes, budgeted.at(600).ready_nodes) == (1, 2, 1)
    assert min(row.ready_replicas for row in moved.rows) == 0
    assert min(row.ready_replicas for row in budgeted.rows) == 1
    assert moved.total("errors") > 10 * 25
    assert kept.total("errors") == budgeted.total("errors") == 0


def test_a_budget_makes_a_drain_take_one_pod_at_a_time():
    sections = {"nodes": [{"name": "a", "cpu": 3}, {"name": "b", "cpu": 3}], "scheduler": "bin-pack"}
    workload = {"disruption_budget": {"minAvailable": 2}, "startup": "12s"}
    plan = prepare(
        steady(1, 100), hpa=pinned(3), workload=workload, maintenance=[{"node": "a", "start": "20s"}], **sections
    )
    # Each replacement is Ready after 12 s, which the drain finds at its third try.
    assert sorted(pod.evicted for pod in simulate(plan).outcome.pods if pod.evicted) == [20, 35, 50]


def test_anti_affinity_buys_a_node_for_each_pod():
    apart = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "echo"}}}
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}
    run = raised(4, workload={"scheduling": {"affinity": affinity}})
    assert (run.at(5).ready_nodes, run.at(300).ready_nodes, run.at(300).ready_replicas) == (2, 4, 4)


@pytest.mark.parametrize("autoscaler", AUTOSCALERS)
@pytest.mark.parametrize(("scheduler", "closes"), [("kube", 2000), ("maint", 200)])
def test_a_replacement_is_ready_before_a_node_closes_for_maintenance(autoscaler, scheduler, closes):
    sections = {"node_pools": pool(), "node_autoscaler": autoscaler, "scheduler": scheduler}
    plan = prepare(steady(1, 2100), hpa=pinned(2), maintenance=[{"node": "general-1", "start": "2000s"}], **sections)
    run = simulate(plan)
    old, new = run.outcome.nodes
    assert new.ready == pytest.approx(closes)
    assert old.gone is not None
    assert (run.total("evictions"), waits(run)) == (2, [0, 0])


def test_a_window_of_a_node_that_was_never_launched_changes_nothing():
    plans = [
        prepare(steady(1, 200), hpa=pinned(2), node_pools=pool(), maintenance=windows)
        for windows in ([], [{"node": "general-9", "start": "100s"}])
    ]
    assert simulate(plans[0]).rows == simulate(plans[1]).rows


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    st.lists(st.integers(1, 150), min_size=2, max_size=4),
    st.sampled_from(AUTOSCALERS),
    st.integers(0, 3),
    st.sampled_from(["reactive", "predictive"]),
)
def test_pods_run_only_on_nodes_that_are_there_and_have_room(rates, autoscaler, headroom, mode):
    sections = {"node_autoscaler": autoscaler, "headroom": headroom, "node_pools": pool(min=1, max=5, cpu=3)}
    quick = {"scale_down_unneeded_time": "20s", "scale_down_delay_after_add": "20s"}
    sections |= {"cluster_autoscaler": quick} if autoscaler == "cluster-autoscaler" else {}
    plan = prepare(steps(*((rate, 200) for rate in rates)), hpa=IDLE, **sections)
    run = simulate(plan, mode)
    nodes, end = {node.name: node for node in run.outcome.nodes}, plan.curve.duration
    placed = [(pod, nodes[run.outcome.pod_nodes[pod.name]]) for pod in run.outcome.pods if pod.bound is not None]
    for pod, node in placed:
        assert node.ready <= pod.bound + 1e-6
        assert node.gone is None or pod.gone <= node.gone
        assert sum(on is node and one.bound <= pod.bound < (one.gone or end + 1) for one, on in placed) <= 3
    assert all(1 <= row.ready_nodes + row.booting_nodes <= 5 for row in run.rows)
    watched = run_of(plan, mode_named(mode), 1)
    assert score(watched) == summarise(watched)[0].score


@pytest.mark.parametrize("autoscaler", AUTOSCALERS)
@pytest.mark.parametrize("most", [1, 20])
def test_a_run_opens_on_a_node_that_maint_already_refuses(autoscaler, most):
    sections = {"node_pools": pool(max=most), "node_autoscaler": autoscaler, "scheduler": "maint"}
    windows = [{"node": "general-1", "start": "300s"}]
    run = simulate(prepare(steady(1, 500), hpa=pinned(2), maintenance=windows, **sections))
    assert (run.at(5).ready_replicas, run.total("evictions"), run.at(500).ready_replicas) == (2, 2, 2)
    assert (max(waits(run)) == 0) == (most > 1)


@pytest.mark.parametrize("autoscaler", AUTOSCALERS)
def test_a_pool_gives_the_room_that_maint_refuses_on_a_fixed_node(autoscaler):
    fixed = {"nodes": [{"name": name, "cpu": 2} for name in "ab"], "maintenance": [{"node": "b", "start": "1700s"}]}
    assert 60 < max(waits(raised(4, scheduler="maint", node_autoscaler=autoscaler, **fixed))) <= 60 + LONGEST_DECISION


@pytest.mark.parametrize(("schedule", "speedup", "ends"), [("0 0 * * *", 1, 1200), ("5 0 * * *", 5, 300)])
def test_a_freeze_of_karpenters_follows_the_traffics_calendar(schedule, speedup, ends):
    freeze = {"disruption": {"budgets": [{"nodes": "0", "schedule": schedule, "duration": "20m"}]}}
    load = steps((45, 600), (1, 2400), speedup=speedup)
    run = simulate(prepare(load, hpa=IDLE, node_pools=pool(), node_autoscaler="karpenter", karpenter=freeze))
    # It looks within 10 s, and checks again after 15 s.
    assert ends < min(node.drained for node in run.outcome.nodes if node.drained) <= ends + 25


def test_no_node_is_bought_for_pods_that_can_never_be_evicted():
    sections = {"karpenter": {"template": {"spec": {"expireAfter": "200s"}}}, "node_autoscaler": "karpenter"}
    workload = {"disruption_budget": {"maxUnavailable": 0}}
    run = simulate(prepare(steady(1, 600), hpa=pinned(2), node_pools=pool(), workload=workload, **sections))
    assert (len(run.outcome.nodes), run.total("evictions")) == (1, 0)


def test_a_budget_counts_no_pod_that_fails_its_probe_and_the_drain_waits_for_it():
    probe = {"periodSeconds": 2, "failureThreshold": 1, "successThreshold": 20}
    sections = {"nodes": [{"name": name, "cpu": 2} for name in "ab"], "maintenance": [{"node": "a", "start": "57s"}]}
    workload = {"disruption_budget": {"minAvailable": 1}, "readiness": probe}
    run = simulate(prepare(steps((5, 30), (200, 20), (1, 150)), hpa=pinned(2), workload=workload, **sections))
    (evicted,) = (row for row in run.rows if row.evictions)
    assert run.at(60).ready_replicas == 0
    assert evicted.elapsed_s > 70
    assert evicted.ready_replicas == 1


def test_a_statefulset_replaces_an_evicted_pod_only_when_it_has_gone():
    sections = {"nodes": [{"name": name, "cpu": 1} for name in "ab"], "maintenance": [{"node": "a", "start": "57s"}]}
    workload = {"ordered_start": True, "shutdown": "25s"}
    _, successor = simulate(prepare(steady(1, 120), hpa=pinned(1), workload=workload, **sections)).outcome.pods
    assert (successor.created, successor.ready) == (82, 92)


@pytest.mark.slow
@pytest.mark.parametrize(("most", "advice"), [(7, "Keep room for new pods"), (3, "No more nodes could come")])
def test_the_advice_tells_a_full_pool_from_a_slow_boot(most, advice, tmp_path):
    """Seven nodes are just enough for the peak."""
    with pytest.warns(CapsimWarning, match="stay Pending"):
        runs = capsim.run("node-wait", mode="reactive", repeats=1, set={"node_pools.0.max": most}, out=tmp_path)
    assert runs.summary["peak_nodes"].item() == most
    assert advice in " ".join(runs.sentences)
