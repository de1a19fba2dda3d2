"""Topology spread and pod affinity. The cases follow from upstream's rules, which a live test holds them to as well."""

import random

import pytest

from capsim.errors import InputError
from capsim.kube.placement import HOSTNAME, ZONE
from capsim.scheduling import (
    DEFAULT_PREDICATES,
    AddNode,
    Delete,
    GenericScheduler,
    Pod,
    RemoveNode,
    create_scheduler,
)
from capsim.scheduling.prioritizers import DefaultTopologySpread, PreferredPodAffinity, TopologySpread
from tests.scheduling.rules import any_labels, any_rules, apart, near, of, spread
from tests.scheduling.stories import hosts, lives, node, pod, scores, status, table, told, why_pending

SKEWED = "node(s) didn't match pod topology spread constraints"


def zoned(zones="xxyz", **more):
    """Nodes a, b and so on. A dash has no zone."""
    names = zip("abcdef", zones, strict=False)
    return [node(name, labels={} if zone == "-" else {ZONE: zone}, **more.get(name, {})) for name, zone in names]


def app(label="web", name="p", *arguments, namespace="default", labels=None, **spec):
    return pod(name, *arguments, metadata={"namespace": namespace, "labels": {"app": label} | (labels or {})}, **spec)


def webs(count, **more):
    return [app(**more) for _ in range(count)]


def feasible(one, nodes):
    return "".join(GenericScheduler(DEFAULT_PREDICATES).rank(one, nodes))


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (spread("web"), "d"),
        (spread("web", skew=2), "abcd"),
        (spread("web", minDomains=3), "d"),
        (spread("web", minDomains=4), ""),
        (spread("web", HOSTNAME), "abd"),
        (spread("other"), "abcd"),
        (spread("web", labelSelector=None), "abcd"),
        (spread("web", labelSelector={}), "abcd"),
        (spread("web", matchLabelKeys=["version"]), "abcd"),
        (spread("web", matchLabelKeys=["absent"]), "d"),
        (spread("web", when="ScheduleAnyway"), "abcd"),
    ],
)
def test_skew_is_the_domain_with_the_pod_less_the_emptiest(rule, expected):
    nodes = table(*zoned(), a=webs(1), b=webs(1), c=webs(2), d=webs(1) + webs(2, namespace="other"))
    assert feasible(app(labels={"version": "2"}, **rule), nodes) == expected


def test_a_pod_that_its_own_selector_misses_adds_nothing_to_the_skew():
    nodes = table(*zoned("xyz"), a=webs(2), b=webs(1))
    assert [feasible(app(label, **spread("web")), nodes) for label in ("web", "other")] == ["c", "bc"]


def test_the_policies_say_whether_a_zone_that_the_pod_cannot_use_is_the_emptiest():
    def placed(more, **policy):
        return feasible(app(**spread("web", **policy)), table(*zoned("xy", b=more), a=webs(1)))

    for more in ({"taints": [{"key": "t", "effect": "NoSchedule"}]}, {"unschedulable": True}):
        assert [placed(more), placed(more, nodeTaintsPolicy="Honor")] == ["", "a"]
    nodes, in_x = table(*zoned("xy"), a=webs(1)), {"nodeSelector": {ZONE: "x"}}
    assert feasible(app(**in_x, **spread("web")), nodes) == "a"
    assert feasible(app(**in_x, **spread("web", nodeAffinityPolicy="Ignore")), nodes) == ""


def test_refusals_have_kube_scheduler_s_words():
    def why(rule, **there):
        return why_pending(told(zoned("x-"), (0, app(name="old", nodeName="a", **there)), (0, app(**rule)), until=50))

    start = "0/2 nodes are available: "
    assert why(spread("web", minDomains=2)) == f"{start}1 {SKEWED}, 1 {SKEWED} (missing required label)."
    assert why(near(of("db"))) == f"{start}2 node(s) didn't match pod affinity rules."
    only_x, elsewhere = {"nodeSelector": {ZONE: "x"}}, "1 node(s) didn't match Pod's node affinity/selector"
    assert why(apart(of("web")) | only_x) == f"{start}{elsewhere}, 1 node(s) didn't match pod anti-affinity rules."
    assert why(only_x, **apart(of("web"))).endswith("1 node(s) didn't satisfy existing pods anti-affinity rules.")


def test_a_terminating_pod_counts_for_anti_affinity_and_not_for_spread():
    def start(rule):
        timed = [(0, app(name="old")), (10, app(**rule)), (20, Delete("default", "old"))]
        return lives(told(zoned("x"), *timed))["p"][1]

    assert [start(spread("web", minDomains=2)), start(apart(of("web")))] == [20, 50]


@pytest.mark.parametrize(
    ("one", "expected"),
    [
        (app(**near(of("db"))), "a"),
        (app(**near(of("db", ZONE))), "ab"),
        (app(**apart(of("db", ZONE))), "cd"),
        (app(**near(of("db", ZONE), of("cache", ZONE))), ""),
        (app(**near(of("web", ZONE))), "abc"),
        (app("db", **near(of("db", ZONE))), "ab"),
        (app(**near(of("db", namespaces=["other"]))), "c"),
        (app(**near(of("db", namespaceSelector={}))), "ac"),
        (app(**near(of("db", namespaceSelector={"matchLabels": {"kubernetes.io/metadata.name": "other"}}))), "c"),
        (app(**apart(of("db", labelSelector=None))), "abcd"),
        (app(**apart(of("db", labelSelector={}))), "cd"),
        (app(labels={"version": "2"}, **apart(of("db", matchLabelKeys=["version"]))), "abcd"),
        (app(labels={"version": "2"}, **apart(of("db", mismatchLabelKeys=["version"]))), "bcd"),
        (app("batch"), "cd"),
        (app("batch", namespace="other"), "abcd"),
        (app("batch", nodeName="a"), "a"),
    ],
    ids=lambda value: value if isinstance(value, str) else "pod",
)
def test_required_affinity_and_anti_affinity(one, expected):
    there = {"a": [app("db")], "b": [app("cache", **apart(of("batch", ZONE)))], "c": [app("db", namespace="other")]}
    assert feasible(one, table(*zoned("xxy-"), **there)) == expected


def test_a_pod_is_placed_once_the_pod_that_it_needs_is():
    timed = [(0, app(**near(of("db")))), (50, app("db", "db", nodeName="c"))]
    assert lives(told(zoned(), *timed, event_driven=True))["p"][:2] == ("c", 50)


def test_a_waiting_pod_follows_the_domains_that_come_and_go():
    old, full = (0, app(name="old", seconds=999, nodeName="a")), {"cpu": 0.5}
    timed = [old, (0, app(**spread("web"))), (50, RemoveNode("b"))]
    assert lives(told(zoned("xy", b=full), *timed))["p"][:2] == ("a", 50)
    timed = [old, (0, app(**spread("web", minDomains=2))), (50, AddNode(zoned("xy")[1]))]
    assert lives(told(zoned("x"), *timed))["p"][:2] == ("b", 50)


def test_only_classic_pays_these_rules_no_heed():
    def placed(name):
        timed = [(0, app(name=name, **apart(of("web")))) for name in "pq"]
        return hosts(told([node()], *timed, scheduler=create_scheduler(name), until=50))

    assert [placed(name) for name in ("kube", "bin-pack", "maint", "classic")] == [["n", None]] * 3 + [["n", "n"]]


def test_a_soft_constraint_scores_in_place_of_the_defaults():
    owned = {"labels": {"app": "web"}, "ownerReferences": [{"kind": "ReplicaSet", "name": "web", "controller": True}]}
    one = pod(metadata=owned, **spread("web", skew=2, when="ScheduleAnyway"))
    nodes = table(*zoned("xxy-"), a=[pod(metadata=owned) for _ in range(3)], c=webs(1))
    # Two zones: round(3 ln 4 + 1) = 5 and round(ln 4 + 1) = 2, and 100 × (5 + 2 − own) // 5.
    assert scores(TopologySpread(), one, nodes) == [40, 40, 100, 0]
    assert scores(DefaultTopologySpread(), one, nodes) == [0] * 4


def test_preferences_go_both_ways_and_a_required_affinity_draws_with_a_weight_of_one():
    there = {
        "a": [app("db"), app("db")],
        "b": [app("cache", **apart(of("web"), weight=5))],
        "c": [app("cache", **near(of("web")))],
    }
    # 20, −5, 1 and 0, spread over 0 to 100.
    assert scores(PreferredPodAffinity(), app(**near(of("db"), weight=10)), table(*zoned(), **there)) == [
        100,
        0,
        24,
        20,
    ]


def preempted(nodes, *timed):
    simulation = told(nodes, *timed, until=30)
    return [one.name for one in simulation.cluster.history if one.status.reason == "Preempted"], simulation


@pytest.mark.parametrize(
    ("rule", "places", "expected"),
    [
        (apart(of("web", ZONE)), "a", ["a"]),
        (apart(of("web", ZONE)), "ab", []),
        (spread("web", skew=2, minDomains=2), "ab", ["a"]),
        (spread("web", minDomains=2), "ab", []),
    ],
)
def test_victims_are_taken_from_one_node_so_those_on_the_next_are_no_help(rule, places, expected):
    there = [(0, app(name=host, nodeName=host)) for host in places]
    assert preempted(zoned("xx"), *there, (10, app(priority=9, **rule)))[0] == expected


def test_a_pod_does_not_preempt_the_pod_that_it_must_be_near():
    urgent = app("web", "p", 2, priority=9, **near(of("db")))
    assert preempted([node()], (0, app("db", "db", 1)), (0, app("x", "x", 3)), (10, urgent))[0] == []


def test_a_nominee_repels_pods_from_its_node_alone_until_it_is_bound():
    nodes = zoned("xx", b={"cpu": 1})
    timed = [(0, app("x", "low", 4)), (10, app("web", "urgent", 3, priority=9, **apart(of("batch", ZONE))))]
    _, simulation = preempted(nodes, *timed, (20, app("batch", "p", None)), (20, app("batch", "q", None)))
    assert [status(simulation, name).node for name in "pq"] == ["b", "b"]


@pytest.mark.parametrize("seed", range(6))
def test_a_dry_run_judges_each_node_as_a_table_in_which_it_alone_changed(seed):
    rng = random.Random(seed)

    def anyone(**rules):
        return pod(cpu=None, metadata={"labels": any_labels(rng)}, **rules)

    nodes = zoned("xxyyz-")
    there = {one.name: [anyone(**any_rules(rng, ["default"])), anyone()][: rng.randrange(3)] for one in nodes}
    real = table(*nodes, **there)
    changed = [info.without_pods_below(1).with_pods([anyone()] * rng.randrange(2)) for info in real.infos]
    dry_run, alone = real.dry_run(), [real.copy() for _ in changed]
    for info, other in zip(changed, alone, strict=True):
        dry_run.put(info)
        other.put(info)
    for _ in range(25):
        one = anyone(**any_rules(rng, ["default"]))
        expected = [name for name, other in zip(real, alone, strict=True) if name in feasible(one, other)]
        assert list(feasible(one, dry_run)) == expected


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (apart(of("web", labelSelector={"matchLabel": {"app": "web"}})), "Did you mean 'matchLabels'"),
        (near({"labelSelector": {}}), "topologyKey: this key is required"),
        (spread("web", skew=0), "maxSkew: should be greater than or equal to 1"),
    ],
)
def test_a_mistake_in_a_rule_is_named(rule, words):
    with pytest.raises(InputError, match=words):
        Pod(app(**rule).manifest)
