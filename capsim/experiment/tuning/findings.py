"""What a tuning advises and why, in sentences."""

from collections.abc import Iterator, Sequence
from typing import Literal

from capsim.analysis.money import basis
from capsim.analysis.statistics import Interval, paired_interval, span
from capsim.experiment.search import Measurement
from capsim.experiment.tuning.candidates import PAUSE_PODS, Step
from capsim.experiment.tuning.checks import (
    PLACES,
    on_failure,
    on_held_out,
    on_hpa_alone,
    on_neighbours,
    on_screening,
    on_worse_days,
)
from capsim.experiment.tuning.choosing import MATERIAL_SAVING, TunedArm
from capsim.experiment.tuning.hazards import on_hazards
from capsim.experiment.tuning.ranking import beats, best_of, closest, contenders, on_own_pods
from capsim.experiment.tuning.results import Report, Standing, Tuning
from capsim.experiment.tuning.wording import (
    autoscaler_noun,
    change_text,
    compared,
    duration_text,
    is_same,
    misses_text,
    month_text,
    pause_pods_text,
    percent_text,
    when_choosing,
    window_text,
)
from capsim.scenario.delivery_review import metric_need

Conclusion = Literal["holds", "unclear", "fails_held_out", "nothing_meets"]
_OUTCOMES: dict[Standing, Conclusion] = {
    Standing.MEETS: "holds",
    Standing.UNCLEAR: "unclear",
    Standing.FAILS: "fails_held_out",
}
_CHURN = "counting pod starts"
_STEPS = {
    Step.NUMBERS: "By changing settings only",
    Step.HEADROOM: "With headroom",
    Step.POD_SIZE: "With another pod size",
    Step.OTHER_METRIC: "With another metric",
    Step.TIMETABLE: "With a timetable for the events",
    Step.POLICY: "With a policy",
    Step.AS_METRIC: "With a policy as a metric",
    Step.LOWER_FLOOR: "If you can lower the floor",
}


def outcome(tuning: Tuning) -> Conclusion:
    if tuning.choice is None:
        return "nothing_meets"
    if tuning.fails_unsplit:
        return "fails_held_out"
    return _OUTCOMES[tuning.reports[tuning.choice].held_out.standing(tuning.allowed)]


def findings(tuning: Tuning) -> list[str]:
    if (choice := tuning.choice) is None:
        return [*on_default_hpa(tuning), *on_failure(tuning), *on_screening(tuning, closest(tuning.reports))]
    return [
        *on_default_hpa(tuning),
        on_cost(tuning),
        *(on_step(tuning, arm) for arm in tuning.answers),
        *_on_waiting_for_nodes(tuning),
        *_on_choice(tuning, choice),
        *on_answer(tuning, choice),
    ]


def on_answer(tuning: Tuning, arm: TunedArm) -> Iterator[str]:
    """All that whoever applies it has to know."""
    yield from on_held_out(tuning, arm)
    yield from on_worse_days(tuning, arm)
    yield from on_neighbours(tuning, arm)
    yield from on_hpa_alone(tuning, arm)
    yield from on_hazards(tuning, arm)
    yield from on_screening(tuning, arm)


def on_cost(tuning: Tuning) -> str:
    scenario, duration = tuning.request.scenario, tuning.request.stretches.searched.curve.duration
    return (
        f"Today it costs {_a_month(tuning, tuning.as_it_is)} a month. Cost is {basis(scenario)}. "
        f"A month is the searched {duration_text(duration)}, repeated."
    )


def _a_month(tuning: Tuning, report: Report) -> str:
    return month_text(report.held_out.searched.cost, tuning.request.stretches.searched.curve.duration)


def saving(tuning: Tuning, result: Measurement) -> Interval | None:
    """The share of what the scenario costs as it is, on fresh seeds. None if that never runs a pod."""
    own = tuning.as_it_is.held_out.searched
    return paired_interval(own.costs, result.costs).scaled(1 / own.cost) if own.cost else None


def needs(arm: TunedArm) -> list[str]:
    """What has to be installed, beyond what the scenario runs on."""
    had = set(arm.candidate.had)
    every = [*arm.scenario.service.new_autoscaler().needs(), *[PAUSE_PODS] * bool(arm.scenario.headroom)]
    new = [need for need in dict.fromkeys(every) if need not in had]
    if arm.candidate.arm.is_followed:
        return [*new, *["KEDA"] * arm.scenario.is_on_hpa, metric_need(arm.arm)]
    return new + ["capsim's predictor and scaler, and a Prometheus that has the service's requests"] * arm.mode.acts


def on_step(tuning: Tuning, arm: TunedArm) -> str:
    report, step, name = tuning.reports[arm], arm.candidate.step, arm.candidate.name
    name = arm.mode.name if step is Step.AS_METRIC else name
    share, floor = saving(tuning, report.held_out.searched), arm.scenario.autoscaler.min_replicas
    parts = [str(floor)] if step is Step.LOWER_FLOOR else [] if name in ("reactive", Step.HEADROOM) else [name]
    if arm.scenario.headroom or tuning.request.scenario.headroom:
        parts.append(pause_pods_text(arm.scenario.headroom))
    which = f" ({', '.join(parts)})" if parts else ""
    if share is None:
        amount = "no saving, since today it never runs a pod"
    elif round(share.mean, 3) > 0:
        amount = f"a saving of {share.mean * 100:.1f} % (95 %: {span(share, 100, 1)})"
    else:
        amount = "no saving" + f", but {-share.mean * 100:.1f} % more cost" * (round(share.mean, 3) < 0)
    wants = f"It needs {'; and '.join(new)}." if (new := needs(arm)) else "It needs nothing installed."
    if step is Step.LOWER_FLOOR:
        kept = next(tuning.reports[one] for one in tuning.answers if one.candidate.step is Step.NUMBERS)
        against = compared(report.held_out.searched, kept.held_out.searched)
        wants = (
            f"Against the best settings at your floor it costs {against}. Keep yours if it is there for availability."
        )
    fails = " It FAILS the SLO on held-out data." * (report.held_out.standing(tuning.allowed) is Standing.FAILS)
    return f"{_STEPS[step]}{which}: {amount}, at {_a_month(tuning, report)} a month. {wants}{fails}"


def _on_waiting_for_nodes(tuning: Tuning) -> Iterator[str]:
    """The three ways to have room in time, side by side."""
    if not any(arm.candidate.step is Step.HEADROOM for arm in tuning.reports):
        return
    _, headroom, *_, policy = contenders(list(tuning.reports))
    numbers = best_of(tuning.reports, Step.NUMBERS)

    def way(name: str, arm: TunedArm | None) -> str:
        if arm is None:
            return f"{name}, nothing meets the SLO"
        report, count = tuning.reports[arm], arm.scenario.headroom
        kept = f"a floor of {arm.scenario.autoscaler.min_replicas:,}" + f" and {pause_pods_text(count)}" * bool(count)
        kept += ", which no replica ever preempts" * bool(count and not report.held_out.searched.pod_starts)
        return f"{name} ({kept}), {_a_month(tuning, report)} a month and {misses_text(report.held_out.searched)} misses"

    ways = [way("With settings alone", numbers), way("With headroom", headroom)]
    if any(arm.mode.acts and not arm.mode.is_bound for arm in tuning.arms):
        ways.append(way(f"With {policy.candidate.name if policy else 'a policy'}", policy))
    yield f"Headroom, a higher floor, or prediction? {'. '.join(ways)}."


def on_default_hpa(tuning: Tuning) -> Iterator[str]:
    scenario, hpa = tuning.request.scenario, tuning.request.scenario.hpa
    if scenario.origin.is_users and "hpa" not in scenario.model_fields_set and scenario.is_on_hpa:
        yield (
            f"You gave no HPA, so 'today' means capsim's default, {hpa.min_replicas} to {hpa.max_replicas} replicas "
            f"on {hpa.metrics[0].description}, and the search kept within those bounds. If you have one, give it "
            "with --manifest; for a new one, --set hpa.minReplicas and hpa.maxReplicas."
        )


def _on_choice(tuning: Tuning, choice: TunedArm) -> Iterator[str]:
    plain, headroom, size, other, policy = contenders(arms := list(tuning.reports))
    noun, rivals = autoscaler_noun(plain or choice), [one for one in (plain, headroom, size, other) if one]
    as_metric = best_of(arms, Step.AS_METRIC)
    if choice is as_metric:
        yield f"{choice.candidate.name} was chosen: nothing else that was searched met the SLO."
    elif choice.mode.acts:
        yield from _on_chosen_policy(tuning, choice, rivals)
    elif choice is other:
        yield f"The {noun} {choice.candidate.name} was chosen: no settings of its own metrics met the SLO."
    else:
        name = f"The plain {noun}" + f" of {choice.mode.name}" * (choice.mode.name != "reactive")
        name += f" with a {choice.candidate.name}" * (choice.candidate.step is Step.TIMETABLE)
        name = f"The {_plain_name(choice)}" if choice in (headroom, size) else name
        opening = f"{name} is enough" if outcome(tuning) == "holds" else f"{name} was chosen"
        if policy:
            yield f"{opening}: {_why_not(policy, next(one for one in rivals if not beats(policy, one)))}."
        elif any(arm.mode.acts and not arm.mode.is_bound for arm in tuning.arms):
            yield f"{opening}: no policy met the SLO{' as a floor' * bool(as_metric)}."
        else:
            yield f"{opening}. No policy was searched."
        if plain and headroom and PAUSE_PODS not in headroom.candidate.had:
            yield _on_further_step("Headroom", headroom, plain)
        if size and (own := on_own_pods(arms)):
            yield _on_further_step(f"The best other size, {size.candidate.name},", size, own)
        if other and is_worth_setting_up(tuning, other, choice):
            cheaper = compared(*(tuning.reports[one].held_out.searched for one in (other, choice)))
            yield f"The {noun} {other.candidate.name} is worth setting up next: it costs {cheaper} than the choice."
    if as_metric and as_metric is not choice:
        yield _on_metric_step(tuning, as_metric, choice)
    if not choice.changes:
        yield "Its settings are best left as they are."


def is_worth_setting_up(tuning: Tuning, arm: TunedArm, choice: TunedArm) -> bool:
    """Less churn alone may beat the choice, and is no saving to speak of."""
    own, chosen = (tuning.reports[one].held_out for one in (arm, choice))
    holds = own.standing(tuning.allowed) is not Standing.FAILS
    return beats(arm, choice) and holds and own.searched.cost < chosen.searched.cost


def _on_metric_step(tuning: Tuning, arm: TunedArm, choice: TunedArm) -> str:
    own, chosen = (tuning.reports[one].held_out for one in (arm, choice))
    name = arm.candidate.name
    if not beats(arm, choice):
        cost = f"{name} cost {_against(arm, choice)} the choice {when_choosing(arm)}"
        return f"{cost}, {_CHURN}, and {_lack('it', arm, choice)}."
    if not is_worth_setting_up(tuning, arm, choice):
        return f"{name} was cheaper {when_choosing(arm)}, {_CHURN}, but on held-out data it costs more or fails."
    return (
        f"{name} is worth setting up next: it costs {compared(own.searched, chosen.searched)} than the choice. "
        "With --set scaler.delivery=metric, tune may choose it."
    )


def _on_further_step(subject: str, arm: TunedArm, simpler: TunedArm) -> str:
    cost = f"{subject} cost {_against(arm, simpler)} the {_plain_name(simpler)} {when_choosing(arm)}, {_CHURN}"
    return f"{cost}, which pays for it." if beats(arm, simpler) else f"{cost}, and {_lack('it', arm, simpler)}."


def _why_not(policy: TunedArm, rival: TunedArm) -> str:
    is_usual = rival.candidate.step in (Step.NUMBERS, Step.TIMETABLE)
    cost = change_text(_dearer(policy, rival)) if is_usual else f"{_against(policy, rival)} the {_plain_name(rival)}"
    lack = _lack("a policy", policy, rival)
    return f"{policy.candidate.name}, tuned, cost {cost} {when_choosing(policy)}, {_CHURN}, and {lack}"


def _lack(subject: str, arm: TunedArm, rival: TunedArm) -> str:
    """Why it does not beat its rival."""
    if arm.days_held < rival.days_held:
        return "meets the SLO less often with more traffic or slower pods"
    if _dearer(arm, rival) <= -MATERIAL_SAVING:
        return "that may be chance, which more --repeats would settle"
    return f"{subject} has to be cheaper by {percent_text(MATERIAL_SAVING)} or more"


def _dearer(arm: TunedArm, rival: TunedArm) -> float:
    return sum(arm.charges) / sum(rival.charges) - 1 if sum(rival.charges) else 0


def _against(arm: TunedArm, rival: TunedArm) -> str:
    change = change_text(_dearer(arm, rival))
    return f"{change} {'as' if change == 'the same' else 'than'}"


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
    change = change_text(_dearer(choice, rival))
    yield f"{name} was chosen: {when_choosing(choice)}, it cost {change} than the cheapest plain {_plain_name(rival)}."
    for place, own, other in zip(PLACES, tuning.reports[choice].held_out, tuning.reports[rival].held_out, strict=True):
        if own and other:
            reach = span(paired_interval(own.costs, other.costs), 100 / other.cost, 1)
            yield (
                f"{place} it costs {compared(own, other)} {'as' if is_same(own, other) else 'than'} that "
                f"{autoscaler_noun(rival)} (95 %: {reach} %), at which {misses_text(other)} of requests "
                f"miss{window_text(tuning.slo)}."
            )


def _plain_name(arm: TunedArm) -> str:
    name = arm.candidate.name
    more = {Step.OTHER_METRIC: f" {name}", Step.HEADROOM: " with headroom", Step.POD_SIZE: f" with {name}"}
    return autoscaler_noun(arm) + more.get(arm.candidate.step, "")
