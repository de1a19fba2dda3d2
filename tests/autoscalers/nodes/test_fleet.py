"""What holds for both node autoscalers: the opening, zones and rules about other pods, maintenance, and invariants."""

import math
import random
from collections import Counter

import pytest

from capsim.kube.node_pool import MAX_NODES
from capsim.kube.placement import HOSTNAME, ZONE
from capsim.scheduling import Cordon, NodeInfo, NodeTable, State, make_node
from capsim.scheduling.nodes import pool_node
from capsim.scheduling.profiles import KubeScheduler
from tests.autoscalers.nodes.world import EPOCH, World, app, cluster_autoscaler, karpenter, pool

WEB = app()
both = pytest.mark.parametrize("spec", [cluster_autoscaler(), karpenter()], ids=["cluster-autoscaler", "karpenter"])
ZONES = ["a", "b", "c"]


def term(key, name):
    return {"topologyKey": key, "labelSelector": {"matchLabels": {"app": name}}}


def spread(key, name="web", when="DoNotSchedule"):
    return {"topologySpreadConstraints": [term(key, name) | {"maxSkew": 1, "whenUnsatisfiable": when}]}


def required(kind, key, name="web"):
    return {"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term(key, name)]}}}


def pods_by_zone(world):
    return Counter(info.node.labels[ZONE] for info in world.cluster.table.infos for _ in info.pods)


@both
def test_the_opening_is_a_steady_state_in_which_it_sleeps(spec):
    """Were the small pods spread first, no node would have room for a large one."""
    world = World(spec, [pool()], {WEB: 8, app("big", 4): 2}).until(86_400)
    assert (world.nodes, world.fleet.ready, world.fleet.booting) == (["n-1", "n-2", "n-3", "n-4"], 4, 0)
    assert (world.times("launched"), world.times("drained"), len(world.cluster.queue)) == ({}, {}, 0)
    assert world.steps <= 2


@both
def test_the_opening_fills_fixed_nodes_and_the_minimum_first(spec):
    world = World(spec, [pool(min=2)], {WEB: 13}, [make_node("n-1", {"cpu": 4})])
    assert world.nodes == ["n-2", "n-3", "n-4"]


@both
def test_pods_that_no_pool_can_take_get_no_node_and_keep_nobody_awake(spec):
    taint = {"key": "gpu", "effect": "NoSchedule"}
    world = World(spec, [pool(), pool("t", 8, taints=[taint])]).until(5).add(app(cpu=5)).until(86_400)
    assert (world.nodes, world.fleet.due) == ([], math.inf)
    assert world.add(app("ml", 5, tolerations=[{"key": "gpu", "operator": "Exists"}])).until(86_500).nodes == ["t-1"]


@both
def test_a_node_is_booting_from_its_launch_and_may_need_no_time(spec):
    world = World(spec, [pool()]).add(WEB).until(30)
    assert (world.fleet.booting, world.fleet.ready, len(world.cluster.queue)) == (1, 0, 1)
    world = World(spec, [pool(boot="0s")]).add(WEB).until(30)
    assert (world.fleet.booting, world.fleet.ready, len(world.cluster.queue)) == (0, 1, 0)


@both
def test_never_more_nodes_than_kubernetes_supports(spec):
    fixed = [make_node(f"own-{number}", {"cpu": "1m"}) for number in range(MAX_NODES - 3)]
    assert len(World(spec, [pool(cpu=1), pool("m", 1)], {WEB: 9}, fixed).nodes) == 3


@both
def test_new_nodes_balance_the_zones_unless_a_pod_needs_one(spec):
    world = World(spec, [pool(zones=ZONES)], {WEB: 16}).until(5).add(WEB, 8).until(200)
    assert pods_by_zone(world) == {"a": 8, "b": 8, "c": 8}
    world.add(app("db", nodeSelector={ZONE: "b"}), 8).until(400)
    assert pods_by_zone(world) == {"a": 8, "b": 16, "c": 8}


@both
def test_a_pod_that_selects_one_node_does_not_fit_on_its_like(spec):
    world = World(spec, [pool()], {WEB: 4}).until(5).add(app("pinned", nodeSelector={HOSTNAME: "n-1"}))
    assert world.until(200).nodes == ["n-1"]


@both
def test_spread_pods_get_a_node_in_the_zone_that_is_behind(spec):
    """Only the third zone is full, of another's pods. The first two have room, and may not take a pod more."""
    web = app(**spread(ZONE))
    world = World(spec, [pool(zones=ZONES, min=3)], {web: 3, app("db", nodeSelector={ZONE: "c"}): 3})
    world.until(5).add(web, 6).until(200)
    assert (len(world.nodes), pods_by_zone(world)) == (4, {"a": 3, "b": 3, "c": 6})


def test_karpenter_counts_domains_that_have_no_node_yet():
    """domainMinCount in provisioning/scheduling/topologygroup.go. cluster-autoscaler asks the scheduler's filter."""
    for rules, nodes in ((spread(ZONE), 3), (spread(HOSTNAME), 4)):
        assert len(World(karpenter(), [pool(zones=ZONES)], {app(**rules): 4}).until(3000).nodes) == nodes
        assert len(World(cluster_autoscaler(), [pool(zones=ZONES)], {app(**rules): 4}).until(3000).nodes) == 1


def test_karpenter_buys_nodes_for_a_preference_until_it_cannot():
    """trySchedule in provisioning/scheduling/scheduler.go relaxes a pod only when a new node would not do either."""
    preferred = [{"weight": 100, "podAffinityTerm": term(HOSTNAME, "web")}]
    apart = {"affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}}
    for rules in (apart, spread(HOSTNAME, when="ScheduleAnyway")):
        specs = (karpenter(), karpenter(limits={"cpu": 8}), cluster_autoscaler())
        worlds = [World(spec, [pool()], {app(**rules): 4}).until(3000) for spec in specs]
        assert [(len(one.nodes), len(one.cluster.queue)) for one in worlds] == [(4, 0), (2, 0), (1, 0)]
        assert not any(one.evictions for one in worlds)


@both
def test_anti_affinity_takes_a_node_a_pod_and_keeps_it(spec):
    apart = app(**required("podAntiAffinity", HOSTNAME))
    world = World(spec, [pool()], {apart: 2}).until(5).add(apart, 3).until(5000)
    assert (len(world.fleet.timings()), world.times("drained"), len(world.cluster.queue)) == (5, {}, 0)


@both
def test_affinity_draws_a_new_node_to_the_zone_of_the_company(spec):
    world = World(spec, [pool(zones=ZONES)], {app("db", 4, nodeSelector={ZONE: "b"}): 1})
    assert pods_by_zone(world.until(5).add(app(**required("podAffinity", ZONE, "db")), 5).until(200)) == {"b": 6}


@both
def test_a_cordoned_node_is_no_room(spec):
    assert World(spec, [pool()], {WEB: 3}).until(5).apply(Cordon("n-1")).add(WEB).until(30).nodes == ["n-1", "n-2"]


@pytest.mark.parametrize("spec", [cluster_autoscaler(), karpenter(consolidationPolicy="WhenEmpty")], ids=["ca", "k"])
def test_a_twin_stays_empty_until_the_old_node_is_retired(spec):
    world = World(spec, [pool(zones=ZONES)], {app(grace=7): 8}).until(5)
    world.fleet.replace("n-2", world.clock)
    world.until(2000).fleet.retire("n-2", world.clock)
    world.until(4000)
    assert (world.times("launched"), world.evictions) == ({"n-3": 5}, [(2000, "n-2")] * 4)
    assert (world.times("gone"), pods_by_zone(world)) == ({"n-2": 2007}, {"a": 4, "b": 4})


@both
def test_the_room_of_a_twin_is_not_used_to_scale_down_another_node(spec):
    stays = app(annotations={"karpenter.sh/do-not-disrupt": "true"})
    world = World(spec, [pool()], {stays: 4}).until(5).add(app("other"), 2).until(100)
    world.fleet.replace("n-1", world.clock)
    assert (world.until(3000).nodes, world.evictions) == (["n-1", "n-2", "n-3"], [])


def test_the_old_node_waits_for_its_twin_and_the_twin_is_then_free_to_go():
    world = World(karpenter(consolidationPolicy="WhenEmpty"), [pool()], {WEB: 8}).until(5).leave([4, 0])
    world.fleet.replace("n-2", world.clock)
    assert world.until(500).times("drained") == {"n-2": 85, "n-3": 110}


@both
def test_a_retired_node_honours_budgets_and_its_pods_get_a_node(spec):
    slow = app(startup=8)
    world = World(spec, [pool()], {slow: 2}).budget(slow, minAvailable=1).until(100)
    world.fleet.retire("n-1", world.clock)
    ready = world.until(1000).times("ready")["n-2"] + 8
    assert [time for time, _ in world.evictions] == [100, 5 * math.ceil(ready / 5)]
    assert world.nodes == ["n-2"]


@both
def test_no_twin_passes_a_limit_and_an_unknown_node_is_passed_over(spec):
    world = World(spec, [pool(max=1)], {WEB: 4}, [make_node("own", {"cpu": "1m"})])
    for node in ("n-1", "n-9", "own"):
        world.fleet.replace(node, EPOCH)
    for node in ("n-9", "own"):
        world.fleet.retire(node, EPOCH)
    assert (world.until(500).nodes, len(world.cluster.table)) == (["n-1"], 2)


def random_world(seed):
    chance = random.Random(seed)
    zones = chance.choice([[], ZONES])
    pools = [
        pool(
            f"p{cpu}",
            cpu,
            price=cpu * chance.uniform(0.8, 1.2),
            memory=f"{cpu * chance.choice([2, 4])}Gi",
            boot=f"{chance.choice([0, 33.3, 90])}s",
            min=chance.choice([0, 0, 1]),
            max=chance.choice([3, 6, 100]),
            zones=zones,
            daemonsets={"cpu": chance.choice([0, 0.2])},
        )
        for cpu in chance.sample([2, 4, 8], chance.randint(1, 3))
    ]
    apps = []
    for name in ("web", "db", "pause")[: chance.randint(1, 3)]:
        rules = chance.choice(
            [{}, {}, required("podAntiAffinity", HOSTNAME, name), spread(ZONE, name) if zones else {}]
        )
        times = {"startup": chance.choice([0, 20]), "grace": chance.choice([0, 12])}
        size = chance.choice([0.5, 1, 1.5]), chance.choice(["1Gi", "3Gi"])
        apps.append(app(name, *size, priority=-10 * (name == "pause"), **times, **rules))
    limit = chance.choice([None, 40]) if seed % 2 else None
    spec = (
        karpenter({"cpu": limit}, consolidateAfter=chance.choice(["0s", "45s"])) if seed % 2 else cluster_autoscaler()
    )
    world = World(spec, pools, {one: chance.randint(2, 10) for one in apps}, phase=chance.random())
    return chance, world.budget(apps[0], maxUnavailable=1), pools, apps, limit or math.inf


@pytest.mark.parametrize("seed", range(40))
def test_invariants(seed):
    chance, world, pools, apps, limit = random_world(seed)
    cluster, evict, cpu = world.cluster, world.cluster.evict, {one.name: one.cpu for one in pools}

    def evict_within_budget(pod, clock):
        was_ready, is_evicted = pod.is_ready(clock), evict(pod, clock)
        if is_evicted and was_ready and pod.owner == apps[0].owner:
            ready = sum(other.is_ready(clock) for other in cluster.history if other.owner == pod.owner)
            assert ready >= cluster.budgets.replicas[pod.owner] - 1
        return is_evicted

    cluster.evict, time = evict_within_budget, 0
    for _ in range(12):
        world.until(time := time + chance.choice([0.5, 7, 100, 700]))
        template = chance.choice(apps)
        alive = [pod for pod in cluster.history if pod.owner == template.owner and pod.status.deleted is None]
        if chance.random() < 0.5:
            world.add(template, chance.randint(1, 8))
        else:
            world.delete(chance.sample(alive, len(alive) // 2))
        paid = [node for node in world.fleet.timings() if node.gone is None]
        staying = [node.pool for node in paid if node.drained is None]
        assert len(paid) == world.fleet.booting + world.fleet.ready
        assert all(
            one.min <= staying.count(one.name) <= [n.pool for n in paid].count(one.name) <= one.max for one in pools
        )
        assert sum(cpu[name] for name in staying) <= limit

    rested = world.until(time + 20_000).fleet.timings()
    assert world.until(time + 24_000).fleet.timings() == rested
    assert not any(pod.status.state is State.FAILED for pod in cluster.history)
    left = limit - sum(cpu[node.pool] for node in rested if node.gone is None)
    for one in pools:
        if one.cpu <= left and sum(name.startswith(one.name) for name in world.nodes) < one.max:
            for zone in one.zones or [None]:
                table = NodeTable([*cluster.table.infos, NodeInfo.empty(pool_node(one, "new", zone))])
                assert not any("new" in KubeScheduler().rank(pod, table) for pod in cluster.queue)
