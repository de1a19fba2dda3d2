"""Cases worked out from Karpenter v1.14.1, under pkg/controllers. A node boots in 60 s; it polls each 10 s."""

import pytest

from capsim.errors import InputError
from tests.autoscalers.nodes.world import World, app, karpenter, pool

WEB = app()
TYPES = [pool("s", 2, price=1), pool("l", 8, price=3)]
ALL_AT_ONCE = [{"nodes": "100%"}]


def left_with(counts, template=WEB, pools=None, **spec):
    """Full nodes, which have these many pods from 13 s on. The poll at 20 s is the first to see that."""
    pools = pools or [pool()]
    pods = int(max(one.cpu for one in pools)) * len(counts)
    return World(karpenter(**spec), pools, {template: pods}).until(13).leave(counts)


def empty(*pools, **spec):
    return World(karpenter(**spec), pools or [pool()]).until(13)


@pytest.mark.parametrize(("pods", "launch"), [(1, 14), (2, 14.75), (20, 23)])
def test_a_batch_closes_a_second_after_its_last_pod_or_ten_after_its_first(pods, launch):
    """Wait in provisioning/batcher.go."""
    world = empty(pool(cpu=64))
    for number in range(pods):
        world.until(13 + 0.75 * number).add(WEB)
    assert (world.until(200).times("launched"), world.times("ready")) == ({"n-1": launch}, {"n-1": launch + 60})


@pytest.mark.parametrize(("pods", "nodes"), [(2, ["s-1"]), (3, ["l-1"]), (9, ["l-1", "s-1"]), (11, ["l-1", "l-2"])])
def test_a_claim_grows_while_any_type_holds_it_and_then_takes_the_cheapest(pods, nodes):
    """add in provisioning/scheduling/scheduler.go. So three pods cost 3, where two small nodes would cost 2."""
    assert empty(*TYPES).add(WEB, pods).until(20).nodes == nodes


def test_pods_that_fit_on_a_node_in_flight_get_no_other():
    """addToExistingNode in provisioning/scheduling/scheduler.go."""
    world = empty().add(WEB).until(30).add(WEB, 3).until(45).add(WEB).until(100)
    assert world.times("launched") == {"n-1": 14, "n-2": 46}


def test_a_pod_of_any_priority_gets_a_node():
    """IsProvisionable in pkg/utils/pod/scheduling.go."""
    assert empty().add(app(priority=-1000)).until(20).nodes == ["n-1"]


def test_limits_leave_out_the_types_that_would_pass_them():
    """filterByRemainingResources in provisioning/scheduling/scheduler.go."""
    world = empty(*TYPES, limits={"cpu": 13}).add(WEB, 20).until(500)
    assert (world.nodes, len(world.cluster.queue)) == (["l-1", "s-1", "s-2"], 8)
    assert len(empty(pool(memory="8Gi"), limits={"memory": "20Gi"}).add(WEB, 20).until(500).nodes) == 2


def test_a_claim_counts_against_the_limits_as_its_largest_type():
    """subtractMax in provisioning/scheduling/scheduler.go. The second pod gets its node when it is next looked at."""
    apart = app(cpu=5)
    world = empty(pool("s", 5, price=1), pool("l", 9, price=3), limits={"cpu": 10}).add(apart, 2).until(200)
    assert world.times("launched") == {"s-1": 14, "s-2": 24}


def test_a_type_at_its_max_is_passed_over():
    assert empty(pool("s", 2, max=1), pool("m", 2, price=2)).add(WEB, 6).until(20).nodes == ["s-1", "m-1", "m-2"]


def test_an_empty_node_goes_after_a_poll_the_validation_and_the_shortest_drain():
    """ComputeCommands in disruption/emptiness.go, and awaitDrain in node/termination/controller.go."""
    world = left_with([4, 0]).until(500)
    assert (world.times("drained"), world.times("gone")) == ({"n-2": 35}, {"n-2": 40})


def test_a_pod_that_comes_during_the_validation_saves_the_node():
    """validateCandidates in disruption/validation.go."""
    assert left_with([4, 0]).until(34).add(WEB).until(500).times("drained") == {}


def test_a_command_whose_room_was_taken_is_dropped():
    """validateCommand in disruption/validation.go."""
    assert left_with([3, 1]).until(34).add(WEB).until(500).times("drained") == {}


def test_consolidate_after_runs_from_the_last_recorded_pod_event():
    """Reconcile in nodeclaim/podevents/controller.go passes over an event within 10 s of the last."""

    def drained(second_event):
        return left_with([4, 1], consolidateAfter="60s").until(second_event).leave([4, 0]).until(500).times("drained")

    assert (drained(22), drained(24)) == ({"n-2": 95}, {"n-2": 105})
    assert left_with([4, 0], consolidateAfter="Never").until(500).times("drained") == {}


def test_pods_are_not_moved_to_a_node_within_consolidate_after():
    """addToExistingNode in provisioning/scheduling/scheduler.go. The first node is within it from 50 to 110 s."""
    world = left_with([4, 1], consolidateAfter="60s").until(50).leave([3, 1]).until(500)
    assert world.times("drained") == {"n-2": 125}


def test_a_new_node_is_nominated_for_twenty_seconds():
    """nominationWindow in state/statenode.go. The last batch with the pod is at 64 s, so the poll at 90 s is first."""
    assert empty().add(WEB).until(75).leave([0]).until(500).times("drained") == {"n-1": 105}


def test_the_node_with_the_fewest_pods_for_its_price_goes_first():
    """sortCandidates in disruption/consolidation.go."""
    world = left_with([3, 1, 2]).until(500)
    assert (world.evictions, world.times("gone")) == ([(35, "n-2")], {"n-2": 40})
    assert left_with([3, 1, 2], consolidationPolicy="WhenEmpty").until(500).evictions == []


def test_a_cheaper_replacement_is_ready_before_any_pod_is_evicted():
    """computeConsolidation in disruption/consolidation.go, and waitOrTerminate in disruption/queue.go."""
    world = left_with([2], pools=TYPES).until(500)
    assert (world.times("launched"), world.times("drained")) == ({"s-1": 35}, {"l-1": 35})
    assert (world.evictions, world.times("gone")) == ([(95, "l-1")] * 2, {"l-1": 100})


def test_one_node_is_never_replaced_by_two():
    """computeConsolidation."""
    assert left_with([3], pools=TYPES).until(500).nodes == ["l-1"]


def test_several_nodes_go_in_one_command_but_not_for_one_of_their_own_type():
    """firstNConsolidationOption and filterOutSameInstanceType in disruption/multinodeconsolidation.go."""
    world = left_with([1, 1, 1, 1], budgets=ALL_AT_ONCE).until(500)
    assert (list(world.times("drained").values()), world.times("launched")) == ([35] * 3, {})


@pytest.mark.parametrize(("small", "price", "large"), [(4, 0.29, 1), (4, 0.3, 0), (3, 0.29, 0)])
def test_several_nodes_are_replaced_by_one_that_is_cheaper_than_their_sum(small, price, large):
    """firstNConsolidationOption. Of three candidates it tries two, and when that saves nothing it never tries all."""
    world = empty(pool("s", 1, price=0.1), pool("l", 3, price=price), budgets=ALL_AT_ONCE)
    for number in range(small):
        world.until(13 + 2 * number).add(WEB)
    assert sorted(node[0] for node in world.until(1000).nodes) == ["l"] * large + ["s"] * (small - 3 * large)


def test_a_budget_is_rounded_up_and_used_up_by_nodes_that_are_leaving():
    """BuildDisruptionBudgetMapping in disruption/helpers.go: 10 % of 11 is 2, and then of 9 is 1."""
    world = left_with([4] * 7 + [0] * 4).until(500)
    assert sorted(world.times("drained").values()) == [35, 35, 60, 85]


@pytest.mark.parametrize(
    ("budget", "drained"),
    [
        ({"schedule": "0 0 * * *", "duration": "1h"}, [3615]),
        ({"schedule": "@daily", "duration": "1h", "reasons": ["Empty"]}, [3615]),
        ({"schedule": "0 23 * * 3", "duration": "90m"}, [1815]),
        ({"schedule": "0 1 * * *", "duration": "1h"}, [35]),
        ({"reasons": ["Underutilized", "Drifted"]}, [35]),
        ({}, []),
    ],
)
def test_a_budget_holds_for_its_reasons_and_in_its_window(budget, drained):
    """GetAllowedDisruptionsByReason and IsActive in pkg/apis/v1/nodepool.go."""
    budgets = [{"nodes": "10%"}, {"nodes": "0"} | budget]
    world = left_with([4, 0], consolidationPolicy="WhenEmpty", budgets=budgets).until(5000)
    assert list(world.times("drained").values()) == drained


@pytest.mark.parametrize(
    ("budget", "words"),
    [({"schedule": "0 9 * * *"}, "together"), ({"schedule": "at nine", "duration": "1h"}, "not a cron time")],
)
def test_a_bad_schedule_is_refused(budget, words):
    with pytest.raises(InputError, match=words):
        karpenter(budgets=[budget])


def test_what_blocks_a_consolidation():
    """ValidatePodsDisruptable in state/statenode.go."""
    assert left_with([3, 1], app(annotations={"karpenter.sh/do-not-disrupt": "true"})).until(500).evictions == []
    assert left_with([3, 1]).budget(WEB, maxUnavailable=0).until(500).times("drained") == {}
    assert left_with([1, 0, 0], pools=[pool(min=2)], budgets=ALL_AT_ONCE).until(500).nodes == ["n-1", "n-3"]


def test_a_budget_that_pods_loosen_by_becoming_ready_is_seen():
    slow = app(startup=95)
    assert left_with([3, 1], slow).budget(slow, maxUnavailable=1).until(500).evictions == [(115, "n-2")]


def test_a_refused_eviction_backs_off_from_a_tenth_of_a_second():
    """The base delay in node/termination/terminator/eviction.go: 0.1 + 0.2 + ... + 3.2 is the first past 5 s."""
    slow = app(startup=5)
    world = left_with([2, 2], slow).budget(slow, maxUnavailable=1).until(500)
    assert [time for time, _ in world.evictions] == [35, 41.3]


def test_balanced_weighs_the_saving_against_the_disruption():
    """ScoreMove in disruption/balanced.go. All the pods move, so half of the bill must be saved."""

    def nodes(price):
        pools = [pool("s", 2, price=price), pool("l", 8, price=4)]
        return left_with([2], pools=pools, consolidationPolicy="Balanced").until(500).nodes

    assert (nodes(2), nodes(2.1)) == (["s-1"], ["l-1"])


def test_nodes_expire_with_no_regard_to_budgets_and_no_replacement_first():
    """Reconcile in nodeclaim/expiration/controller.go."""
    world = World(karpenter(expire_after="1h", budgets=[{"nodes": "0"}]), [pool()], {WEB: 8}).until(7000)
    assert [time for time, _ in world.evictions] == [3600] * 8
    assert (world.times("launched"), world.times("gone")) == ({"n-3": 3601, "n-4": 3601}, {"n-1": 3605, "n-2": 3605})


def test_an_expired_node_waits_for_a_pod_that_must_not_be_disrupted():
    """IsEvictable in pkg/utils/pod/scheduling.go."""
    stays = app("batch", annotations={"karpenter.sh/do-not-disrupt": "true"})
    world = World(karpenter(expire_after="1h"), [pool()], {stays: 1}).until(5000)
    assert (world.evictions, world.nodes, world.times("drained")) == ([], ["n-1"], {"n-1": 3600})
    assert world.leave([0]).until(6000).times("gone") == {"n-1": 5000}


def test_a_lifetime_shorter_than_the_boot_does_not_stop_the_clock():
    assert len(World(karpenter(expire_after="0s"), [pool(min=1, boot="0s")]).until(10).fleet.timings()) == 11
