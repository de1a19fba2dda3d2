"""The pause pods follow cluster-autoscaler's FAQ, and the restricted level of the Pod Security Standards."""

from capsim.autoscalers.contract import Identity
from capsim.experiment.tuning.objects import headroom_objects
from capsim.inputs.layers import load_scenario

TERM = {"matchExpressions": [{"key": "arch", "operator": "In", "values": ["arm64"]}]}
NODES = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [TERM]}}}
APART = {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "zone"}]}
WHERE = {"nodeSelector": {"pool": "web"}, "tolerations": [{"key": "spot", "operator": "Exists"}]}


def objects(name="web"):
    rules = WHERE | {"labels": {"app": "web"}, "affinity": NODES | {"podAntiAffinity": APART}}
    workload = {"sidecars": [{"name": "proxy", "cpu_request": "100m", "memory_request": "128Mi"}], "scheduling": rules}
    settings = {"headroom": 3, "workload": workload, "node_pools.0.labels": {"pool": "web", "arch": "arm64"}}
    identity = Identity({"name": "hpa", "namespace": "shop", "labels": {"app": "web"}}, {"name": name})
    return headroom_objects(load_scenario("node-wait", settings=settings), identity)


def test_a_pause_pod_holds_a_whole_replicas_room_where_one_may_run_and_gives_it_up_at_once():
    priority, deployment = objects()
    template = deployment["spec"]["template"]
    pod = template["spec"]
    assert (priority["value"], priority["globalDefault"]) == (-10, False)
    assert (pod["priorityClassName"], pod["terminationGracePeriodSeconds"]) == (priority["metadata"]["name"], 0)
    assert (deployment["metadata"], deployment["spec"]["replicas"]) == (
        {"name": "web-headroom", "namespace": "shop"},
        3,
    )
    assert pod["containers"][0]["resources"]["requests"] == {"cpu": "1100m", "memory": "1152Mi"}
    assert {key: pod[key] for key in (*WHERE, "affinity")} == WHERE | {"affinity": NODES}
    assert "app" not in template["metadata"]["labels"]


def test_a_pause_pod_is_restricted():
    pod = objects()[1]["spec"]["template"]["spec"]
    context = pod["securityContext"] | pod["containers"][0]["securityContext"]
    assert (context["runAsNonRoot"], context["allowPrivilegeEscalation"]) == (True, False)
    assert (context["capabilities"], context["seccompProfile"]) == ({"drop": ["ALL"]}, {"type": "RuntimeDefault"})


def test_a_long_name_still_makes_a_label():
    (value,) = objects("a" * 53 + ".b" * 50)[1]["spec"]["selector"]["matchLabels"].values()
    assert value == "a" * 53 + "-headroom"
