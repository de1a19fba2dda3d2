"""What a tuning shows, in sentences."""

from collections.abc import Iterator, Sequence
from typing import Literal

from capsim.analysis.statistics import Interval, paired_interval, span
from capsim.autoscalers.contract import CEILING_HEADROOM
from capsim.experiment.rivals import value_text
from capsim.experiment.search import Measurement
from capsim.experiment.tuning.candidates import Step
from capsim.experiment.tuning.choosing import MATERIAL_SAVING, TunedArm
from capsim.experiment.tuning.days import BUSIER, CHECKED
from capsim.experiment.tuning.tuner import Standing, Tuning, beats, closest, contenders, standing
from capsim.units import format_duration

Conclusion = Literal["holds", "unclear", "fails_held_out", "nothing_meets"]
_OUTCOMES: dict[Standing, Conclusion] = {
    Standing.MEETS: "holds",
    Standing.UNCLEAR: "unclear",
    Standing.FAILS: "fails_held_out",
}
_PLACES = ("On fresh seeds", "On the later stretch")
_VERBS = {
    Standing.MEETS: "meets the SLO",
    Standing.UNCLEAR: "is too close to the SLO to tell",
    Standing.FAILS: "FAILS the SLO",
}


_STEPS = {
    Step.NUMBERS: "By changing numbers only",
    Step.OTHER_METRIC: "With another metric",
    Step.TIMETABLE: "With a timetable for the events",
    Step.POLICY: "With a policy",
    Step.LOWER_FLOOR: "Apart, with a lower floor",
}


def outcome(tuning: Tuning) -> Conclusion:
    if tuning.choice is None:
        return "nothing_meets"
    return _OUTCOMES[tuning.reports[tuning.choice].held_out.standing(tuning.allowed)]


def findings(tuning: Tuning) -> list[str]:
    if (choice := tuning.choice) is None:
        return [*_on_default_hpa(tuning), *_on_failure(tuning), *on_screening(tuning, closest(tuning.reports))]
    return [
        *_on_default_hpa(tuning),
        *(on_step(tuning, arm) for arm in tuning.answers),
        *_on_choice(tuning, choice),
        *on_answer(tuning, choice),
    ]


def on_answer(tuning: Tuning, arm: TunedArm) -> Iterator[str]:
    """All that whoever applies it has to know."""
    yield from _on_held_out(tuning, arm)
    yield from _on_worse_days(tuning, arm)
    yield from on_hpa_alone(tuning, arm)
    yield from _on_hazards(tuning, arm)
    yield from on_screening(tuning, arm)


def saving(tuning: Tuning, result: Measurement) -> Interval | None:
    """The share of what the scenario costs as it is, on fresh seeds. None if that never runs a pod."""
    own = tuning.as_it_is.held_out.searched
    return paired_interval(own.costs, result.costs).scaled(1 / own.cost) if own.cost else None


def needs(arm: TunedArm) -> list[str]:
    """What has to be installed, beyond what the scenario runs on."""
    had = set(arm.candidate.had)
    new = [need for need in dict.fromkeys(arm.scenario.service.new_autoscaler().needs()) if need not in had]
    return new + ["capsim's predictor and scaler, and a Prometheus that has the service's requests"] * arm.mode.acts


def on_step(tuning: Tuning, arm: TunedArm) -> str:
    report, step, name = tuning.reports[arm], arm.candidate.step, arm.candidate.name
    share, floor = saving(tuning, report.held_out.searched), arm.scenario.autoscaler.min_replicas
    which = f" ({floor})" if step is Step.LOWER_FLOOR else "" if name == "reactive" else f" ({name})"
    if share is None:
        amount = "no saving, since as it is it never runs a pod"
    elif round(share.mean, 3) > 0:
        amount = f"a saving of {share.mean * 100:.1f} % (95 %: {span(share, 100, 1)})"
    else:
        amount = "no saving" + f", but {-share.mean * 100:.1f} % more cost" * (round(share.mean, 3) < 0)
    wants = f"It needs {'; and '.join(new)}." if (new := needs(arm)) else "It needs nothing installed."
    if step is Step.LOWER_FLOOR:
        kept = next(tuning.reports[one] for one in tuning.answers if one.candidate.step is Step.NUMBERS)
        against = _compared(report.held_out.searched, kept.held_out.searched)
        wants = f"Beside the best numbers on your floor it costs {against}. Keep yours if it is there for availability."
    fails = " It FAILS the SLO on held-out data." * (report.held_out.standing(tuning.allowed) is Standing.FAILS)
    return f"{_STEPS[step]}{which}: {amount}. {wants}{fails}"


def on_screening(tuning: Tuning, arm: TunedArm) -> Iterator[str]:
    if (check := arm.spot_check) is None:
        return
    if not tuning.reports[arm].held_out.searched.is_screened:
        yield "The search, the choice and the other days ran on the screening model, and the fresh seeds did not."
        return
    real, model = check.simulated, check.screened
    yield (
        "This load is too large to simulate every request, so these numbers are the screening model's. Over its "
        f"busiest {duration_text(check.duration)}, the simulator gave {_percent(real.worst_misses.mean)} misses for "
        f"such settings where the model gave {_percent(model.worst_misses.mean)}, and cost {_compared(real, model)}."
    )


def on_hpa_alone(tuning: Tuning, choice: TunedArm) -> Iterator[str]:
    """Nothing if it has no policy."""
    if (alone := tuning.reports[choice].alone) is None:
        return
    own_check = tuning.reports[choice].held_out
    results = [
        f"{place} {misses_text(result)} of requests miss{_where(tuning)} ({misses_text(own)} as it is), and it costs "
        f"{_compared(result, tuned)} {'as' if _is_same(result, tuned) else 'than'} with the policy"
        for place, result, tuned, own in zip(
            ("on fresh seeds", "on the later stretch"), alone, own_check, tuning.as_it_is.held_out, strict=True
        )
        if result and tuned and own
    ]
    noun = autoscaler_noun(choice)
    yield (
        f"This {noun} was tuned to run beside the policy {choice.mode.policy}. If capsim stops, the {noun} alone "
        f"{_VERBS[alone.standing(tuning.allowed)]}: {'; '.join(results)}."
    )
    if (
        alone.standing(tuning.allowed) is Standing.MEETS
        and alone.searched.cost <= tuning.reports[choice].held_out.searched.cost
    ):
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
    plain, other, policy = contenders(list(tuning.reports))
    noun, rivals = autoscaler_noun(plain or choice), [one for one in (plain, other) if one]
    if choice.mode.acts:
        yield from _on_chosen_policy(tuning, choice, rivals)
    elif choice is other:
        yield f"The {noun} {choice.candidate.name} was chosen: no settings of its own metrics met the SLO."
    else:
        name = f"The plain {noun}" + f" of {choice.mode.name}" * (choice.mode.name != "reactive")
        name += f" with a {choice.candidate.name}" * (choice.candidate.step is Step.TIMETABLE)
        opening = f"{name} is enough" if outcome(tuning) == "holds" else f"{name} was chosen"
        if policy:
            yield f"{opening}: {_why_not(policy, next(one for one in rivals if not beats(policy, one)))}."
        elif any(arm.mode.acts and not arm.mode.is_bound for arm in tuning.arms):
            yield f"{opening}: no policy met the SLO."
        else:
            yield f"{opening}. No policy was searched."
        if other and beats(other, choice):
            cheaper = _compared(*(tuning.reports[one].held_out.searched for one in (other, choice)))
            yield f"The {noun} {other.candidate.name} is worth setting up next: it costs {cheaper} than the choice."
    if not choice.changes:
        yield "Its settings are best left as they are."


def _why_not(policy: TunedArm, rival: TunedArm) -> str:
    change = sum(policy.charges) / sum(rival.charges) - 1
    lack = f"a policy has to be cheaper by {_percent(MATERIAL_SAVING)} or more"
    if policy.days_held < rival.days_held:
        lack = "holds on fewer worse days"
    elif change <= -MATERIAL_SAVING:
        lack = "that may be chance, which more --repeats would settle"
    than = f" than the {_plain_name(rival)}" * (rival.candidate.step is Step.OTHER_METRIC)
    cost = f"cost {_change(change)}{than} {_when_choosing(policy)}"
    return f"{policy.candidate.name}, tuned, {cost}, with its churn, and {lack}"


def _when_choosing(arm: TunedArm) -> str:
    return "when choosing" + " on the screening model" * arm.result.is_screened


def _on_chosen_policy(tuning: Tuning, choice: TunedArm, rivals: Sequence[TunedArm]) -> Iterator[str]:
    """The saving that a choice was made on flatters it, so it is measured again."""
    name, noun = choice.candidate.name, autoscaler_noun(choice)
    if all(arm.mode.acts for arm in tuning.arms):
        yield f"{name} was chosen. The plain {noun} may do as well: add reactive to --mode to search it."
        return
    if not rivals:
        yield f"{name} was chosen: no plain {noun} met the SLO."
        return
    rival = min(rivals, key=lambda arm: sum(arm.charges))
    change = _change(sum(choice.charges) / sum(rival.charges) - 1)
    yield f"{name} was chosen: {_when_choosing(choice)}, it cost {change} than the cheapest plain {_plain_name(rival)}."
    for place, own, other in zip(_PLACES, tuning.reports[choice].held_out, tuning.reports[rival].held_out, strict=True):
        if own and other:
            reach = span(paired_interval(own.costs, other.costs), 100 / other.cost, 1)
            yield (
                f"{place} it costs {_compared(own, other)} {'as' if _is_same(own, other) else 'than'} that "
                f"{autoscaler_noun(rival)} (95 %: {reach} %), at which {misses_text(other)} of requests "
                f"miss{_where(tuning)}."
            )


def _plain_name(arm: TunedArm) -> str:
    return autoscaler_noun(arm) + f" {arm.candidate.name}" * (arm.candidate.step is Step.OTHER_METRIC)


def _where(tuning: Tuning) -> str:
    window = tuning.request.scenario.slo.window
    return f" in the worst {format_duration(window)}" if window else ""


def _on_held_out(tuning: Tuning, arm: TunedArm) -> Iterator[str]:
    check, allowed, stretches = tuning.reports[arm].held_out, tuning.allowed, tuning.request.stretches
    subject, where = "the choice" if arm is tuning.choice else "it", _where(tuning)
    for place, result, own in zip(_PLACES, check, tuning.as_it_is.held_out, strict=True):
        if result and own:
            yield (
                f"{place} {subject} {_VERBS[standing(result, allowed)]}: {misses_text(result)} of requests "
                f"miss{where}, and {_percent(allowed)} may. The scenario as it is has {misses_text(own)}, and "
                f"{subject} costs {_compared(result, own)}."
            )
    if stretches.later is None:
        yield f"No later stretch was checked, since {stretches.why_no_later}. The settings are fitted to this one load."
    elif check.later and standing(check.later, allowed) is Standing.FAILS:
        yield (
            f"Do not apply these settings as they are. That stretch peaks at {_rate(stretches.later.peak_rps)} req/s "
            f"and the searched one at {_rate(stretches.searched.peak_rps)}; raise --margin, or tune on more traffic, "
            "with your worst bursts in its earlier part."
        )
    elif arm.was_moved_by_later:
        yield "The settings were made safer until they held on the later stretch, so it is no independent check."
    elif stretches.later.peak_rps < stretches.searched.peak_rps / 2:
        yield (
            f"That is a weak check: the later stretch peaks at only {_rate(stretches.later.peak_rps)} req/s, "
            f"against {_rate(stretches.searched.peak_rps)}. Replay more traffic, so that it has bursts of its own."
        )
    if standing(check.searched, allowed) is Standing.FAILS:
        yield "Do not apply these settings as they are: they were lucky when choosing. Raise --repeats."
    elif check.standing(allowed) is Standing.UNCLEAR:
        yield "The choice stands as it was made. More --repeats would narrow the intervals."


def _on_worse_days(tuning: Tuning, arm: TunedArm) -> Iterator[str]:
    days, margin = tuning.reports[arm].days, tuning.request.margin
    if standing(tuning.reports[arm].held_out.searched, tuning.allowed) is Standing.FAILS:
        return
    if arm is tuning.choice:
        ends = [
            f"holds at {holds.label}{f' and not at {fails.label}' if fails else ''}"
            if holds
            else f"does not hold at {fails and fails.label}"
            for holds, fails in tuning.limits
        ]
        yield f"It {ends[0]}. As for service time and start-up, it {ends[1]}."
    if failed := [day.label for day in CHECKED if days[day].worst_misses.mean > tuning.allowed]:
        cause = (
            f"; within a --margin of {_percent(margin)} no safer setting was found to hold"
            if margin
            else ", with no --margin"
        )
        at_most = arm.scenario.autoscaler.max_replicas
        yield f"It misses the SLO at {' and at '.join(failed)}{cause}. Its ceiling is {at_most:,} pods."
        for called in arm.scenario.all_services[1:]:
            most = called.autoscaler.max_replicas * called.alone.capacity / called.visits
            if most < BUSIER.traffic * tuning.request.stretches.searched.peak_rps:
                yield f"Whatever that is, {called.name} cannot keep up with more than {_rate(most)} req/s of the load."
    tuned, bare = arm.searched[arm.best], arm.searched[arm.bare]
    if tuned.cost > bare.cost * 1.005:
        setting = ", ".join(
            f"{key.rpartition('.')[2]} {value_text(key, value)}"
            for key, value in arm.space.values(arm.bare).items()
            if value != arm.space.values(arm.best)[key]
        )
        yield (
            f"Room for a worse day is part of its cost. With {setting} it would just meet the SLO on the searched "
            f"traffic, for about {_compared(bare, tuned)}{' on the screening model' * bare.is_screened}. "
            "--margin 0 tunes for that."
        )


def _on_hazards(tuning: Tuning, choice: TunedArm) -> Iterator[str]:
    spec, noun = choice.scenario.autoscaler, autoscaler_noun(choice)
    behavior = choice.scenario.hpa.behavior if choice.scenario.is_on_hpa else None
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
    if choice.candidate.step is Step.OTHER_METRIC:
        yield from _on_new_metric(choice)
    if choice.candidate.step is Step.TIMETABLE:
        yield (
            "The timetable has the dates of the load that was replayed. Put in those of the real events before you "
            "apply it: these settings count on it. Cron has no year, so remove it afterwards."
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
            f"{spec.ceiling_key} is lowered to {spec.max_replicas}, which curbs overshoot and keeps up with "
            f"{CEILING_HEADROOM} times the searched peak of {_rate(tuning.request.stretches.searched.peak_rps)} req/s. "
            "Keep your own if traffic may pass that."
        )
    if behavior and any(rules and rules.tolerance is not None for _, rules in behavior):
        yield "These results rest on your behavior's tolerance, which Kubernetes ignores by default before 1.35."
    if choice.scenario.workload.as_data() != tuning.request.scenario.workload.as_data():
        yield (
            f"{choice.mode.name} also changes the pod, which applying the {noun} does not. "
            "Costs are replica-seconds, whatever a pod's size."
        )
    result, unheld = tuning.reports[choice].held_out.searched, tuning.without_memory
    if choice is tuning.choice and unheld and unheld.cost <= result.cost * (1 - MATERIAL_SAVING):
        yield (
            f"Memory is what holds the pods: without that metric, the same settings cost {_compared(unheld, result)} "
            f"on fresh seeds, and {misses_text(unheld)} of requests miss. It is written back unchanged. Raise the "
            "memory request or its target, or remove the metric, and tune again."
        )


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


def _rate(rps: float) -> str:
    return f"{rps:,.0f}" if rps >= 1000 else f"{rps:.4g}"


def _on_failure(tuning: Tuning) -> Iterator[str]:
    nearest, allowed, (most, roomy) = closest(tuning.reports), tuning.allowed, tuning.fixed_pods
    yield (
        f"Nothing that was searched meets the SLO with confidence. The closest is {nearest.candidate.name}, at which "
        f"{misses_text(nearest.result)} of requests missed {_when_choosing(nearest)}, and {_percent(allowed)} may."
    )
    ceiling, service = nearest.space.ceiling_key, nearest.scenario.service
    peak_rps = tuning.request.stretches.searched.peak_rps
    at_most = f"With all {most.replicas:,} pods running throughout, {_percent(most.result.worst_misses.mean)} miss"
    at_roomy = f"with {roomy.replicas:,}, {_percent(roomy.result.worst_misses.mean)}"
    if most.result.worst_misses.mean <= allowed:
        yield f"{at_most}, but seeds differ too much to be sure of it. Raise --repeats, or {ceiling}."
    elif roomy.result.worst_misses.mean <= allowed:
        yield f"{at_most}; {at_roomy}. So maxReplicas is too low: raise it with --set {ceiling}=N."
    elif (partitions := service.scale_target.partitions) and service.alone.capacity * partitions < 2 * peak_rps:
        yield (
            f"{at_most}; {at_roomy}. Only {partitions:,} pods get a partition, and they work off "
            f"{_rate(service.alone.capacity * partitions)} messages a second, against a peak of {_rate(peak_rps)}. "
            "Raise queue.partitions, or what one pod can do."
        )
    elif service.workload.calls:
        yield (
            f"{at_most}; {at_roomy}. So this service's scaling is not the cause, and tune leaves those that it calls "
            "as they are. `capsim run` names the one that holds it up. Give that more pods, or relax the SLO."
        )
    else:
        yield (
            f"{at_most}; {at_roomy}. So scaling is not the cause: requests are too slow even on pods that are mostly "
            "idle. Relax the SLO, or check workload.service_time, wait_time and cpu_limit."
        )


def _is_same(one: Measurement, other: Measurement) -> bool:
    return abs(one.cost - other.cost) <= 0.0005 * other.cost


def _compared(one: Measurement, other: Measurement) -> str:
    return _change(one.cost / other.cost - 1) if other.cost else "more" if one.cost else "the same"


def _change(change: float) -> str:
    if abs(change) < 0.0005:
        return "the same"
    return f"{abs(change) * 100:.1f} % {'less' if change < 0 else 'more'}"


def autoscaler_noun(arm: TunedArm) -> str:
    return arm.scenario.service.new_autoscaler().noun


def slo_text(tuning: Tuning) -> str:
    slo = tuning.request.scenario.slo
    every = f" in every {format_duration(slo.window)}" if slo.window else ""
    return f"{slo.label} within {format_duration(slo.latency)}{every}"


def misses_text(result: Measurement) -> str:
    mean = result.worst_misses.mean
    digits = 2 if mean >= 0.001 or mean == 0 else 3
    return f"{mean * 100:.{digits}f} ± {(result.bound(1) - mean) * 100:.{digits}f} %"


def duration_text(seconds: float) -> str:
    size, unit = next(pair for pair in ((86400, "days"), (3600, "h"), (60, "min"), (0, "s")) if seconds >= 2 * pair[0])
    return f"{seconds / (size or 1):.3g} {unit}"


def _percent(ratio: float) -> str:
    return f"{float(f'{ratio * 100:.3g}'):g} %" if ratio == 0 or ratio >= 1e-5 else "under 0.001 %"
