import pytest

from capsim.scheduling import DEFAULT_PREDICATES, GenericScheduler
from tests.scheduling.stories import node, pod, table, term, told, why_pending

TAINT = {"key": "gpu", "value": "only", "effect": "NoSchedule"}


def passing(one, nodes):
    return list(GenericScheduler(DEFAULT_PREDICATES).rank(one, nodes))


def requiring(*terms):
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": list(terms)}}}


def on_port(name, **port):
    return pod(name, containers=[{"name": "main", "ports": [{"containerPort": 80, **port}]}])


def test_a_fit_is_exact_and_counts_pods():
    nodes = table(
        node("a", cpu="300m"),
        node("b", cpu="299m"),
        node("c", pods=2),
        **{name: [pod(cpu=0.1), pod(cpu=0.1)] for name in "abc"},
    )
    assert passing(pod(cpu=0.1), nodes) == ["a"]


def test_a_resource_that_the_node_lacks_counts_as_none():
    assert passing(pod(gpu=0), table(node())) == ["n"]
    assert passing(pod(gpu=1), table(node())) == []


def test_a_share_of_a_gpu_cannot_span_two_and_whole_ones_need_untouched_devices():
    nodes = table(node(gpu=2), n=[pod(gpu=0.6), pod(gpu=0.6)])
    assert [passing(pod(gpu=share), nodes) for share in (0.4, 0.5, 1)] == [["n"], [], []]
    packed = table(node(gpu=2), n=[pod(gpu=0.5), pod(gpu=0.3)])
    assert [passing(pod(gpu=count), packed) for count in (1, 2)] == [["n"], []]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"nodeName": "b"}, "b"),
        ({"nodeName": "ghost"}, ""),
        ({"nodeSelector": {"pool": "x", "rank": "1"}}, "a"),
        ({"affinity": requiring(term("pool", "In", "x", "y"))}, "ab"),
        ({"affinity": requiring(term("pool", "NotIn", "x"))}, "bc"),
        ({"affinity": requiring(term("pool", "Exists"))}, "ab"),
        ({"affinity": requiring(term("rank", "Gt", "2"))}, "b"),
        ({"affinity": requiring(term("rank", "Lt", "2"), term("pool", "DoesNotExist"))}, "ac"),
        ({"affinity": requiring(term("pool", "Exists")), "nodeSelector": {"rank": "10"}}, "b"),
        ({"affinity": requiring({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["c"]}]})}, "c"),
        ({"affinity": requiring({})}, ""),
    ],
)
def test_names_selectors_and_required_affinity(spec, expected):
    nodes = table(
        node("a", labels={"pool": "x", "rank": "1"}), node("b", labels={"pool": "y", "rank": "10"}), node("c")
    )
    assert passing(pod(**spec), nodes) == list(expected)


@pytest.mark.parametrize(
    ("port", "fits"),
    [
        ({"hostPort": 80}, False),
        ({"hostPort": 80, "hostIP": "10.0.0.1"}, False),
        ({"hostPort": 80, "hostIP": "10.0.0.2"}, True),
        ({"hostPort": 80, "protocol": "UDP"}, True),
        ({"hostPort": 81}, True),
        ({}, True),
    ],
)
def test_host_ports(port, fits):
    nodes = table(node(), n=[on_port("there", hostPort=80, hostIP="10.0.0.1")])
    assert bool(passing(on_port("new", **port), nodes)) == fits


@pytest.mark.parametrize(
    ("tolerations", "expected"),
    [
        ([], ["soft"]),
        ([{"key": "gpu", "value": "only"}], ["tainted", "soft"]),
        ([{"key": "gpu", "value": "other"}], ["soft"]),
        ([{"key": "gpu", "operator": "Exists", "effect": "NoExecute"}], ["soft"]),
        ([{"operator": "Exists"}], ["tainted", "soft", "cordoned"]),
    ],
)
def test_taints_and_cordons(tolerations, expected):
    soft = node("soft", taints=[TAINT | {"effect": "PreferNoSchedule"}])
    nodes = table(node("tainted", taints=[TAINT]), soft, node("cordoned", unschedulable=True))
    assert passing(pod(tolerations=tolerations), nodes) == expected


def test_taints_and_cordons_are_named_in_kube_scheduler_s_words():
    simulation = told([node("a", taints=[TAINT]), node("b", unschedulable=True)], (0, pod()))
    reasons = "1 node(s) had untolerated taint {gpu: only}, 1 node(s) were unschedulable"
    assert why_pending(simulation) == f"0/2 nodes are available: {reasons}."
