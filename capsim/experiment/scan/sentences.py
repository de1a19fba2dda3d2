"""The reason for each status, in words."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from capsim.analysis.money import basis
from capsim.errors import CapsimError
from capsim.experiment.fidelity.cpu_fit import CpuFit
from capsim.experiment.fidelity.service import NoRequestError
from capsim.experiment.scan.findings import Advice, Change, Finding
from capsim.experiment.scan.space import MOST_OF_THE_REQUEST
from capsim.experiment.scan.targets import Target
from capsim.experiment.tuning.choosing import MATERIAL_SAVING
from capsim.experiment.tuning.days import SLOWER
from capsim.experiment.tuning.wording import percent_text
from capsim.inputs.history.usage import Usage
from capsim.scenario.changes import parse_scenario
from capsim.scenario.model import Scenario
from capsim.units import format_duration

UNRELATED_CPU = (
    "Its CPU does not rise with its requests. It may do other work, such as jobs or a queue's messages, or the counter "
    "may miss most requests; --query gives another."
)
ON_A_QUEUE = (
    "It scales on a queue's backlog, which a scan cannot replay. `capsim tune` takes its manifest with a trace of its "
    "messages."
)
_WORTH_TELLING = 0.001
_NAMES = {
    "averageUtilization": "target",
    "averageValue": "target",
    "value": "target",
    "stabilizationWindowSeconds": "scale-down window",
}
_UNITS = {"averageUtilization": " %", "stabilizationWindowSeconds": " s"}


def why_skipped(error: CapsimError, target: Target) -> str:
    """What `calibrate` would say, with the flags as a scan takes them."""
    text = " ".join(str(error).split()).replace("--set ", f"--set {target.label}:")
    text = re.sub(r"If it follows the requests, give their total.*?AverageValue\. Or ", "", text)
    for only_of_calibrate in (
        ", or give your own PromQL with --replicas-query",
        ", or give PromQL for the cores that they use in all with --cpu-query",
        ", or use --cpu-query",
        "; if other pods are named alike, use --cpu-query",
        ", or a shorter --step",
    ):
        text = text.replace(only_of_calibrate, "")
    if "has no replica count" in text and not (target.autoscaler.namespace or target.context):
        text += " Its manifest names no namespace; -n gives one."
    return text


def own_fault(error: Exception) -> str:
    return f"A fault in capsim stopped it, with {type(error).__name__}: {error!s:.200}"


def no_request(error: NoRequestError) -> str:
    return f"Its target is a share of the CPU request, and {error.whose} has none, so the HPA cannot compute it."


def too_vague(fit: CpuFit) -> str:
    _, low, high = (f"{seconds * 1000:.3g}" for seconds in fit.per_request)
    return f"A request's CPU is only known to lie between {low} and {high} ms. Scan a longer time, with --since."


def from_cpu_alone(usage: Usage, scenario: Scenario, target: Target) -> str:
    spec, known = scenario.autoscaler, ~np.isnan(usage.cpu + usage.ready_replicas)
    cpu, pods = usage.cpu[known], usage.ready_replicas[known]
    known_of_it = ""
    if (requested := scenario.workload.cpu_requested()) and pods.sum():
        fewest = np.maximum(
            np.ceil(cpu / (MOST_OF_THE_REQUEST * requested)), min(spec.min_replicas, target.least_floor())
        )
        known_of_it = (
            f" Its pods use {percent_text(cpu.sum() / pods.sum() / requested)} of the CPU that they request, and it is "
            f"at its floor for {percent_text(float((pods <= spec.min_replicas).mean()))} of the time. No setting could "
            f"save more than {percent_text(max(0, 1 - fewest.sum() / pods.sum()))}."
        )
    return (
        f"Prometheus has its CPU and none of the usual request counters.{known_of_it} What fewer pods would do to its "
        f"latency is not known. Give its requests as --query '{target.label}=sum(rate(...[$window]))'."
    )


def on_guesses(assumed: Sequence[str]) -> Iterator[str]:
    if assumed:
        yield f"Guessed, since nothing shows it: {', '.join(assumed)}."


def no_advice(finding: Finding, misses_its_slo: bool, has_slo: bool, meets_it: bool) -> str:
    if misses_its_slo:
        return (
            f"{percent_text(finding.slo_miss_ratio_today or 0)} of its requests {_miss(finding)}, and no target, floor "
            "or window that a scan may advise fixes that. `capsim tune` tries more, on its scenario."
        )
    today = f"today's {percent_text(finding.slo_miss_ratio_today or 0)} of requests that {_miss(finding)}"
    bound = "within its SLO" if has_slo and meets_it else f"and keeps to {today}"
    text = f"No change to its target, floor or scale-down window safely saves {percent_text(MATERIAL_SAVING)} {bound}."
    text += " With an SLO, such as --set slo.p95=500ms, it may save more." * (not has_slo)
    return " ".join([*(risk.evidence for risk in finding.risks), text])


def slo_spent_elsewhere(unexplained: float) -> str:
    return (
        f"{percent_text(unexplained)} of its requests missed for a cause that the model lacks, which is all that its "
        "SLO allows. Bursts between scrapes, restarts or something that it calls may be why."
    )


def on_unexplained(unexplained: float) -> Iterator[str]:
    if unexplained >= _WORTH_TELLING:
        yield f"Another {percent_text(unexplained)} really missed, for a cause that the model lacks."


def change_text(change: Change) -> str:
    name = change.key.rpartition(".")[2]
    old = "the default" if change.old is None else change.old
    return f"{_NAMES.get(name, name)} {old} → {change.new}{_UNITS.get(name, '')}"


def on_advice(finding: Finding, advice: Advice, target: Target) -> str:
    saving, today = finding.saving or 0, finding.slo_miss_ratio_today or 0
    text = (
        f"Change {', '.join(map(change_text, advice.changes))}. Simulated, that {'saves' if saving >= 0 else 'adds'} "
        f"{percent_text(abs(saving))}, and {percent_text(advice.slo_miss_ratio)} of requests {_miss(finding)}, against "
        f"{percent_text(today)} today."
    )
    if advice.slo_miss_ratio_if_slower >= _WORTH_TELLING:
        slower = percent_text(SLOWER.slowness - 1)
        text += f" With pods {slower} slower, as on a busy node, {percent_text(advice.slo_miss_ratio_if_slower)} would."
    if any(one.key in ("minReplicas", "minReplicaCount") and one.new < (one.old or 0) for one in advice.changes):
        text += " Keep your floor if it is there for a failover, or for a peak that this period did not have."
    if not (finding.measured and finding.measured.wait_time_s is not None):
        text += " It has no latency histogram, so only its CPU and replicas were checked."
    if owner := target.autoscaler.owner:
        text += f" {owner} makes this autoscaler and would undo an edit, so change it there."
    return text


def cost_basis(targets: Sequence[Target]) -> str:
    def of(target: Target) -> str:
        prices = [change for change in target.changes.items() if change[0].startswith("prices")]
        return basis(parse_scenario({"name": "scan", "load": {"trace": "history.csv"}}, "--set", changes=prices))

    return "; or ".join(dict.fromkeys(map(of, targets)))


def _miss(finding: Finding) -> str:
    return f"take over {format_duration(finding.miss_latency_s or 0)}"
