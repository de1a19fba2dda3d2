"""What the manifests say of nodes: the pod's rules, its budget, and Karpenter's NodePools."""

from pathlib import Path

import pytest
import yaml

from capsim.control.registry import REACTIVE
from capsim.errors import InputError
from capsim.experiment.recording import summarise
from capsim.inputs.layers import Layers, load_scenario
from capsim.scenario.model import Scenario
from capsim.scenario.pools import pools_in_force, scheduling_in_force
from tests.experiment.arms import run_of
from tests.inputs.manifests.builders import container, deployment, hpa
from tests.inputs.manifests.test_cases import CASES, arm_of, steady

POOLS = "node_pools=[{name: general, cpu: 4, price: 0.2}]"
NODES = "nodes=[{name: worker, count: 3, cpu: 8}]"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
NAME, ARCH = "karpenter.sh/nodepool", "kubernetes.io/arch"
GPU = {"key": "gpu", "effect": "NoSchedule"}


def web(*containers, **fields):
    found = deployment(*containers, **fields)
    found["spec"]["template"]["metadata"]["labels"] = {"app": "web"}
    return found


def node_pool(name="default", version="v1", labels=None, node=None, **spec):
    template = {"metadata": {"labels": labels}, "spec": {"requirements": [], **(node or {})}}
    spec = {"template": template, **spec}
    return {"apiVersion": f"karpenter.sh/{version}", "kind": "NodePool", "metadata": {"name": name}, "spec": spec}


def requiring(key, operator, *values):
    return {"requirements": [{"key": key, "operator": operator, "values": list(values)}]}


def budget(name="web", version="v1", namespace=None, **spec):
    spec = {"selector": {"matchLabels": {"app": "web"}}, **spec}
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": f"policy/{version}", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec}


def priority_class(name, value, **fields):
    return {"kind": "PriorityClass", "metadata": {"name": name}, "value": value, **fields}


def written(path: Path, *objects):
    path.write_text(yaml.dump_all(objects))
    return str(path)


def test_a_service_on_karpenter_runs_as_its_manifests_say():
    pools = "node_pools=[{name: m6i.large, cpu: 2, price: 0.1}, {name: c6i.large, cpu: 2, price: 0.05}]"
    scenario = load_scenario("spike", steady(5, pools), [str(CASES / "on-karpenter.yaml")])
    rules, (pool,) = scenario.workload.scheduling, pools_in_force(scenario)
    assert (scenario.node_autoscaler, rules.priority) == ("karpenter", 1000)
    assert rules.annotations == {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}
    assert scenario.workload.disruption_budget.max_unavailable == "25%"
    assert (scenario.karpenter.disruption.consolidate_after, scenario.karpenter.limits.cpu) == (60, 100)
    assert (pool.name, pool.zones) == ("m6i.large", ("eu-west-1a", "eu-west-1b"))
    assert pool.labels == {"team": "shop", NAME: "shop"}
    assert Scenario.model_validate(scenario.as_data()).karpenter == scenario.karpenter
    # Two pods would fit on a node, but for their anti-affinity.
    assert summarise(run_of(arm_of(scenario), REACTIVE, 1))[0].peak_nodes == 3


def test_without_nodes_nothing_of_it_is_read(load):
    faulty = web(tolerations="all", affinity={"nodeAffinity": {"required": 1}}, priorityClassName="absent")
    misspelled = budget(minAvailable="some") | {"kind": "PodDisruptionbudget"}
    assert load(faulty, budget(minAvailable=1, maxUnavailable=1), misspelled) == load(web())


def test_without_nodes_stated_rules_tell_no_arms_apart():
    rules = ["workload.scheduling.priority=5", "workload.disruption_budget.minAvailable=1"]
    assert load_scenario("spike", rules).as_compared() == load_scenario("spike").as_compared()
    assert load_scenario("spike", [*rules, NODES]).as_compared() != load_scenario("spike", [NODES]).as_compared()


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ([web(toleration=[GPU])], "Did you mean 'tolerations'"),
        ([web(container(tolerations=[GPU]))], "tolerations: this key does not belong here"),
        ([web(tolerations=[{"operator": "exists"}])], "spec.template.spec.tolerations.0.operator"),
        ([web(), budget(minAvailable=1, maxUnavailable=1)], "either minAvailable or maxUnavailable"),
        ([web(), budget(minAvailabe=1)], "Did you mean 'minAvailable'"),
        ([web(), budget(minAvailable=1), budget(minAvailable=2)], "defined twice"),
        ([web(), node_pool() | {"kind": "Nodepool"}], "Did you mean 'NodePool'"),
        ([web(), node_pool(version="v1alpha5")], "Give a NodePool of karpenter.sh/v1 or v1beta1"),
        ([web(), node_pool(disruptions={})], "Did you mean 'disruption'"),
        ([web(), node_pool(taints=[GPU])], "spec.taints: this key does not belong here"),
        ([web(), node_pool(limits={"cpu": "lots"})], "spec.limits.cpu"),
    ],
)
def test_on_nodes_a_mistake_is_named(load, objects, message):
    with pytest.raises(InputError, match=message):
        load(*objects, overrides=[POOLS])


@pytest.mark.parametrize(
    ("budgets", "expected"),
    [
        ([budget(minAvailable="50%")], ("50%", None)),
        ([budget(maxUnavailable=2)] * 2, (None, "2")),
        ([budget(minAvailable=1, namespace="other")], None),
        ([budget(minAvailable=1, selector={"matchLabels": {"app": "db"}})], None),
        ([budget(minAvailable=1, selector=None)], None),
        ([budget(minAvailable=1, selector={})], ("1", None)),
        ([budget(minAvailable=1, selector={}, version="v1beta1")], None),
        ([budget(minAvailable=1), budget("all", maxUnavailable=5, selector={})], (None, "0")),
        ([budget()], (None, "0")),
    ],
)
def test_the_budget_is_the_one_that_selects_the_pods(load, budgets, expected):
    scenario, notes = load(web(namespace="shop"), *budgets, overrides=[NODES])
    found = scenario.workload.disruption_budget
    assert ("PodDisruptionBudget web" in notes) == (budgets[0]["metadata"]["namespace"] is None)
    assert (found and (found.min_available, found.max_unavailable)) == expected


@pytest.mark.parametrize(
    ("name", "priority"), [("high", 100), (None, 5), ("system-cluster-critical", 2 * 10**9), ("absent", 0)]
)
def test_priority_comes_from_the_class(load, name, priority):
    defaults = [priority_class(f"usual-{value}", value, globalDefault=True) for value in (7, 5)]
    scenario, notes = load(web(priorityClassName=name), priority_class("high", 100), *defaults, overrides=[NODES])
    assert scenario.workload.scheduling.priority == priority
    assert ("PriorityClass absent is not in the manifests" in notes) == (name == "absent")


@pytest.mark.parametrize(
    ("scope", "holds"),
    [
        ({}, True),
        ({"namespaces": ["shop"]}, True),
        ({"namespaces": ["default"]}, False),
        ({"namespaces": ["other"], "namespaceSelector": {}}, True),
        ({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "shop"}}}, True),
        ({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "other"}}}, False),
    ],
)
def test_a_term_holds_if_it_is_about_the_pods_own_namespace(load, scope, holds):
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "web"}}, **scope}
    scenario, _ = load(web(namespace="shop", affinity={"podAntiAffinity": {REQUIRED: [term]}}), overrides=[NODES])
    terms = scheduling_in_force(scenario, scenario.service).affinity.pod_anti_affinity.required
    assert [(one.namespaces, one.namespace_selector) for one in terms] == [((), None)] * holds


def test_what_a_scheduler_would_also_count_is_said(load):
    app = container(ports=[{"containerPort": 80, "hostPort": 80}])
    app["resources"]["limits"]["nvidia.com/gpu"] = 1
    _, notes = load(web(app, initContainers=[container("migrate", "2", "2")]), overrides=[NODES])
    assert "their host ports or nvidia.com/gpu or an init container that requests more" in notes


@pytest.mark.parametrize(
    ("pod", "pools", "chosen"),
    [
        ({}, [node_pool("a", weight=5), node_pool("b")], "a"),
        ({}, [node_pool("a"), node_pool("b")], "b"),
        ({}, [node_pool("a"), node_pool("b", replicas=3)], "a"),
        ({}, [node_pool("a"), node_pool("b", limits={"cpu": 0})], "a"),
        ({}, [node_pool("a"), node_pool("b", node={"taints": [GPU]})], "a"),
        ({"tolerations": [GPU]}, [node_pool("a"), node_pool("b", node={"taints": [GPU]})], "b"),
        ({"nodeSelector": {NAME: "a"}}, [node_pool("a"), node_pool("b")], "a"),
        ({"nodeSelector": {"team": "x"}}, [node_pool("a", labels={"team": "x"}), node_pool("b")], "a"),
        ({"nodeSelector": {"team": "x"}}, [node_pool("a"), node_pool("b")], "b"),
        ({"nodeSelector": {ARCH: "arm64"}}, [node_pool("a"), node_pool("b", node=requiring(ARCH, "In", "amd64"))], "a"),
        (
            {"nodeSelector": {"gen": "5"}},
            [node_pool(op, node=requiring("gen", op, "5")) for op in ("Gte", "Lt")],
            "Gte",
        ),
    ],
)
def test_the_node_pool_is_the_first_that_the_pod_can_run_on(load, pod, pools, chosen):
    scenario, notes = load(web(**pod), *pools, overrides=[POOLS])
    assert pools_in_force(scenario)[0].labels[NAME] == chosen
    assert f"NodePool {chosen} is the" in notes


def test_v1beta1_is_converted(load):
    disruption = {"consolidationPolicy": "WhenUnderutilized", "expireAfter": "24h"}
    spec = load(web(), node_pool(version="v1beta1", disruption=disruption), overrides=[POOLS])[0].karpenter
    assert (spec.disruption.consolidation_policy, spec.template.spec.expire_after) == (
        "WhenEmptyOrUnderutilized",
        86400,
    )


def test_what_is_not_read_of_a_node_pool_is_said(load):
    node = {"startupTaints": [GPU], "terminationGracePeriod": "1h"} | requiring(
        "karpenter.sh/capacity-type", "In", "spot"
    )
    _, notes = load(web(), node_pool(node=node, replicas=4, limits={"nodes": 9}), overrides=[POOLS])
    assert all(word in notes for word in ("startupTaints", "terminationGrace", "spot", "limits.nodes", "both 4"))


def test_a_node_pool_needs_pools_only_if_it_is_meant(tmp_path):
    files = [written(tmp_path / "app.yaml", web(), hpa()), written(tmp_path / "pool.yaml", node_pool(limits="broken"))]
    by_the_way = load_scenario("spike", manifests=[str(tmp_path)])
    assert by_the_way.as_data() == load_scenario("spike", manifests=files[:1]).as_data()
    assert "Left out: NodePool default" in by_the_way.origin.notes[-1]
    for manifests, overrides in ((files, []), (files[1:], []), ([str(tmp_path)], ["node_autoscaler=karpenter"])):
        with pytest.raises(InputError, match=r"NodePool default in .* needs .* --set 'node_pools=\[\{name"):
            load_scenario("spike", overrides, manifests)


def test_one_that_the_pod_cannot_run_on_is_refused_only_if_it_is_meant(tmp_path):
    files = [
        written(tmp_path / "app.yaml", web(), hpa()),
        written(tmp_path / "b.yaml", node_pool(node={"taints": [GPU]})),
    ]
    assert load_scenario("spike", [POOLS], [str(tmp_path)]).node_autoscaler == "cluster-autoscaler"
    with pytest.raises(InputError, match="can run on no NodePool: NodePool default has the taint gpu"):
        load_scenario("spike", [POOLS], files)
    assert "assumed to tolerate" in load_scenario("spike", [POOLS], files[1:]).origin.notes[0]


def test_another_operators_node_pool_is_passed_over(load):
    other = node_pool() | {"apiVersion": "hypershift.openshift.io/v1beta1"}
    assert load(web(), other, overrides=[POOLS]) == load(web(), overrides=[POOLS])


def test_what_the_user_states_wins(load):
    pool = node_pool(disruption={"consolidationPolicy": "WhenEmpty", "consolidateAfter": "1m"})
    overrides = [POOLS, "node_autoscaler=cluster-autoscaler", "karpenter.disruption.consolidateAfter=5m"]
    scenario, _ = load(web(), pool, overrides=overrides)
    own = scenario.karpenter.disruption
    assert scenario.node_autoscaler == "cluster-autoscaler"
    assert (own.consolidation_policy, own.consolidate_after) == ("WhenEmpty", 300)


def test_an_arm_may_bring_the_pools_and_a_node_pool_alone(tmp_path):
    app = written(tmp_path / "app.yaml", web(tolerations=[GPU]), hpa(), budget(maxUnavailable=1))
    written(tmp_path / "pool.yaml", node_pool(node={"taints": [GPU]}))
    arm = {"manifest": "pool.yaml", "set": {"node_pools": [{"name": "a", "cpu": 4, "price": 1}], "headroom": 2}}
    stated = {"load": {"stages": [{"duration": "1m", "rps": 5}]}, "node_autoscaler": "cluster-autoscaler"}
    source = written(tmp_path / "scenario.yaml", stated | {"arms": {"pooled": arm}})
    plain, pooled = (one.scenario for one in Layers([app]).load(source, "reactive,pooled").arms)
    assert (plain.has_nodes, pooled.node_autoscaler, pooled.headroom) == (False, "karpenter", 2)
    assert (pooled.workload.cpu_request, pooled.workload.disruption_budget.max_unavailable) == (0.5, "1")
    assert pooled.workload.scheduling.tolerations[0].key == "gpu"
