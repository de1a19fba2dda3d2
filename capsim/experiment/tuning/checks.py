"""What the runs after the choice show of an answer, in sentences."""

from collections.abc import Iterator

from capsim.experiment.rivals import value_text
from capsim.experiment.tuning.candidates import Step
from capsim.experiment.tuning.choosing import TunedArm
from capsim.experiment.tuning.days import BUSIER, CHECKED
from capsim.experiment.tuning.ranking import best_of, closest
from capsim.experiment.tuning.results import Standing, Tuning, standing
from capsim.experiment.tuning.wording import (
    autoscaler_noun,
    compared,
    duration_text,
    is_same,
    misses_text,
    percent_text,
    rate_text,
    when_choosing,
    window_text,
)
from capsim.scenario.delivery_review import is_led

PLACES = ("On fresh seeds", "On held-out traffic")
_VERBS = {
    Standing.MEETS: "meets the SLO",
    Standing.UNCLEAR: "is too close to the SLO to tell",
    Standing.FAILS: "FAILS the SLO",
}


def on_held_out(tuning: Tuning, arm: TunedArm) -> Iterator[str]:
    check, allowed, stretches = tuning.reports[arm].held_out, tuning.allowed, tuning.request.stretches
    subject, where = "the choice" if arm is tuning.choice else "it", window_text(tuning.slo)
    for place, result, own in zip(PLACES, check, tuning.as_it_is.held_out, strict=True):
        if result and own:
            yield (
                f"{place} {subject} {_VERBS[standing(result, allowed)]}: {misses_text(result)} of requests "
                f"miss{where}, and {percent_text(allowed)} may. Today {misses_text(own)} miss, and "
                f"{subject} costs {compared(result, own)}."
            )
    if arm is tuning.choice and tuning.unsplit and tuning.fails_unsplit:
        yield (
            f"Do not apply these settings as they are. On the whole trace in one run, {misses_text(tuning.unsplit)} of "
            "requests miss, since an overload outlasts its cause. Raise --margin, or tune with --hold-out 0."
        )
    if stretches.later is None:
        yield f"No traffic was held out, since {stretches.why_no_later}. The settings are fitted to this one load."
    elif check.later and standing(check.later, allowed) is Standing.FAILS:
        yield (
            "Do not apply these settings as they are. The held-out traffic peaks at "
            f"{rate_text(stretches.later.peak_rps)} req/s and the searched traffic at "
            f"{rate_text(stretches.searched.peak_rps)}; raise --margin, or tune on more traffic, "
            "with your worst bursts in its earlier part."
        )
    elif arm.was_moved_by_later:
        yield "The settings were made safer until they held on the held-out traffic, so that is no independent check."
    elif stretches.later.peak_rps < stretches.searched.peak_rps / 2:
        yield (
            f"That is a weak check: the held-out traffic peaks at only {rate_text(stretches.later.peak_rps)} req/s, "
            f"against {rate_text(stretches.searched.peak_rps)}. Replay more traffic, so that it has bursts of its own."
        )
    if standing(check.searched, allowed) is Standing.FAILS:
        yield "Do not apply these settings as they are: they passed the search only by chance. Raise --repeats."
    elif check.standing(allowed) is Standing.UNCLEAR:
        yield "The choice is unchanged. More --repeats would narrow the intervals."


def on_worse_days(tuning: Tuning, arm: TunedArm) -> Iterator[str]:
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
            f"; within a --margin of {percent_text(margin)} no safer setting was found to hold"
            if margin
            else ", with no --margin"
        )
        at_most = arm.scenario.autoscaler.max_replicas
        yield f"It misses the SLO at {' and at '.join(failed)}{cause}. It can scale to {at_most:,} pods."
        for called in arm.scenario.all_services[1:]:
            most = called.autoscaler.max_replicas * called.alone.capacity / called.visits
            if most < BUSIER.traffic * tuning.request.stretches.searched.peak_rps:
                rate = rate_text(most)
                yield f"Whatever that limit is, {called.name} cannot keep up with more than {rate} req/s of the load."
    tuned, bare = arm.searched[arm.best], arm.searched[arm.bare]
    if tuned.cost > bare.cost * 1.005:
        setting = ", ".join(
            f"{key.rpartition('.')[2]} {value_text(key, value)}"
            for key, value in arm.space.values(arm.bare).items()
            if value != arm.space.values(arm.best)[key]
        )
        yield (
            f"Its cost includes a safety margin. With {setting} it would just meet the SLO on the searched "
            f"traffic, for about {compared(bare, tuned)}{' on the screening model' * bare.is_screened}. "
            "--margin 0 tunes for that."
        )


def harmed(tuning: Tuning, arm: TunedArm) -> list[str]:
    """The neighbours that miss their SLO beside it, and do not as it is."""
    met = {one.name for one in tuning.as_it_is.neighbours if one.misses <= one.allowed}
    return [one.name for one in tuning.reports[arm].neighbours if one.name in met and one.misses > one.allowed]


def on_neighbours(tuning: Tuning, arm: TunedArm) -> Iterator[str]:
    neighbours, before = tuning.reports[arm].neighbours, {one.name: one.misses for one in tuning.as_it_is.neighbours}
    for name, misses, allowed in neighbours:
        if misses > allowed:
            usual = f" Today {percent_text(before[name])} do." if name in before else ""
            advice = " Do not apply them before it has capacity of its own: give it a higher floor or priority."
            yield (
                f"With these settings the neighbour {name} MISSES its SLO: {percent_text(misses)} of its requests "
                f"miss, and {percent_text(allowed)} may.{usual}{advice * (name in harmed(tuning, arm))}"
            )
    if neighbours and all(one.misses <= one.allowed for one in neighbours):
        yield "With these settings every neighbour meets its SLO on fresh seeds."


def on_hpa_alone(tuning: Tuning, choice: TunedArm) -> Iterator[str]:
    """Nothing if it has no policy."""
    if (alone := tuning.reports[choice].alone) is None:
        return
    own_check = tuning.reports[choice].held_out
    results = [
        f"{place} {misses_text(result)} of requests miss{window_text(tuning.slo)} ({misses_text(own)} today), and "
        f"it costs {compared(result, tuned)} {'as' if is_same(result, tuned) else 'than'} with the policy"
        for place, result, tuned, own in zip(
            ("on fresh seeds", "on held-out traffic"), alone, own_check, tuning.as_it_is.held_out, strict=True
        )
        if result and tuned and own
    ]
    noun = autoscaler_noun(choice)
    role = f"This {noun} was tuned to run beside the policy {choice.mode.policy}."
    if is_fallback := is_led(choice.arm):
        role = f"Your {noun}'s rule is the fallback of the policy {choice.mode.policy}, so it was not loosened."
    yield f"{role} If capsim stops, the {noun} alone {_VERBS[alone.standing(tuning.allowed)]}: {'; '.join(results)}."
    if is_fallback and alone.standing(tuning.allowed) is Standing.FAILS:
        numbers = "" if best_of(tuning.reports, Step.NUMBERS) else ", which --mode reactive searches"
        yield f"For a fallback that meets the SLO, take the best settings for your {noun}{numbers}, and tune again."
    if needs_no_policy(tuning, choice):
        yield f"So skip this policy: that {noun} meets the SLO for no more without it."


def needs_no_policy(tuning: Tuning, arm: TunedArm) -> bool:
    """Its autoscaler alone meets the SLO, for no more."""
    report = tuning.reports[arm]
    if report.alone is None or report.alone.standing(tuning.allowed) is not Standing.MEETS:
        return False
    return report.alone.searched.cost <= report.held_out.searched.cost


def on_screening(tuning: Tuning, arm: TunedArm) -> Iterator[str]:
    if (check := arm.spot_check) is None:
        return
    if not tuning.reports[arm].held_out.searched.is_screened:
        yield "The search, the choice and the other days ran on the screening model, and the fresh seeds did not."
        return
    real, model = check.simulated, check.screened
    yield (
        "This load is too large to simulate every request, so these numbers are the screening model's. Over its "
        f"busiest {duration_text(check.duration)}, the simulator gave {percent_text(real.worst_misses.mean)} misses "
        f"for such settings where the model gave {percent_text(model.worst_misses.mean)}, and cost "
        f"{compared(real, model)}."
    )


def on_failure(tuning: Tuning) -> Iterator[str]:
    nearest, allowed, (most, roomy, *unbound) = closest(tuning.reports), tuning.allowed, tuning.fixed_pods
    yield (
        f"Nothing that was searched meets the SLO with confidence. The closest is {nearest.candidate.name}, at which "
        f"{misses_text(nearest.result)} of requests missed {when_choosing(nearest)}, and {percent_text(allowed)} may."
    )
    ceiling, service = nearest.space.ceiling_key, nearest.scenario.service
    peak_rps = tuning.request.stretches.searched.peak_rps
    at_most = f"With all {most.replicas:,} pods running throughout, {percent_text(most.result.worst_misses.mean)} miss"
    at_roomy = f"with {roomy.replicas:,}, {percent_text(roomy.result.worst_misses.mean)}"
    if most.result.worst_misses.mean <= allowed:
        yield f"{at_most}, but seeds differ too much to be sure of it. Raise --repeats, or {ceiling}."
    elif roomy.result.worst_misses.mean <= allowed:
        yield f"{at_most}; {at_roomy}. So maxReplicas is too low: raise it with --set {ceiling}=N."
    elif any(one.result.worst_misses.mean <= allowed for one in unbound):
        yield (
            f"{at_most}; {at_roomy}. With room for them all, that many would meet the SLO, so the nodes are the "
            f"cause. Add some, or raise a pool's max; and then {ceiling}, if it still falls short."
        )
    elif (partitions := service.scale_target.partitions) and service.alone.capacity * partitions < 2 * peak_rps:
        yield (
            f"{at_most}; {at_roomy}. Only {partitions:,} pods get a partition, and they process "
            f"{rate_text(service.alone.capacity * partitions)} messages a second, against a peak of "
            f"{rate_text(peak_rps)}. Raise queue.partitions, or what one pod can do."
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
