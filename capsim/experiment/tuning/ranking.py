"""Which of the tuned answers is the advice: the simplest, unless another earns what it asks of the user."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from capsim.analysis.statistics import paired_interval
from capsim.experiment.axes import HEADROOM
from capsim.experiment.tuning.candidates import PAUSE_PODS, Step
from capsim.experiment.tuning.choosing import MATERIAL_SAVING, NEGLIGIBLE_SAVING, TunedArm


def best_of(arms: Iterable[TunedArm], *steps: Step, acts: bool | None = None) -> TunedArm | None:
    """Of those that passed and can be deployed: the one that holds on most worse days, and then the cheapest."""
    fit = [arm for arm in arms if arm.passed and arm.candidate.step in steps and not arm.mode.is_bound]
    return min((arm for arm in fit if acts in (None, arm.mode.acts)), key=lambda arm: arm.rank, default=None)


def closest(arms: Iterable[TunedArm]) -> TunedArm:
    return min((arm for arm in arms if not arm.mode.is_bound), key=lambda arm: arm.result.bound(1))


class Contenders(NamedTuple):
    plain: TunedArm | None
    """It needs nothing installed."""
    headroom: TunedArm | None
    pod_size: TunedArm | None
    other_metric: TunedArm | None
    policy: TunedArm | None


def contenders(arms: Sequence[TunedArm]) -> Contenders:
    return Contenders(
        best_of(arms, Step.NUMBERS, Step.TIMETABLE, acts=False),
        best_of(arms, Step.HEADROOM),
        best_of(arms, Step.POD_SIZE),
        best_of(arms, Step.OTHER_METRIC),
        best_of(arms, Step.POLICY, Step.TIMETABLE, acts=True),
    )


def beats(arm: TunedArm, rival: TunedArm) -> bool:
    """Whether it is both clearly and materially cheaper, and holds on as many worse days."""
    is_material = sum(arm.charges) <= sum(rival.charges) * (1 - MATERIAL_SAVING)
    return (
        is_material and arm.days_held >= rival.days_held and paired_interval(arm.charges, rival.charges).is_below_zero
    )


def on_own_pods(arms: Sequence[TunedArm]) -> TunedArm | None:
    """The numbers, with headroom or without. At the same cost the user's pause pods stay as they are, or else go."""
    plain, headroom, *_ = contenders(arms)
    if not (plain and headroom):
        return plain or headroom
    if PAUSE_PODS not in headroom.candidate.had:
        return headroom if beats(headroom, plain) else plain
    benefit = -NEGLIGIBLE_SAVING if HEADROOM in headroom.changes else NEGLIGIBLE_SAVING
    is_kept = (-headroom.days_held, sum(headroom.charges) * (1 - benefit)) <= plain.rank[1:]
    return headroom if is_kept else plain


def choose(arms: Sequence[TunedArm]) -> TunedArm | None:
    """Another size has to beat the user's own, and a policy every plain autoscaler, on any metric.

    What replaces the user's autoscaler unasked is chosen only if nothing else meets the SLO.
    """
    each, own = contenders(arms), on_own_pods(arms)
    if each.policy and all(beats(each.policy, one) for one in each[:-1] if one):
        return each.policy
    if each.pod_size and (own is None or beats(each.pod_size, own)):
        return each.pod_size
    return own or each.other_metric or best_of(arms, Step.AS_METRIC)
