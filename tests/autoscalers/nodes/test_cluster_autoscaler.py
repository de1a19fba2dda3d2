"""Cases worked out from cluster-autoscaler 1.36.1. A node holds four pods and boots in 60 s."""

import pytest

from capsim.scheduling import make_node
from tests.autoscalers.nodes.world import World, app, cluster_autoscaler, pool

WEB = app()


def left_with(counts, template=WEB, pools=None, **flags):
    """Full nodes, which have these many pods from 15 s on. The loop at 20 s is the first to see that."""
    return World(cluster_autoscaler(**flags), pools or [pool()], {template: 4 * len(counts)}).until(15).leave(counts)


def empty(*pools, **flags):
    return World(cluster_autoscaler(**flags), pools or [pool()]).until(13)


@pytest.mark.parametrize(("interval", "launch"), [("10s", 23), ("30s", 43), ("1s", 15)])
def test_a_pending_pod_wakes_a_loop_that_finds_it_too_young(interval, launch):
    """Wait in loop/trigger.go, and allPodsAreNew in core/static_autoscaler.go."""
    world = empty(scan_interval=interval).add(WEB, 9).until(200)
    assert world.times("launched") == dict.fromkeys(["n-1", "n-2", "n-3"], launch)
    assert set(world.times("ready").values()) == {launch + 60}
    assert not world.cluster.queue


def test_one_pod_of_two_seconds_speaks_for_the_younger_ones():
    """allPodsAreNew asks only for the oldest."""
    assert empty().add(WEB).until(16).add(WEB, 4).until(200).times("launched") == {"n-1": 16, "n-2": 16}


def test_pods_that_fit_on_an_upcoming_node_do_not_count():
    """addUpcomingNodesToClusterSnapshot in core/static_autoscaler.go."""
    world = empty().add(WEB).until(30).add(WEB, 3).until(45).add(WEB).until(200)
    assert world.times("launched") == {"n-1": 23, "n-2": 55}


def test_a_nominated_pod_does_not_count_and_its_victim_does():
    """ArrangePodsBySchedulability in utils/kubernetes/listers.go. Were both to count, two nodes would come."""
    world = World(cluster_autoscaler(), [pool()], {app("pause", 4, priority=-10, grace=30): 1})
    assert world.until(13).add(app(cpu=4)).until(200).times("launched") == {"n-2": 23}


def test_pods_below_the_cutoff_get_no_node():
    """IsExpendablePod in core/utils/expendable.go."""
    assert [len(empty().add(app(priority=priority)).until(200).nodes) for priority in (-10, -11)] == [1, 0]


def test_the_estimate_packs_the_largest_first():
    """Order in estimator/decreasing_pod_orderer.go. In the order of their coming they would take four nodes."""
    world = empty().add(WEB, 3).add(app("big", 3), 3).until(50)
    assert len(world.nodes) == 3


def test_daemonsets_and_memory_take_room():
    assert len(empty(pool(daemonsets={"cpu": "100m"})).add(WEB, 12).until(50).nodes) == 4
    assert len(empty(pool(memory="4Gi")).add(app(memory="2Gi"), 12).until(50).nodes) == 6
    assert len(empty(pool(pods=3, daemonsets={"pods": 2})).add(WEB, 12).until(50).nodes) == 12


@pytest.mark.parametrize(("pods", "nodes"), [(3, ["s-1"]), (8, ["l-1"]), (9, ["s-1", "s-2", "s-3"]), (7, ["l-1"])])
def test_the_pool_with_the_least_waste_grows_whatever_its_price(pods, nodes):
    """BestOptions in expander/waste/waste.go. Seven pods leave 2/9 of the small nodes idle, and 1/8 of a large one."""
    assert empty(pool("s", 3, price=9), pool("l", 8)).add(WEB, pods).until(200).nodes == nodes


def test_a_scale_up_is_followed_at_once_by_another_loop():
    """Wait in loop/trigger.go. The small pool wastes nothing on the three pods that its max lets it take."""
    world = empty(pool("s", 3, max=1), pool("l", 8, max=1)).add(WEB, 12).until(200)
    assert world.times("launched") == {"s-1": 23, "l-1": 23}
    assert len(world.cluster.queue) == 1


def test_an_empty_node_goes_ten_minutes_and_five_seconds_after_it_is_seen():
    """unremovableReason in core/scaledown/unneeded/nodes.go, and deleteNodesAsync in actuation/actuator.go."""
    world = left_with([4, 0]).until(2000)
    assert (world.times("drained"), world.times("gone")) == ({"n-2": 620}, {"n-2": 625})


def test_a_drained_node_goes_at_the_first_look_after_its_pods():
    """waitPodsToDisappear in core/scaledown/actuation/drain.go looks every 5 s, and the pod is gone at 647 s.

    The pods that were deleted count until they are gone at 27 s, so the node is unneeded from 30 s.
    """
    world = left_with([3, 1], app(grace=12)).until(2000)
    assert (world.evictions, world.times("gone")) == ([(635, "n-2")], {"n-2": 650})


def test_half_used_is_underused_and_daemonsets_count():
    """isNodeAtOrBelowUtilizationThreshold in core/scaledown/eligibility, and Calculate in simulator/utilization."""
    assert len(left_with([2, 2]).until(2000).nodes) == 1
    assert len(left_with([2, 2], pools=[pool(cpu=4.5, daemonsets={"cpu": 0.5})]).until(2000).nodes) == 2
    assert len(left_with([2, 2], scale_down_utilization_threshold=0.49).until(2000).nodes) == 2


def test_the_fuller_of_cpu_and_memory_counts():
    world = left_with([2, 2], app(memory="1Gi"), [pool(memory="4.5Gi", daemonsets={"memory": "0.5Gi"})])
    assert len(world.until(2000).nodes) == 2


def test_a_scale_up_holds_back_a_scale_down_but_not_its_timer():
    """isScaleDownInCooldown in core/static_autoscaler.go."""
    world = left_with([3, 1]).until(303).add(app("big", 4)).until(2000)
    assert (world.times("launched"), world.times("drained")) == ({"n-3": 313}, {"n-2": 913})


def test_simulated_moves_use_up_room():
    """withForkedSnapshot in simulator/cluster.go. Either pod fits on the first node, but not both."""
    world = left_with([3, 1, 1], max_drain_parallelism=10).until(2000)
    assert list(world.times("drained").values()) == [620]


def test_a_node_whose_pods_had_no_place_is_left_alone_for_five_minutes():
    """categorizeNodes in core/scaledown/planner/planner.go: until 320 s, though there is a place from 35 s."""
    assert left_with([4, 1]).until(35).leave([3, 1]).until(2000).times("drained") == {"n-2": 920}


def test_ten_empty_nodes_go_at_once_and_one_that_needs_a_drain():
    """CropNodes in core/scaledown/budgets/budgets.go."""
    assert sorted(left_with([4] + [0] * 12).until(2000).times("drained").values()) == [620] * 10 + [630] * 2
    assert sorted(left_with([3, 3, 1, 1]).until(2000).times("drained").values()) == [620, 630]


def test_twenty_more_nodes_are_found_unneeded_in_each_loop():
    """unneededNodesLimit in core/scaledown/planner/planner.go: twice the parallelism, here 2 a loop."""
    world = left_with([0] * 3, max_scale_down_parallelism=1, scale_down_unneeded_time="60s").until(2000)
    assert sorted(world.times("drained").values()) == [80, 90, 100]


def test_a_pool_keeps_its_min():
    """verifyMinSize in core/scaledown/unneeded/nodes.go."""
    assert len(left_with([0] * 4, pools=[pool(min=3)]).until(2000).nodes) == 3


def test_a_fixed_node_is_a_place_to_move_to():
    world = World(cluster_autoscaler(), [pool()], {WEB: 3}, [make_node("own", {"cpu": 2})]).until(15)
    world.delete(world.on("own")).until(2000)
    assert (world.nodes, len(world.on("own"))) == ([], 1)


def test_new_pods_keep_off_an_unneeded_node():
    """UpdateSoftDeletionTaints in core/scaledown/actuation/softtaint.go. Else the emptier node would get the pod."""
    world = left_with([3, 0]).until(100).add(WEB).until(2000)
    assert world.times("gone") == {"n-2": 625}


def test_a_node_that_is_needed_again_starts_over():
    """updateInternalState in core/scaledown/unneeded/nodes.go."""
    world = left_with([4, 0]).until(105).add(WEB, 3).until(205).leave([4, 0]).until(2000)
    assert world.times("drained") == {"n-2": 810}


def test_what_blocks_a_drain():
    """Drainable in simulator/drainability/rules/notsafetoevict and pdb."""
    stays = app(annotations={"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"})
    assert left_with([3, 1], stays).until(2000).times("drained") == {}
    assert left_with([3, 1]).budget(WEB, maxUnavailable=0).until(2000).times("drained") == {}


def test_the_first_unneeded_node_uses_up_a_budget():
    """RemovePods in core/scaledown/pdb/basic.go. The second is refused at 20, 320 and 620 s, and passes at 920 s."""
    world = left_with([3, 3, 1, 1]).budget(WEB, maxUnavailable=1).until(1600)
    assert sorted(world.times("drained").values()) == [620, 1520]


def test_a_refused_eviction_is_tried_every_ten_seconds():
    """evictPod in core/scaledown/actuation/drain.go. The first pod's successor is Ready at 640 s."""
    slow = app(startup=15)
    world = left_with([2, 2], slow).budget(slow, maxUnavailable=1).until(2000)
    assert ([time for time, _ in world.evictions], list(world.times("gone").values())) == ([625, 645], [650])


def test_a_drain_is_given_up_after_two_minutes():
    """initiateEviction in core/scaledown/actuation/drain.go."""
    slow = app(startup=200)
    world = World(cluster_autoscaler(), [pool()], {slow: 8}).until(215).leave([2, 2]).budget(slow, maxUnavailable=1)
    ((time, node),) = world.until(944).evictions
    assert (time, world.cluster.info(node).node.unschedulable) == (825, True)
    assert not world.until(945).cluster.info(node).node.unschedulable
    assert (len(world.on(node)), world.times("drained")) == (1, {})
