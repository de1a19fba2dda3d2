"""What a tuning comes to, in three sentences: what to do, what that saves or costs, and how sure it is."""

from collections.abc import Iterator

from capsim.analysis.answer import more_or_less, percent
from capsim.analysis.money import basis
from capsim.experiment.tuning.candidates import Step
from capsim.experiment.tuning.checks import harmed, needs_no_policy, on_failure, on_hpa_alone, on_neighbours
from capsim.experiment.tuning.choosing import TunedArm
from capsim.experiment.tuning.days import SLOWER
from capsim.experiment.tuning.findings import is_worth_setting_up, needs, on_default_hpa, outcome, saving
from capsim.experiment.tuning.hazards import on_hazards
from capsim.experiment.tuning.ranking import best_of
from capsim.experiment.tuning.results import HeldOut, Standing, Tuning, standing
from capsim.experiment.tuning.wording import (
    autoscaler_noun,
    compared,
    duration_text,
    month_text,
    percent_text,
    window_text,
)

_HOW = {
    Step.NUMBERS: "Apply the {noun} settings below",
    Step.HEADROOM: "Apply the {noun} settings below, with pause pods as headroom",
    Step.POD_SIZE: "Resize the pods, and apply the {noun} settings below",
    Step.OTHER_METRIC: "Scale {name}, with the {noun} settings below",
    Step.TIMETABLE: "Raise the replicas by the clock for your events, with the settings below",
    Step.POLICY: "Run the policy {name}, with the settings below",
    Step.AS_METRIC: "Run the policy {name}, with the settings below",
}


def answer(tuning: Tuning) -> list[str]:
    if (choice := tuning.choice) is None:
        return list(on_failure(tuning))
    return [_advice(tuning, choice), _gain(tuning, choice), _certainty(tuning, choice)]


def beside_answer(tuning: Tuning) -> Iterator[str]:
    """What must be read before the advice is applied, and what would save more."""
    yield from on_default_hpa(tuning)
    if choice := tuning.choice:
        for arm in filter(None, (best_of(tuning.reports, step) for step in (Step.OTHER_METRIC, Step.AS_METRIC))):
            if arm is not choice and is_worth_setting_up(tuning, arm, choice):
                less = compared(*(tuning.reports[one].held_out.searched for one in (arm, choice)))
                name = "Scaling " * (arm.candidate.step is Step.OTHER_METRIC) + arm.candidate.name
                wants = "; and ".join(needs(arm)) or "nothing installed"
                yield f"{name} would cost {less} than this. It needs {wants}."
        yield from _on_lower_floor(tuning, choice)
        if all(arm.mode.acts for arm in tuning.arms) and not needs_no_policy(tuning, choice):
            yield f"The plain {autoscaler_noun(choice)} may do as well: add reactive to --mode to search it."
        yield from on_neighbours(tuning, choice)
        yield from on_hpa_alone(tuning, choice)
        yield from on_hazards(tuning, choice)
    searched = duration_text(tuning.request.stretches.searched.curve.duration)
    yield f"Cost is {basis(tuning.request.scenario)}. A month is the searched {searched}, repeated."


def is_unchanged(choice: TunedArm) -> bool:
    return choice.candidate.step is Step.NUMBERS and choice.mode.name == "reactive" and not choice.changes


def advised(tuning: Tuning, arm: TunedArm) -> HeldOut:
    """Without its policy, where the advice is to skip that."""
    report = tuning.reports[arm]
    return report.alone if report.alone and arm is tuning.choice and needs_no_policy(tuning, arm) else report.held_out


def _on_lower_floor(tuning: Tuning, choice: TunedArm) -> Iterator[str]:
    if (arm := best_of(tuning.reports, Step.LOWER_FLOOR)) is None:
        return
    own, chosen = (tuning.reports[one].held_out for one in (arm, choice))
    if own.standing(tuning.allowed) is not Standing.FAILS and own.searched.cost < chosen.searched.cost:
        spec = arm.scenario.autoscaler
        yield (
            f"With {spec.floor_key} {spec.min_replicas:,}, a plain {autoscaler_noun(arm)} would cost "
            f"{compared(own.searched, chosen.searched)} than this. Keep yours if it is there for availability."
        )


def _advice(tuning: Tuning, choice: TunedArm) -> str:
    noun = autoscaler_noun(choice)
    if outcome(tuning) == "fails_held_out":
        return (
            "Do not apply the tuned settings: they fail the SLO on data that the search did not see. Raise --margin or "
            "--repeats, or tune on more traffic, with your worst bursts in its earlier part."
        )
    if hurt := harmed(tuning, choice):
        return f"Do not apply the tuned settings yet: with them, {' and '.join(hurt)} would miss the SLO."
    if tuning.failures:
        return "Do not apply anything yet: a --fail-if rule is met."
    if needs_no_policy(tuning, choice):
        return f"Skip the policy {choice.mode.policy}: with the settings below, the {noun} alone does as well."
    has_policies = any(arm.mode.acts and not arm.mode.is_bound for arm in tuning.arms)
    as_metric = best_of(tuning.reports, Step.AS_METRIC)
    pays = as_metric and is_worth_setting_up(tuning, as_metric, choice)
    no_policy = ", and a policy is not clearly better" * (has_policies and not pays)
    if is_unchanged(choice) and any(_on_lower_floor(tuning, choice)):
        floor = choice.scenario.autoscaler.floor_key
        return f"Keep your {noun} as it is, unless availability allows a lower {floor}, which would cost less."
    if is_unchanged(choice):
        return f"Keep your {noun} as it is: no change to its settings is worth making{no_policy}."
    words = _HOW[choice.candidate.step].format(noun=noun, name=choice.candidate.name)
    if choice.candidate.step is Step.NUMBERS and choice.mode.name != "reactive":
        words = f"Use {choice.mode.name}, with the settings below"
    if new := needs(choice):
        return f"{words}. It needs {'; and '.join(new)}."
    return f"{words}: it needs nothing installed{no_policy}."


def _gain(tuning: Tuning, choice: TunedArm) -> str:
    own, today = advised(tuning, choice).searched, tuning.as_it_is.held_out.searched
    duration = tuning.request.stretches.searched.curve.duration
    cost = f"{month_text(own.cost, duration)} a month"
    if share := saving(tuning, own):
        change = more_or_less(-share.mean)
        cost += ", as today" if change == "the same" else f", {change} than today"
    misses = f"{percent(own.worst_misses.mean)} of requests miss the SLO{window_text(tuning.slo)}"
    return f"It costs {cost}, and {misses}, against {percent(today.worst_misses.mean)} today."


def _certainty(tuning: Tuning, choice: TunedArm) -> str:
    check, stretches = tuning.reports[choice].held_out, tuning.request.stretches
    source = "estimated by the screening model" if check.searched.is_screened else "simulated"
    words = f"This is {source}, on {len(tuning.request.seeds.report)} fresh seeds"
    if outcome(tuning) == "fails_held_out":
        if check.later and standing(check.later, tuning.allowed) is Standing.FAILS:
            words += f"; on held-out traffic {percent(check.later.worst_misses.mean)} miss"
        elif tuning.unsplit and tuning.fails_unsplit:
            words += f"; on the whole trace in one run {percent(tuning.unsplit.worst_misses.mean)} miss"
        return f"{words}, and the SLO allows {percent_text(tuning.allowed)}."
    if needs_no_policy(tuning, choice):
        return f"{words}; --mode reactive tunes it alone, and checks it under more traffic."
    if outcome(tuning) == "unclear":
        words += ", and too close to the SLO to be sure"
    if stretches.later is None:
        words += ", with no traffic held out"
    elif choice.was_moved_by_later:
        words += ", and the held-out traffic is no independent check, since the settings were adjusted to it"
    elif stretches.later.peak_rps < stretches.searched.peak_rps / 2:
        words += ", and on held-out traffic that has under half the peak"
    else:
        words += " and on held-out traffic"
    holds, fails = tuning.limits[0]
    limit = f"it holds at {holds.label}" if holds else f"it fails at {fails and fails.label}"
    limit += f", and not at {fails.label}" if holds and fails else ""
    if standing(slower := tuning.reports[choice].days[SLOWER], tuning.allowed) is Standing.FAILS:
        limit += f", {'but' if holds else 'and'} fails with pods {SLOWER.label}"
    return f"{words}; {'on one seed of the screening model ' * slower.is_screened}{limit}."
