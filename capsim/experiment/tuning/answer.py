"""What a tuning comes to, in three sentences: what to do, what that saves or costs, and how sure it is."""

from collections.abc import Iterator

from capsim.analysis.answer import more_or_less, percent
from capsim.analysis.money import basis
from capsim.experiment.tuning.candidates import Step
from capsim.experiment.tuning.checks import harmed, on_failure, on_hpa_alone, on_neighbours
from capsim.experiment.tuning.choosing import TunedArm
from capsim.experiment.tuning.findings import is_worth_setting_up, needs, on_default_hpa, outcome, saving
from capsim.experiment.tuning.hazards import on_hazards
from capsim.experiment.tuning.ranking import best_of
from capsim.experiment.tuning.results import Tuning
from capsim.experiment.tuning.wording import autoscaler_noun, compared, duration_text, month_text, window_text

_HOW = {
    Step.NUMBERS: "Apply the {noun} below",
    Step.HEADROOM: "Apply the {noun} below, with pause pods as headroom",
    Step.POD_SIZE: "Resize the pods, and apply the {noun} below",
    Step.OTHER_METRIC: "Scale {name}, with the {noun} below",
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
        yield from on_neighbours(tuning, choice)
        yield from on_hpa_alone(tuning, choice)
        yield from on_hazards(tuning, choice)
    searched = duration_text(tuning.request.stretches.searched.curve.duration)
    yield f"Cost is {basis(tuning.request.scenario)}. A month is the searched {searched}, repeated."


def _advice(tuning: Tuning, choice: TunedArm) -> str:
    noun = autoscaler_noun(choice)
    if outcome(tuning) == "fails_held_out":
        return (
            "Do not apply the settings below: they fail the SLO on data that the search did not see. Raise --margin or "
            "--repeats, or tune on more traffic, with your worst bursts in its earlier part."
        )
    if hurt := harmed(tuning, choice):
        return f"Do not apply the settings below yet: beside them, {' and '.join(hurt)} would miss the SLO."
    if tuning.failures:
        return "Do not apply the settings below: they meet a --fail-if rule."
    words = _HOW[choice.candidate.step].format(noun=noun, name=choice.candidate.name)
    if choice.candidate.step is Step.NUMBERS and choice.mode.name != "reactive":
        words = f"Use {choice.mode.name}, with the settings below"
    elif not (choice.changes or choice.mode.acts):
        words = f"Keep your {noun} as it is"
    if new := needs(choice):
        return f"{words}. It needs {'; and '.join(new)}."
    has_policies = any(arm.mode.acts and not arm.mode.is_bound for arm in tuning.arms)
    return f"{words}: it needs nothing installed{', and a policy on top is not clearly better' * has_policies}."


def _gain(tuning: Tuning, choice: TunedArm) -> str:
    own, today = tuning.reports[choice].held_out.searched, tuning.as_it_is.held_out.searched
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
        return f"{words}."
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
    return f"{words}; {limit}{f', and not at {fails.label}' if holds and fails else ''}."
