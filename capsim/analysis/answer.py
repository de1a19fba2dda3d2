"""What a verdict comes to, in three sentences: what to do, what that saves or costs, and how sure it is."""

from collections.abc import Sequence

from capsim.analysis.cause_sentences import main_cause
from capsim.analysis.comparable import ArmRuns, in_worst_window
from capsim.analysis.doubts import Doubt
from capsim.analysis.money import money_digits
from capsim.analysis.neighbours import is_harmed
from capsim.analysis.rivals import BEST_RIVAL, Contest
from capsim.analysis.sentences import why_no_winner
from capsim.analysis.statistics import Interval, span
from capsim.analysis.verdict import Comparison, Verdict, change_in_called_cost
from capsim.errors import first_few
from capsim.text import one_line

_UNTESTED = (Doubt.ONE_RUN, Doubt.SIMULATED_RIVAL, Doubt.CLAIRVOYANT, Doubt.NO_RIVAL)
"""With these the numbers were never put to a test, so they do not speak for the plain autoscaler either."""


def answer(verdict: Verdict) -> list[str]:
    if invalid := [arm.name for arm in verdict.arms if not arm.valid]:
        return [
            one_line(f"Run this again before you decide anything: a run of {first_few(invalid, 3)} is invalid."),
            "Its numbers cannot be trusted, so no mode wins.",
        ]
    if not all(arm.values("slo_miss_ratio") for arm in verdict.arms):
        return ["Run more of the load: a run had no requests, so there is nothing to judge."]
    if any(not arm.is_bound for arm, _ in verdict.contests):
        sentences = _against_rivals(verdict)
    else:
        sentences = _among_modes(verdict) if verdict.comparisons else _alone(verdict)
    return list(map(one_line, sentences))


def rival_noun(arms: Sequence[ArmRuns]) -> str:
    """Rivals are HPAs, unless another autoscaler was searched too."""
    return _noun([arm for arm in arms if arm.has_own_rival])


def _noun(arms: Sequence[ArmRuns]) -> str:
    return "HPA" if all(arm.scenario.is_on_hpa for arm in arms) else "autoscaler"


def percent(ratio: float) -> str:
    return f"{ratio * 100:.{0 if ratio >= 0.1 or not ratio else 1 if ratio >= 0.01 else 2}f} %"


def more_or_less(share: float) -> str:
    return f"{percent(abs(share))} {'more' if share > 0 else 'less'}" if abs(share) >= 0.0005 else "the same"


def meets_slo(arm: ArmRuns) -> bool:
    return _misses(arm) <= arm.scenario.slo.allowed_misses and all(arm.windows_met)


def _against_rivals(verdict: Verdict) -> list[str]:
    """It is about the best policy, unless a plain autoscaler wins as it is or no policy ran."""
    deployable = [(arm, contest) for arm, contest in verdict.contests if not arm.is_bound]
    judged = [(arm, its) for arm, its in deployable if arm.records[0].policy or its.winner == arm.name] or deployable
    arm, contest = max(judged, key=lambda pair: _promise(verdict, *pair))
    beaten = [one.name for one, its in judged if its.winner == BEST_RIVAL]
    advice = _advice(verdict, arm, contest, beaten)
    return [f"{advice}.", _saving(verdict, arm, contest), _certainty_of_saving(verdict, arm, contest)]


def _promise(verdict: Verdict, arm: ArmRuns, contest: Contest) -> tuple[bool, bool, float]:
    """Of those that can be advised the cheapest is best, since each saving is against a rival of its own."""
    wins, saving = contest.winner == arm.name, contest.best.saving
    if wins and not _drawback(verdict, arm, contest):
        return True, True, -(arm.mean("cost_a_month") or 0)
    return False, wins or not (contest.doubt is None or contest.saves_by_failing), saving.mean if saving else 0


def _drawback(verdict: Verdict, arm: ArmRuns, contest: Contest) -> str | None:
    """What speaks against a mode, whatever its saving."""
    own, saved = verdict.arms[0], contest.best.saving_a_month
    if not meets_slo(arm):
        return "it does not meet the SLO"
    if hurt := [name for name in arm.neighbours if is_harmed(name, arm, own)]:
        return f"it makes {' and '.join(hurt)} miss more"
    if change_in_called_cost(arm, own) > max(0, saved.mean if saved else 0):
        return "the services that it calls cost more than it saves"
    if better := next((pair.winner for pair in _pairs_of(arm, verdict) if pair.winner not in (None, arm.name)), None):
        return f"{better} misses less at no more cost"
    return None


def _pairs_of(arm: ArmRuns, verdict: Verdict) -> list[Comparison]:
    return [pair for pair in verdict.pairs if pair.arm is arm or pair.other is arm]


def _advice(verdict: Verdict, arm: ArmRuns, contest: Contest, beaten: Sequence[str]) -> str:
    noun, saving, drawback = _noun(verdict.arms), contest.best.saving, _drawback(verdict, arm, contest)
    rival, is_policy = f"best tuned {rival_noun([arm])}", bool(arm.records[0].policy)
    if contest.winner == arm.name:
        if drawback:
            return f"{arm.name} beats the {rival} on this traffic, but {drawback}"
        return f"Use {arm.name}: on this traffic it beats the {rival}"
    if contest.winner == BEST_RIVAL:
        named = " and ".join(beaten) if len(beaten) < 3 else first_few(beaten, 3)
        skip = f", and skip the polic{'ies' if beaten[1:] else 'y'}" * is_policy
        return f"Tune your {noun}{skip}: on this traffic the {rival} beats {named}"
    if contest.doubt is Doubt.CHEAP_FAILURE:
        return f"Do not use {arm.name}: {contest.doubt}"
    if contest.doubt in _UNTESTED:
        return f"Do not choose between {arm.name} and the {rival} on this alone: {contest.doubt}"
    if contest.doubt is Doubt.FEW_MISSES and saving and (saving.is_above_zero or saving.is_below_zero):
        cheaper, but = arm.name if saving.mean > 0 else f"the {rival}", f", but {drawback}" * bool(drawback)
        return f"Choose by cost, since {contest.doubt}: {cheaper} is cheaper{but}"
    opening = f"Tune your {noun}: " if not meets_slo(verdict.arms[0]) else f"Stay with a plain {noun}: " * is_policy
    return f"{opening}{arm.name} does not clearly beat the {rival}, since {contest.doubt}"


def _saving(verdict: Verdict, arm: ArmRuns, contest: Contest) -> str:
    rival, noun = contest.best, rival_noun([arm])
    if rival.saving:
        change = more_or_less(-rival.saving.mean)
        money = _a_month(rival.saving_a_month, arm) * (change != "the same")
        basis = f"For the same SLO misses{in_worst_window(verdict.slo)}"
        if contest.saves_by_failing:
            basis = f"With {percent(_misses(arm))} of SLO misses, more than any tuned {noun}"
        words = f"{basis}, {arm.name} costs {change}{money}"
    else:
        words = f"No such {noun} misses as little as {arm.name}"
    own, contests = verdict.arms[0], {one.name: its for one, its in verdict.contests}
    if contest.winner == arm.name:
        pair = next((pair for pair in verdict.comparisons if pair.arm is arm), None)
        return f"{words}; against {own.name} it {_change(pair)}." if pair else f"{words}."
    its = contests.get(own.name)
    if its and its.winner == BEST_RIVAL and its.best.at_cost and (own is arm or not meets_slo(own)):
        fewer = f"{percent(its.best.at_cost.misses.mean)} in place of {percent(_misses(own))}"
        return f"{words}; and for what {own.name} costs, a tuned {noun} misses {fewer}."
    if its and own is not arm and (loss := its.best.saving) and loss.is_below_zero:
        return f"{words}, and {own.name} {more_or_less(-loss.mean)}."
    return f"{words}."


def _certainty_of_saving(verdict: Verdict, arm: ArmRuns, contest: Contest) -> str:
    words, noun = _source(verdict), rival_noun([arm])
    if verdict.backend != "sim":
        words += f", and the tuned {noun} is simulated"
    if (saving := contest.best.saving) and saving.low is not None and saving.high is not None and any(saving):
        near, far = (more_or_less(-end) for end in sorted((saving.low, saving.high), key=abs))
        words += f" (95 % interval: {near.removesuffix(far[far.find(' %') :])} to {far})" if near != far else ""
    words += f"; the {noun} was tuned knowing this traffic"
    if contest.winner != arm.name and arm.records[0].policy == "adaptive" and not arm.scenario.load.history:
        words += f", and {arm.name} had no load.history to learn from"
    return f"{words}."


def _among_modes(verdict: Verdict) -> list[str]:
    own = verdict.arms[0]
    pairs = [pair for pair in verdict.comparisons if not pair.arm.is_bound] or verdict.comparisons
    pair = min(pairs, key=lambda pair: (not meets_slo(pair.arm), pair.winner != pair.arm.name, _misses(pair.arm)))
    arm, noun = pair.arm, _noun(verdict.arms)
    loser = own if pair.winner == arm.name else arm
    if pair.winner and _worst(loser) < max(_worst(own), _worst(arm)):
        advice = (
            f"Do not choose on this alone: {pair.winner} misses less overall, but more{in_worst_window(verdict.slo)}"
        )
    elif pair.winner == own.name and not meets_slo(own):
        advice = f"Tune {own.name}: it beats {arm.name}, but does not meet the SLO"
    elif pair.winner == own.name:
        advice = f"Stay with {own.name}: it misses less than {arm.name}, at no more cost"
    elif pair.winner:
        advice = f"{arm.name} beats {own.name}: it misses less, at no more cost"
        advice += f", though a tuned {noun} may do as well" * bool(arm.records[0].policy)
    elif pair.doubt in (Doubt.COSTS_MORE, Doubt.MAY_COST_MORE) and _misses(arm) < _misses(own):
        advice = f"Set {arm.name} against a tuned {noun} before you choose it, since more pods always miss less"
    elif pair.doubt is Doubt.FEW_MISSES:
        advice = f"Choose by cost: {why_no_winner(pair)}"
    else:
        advice = f"Do not choose between {own.name} and {arm.name} on this alone: {why_no_winner(pair)}"
    certainty = _source(verdict)
    if pair.misses and (reach := span(pair.misses, 100, 1)):
        certainty += f" (95 % interval of the change in misses: {reach} points)"
    if failing := [one.name for one in (own, arm) if not meets_slo(one)]:
        certainty += "; neither meets the SLO" if failing[1:] else f"; {failing[0]} does not meet the SLO"
    return [f"{advice}.", f"Against {own.name}, {arm.name} {_change(pair)}.", f"{certainty}."]


def _alone(verdict: Verdict) -> list[str]:
    (arm,), slo = verdict.arms, verdict.slo
    advice = f"{arm.label} meets the SLO on this traffic, and tuning may make it cheaper."
    misses = arm.interval("worst_window_miss_ratio" if slo.window else "slo_miss_ratio") or Interval(0, None, None)
    if (misses.high or 0) > slo.allowed_misses:
        advice = f"{arm.label} is too close to the SLO to be sure that it meets it."
    if arm.is_bound:
        advice = f"{arm.name} knows the load in advance, so it cannot be deployed."
    elif not meets_slo(arm):
        cause = main_cause(arm)
        why = f", mostly due to {cause[0]}. {cause[1]}" if cause else " on this traffic."
        advice = f"{arm.label} does not meet the SLO{why}"
    cost = arm.mean("cost_a_month") or 0
    allowed = f"where {slo.allowed_misses * 100:g} % may"
    facts = f"{misses.mean * 100:.2f} % of requests miss the SLO{in_worst_window(slo)}, {allowed}"
    reach = ""
    if misses.low is not None and misses.high is not None:
        reach = f" (95 % interval: {percent(max(0, misses.low))} to {percent(min(1, misses.high))})"
    return [advice, f"{facts}, at a cost of {cost:,.{money_digits([cost])}f} a month.", f"{_source(verdict)}{reach}."]


def _change(pair: Comparison) -> str:
    words = f"misses {percent(_misses(pair.arm))} in place of {percent(_misses(pair.other))}"
    if pair.cost_a_month and (whole := pair.other.mean("cost_a_month")):
        change = more_or_less(pair.cost_a_month.mean / whole)
        words += f" and costs {change}{_a_month(pair.cost_a_month, pair.other) * (change != 'the same')}"
    return words


def _a_month(amount: Interval | None, arm: ArmRuns) -> str:
    return f" (by {abs(amount.mean):,.{money_digits([arm.mean('cost_a_month')])}f} a month)" if amount else ""


def _source(verdict: Verdict) -> str:
    runs = _counted([len(arm.seeds) for arm in verdict.arms], "seed" if verdict.backend == "sim" else "run")
    return f"This is {'simulated' if verdict.backend == 'sim' else 'measured live'}, on {runs}"


def _counted(counts: Sequence[int], noun: str) -> str:
    fewest, most = min(counts), max(counts)
    if most == 1:
        return f"one {noun}, which gives no interval"
    return f"{f'{fewest} to ' * (fewest < most)}{most} {noun}s"


def _worst(arm: ArmRuns) -> float:
    """The misses that the SLO goes by."""
    return (arm.mean("worst_window_miss_ratio") or 0) if arm.scenario.slo.window else _misses(arm)


def _misses(arm: ArmRuns) -> float:
    return arm.mean("slo_miss_ratio") or 0
