import pytest

from capsim.scheduling import create_scheduler, make_node, prioritizers
from tests.scheduling.stories import node, pod, scores, table, term

OWNED = {"ownerReferences": [{"kind": "ReplicaSet", "name": "web", "controller": True}]}


@pytest.mark.parametrize(
    ("cpu", "memory", "least", "balanced"),
    [
        (1, "4Gi", 6, 7),  # a quarter and a half: (7 + 5) // 2, and 10 × (1 − 1/4)
        (4, "2Gi", 3, 0),  # a full CPU
        (5, "2Gi", 3, 0),
        (None, None, 9, 9),  # 100m and 200Mi: 0.025 and 0.0244
    ],
)
def test_the_scores_of_k8s_cluster_simulator(cpu, memory, least, balanced):
    one, nodes = pod(cpu=cpu, memory=memory), table(node())
    assert scores(prioritizers.LeastRequested(), one, nodes) == [least]
    assert scores(prioritizers.BalancedResourceAllocation(), one, nodes) == [balanced]


def test_the_scores_that_a_real_kube_scheduler_logged():
    one, nodes = pod(cpu="1500m", memory="1Gi"), table(node("empty"), node("used"), used=[pod(cpu=None)])
    assert scores(prioritizers.LeastAllocated(), one, nodes) == [74, 72]
    assert scores(prioritizers.BalancedAllocation(), one, nodes) == [87, 87]
    assert create_scheduler("kube").rank(one, nodes) == {"empty": 300 + 74 + 87, "used": 300 + 72 + 87}


def test_most_allocated_is_capped_and_a_missing_resource_is_left_out_of_the_mean():
    nodes = table(node(), node("small", cpu=1), make_node("no-memory", {"cpu": 3}))
    assert scores(prioritizers.MostAllocated(), pod(cpu="1500m", memory="1Gi"), nodes) == [24, 56, 50]


def test_balance_is_not_scored_for_a_pod_without_requests():
    assert scores(prioritizers.BalancedAllocation(), pod(cpu=None), table(node())) == [0]


def test_soft_taints_and_preferred_terms_are_scaled_to_the_highest():
    soft = [{"key": key, "effect": "PreferNoSchedule"} for key in "xy"]
    nodes = table(
        node("a", labels={"x": "", "y": ""}), node("b", labels={"y": ""}, taints=soft[:1]), node("c", taints=soft)
    )
    assert scores(prioritizers.TaintToleration(), pod(), nodes) == [100, 50, 0]
    terms = [{"weight": weight, "preference": term(key, "Exists")} for key, weight in (("x", 20), ("y", 10))]
    one = pod(affinity={"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": terms}})
    assert scores(prioritizers.PreferredAffinity(), one, nodes) == [100, 33, 0]


def test_a_controller_s_replicas_are_spread_over_hosts_and_zones():
    def replica():
        return pod(metadata=OWNED)

    # On two hosts: round(2 ln 4 + 2) = 5 against 2, and 100 × (5 + 2 − own) // 5.
    nodes = table(node("a"), node("b"), a=[replica(), replica()], b=[pod()])
    assert scores(prioritizers.DefaultTopologySpread(), replica(), nodes) == [40, 100]
    # With zones: round(ln 5 + ln 4 + 6) = 9, round(ln 4 + 6) = 7 and 6.
    zoned = (node(name, labels={"topology.kubernetes.io/zone": zone}) for name, zone in ("ax", "bx", "cy"))
    assert scores(prioritizers.DefaultTopologySpread(), replica(), table(*zoned, a=[replica()])) == [66, 88, 100]
