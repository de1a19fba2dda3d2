"""What a tuning shows, in sentences."""

from collections.abc import Iterator
from typing import Literal

from capsim.analysis.statistics import paired_interval, span
from capsim.autoscalers.contract import CEILING_HEADROOM
from capsim.experiment.search import Measurement
from capsim.experiment.tuning.surrogate import MATERIAL_SAVING
from capsim.experiment.tuning.tuner import Standing, TunedArm, Tuning, cheapest, closest, standing
from capsim.scenario.curve import LoadCurve
from capsim.units import format_duration

Conclusion = Literal["holds", "unclear", "fails_held_out", "nothing_meets"]
_OUTCOMES: dict[Standing, Conclusion] = {
    Standing.MEETS: "holds",
    Standing.UNCLEAR: "unclear",
    Standing.FAILS: "fails_held_out",
}
_VERBS = {
    Standing.MEETS: "meets the SLO",
    Standing.UNCLEAR: "is too close to the SLO to tell",
    Standing.FAILS: "FAILS the SLO",
}


def outcome(tuning: Tuning) -> Conclusion:
    if tuning.choice is None:
        return "nothing_meets"
    return _OUTCOMES[tuning.checks[tuning.choice].standing(tuning.allowed)]


def findings(tuning: Tuning) -> list[str]:
    if (choice := tuning.choice) is None:
        return [*_on_default_hpa(tuning), *_on_failure(tuning)]
    return [
        *_on_default_hpa(tuning),
        *_on_choice(tuning, choice),
        *_on_held_out(tuning, choice),
        *on_hpa_alone(tuning),
        *_on_hazards(tuning, choice),
    ]


def on_hpa_alone(tuning: Tuning) -> Iterator[str]:
    """Nothing if the choice has no policy."""
    if (choice := tuning.choice) is None or (alone := tuning.alone.get(choice)) is None:
        return
    results = [
        f"{place} {misses_text(result)} of requests miss ({misses_text(own)} as it is), and it costs "
        f"{_compared(result, tuned)} {'as' if _is_same(result, tuned) else 'than'} with the policy"
        for place, result, tuned, own in zip(
            ("on fresh seeds", "on the later stretch"), alone, tuning.checks[choice], tuning.as_it_is, strict=True
        )
        if result and tuned and own
    ]
    noun = autoscaler_noun(choice)
    yield (
        f"This {noun} was tuned to run beside the policy {choice.mode.policy}. If capsim stops, the {noun} alone "
        f"{_VERBS[alone.standing(tuning.allowed)]}: {'; '.join(results)}."
    )
    if alone.standing(tuning.allowed) is Standing.MEETS and alone.searched.cost <= tuning.checks[choice].searched.cost:
        yield f"So this traffic needs no policy: that {noun} meets the SLO for no more without it."


def _on_default_hpa(tuning: Tuning) -> Iterator[str]:
    scenario, hpa = tuning.request.scenario, tuning.request.scenario.hpa
    if scenario.origin.is_users and "hpa" not in scenario.model_fields_set and scenario.is_on_hpa:
        yield (
            f"You gave no HPA, so 'as it is' means capsim's default, {hpa.min_replicas} to {hpa.max_replicas} replicas "
            f"on {hpa.metrics[0].description}, and the search kept within those bounds. If you have one, give it "
            "with --manifest; for a new one, --set hpa.minReplicas and hpa.maxReplicas."
        )


def _on_choice(tuning: Tuning, choice: TunedArm) -> Iterator[str]:
    plain, policy = cheapest(tuning.arms, acts=False), cheapest(tuning.arms, acts=True)
    holds, noun = outcome(tuning) == "holds", autoscaler_noun(plain or choice)
    if choice is plain:
        name = f"The plain {noun}" if plain.mode.name == "reactive" else f"The plain {noun} of {plain.mode.name}"
        opening = f"{name} is enough" if holds else f"{name} was chosen"
        if policy:
            reach = span(paired_interval(policy.result.costs, plain.result.costs), 100 / plain.result.cost, 1)
            lack = f"a policy has to be cheaper by {_percent(MATERIAL_SAVING)} or more"
            if policy.result.cost <= plain.result.cost * (1 - MATERIAL_SAVING):
                lack = f"that may be chance (95 %: {reach} %), which more --repeats would settle"
            compared = _compared(policy.result, plain.result)
            yield f"{opening}: {policy.mode.name}, tuned, cost {compared} when choosing, and {lack}."
        elif any(arm.mode.acts and not arm.mode.is_bound for arm in tuning.arms):
            yield f"{opening}: no policy met the SLO."
        else:
            yield f"{opening}. No policy was searched."
    elif plain:
        yield (
            f"{choice.mode.name} was chosen: when choosing, it cost {_compared(choice.result, plain.result)} than the "
            f"cheapest plain {noun} that met the SLO. For that one's files, run again with --mode {plain.mode.name}."
        )
        yield from _against_plain(tuning, choice, plain)
    elif all(arm.mode.acts for arm in tuning.arms):
        yield f"{choice.mode.name} was chosen. The plain {noun} may do as well: add reactive to --mode to search it."
    else:
        yield f"{choice.mode.name} was chosen: no plain {noun} met the SLO."
    if not choice.space.changes(choice.best):
        yield "Its settings are best left as they are."


def _against_plain(tuning: Tuning, choice: TunedArm, plain: TunedArm) -> Iterator[str]:
    """The saving that a choice was made on flatters it, so it is measured again."""
    places = ("On fresh seeds", "On the later stretch")
    for place, own, other in zip(places, tuning.checks[choice], tuning.checks[plain], strict=True):
        if own and other:
            reach = span(paired_interval(own.costs, other.costs), 100 / other.cost, 1)
            yield (
                f"{place} it costs {_compared(own, other)} {'as' if _is_same(own, other) else 'than'} that "
                f"{autoscaler_noun(plain)} (95 %: {reach} %), at which {misses_text(other)} of requests miss."
            )


def _on_held_out(tuning: Tuning, choice: TunedArm) -> Iterator[str]:
    check, allowed, stretches = tuning.checks[choice], tuning.allowed, tuning.request.stretches
    places = [("On fresh seeds", check.searched, tuning.as_it_is.searched)]
    if check.later and tuning.as_it_is.later:
        places.append(("On the later stretch", check.later, tuning.as_it_is.later))
    for place, result, own in places:
        verb = _VERBS[standing(result, allowed)]
        yield (
            f"{place} the choice {verb}: {misses_text(result)} of requests miss, and {_percent(allowed)} may. "
            f"The scenario as it is has {misses_text(own)}, and the choice costs {_compared(result, own)}."
        )
    if stretches.later is None:
        yield f"No later stretch was checked, since {stretches.why_no_later}. The settings are fitted to this one load."
    elif check.later and standing(check.later, allowed) is Standing.FAILS:
        yield (
            "Do not apply these settings as they are. Nothing was chosen again, since a choice made on the held-out "
            f"stretch would be unchecked. That stretch peaks at {stretches.later.peak_rps:,.4g} req/s and the "
            f"searched one at {stretches.searched.peak_rps:,.4g}; tune on more traffic, with your worst bursts "
            "in its earlier part."
        )
    elif stretches.later.peak_rps < stretches.searched.peak_rps / 2:
        yield (
            f"That is a weak check: the later stretch peaks at only {stretches.later.peak_rps:,.4g} req/s, "
            f"against {stretches.searched.peak_rps:,.4g}. Replay more traffic, so that it has bursts of its own."
        )
    if standing(check.searched, allowed) is not Standing.MEETS or outcome(tuning) == "unclear":
        yield "The choice stands as it was made. More --repeats would narrow the intervals."


def _on_hazards(tuning: Tuning, choice: TunedArm) -> Iterator[str]:
    spec, noun = choice.scenario.autoscaler, autoscaler_noun(choice)
    behavior = choice.scenario.hpa.behavior if choice.is_on_hpa else None
    if custom := choice.scenario.custom_autoscaler:
        yield f"{custom.kind} is only simulated, so there is no manifest to apply. The settings file has its values."
    for axis in choice.space.axes:
        if axis.barred:
            yield (
                f"The target of {axis.barred:g} had to change, whatever it costs: a pod that cannot keep up does not "
                f"pass it by the {noun}'s tolerance, so the {noun} could not scale up on it."
            )
    if (up := behavior and behavior.scale_up) and up.select_policy == "Disabled":
        yield "Your behavior disables scaling up, and is kept, so this HPA never adds a pod above its minReplicas."
    if choice.space.ceiling_key in choice.space.changes(choice.best):
        yield (
            f"maxReplicas is lowered to {spec.max_replicas}, which curbs overshoot and keeps up with "
            f"{CEILING_HEADROOM} times the searched peak of {tuning.request.stretches.searched.peak_rps:,.4g} req/s. "
            "Keep your own if traffic may pass that."
        )
    if behavior and any(rules and rules.tolerance is not None for _, rules in behavior):
        yield "These results rest on your behavior's tolerance, which Kubernetes ignores by default before 1.35."
    if choice.scenario.workload.as_data() != tuning.request.scenario.workload.as_data():
        yield (
            f"{choice.mode.name} also changes the pod, which applying the {noun} does not. "
            "Costs are replica-seconds, whatever a pod's size."
        )
    result, unheld = tuning.checks[choice].searched, tuning.without_memory
    if unheld and unheld.cost <= result.cost * (1 - MATERIAL_SAVING):
        yield (
            f"Memory is what holds the pods: without that metric, the same settings cost {_compared(unheld, result)} "
            f"on fresh seeds, and {misses_text(unheld)} of requests miss. It is written back unchanged. Raise the "
            "memory request or its target, or remove the metric, and tune again."
        )


def _on_failure(tuning: Tuning) -> Iterator[str]:
    nearest, allowed, (most, roomy) = closest(tuning.arms), tuning.allowed, tuning.fixed_pods
    yield (
        f"Nothing that was searched meets the SLO with confidence. The closest is {nearest.mode.name}, at which "
        f"{misses_text(nearest.result)} of requests missed when choosing, and {_percent(allowed)} may."
    )
    ceiling = nearest.space.ceiling_key
    at_most = f"With all {most.replicas:,} pods running throughout, {_percent(most.result.misses.mean)} miss"
    at_roomy = f"with {roomy.replicas:,}, {_percent(roomy.result.misses.mean)}"
    if most.result.misses.mean <= allowed:
        yield f"{at_most}, but seeds differ too much to be sure of it. Raise --repeats, or {ceiling}."
    elif roomy.result.misses.mean <= allowed:
        yield f"{at_most}; {at_roomy}. So maxReplicas is too low: raise it with --set {ceiling}=N."
    else:
        yield (
            f"{at_most}; {at_roomy}. So scaling is not the cause: requests are too slow even on pods that are mostly "
            "idle. Relax the SLO, or check workload.service_time, wait_time and cpu_limit."
        )


def _is_same(one: Measurement, other: Measurement) -> bool:
    return abs(one.cost / other.cost - 1) < 0.0005


def _compared(one: Measurement, other: Measurement) -> str:
    if _is_same(one, other):
        return "the same"
    change = one.cost / other.cost - 1
    return f"{abs(change) * 100:.1f} % {'less' if change < 0 else 'more'}"


def autoscaler_noun(arm: TunedArm) -> str:
    return "HPA" if arm.is_on_hpa else "autoscaler"


def slo_text(tuning: Tuning) -> str:
    slo = tuning.request.scenario.slo
    return f"{slo.label} within {format_duration(slo.latency)}"


def misses_text(result: Measurement) -> str:
    mean = result.misses.mean
    digits = 2 if mean >= 0.001 or mean == 0 else 4
    return f"{mean * 100:.{digits}f} ± {(result.bound(1) - mean) * 100:.{digits}f} %"


def length_text(curve: LoadCurve) -> str:
    size, unit = next(
        pair for pair in ((86400, "days"), (3600, "h"), (60, "min"), (0, "s")) if curve.duration >= 2 * pair[0]
    )
    return f"{curve.duration / (size or 1):.3g} {unit}"


def _percent(ratio: float) -> str:
    return f"{float(f'{ratio * 100:.3g}'):g} %" if ratio == 0 or ratio >= 1e-5 else "under 0.001 %"
