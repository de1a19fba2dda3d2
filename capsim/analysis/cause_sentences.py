"""The causes of a mode's misses in words, with what to change."""

from collections.abc import Iterator, Sequence

from capsim.analysis.causes import ceiling_of
from capsim.analysis.comparable import ArmRuns, is_followed
from capsim.analysis.statistics import LEAST_MISS_RATIO
from capsim.records.summary import Cause

NAMES: dict[Cause, str] = {
    "metric": "waiting for the metric",
    "autoscaler": "waiting for the autoscaler",
    "no_node": "waiting for a node",
    "startup": "waiting for start-up",
    "warmup": "warm-up",
    "imbalance": "imbalance",
    "retries": "retries",
    "dependency": "a dependency",
    "probes": "failed probes",
    "ceiling": "the replica limit",
    "target": "too high a target",
    "queueing": "ordinary queueing",
    "work": "the work itself",
}
_WORTH_NAMING = 0.2


def explained(arms: Sequence[ArmRuns]) -> list[ArmRuns]:
    """Those that know their causes, and miss enough for them to matter."""
    return [arm for arm in arms if arm.miss_causes and _misses_enough(arm)]


def cause_sentences(arms: Sequence[ArmRuns]) -> Iterator[str]:
    """A change is advised once, and only for a mode that is out of SLO at some time."""
    advised = set()
    for arm in explained(arms):
        shares = arm.cause_shares
        first, *others = sorted(shares, key=lambda cause: -shares[cause])
        named = [first, *(cause for cause in others[:1] if shares[cause] >= _WORTH_NAMING)]
        listed = " and ".join(f"{_name(cause, arm)} ({shares[cause] * 100:.0f} %)" for cause in named)
        words = f"The misses of {arm.label} come from {listed}."
        is_harmless = first == "queueing" and not _fails(arm)
        if arm.mean("time_out_of_slo_s") and not is_harmless and (change := _change(first, arm)) not in advised:
            advised.add(change)
            words += f" {change}"
        yield words


def main_cause(arm: ArmRuns) -> tuple[str, str] | None:
    """Its name, and what to change."""
    if not explained([arm]) or not (shares := arm.cause_shares):
        return None
    cause = max(shares, key=shares.__getitem__)
    return _name(cause, arm), _change(cause, arm)


def _misses_enough(arm: ArmRuns) -> bool:
    return _fails(arm) or (arm.mean("slo_miss_ratio") or 0) >= LEAST_MISS_RATIO


def _fails(arm: ArmRuns) -> bool:
    return (arm.mean("slo_miss_ratio") or 0) > arm.records[0].scenario.slo.allowed_misses or not all(arm.windows_met)


def _name(cause: Cause, arm: ArmRuns) -> str:
    return f"calls to {_slowest(arm)}" if cause == "dependency" else NAMES[cause]


def _slowest(arm: ArmRuns) -> str:
    called = arm.called
    return max(called, key=lambda name: sum(run.misses_caused or 0 for run in called[name]), default="another service")


def _change(cause: Cause, arm: ArmRuns) -> str:
    scenario = arm.records[0].scenario
    spec, queue = scenario.autoscaler, scenario.queue
    is_partitioned = bool(queue and queue.partitions == ceiling_of(scenario.service))
    on_rate = " CPU stops at a pod's limit, so a metric of rate takes larger steps." * bool(spec.cpu_target)
    changes: dict[Cause, str] = {
        "metric": f"Scale on a metric that shows the load sooner, or keep spare pods with {spec.floor_key}.",
        "autoscaler": f"Let it add pods sooner, and more at a time.{on_rate}",
        "no_node": _on_nodes(arm),
        "startup": f"Shorten the start-up, or have pods there before the load, with {spec.floor_key} or a forecast.",
        "warmup": "Warm pods up before they are Ready, or send cold ones less traffic, as least-request does.",
        "imbalance": "Use more partitions, or a number of pods that divides them."
        if queue
        else "Balance each request, or renew connections sooner (workload.connection_age) and have enough of them.",
        "retries": "Give retries a budget (client.budget), or keep the queue short (workload.queue_limit).",
        "dependency": f"Give {_slowest(arm)} more capacity, or scale it sooner: more pods in front of it do not help.",
        "probes": "Give the probes a longer timeout, or answer them outside the queue of requests.",
        "ceiling": f"Pods beyond the {ceiling_of(scenario.service)} partitions get no work: raise queue.partitions."
        if is_partitioned
        else f"Raise {spec.ceiling_key} from {spec.max_replicas}.",
        "target": "Lower the target: at this one the autoscaler settles for "
        + ("a longer backlog than the SLO allows." if queue else "fewer pods than the SLO needs."),
        "queueing": "There were about enough pods, so lower the target to keep spares, or balance by least-request.",
        "work": "No number of pods meets this SLO: make the work faster, or relax the SLO.",
    }
    if is_followed(record := arm.records[0]):
        how = ", with a higher miss_penalty" * (record.policy == "adaptive")
        changes |= {
            "metric": f"Shorten cluster.scrape_interval, or keep spare pods with {spec.floor_key}.",
            "autoscaler": "The policy's count waits for a scrape, the HPA's next tick and any rate limit in behavior.",
            "startup": f"Shorten the start-up, or have pods there before the load, with {spec.floor_key}.",
            "target": f"Have the policy ask for more{how}: the autoscaler follows its count.",
            "queueing": f"For spare capacity, have the policy ask for more{how}, or balance by least-request.",
        }
    return changes[cause]


def _on_nodes(arm: ArmRuns) -> str:
    scenario = arm.records[0].scenario
    if not scenario.node_pools:
        return "Add nodes, or request less of each."
    # A pod that waits for longer than two nodes take is waiting for one that nobody may launch.
    longest = 2 * (scenario.time_to_ready - scenario.service.startup_time)
    runs = ((record.pods, record.load_curve.times_s[-1]) for record in arm.records)
    waits = [pod.seconds_without_node(0, end) for pods, end in runs for pod in pods]
    if sum(wait for wait in waits if wait > longest) > sum(waits) / 2:
        limits = scenario.node_autoscaler == "karpenter" and scenario.karpenter and scenario.karpenter.limits
        also = " or karpenter.limits" if limits and (limits.cpu or limits.memory) else ""
        return f"No more nodes could come: raise a max in node_pools{also}, or request less of each node."
    return f"Keep room for new pods with headroom or {scenario.autoscaler.floor_key}, or ask sooner, with a forecast."
