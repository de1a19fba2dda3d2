"""Pools and pods' rules in a scenario: what is in force, what is refused, and what the user is told."""

import json

import pytest

from capsim.errors import InputError
from capsim.inputs.layers import load_scenario
from capsim.inputs.loads import load_curve
from capsim.live.support import refuse_resizing, refuse_unsupported
from capsim.scenario.changes import change_scenario, parse_scenario
from capsim.scenario.defaults import assumed
from capsim.scenario.model import Scenario
from capsim.scenario.pools import pools_in_force, scheduling_in_force
from capsim.scenario.review import review

TYPE, ZONE, HOST = "node.kubernetes.io/instance-type", "topology.kubernetes.io/zone", "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
KARPENTER = "node_autoscaler=karpenter"
DB = ["workload.calls=[{service: db}]", "services.db.workload.service_time=1ms", "workload.concurrency=4"]
BATCH = ["services.batch.load={stages: [{duration: 1h, rps: 5}]}"]
TAINTED = "node_pools.0.taints=[{key: gpu, effect: NoSchedule}]"


def pooled(*overrides):
    """Up to 20 nodes, with 3.7 cores, 15.5Gi and 107 pods each, for up to 40 pods of one core and 1Gi."""
    pool = "{name: general, cpu: 4, memory: 16Gi, price: 0.19, min: 1, max: 20}"
    base = [f"node_pools=[{pool}]", "node_pools.0.daemonsets={cpu: 300m, memory: 512Mi, pods: 3}"]
    base += ["load={stages: [{duration: 1h, rps: 60}]}", "hpa={minReplicas: 2, maxReplicas: 40}"]
    return load_scenario("spike", [*base, "workload.memory_request=1Gi", *overrides])


def rule(key, operator, *values):
    return {"key": key, "operator": operator, "values": values}


def requiring(*rules):
    return f"karpenter.template.spec.requirements={json.dumps(rules)}"


def node_terms(*terms):
    selector = {"nodeSelectorTerms": [{"matchExpressions": term} for term in terms]}
    return f"workload.scheduling.affinity.nodeAffinity.{REQUIRED}={json.dumps(selector)}"


def pod_term(kind, key, app="echo", **more):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app} if app else {}}, **more}
    return f"workload.scheduling.affinity.{kind}.{REQUIRED}={json.dumps([term])}"


def in_force(*overrides):
    scenario = pooled(*overrides)
    return scheduling_in_force(scenario, scenario.service), "\n".join(assumed(scenario))


@pytest.mark.parametrize(
    ("rules", "names"),
    [
        ([rule(TYPE, "In", "small", "huge")], ["small"]),
        ([rule(TYPE, "NotIn", "small")], ["large", "plain"]),
        ([rule(TYPE, "In", "m5.large")], ["small", "large", "plain"]),
        ([rule("arch", "In", "amd64")], ["large", "plain"]),
        ([rule("generation", "Gt", "5")], ["small", "large", "plain"]),
        ([rule(ZONE, "In", "b", "c")], ["large", "plain"]),
    ],
)
def test_requirements_rule_out_a_pool_by_what_it_states(rules, names):
    pools = [
        {"name": "small", "labels": {"arch": "arm64"}, "zones": ["a"]},
        {"name": "large", "labels": {"arch": "amd64"}, "zones": ["a", "b"]},
        {"name": "plain"},
    ]
    stated = [f"node_pools={json.dumps([pool | {'cpu': 4, 'price': 1} for pool in pools])}", requiring(*rules)]
    found = pools_in_force(pooled(*stated, KARPENTER))
    assert [pool.name for pool in found] == names
    assert len(pools_in_force(pooled(*stated))) == 3
    if rules[0]["key"] == ZONE:
        assert [pool.zones for pool in found] == [("b",), ("b", "c")]


@pytest.mark.parametrize(
    ("key", "value", "is_kept"),
    [
        ("kubernetes.io/os", "linux", False),
        ("team", "a", True),
        (TYPE, "general", True),
        (TYPE, "m5.large", False),
        (HOST, "ip-10-0-0-1", False),
        (HOST, "own", True),
    ],
)
def test_a_selector_counts_only_where_the_nodes_are_described(key, value, is_kept):
    nodes = ["node_pools.0.labels.team=a", "nodes=[{name: own, cpu: 4}]"]
    rules, notes = in_force(*nodes, f"workload.scheduling.nodeSelector.{key}={value}")
    assert (rules.node_selector == {key: value}, f"the rules on {key}," in notes) == (is_kept, not is_kept)


def test_a_term_of_which_nothing_is_left_lets_the_pod_run_anywhere():
    known, unknown, team = rule("team", "In", "a"), rule("os", "In", "linux"), "node_pools.0.labels.team=a"
    (term,) = in_force(team, node_terms([known, unknown]))[0].affinity.node_affinity.required.node_selector_terms
    assert [one.key for one in term.match_expressions] == ["team"]
    assert in_force(team, node_terms([known], [unknown]))[0].affinity.node_affinity.required is None


def test_rules_on_zones_need_zones():
    spread = [{"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}]
    stated = [pod_term("podAntiAffinity", ZONE), f"workload.scheduling.topologySpreadConstraints={json.dumps(spread)}"]
    for zones, kept in (("[]", 0), ("[a, b]", 1)):
        rules, notes = in_force(*stated, f"node_pools.0.zones={zones}")
        assert len(rules.topology_spread_constraints) == len(rules.affinity.pod_anti_affinity.required) == kept
        assert notes.count(ZONE) == 1 - kept


@pytest.mark.parametrize(("app", "is_kept"), [("echo", True), ("db", True), ("redis", False)])
def test_affinity_is_only_to_pods_of_the_scenario(app, is_kept):
    rules, notes = in_force(*DB, pod_term("podAffinity", HOST, app))
    assert (bool(rules.affinity.pod_affinity.required), "does not have" in notes) == (is_kept, not is_kept)


def test_a_template_hash_tells_a_services_pods_from_the_others():
    scenario = pooled(*DB, pod_term("podAntiAffinity", HOST, None, matchLabelKeys=["pod-template-hash"]))
    own, other = (scheduling_in_force(scenario, one).labels.get("pod-template-hash") for one in scenario.all_services)
    assert own not in (None, other)


def window(node, start="1m", **more):
    return {"node": node, "start": start, **more}


def windows(*each):
    return f"maintenance={json.dumps(each)}"


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["node_pools=[{name: a, cpu: 4, price: 1}, {name: a, cpu: 8, price: 2}]"], "more than one is named 'a'"),
        (["nodes=[{name: general, count: 2, cpu: 4}]"], "'general-1' is also the name of a node of the pool"),
        (["node_pools.0.max=5000", "node_pools.0.min=5000", "nodes=[{name: a, cpu: 1}]"], "5,001 nodes at their min"),
        (["node_pools.0.cpu=1200m"], "1000m of CPU, and no node has that much beside its DaemonSets"),
        ([*DB, "services.db.workload.memory_request=16Gi"], "a pod of db requests 16Gi of memory"),
        ([*BATCH, TAINTED, "workload.scheduling.tolerations=[{operator: Exists}]"], "of batch does not tolerate"),
        (["node_pools.0.labels.team=a", "workload.scheduling.nodeSelector.team=b"], r"asks for \(team=b\)"),
        (["node_pools.0.zones=[a]", node_terms([rule(ZONE, "In", "b")])], r"zone In \[b\]"),
        (["node_pools=[]", "headroom=1"], "headroom: .* add node_pools"),
        ([KARPENTER, "node_pools.0.min=3", "karpenter.limits.cpu=10"], "limits.cpu is below the 12 of the pools"),
        ([KARPENTER, "node_pools.0.min=0", "karpenter.limits.memory=1Gi"], "allow not one node"),
        ([KARPENTER, requiring(rule(TYPE, "NotIn", "general"))], "rule out all of node_pools"),
        ([windows(window("general-21"))], "Choose from general-1 to general-20"),
        ([windows(window("general"))], "Did you mean 'general-1'"),
        ([windows(window("general-1", duration="1m"), window("general-1", "9m"))], "keep one window"),
        (["node_pools.0.price=$0.19"], r"'\$0.19' is not a price"),
        (["node_pools.0.price=0,19"], "'0,19' is not a price"),
        (["node_pools=[{name: a, cpu: 4, price: 1,19}]"], "a comma has split a number"),
        (["karpenter.disruption.consolidateAfter=never"], "consolidateAfter: 'never' is neither a duration nor Never"),
        (["node_pools.0.price=0"], "a price must be above 0"),
        (["node_pools.0.daemonsets.memory=512"], "write it like 300Mi"),
        (["node_pools=null", "node_pools.0.max=5"], "nothing states a list node_pools"),
    ],
)
def test_a_fault_is_named(overrides, message):
    with pytest.raises(InputError, match=message):
        pooled(*overrides)


def test_a_stored_scenario_opens_though_a_called_pod_fits_no_node():
    stored = load_scenario("spike", [*DB, "services.db.workload.cpu_limit=8", "services.db.workload.cpu_request=8"])
    assert Scenario.model_validate(stored.as_data() | {"nodes": [{"name": "a", "cpu": 4}]}).has_nodes


def test_a_nested_setting_keeps_the_dots_in_a_label():
    changed = change_scenario(pooled(), {"karpenter": {"template": {"metadata": {"labels": {"example.com/a": "b"}}}}})
    assert changed.karpenter.template.metadata.labels == {"example.com/a": "b"}


def remarks(*overrides):
    scenario = pooled(*overrides)
    return review(scenario, load_curve(scenario))


@pytest.mark.parametrize(
    "overrides",
    [
        ["headroom=3", "scheduler=maint", windows(window("general-20"))],
        [*DB, *BATCH, "node_pools.0.max=30", "workload.disruption_budget.minAvailable=1"],
        [KARPENTER, "karpenter.disruption.consolidateAfter=Never", "workload.disruption_budget.minAvailable=2"],
        ["karpenter.limits.cpu=1", "cluster_autoscaler.scan_interval=5s"],
    ],
)
def test_a_well_formed_scenario_draws_no_remark(overrides):
    assert remarks(*overrides) == []


@pytest.mark.parametrize(
    ("overrides", "remark"),
    [
        (["node_pools.0.max=13"], "room for 39 of the 40 pods"),
        (["node_pools.0.memory=2Gi"], "room for 20 of the 40 pods"),
        ([KARPENTER, "karpenter.limits.cpu=42"], "room for 30 of the 40 pods"),
        ([pod_term("podAntiAffinity", HOST)], "20 of the 40 pods that maxReplicas allows, since a required anti"),
        ([pod_term("podAntiAffinity", ZONE), "node_pools.0.zones=[a, b, c]"], "room for 3 of the 40 pods"),
        ([*BATCH, "services.batch.hpa.maxReplicas=35"], "74000m of CPU, and all services at their maximum take 75000m"),
        ([*BATCH, "services.batch.workload.memory_request=14Gi", "services.batch.hpa.maxReplicas=20"], "take 320Gi"),
        ([*BATCH, "services.batch.hpa.maxReplicas=2", "node_pools.0.pods=5"], "maximum take 42 pods"),
        (["workload.disruption_budget.minAvailable=51%"], "allows no eviction, so a node that holds one"),
        ([*BATCH, "node_pools=[]"], "nothing is shared with batch"),
        ([*BATCH, "services.batch.load.peak_rps=500"], "Service batch: The peak of 500 req/s needs at least 25 pods"),
        ([*BATCH, "services.batch.slo={p95: 10ms}"], "Service batch: No number of pods can meet the SLO of 10ms"),
        (["nodes=[{name: own, cpu: 4}]"], "Only the pools' nodes are charged"),
        (["load.duration=9m"], "no node that is added is removed"),
        ([KARPENTER, "karpenter.disruption.consolidateAfter=2h"], "consolidateAfter is 2h"),
        (["headroom=1", "workload.scheduling.preemptionPolicy=Never"], "paid for and never used"),
        ([windows(window("general-1", duration="5m"))], "maintenance.0.duration changes nothing"),
        ([KARPENTER, "node_pools=[]"], "nothing follows from node_autoscaler"),
        (["karpenter.limits.cpu=1"], "karpenter changes nothing. Set node_autoscaler=karpenter"),
    ],
)
def test_a_remark_names_its_cause(overrides, remark):
    (only,) = remarks(*overrides)
    assert remark in only


def test_boot_and_daemonsets_are_assumptions_only_for_a_users_service():
    scenario = pooled("node_pools=[{name: a, cpu: 4, price: 1}, {name: b, cpu: 4, price: 1, boot: 1m}]")
    assert list(assumed(scenario)) == []
    users = "\n".join(assumed(change_scenario(scenario, {"load": {"trace": "traffic.csv", "stages": []}})))
    assert "in a, 90s from a node's launch" in users
    assert "in a, b, no DaemonSets" in users


def test_a_live_run_refuses_each_by_name():
    scenario = pooled("headroom=1", *BATCH)
    with pytest.raises(InputError, match=r"(?s)node_pools: .*headroom: .*services\.batch\.load: "):
        refuse_unsupported(scenario, load_curve(scenario))


def test_a_live_run_passes_over_what_matters_only_on_nodes():
    plain = load_scenario("spike")
    other = load_scenario("spike", ["workload.scheduling.priority=5", "workload.startup=1s"])
    with pytest.raises(InputError, match=r"honour:\n  workload\.startup: [^\n]*\nChange"):
        refuse_resizing(plain, [plain, other])


@pytest.mark.parametrize("name", ["spike", "node-wait"])
def test_defaults_that_are_written_out_draw_no_remark(name):
    scenario = parse_scenario(load_scenario(name).as_written(), "The file")
    assert review(scenario, load_curve(scenario)) == []


def test_prices_beside_pools_are_said_to_change_nothing():
    scenario = load_scenario("node-wait", ["prices.replica=5"])
    (remark,) = review(scenario, load_curve(scenario))
    assert "prices changes nothing" in remark
