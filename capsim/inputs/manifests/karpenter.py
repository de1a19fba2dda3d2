"""The Karpenter NodePool that the pod runs on, as a scenario's `karpenter`. Its fields are those of pkg/apis/v1."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from capsim.autoscalers.nodes.spec import KarpenterSpec, Limits
from capsim.errors import InputError, first_few
from capsim.inputs.manifests.keys import ON_NODES, check_keys, check_kinds
from capsim.inputs.manifests.objects import KubeObject, without_nulls
from capsim.inputs.manifests.questions import Questions
from capsim.inputs.manifests.selection import each_once
from capsim.kube.labels import NodeRequirement, Partial
from capsim.kube.node_pool import A_POOL, INSTANCE_TYPE
from capsim.kube.placement import Scheduling
from capsim.scenario.changes import get_value, set_value
from capsim.scenario.pools import as_requirements, requirements_of
from capsim.scenario.room import untolerated
from capsim.settings import Count
from capsim.units import format_duration

_NAME, _CAPACITY_TYPE = "karpenter.sh/nodepool", "karpenter.sh/capacity-type"
_FROM_THE_CLOUD = (
    *("karpenter.", "eks.amazonaws.com/", "kubernetes.io/", "beta.kubernetes.io/", "topology."),
    INSTANCE_TYPE,
)
"""How the labels begin that a node has whether or not its NodePool names them."""
_UNREAD = {
    "template.spec.startupTaints": "startupTaints, whose wait belongs in a pool's boot",
    "template.spec.terminationGracePeriod": "terminationGracePeriod, so a drain waits for every pod and budget",
    "template.spec.kubelet": "kubelet, whose maxPods and reserves belong in a pool's pods, cpu and memory",
}


class _Rank(Partial):
    weight: Count = 0
    replicas: Count | None = None


class _NodePool(NamedTuple):
    item: KubeObject
    spec: KarpenterSpec
    rank: _Rank


def node_pools_in(objects: Sequence[KubeObject]) -> list[KubeObject]:
    return [item for item in objects if item.kind in ("NodePool", "Provisioner") and item.is_karpenters]


def apply_node_pool(
    data: dict[str, Any],
    objects: Sequence[KubeObject],
    questions: Questions,
    notes: list[str],
    *,
    is_alone: bool,
    in_arm: bool,
) -> None:
    """One that `is_alone` came with no service. The `node_autoscaler` in `data` was not stated for an arm's."""
    if has_pools := questions.is_in_any_arm(data, "node_pools"):
        check_kinds(objects, ON_NODES)
    if not (items := node_pools_in(objects)):
        return
    stated = questions.final({} if in_arm else data, "node_autoscaler")
    is_meant = is_alone or stated == "karpenter" or any(item.is_singled_out for item in items)
    if not has_pools:
        example = A_POOL.replace(": ", "=", 1)
        need = f"the instance types that it may launch, with their sizes and prices: --set '{example}'"
        if is_meant:
            raise InputError(f"{items[0].origin} needs {need}, or the same in the scenario.")
        notes.append(f"Left out: {_labels(items)}. To simulate Karpenter, give {need}.")
        return
    pools = sorted(map(_read, each_once(items)), key=_order, reverse=True)
    if (pool := _choose(pools, data, questions, notes, is_meant)) is None:
        return
    data["karpenter"] = pool.spec.model_dump(mode="json", exclude_unset=True)
    notes += _described(pool)
    if stated in (None, "karpenter"):
        data["node_autoscaler"] = "karpenter"
    else:
        notes.append(f"The node_autoscaler that you state applies in place of {pool.item.label}.")


def _order(pool: _NodePool) -> tuple[bool, int, str]:
    """As `OrderByWeight`, with the later name first. A static one launches no node for a pod."""
    return pool.rank.replicas is None, pool.rank.weight, pool.item.name


def _labels(items: Sequence[KubeObject]) -> str:
    return first_few([item.label for item in items], 6)


def _read(item: KubeObject) -> _NodePool:
    if (version := item.get("apiVersion")) not in (
        "karpenter.sh/v1",
        "karpenter.sh/v1beta1",
    ) or item.kind != "NodePool":
        raise InputError(
            f"{item.origin} has apiVersion {version!s:.60}. Give a NodePool of karpenter.sh/v1 or v1beta1."
        )
    check_keys([item], on_nodes=True)
    if not item.mapping("spec.template.spec"):
        raise InputError(f"{item.origin} has no spec.template.spec. Give the whole object.")
    node, disruption = (without_nulls(item.mapping(f"spec.{key}")) for key in ("template.spec", "disruption"))
    if version.endswith("beta1"):
        node["expireAfter"] = disruption.pop("expireAfter", None)
        if disruption.get("consolidationPolicy") == "WhenUnderutilized":
            disruption |= {"consolidationPolicy": None, "consolidateAfter": None}
    if isinstance(listed := node.get("requirements"), list):
        node["requirements"] = list(map(_as_a_pods, listed))
    labels = item.mapping("spec.template.metadata.labels") | {_NAME: item.name}
    of_nodes = {key: node.get(key) for key in ("requirements", "taints", "expireAfter")}
    limits = {key: value for key, value in item.mapping("spec.limits").items() if key in Limits.model_fields}
    spec = {"template": {"metadata": {"labels": labels}, "spec": of_nodes}, "disruption": disruption, "limits": limits}
    rank = _Rank.parse(item.mapping("spec"), item.origin, ("spec",))
    return _NodePool(item, KarpenterSpec.parse(spec, item.origin, ("spec",)), rank)


def _as_a_pods(requirement: Any) -> Any:
    """A pod's has no Gte or Lte, and no minValues, which only keeps a cloud's choice of instance types wide."""
    match requirement:
        case {"operator": "Gte" | "Lte" as operator, "values": [bound]} if str(bound).isdecimal():
            step = -1 if operator == "Gte" else 1
            requirement = requirement | {"operator": operator[:2], "values": [int(str(bound)[:19]) + step]}
    if isinstance(requirement, dict):
        return {key: value for key, value in requirement.items() if key != "minValues"}
    return requirement


def _choose(
    pools: Sequence[_NodePool], data: dict[str, Any], questions: Questions, notes: list[str], is_meant: bool
) -> _NodePool | None:
    stated, rules = questions.final(data, "workload.scheduling"), Scheduling()
    with suppress(InputError):  # the scenario's validation says what is wrong with it
        rules = Scheduling.parse(stated or {}, "")
    named = {one.key for pool in pools for one in requirements_of(pool.spec.template)}
    custom = {key for key in named if not key.startswith(_FROM_THE_CLOUD)}
    taints = untolerated(pools[0].spec.template.spec.taints, rules)
    if taints and is_meant and stated is None and len(pools) == 1:
        tolerations = [{"key": taint.key, "operator": "Exists"} for taint in taints]
        set_value(data, "workload.scheduling.tolerations", tolerations)
        rules = Scheduling.model_validate({"tolerations": tolerations})
        notes.append(
            f"The pod is not in the manifests, and is assumed to tolerate the taints of {pools[0].item.label}."
        )
    obstacles = {pool.item.label: next(_obstacles(pool.spec, rules, custom), None) for pool in pools}
    if not (usable := [pool for pool in pools if obstacles[pool.item.label] is None]):
        why = first_few([f"{label} {obstacle}" for label, obstacle in obstacles.items()], 6)
        if is_meant:
            raise InputError(f"The pod can run on no NodePool: {why}. Add its own, or correct workload.scheduling.")
        notes.append(f"Left out, since the pod cannot run there: {why}.")
        return None
    if others := [pool.item for pool in pools if pool is not usable[0]]:
        why = "first by weight and name of those" if usable[1:] else "only one"
        notes.append(
            f"{usable[0].item.label} is the {why} that the pod can run on. Left out: {_labels(others)}; "
            f"--set workload.scheduling.nodeSelector.{_NAME}=NAME chooses."
        )
    return usable[0]


def _obstacles(spec: KarpenterSpec, rules: Scheduling, custom: Collection[str]) -> Iterator[str]:
    """Nodes have a `custom` label only if their NodePool gives it."""
    own = requirements_of(spec.template)

    def clashes(wanted: Sequence[NodeRequirement]) -> Iterator[str]:
        for key in dict.fromkeys(one.key for one in wanted):
            both = [one for one in (*own, *wanted) if one.key == key]
            values = {"(any other)", *(value for one in both for value in one.values)}
            values |= {str(int(one.values[0]) + 1) for one in both if one.operator == "Gt"}
            values |= {str(int(one.values[0]) - 1) for one in both if one.operator == "Lt"}
            is_given = key not in custom or any(one.key == key for one in own)
            possible: list[dict[str, str]] = [{}, *({key: value} for value in values if is_given)]
            if not any(all(one.matches(labels) for one in both) for labels in possible):
                yield f"lacks the {key} that the pod asks for"

    yield from (f"has the taint {taint.key}" for taint in untolerated(spec.template.spec.taints, rules))
    selector, required = as_requirements(rules.node_selector), rules.affinity.node_affinity.required
    terms = [term.match_expressions for term in required.node_selector_terms] if required else []
    if all(by_term := [list(clashes([*selector, *term])) for term in terms or [()]]):
        yield from by_term[0]
    if 0 in (spec.limits.cpu, spec.limits.memory):
        yield "has a limit of 0"


def _described(pool: _NodePool) -> Iterator[str]:
    item, spec, rank = pool
    policy, after = spec.disruption.consolidation_policy, spec.disruption.consolidate_after
    taken = ["no consolidation" if isinstance(after, str) else f"{policy} after {format_duration(after)}"]
    limits = item.mapping("spec.limits")
    taken += [f"limits.{key} {limits[key]}" for key, value in spec.limits if value is not None]
    yield f"From {item.label}: Karpenter, with {', '.join(taken)}. It launches node_pools; its node class is not read."
    unread = [text for key, text in _UNREAD.items() if get_value(item.data, f"spec.{key}")]
    unread += [f"limits.{key:.60}, for which a pool's max stands" for key in limits if key not in Limits.model_fields]
    if rank.replicas is not None:
        unread.append(f"replicas, so it scales unless a pool's min and max are both {rank.replicas}")
    if any(one.key == _CAPACITY_TYPE and one.matches({one.key: "spot"}) for one in spec.template.spec.requirements):
        unread.append("that spot nodes are interrupted")
    if unread:
        yield f"Left out of {item.label}: {'; '.join(unread)}."
