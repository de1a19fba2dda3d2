"""What an answer rests on or gives up that its numbers do not show, in sentences."""

from collections.abc import Iterator

from capsim.autoscalers.contract import CEILING_HEADROOM
from capsim.experiment.tuning.candidates import Step
from capsim.experiment.tuning.choosing import MATERIAL_SAVING, TunedArm
from capsim.experiment.tuning.results import Tuning
from capsim.experiment.tuning.wording import (
    autoscaler_noun,
    compared,
    misses_text,
    pause_pods_text,
    rate_text,
)
from capsim.scenario.model import Scenario
from capsim.units import format_cpu


def on_hazards(tuning: Tuning, choice: TunedArm) -> Iterator[str]:
    spec, noun = choice.scenario.autoscaler, autoscaler_noun(choice)
    behavior = choice.scenario.hpa.behavior if choice.scenario.is_on_hpa else None
    if custom := choice.scenario.custom_autoscaler:
        yield f"{custom.kind} is only simulated, so there is no manifest to apply. The settings file has its values."
    for axis in choice.space.axes:
        if axis.barred and choice.candidate.step is not Step.POD_SIZE:
            yield (
                f"The target of {axis.barred:g} had to change, whatever it costs: a pod that cannot keep up does not "
                f"pass it by the {noun}'s tolerance, so the {noun} could not scale up on it."
            )
    if (spec.cpu_target or 0) > 100:
        yield (
            f"A CPU target of {spec.cpu_target} % counts on CPU above the pod's request, which a full node does not "
            "give. To be sure of it, raise the request and tune again."
        )
    if (up := behavior and behavior.scale_up) and up.select_policy == "Disabled":
        yield "Your behavior disables scaling up, and is kept, so this HPA never adds a pod above its minReplicas."
    if choice.candidate.step is Step.OTHER_METRIC:
        yield from _on_new_metric(choice)
    if choice.candidate.step is Step.TIMETABLE:
        yield (
            "The timetable has the dates of the load that was replayed. Put in those of the real events before you "
            "apply it: these settings rely on it. Cron has no year, so remove it afterwards."
        )
    if choice.scenario.service.scale_target.partitions:
        yield (
            "Each change in the number of pods rebalances the partitions, and that pause is not simulated. If yours is "
            "long, keep a longer scale-down window than this advice has."
        )
    is_lowered = choice.space.ceiling_key in choice.space.changes(choice.best)
    if is_lowered and spec.max_replicas == choice.scenario.service.scale_target.partitions:
        yield f"{spec.ceiling_key} is lowered to the {spec.max_replicas} partitions. Raise it if you add some."
    elif is_lowered:
        yield (
            f"{spec.ceiling_key} is lowered to {spec.max_replicas}, which limits over-scaling and keeps up with "
            f"{CEILING_HEADROOM} times the searched peak of {rate_text(tuning.request.stretches.searched.peak_rps)} "
            "req/s. Keep your own if traffic may pass that."
        )
    if behavior and any(rules and rules.tolerance is not None for _, rules in behavior):
        yield "These results rest on your behavior's tolerance, which Kubernetes ignores by default before 1.35."
    yield from _on_headroom(tuning.request.scenario, choice.scenario)
    if choice.candidate.step is Step.POD_SIZE:
        yield from _on_new_size(tuning.request.scenario, choice.scenario)
    elif choice.scenario.workload.as_data() != tuning.request.scenario.workload.as_data():
        yield f"{choice.mode.name} also changes the pod, which applying the {noun} does not."
    result, unheld = tuning.reports[choice].held_out.searched, tuning.without_memory
    if choice is tuning.choice and unheld and unheld.cost <= result.cost * (1 - MATERIAL_SAVING):
        yield (
            f"Memory is what holds the pods: without that metric, the same settings cost {compared(unheld, result)} "
            f"on fresh seeds, and {misses_text(unheld)} of requests miss. It is written back unchanged. Raise the "
            "memory request or its target, or remove the metric, and tune again."
        )


def _on_headroom(own: Scenario, tuned: Scenario) -> Iterator[str]:
    if own.headroom and not tuned.headroom:
        yield f"It needs no headroom: remove your {pause_pods_text(own.headroom)}, or they stay on the bill."
    elif own.headroom and (own.headroom, own.workload.cpu_request) != (tuned.headroom, tuned.workload.cpu_request):
        yield (
            f"It has {pause_pods_text(tuned.headroom)} in place of your {own.headroom:,}. Change yours to match, or "
            "delete them and apply the new ones."
        )


def _on_new_size(own: Scenario, tuned: Scenario) -> Iterator[str]:
    old, new = own.workload, tuned.workload
    limit = f", with a limit of {format_cpu(new.cpu_limit)}" if new.cpu_limit else ""
    yield (
        f"Each pod requests {format_cpu(new.cpu_request or 0)} of CPU in place of {format_cpu(old.cpu_request or 0)}"
        f"{limit}. The targets and bounds are for that size, so apply them together. The floor stays at your "
        f"{own.autoscaler.min_replicas:,} or more, for availability. Memory, sidecars and any other count of pods, "
        "such as a budget's or a fallback's, are as they were."
    )
    if new.concurrency > old.concurrency:
        yield (
            f"It relies on a pod serving {new.concurrency} requests at a time, up from {old.concurrency}. Check that "
            "your server has the workers and the memory for that; if it is fixed, state it as workload.concurrency."
        )
    if (slower := tuned.service.startup_time) > own.service.startup_time + 0.5:
        yield f"Under that limit a pod takes {slower:.0f} s to be Ready, up from {own.service.startup_time:.0f} s."


def _on_new_metric(arm: TunedArm) -> Iterator[str]:
    given, scenario = arm.candidate.given, arm.scenario
    if any(key.startswith("signals.") for key in given) and not scenario.knative:
        address = ", and so is its serverAddress unless yours had one" * bool(scenario.keda)
        yield (
            f"The new metric's name is a guess{address}. Check that it is served before you apply this: without it the "
            f"{autoscaler_noun(arm)} no longer follows the load."
        )
    if "keda.minReplicaCount" in given:
        yield "On that metric nothing would wake it from zero, so it keeps at least one pod."
    if "keda.fallback" in given:
        yield "KEDA takes no fallback beside cpu and memory alone, so yours is removed."
