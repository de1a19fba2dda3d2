"""A verdict in words. Misses and cost come together, since either alone misleads."""

from collections.abc import Iterator, Sequence

from capsim.analysis.cause_sentences import cause_sentences
from capsim.analysis.comparable import ArmRuns, in_worst_window
from capsim.analysis.doubts import Doubt
from capsim.analysis.money import frees_no_node, money_digits
from capsim.analysis.neighbours import neighbour_sentences
from capsim.analysis.rivals import BEST_RIVAL, AtEqualCost, Contest, CpuHpa, Rival
from capsim.analysis.statistics import LEAST_MISS_RATIO, Interval, least_miss_ratio, signed, span
from capsim.analysis.verdict import Comparison, Verdict, change_in_called_cost
from capsim.records.record import FrontierPlace
from capsim.units import format_duration

_OUTSIDE: dict[FrontierPlace, str] = {"below": "less", "above": "more"}
_ROOM_TO_SPARE = 10
"""The SLO allows this many times the misses."""
_HINDSIGHT = "has a higher minReplicas, which was chosen knowing this traffic."
_SIMULATED = ", simulated on the fitted scenario"


def sentences(verdict: Verdict) -> Iterator[str]:
    for arm, contest in verdict.contests:
        yield _against_best_rival(arm, contest, verdict)
        yield from _of_called_cost(arm, verdict)
    yield from _of_pairs(verdict)
    yield from _of_idle_nodes(verdict)
    for arm in verdict.arms:
        yield from () if arm.has_best_rival else _of_called_cost(arm, verdict)
    yield from _of_cpu_hpas(verdict)
    yield from _of_windows(verdict)
    yield from _of_failing_seeds(verdict)
    yield from neighbour_sentences(verdict.arms)
    yield from cause_sentences(verdict.arms)
    yield from _advice(verdict)
    unmeasured = [arm for arm in verdict.arms if arm.values("time_out_of_slo_s") and not arm.values("jumps")]
    if podless := [arm.name for arm in unmeasured if not arm.mean("replica_seconds")]:
        yield f"{', '.join(podless)} never had a pod, so there is no scaling to measure."
    if lacking := [arm.name for arm in unmeasured if arm.name not in podless]:
        yield f"No number of pods meets the SLO at the peak, so demand is unknown for {', '.join(lacking)}."
    yield verdict.cost_basis
    yield from verdict.caveats


def cautions(verdict: Verdict) -> Iterator[str]:
    """Those of its sentences without which a short answer could mislead."""
    yield from _of_failing_seeds(verdict)
    if sleeping := [arm.name for arm, contest in verdict.contests if _saves_by_sleeping(arm, contest.best)]:
        yield f"The saving of {' and '.join(sleeping)} includes scaling to zero, which the rival, an HPA, cannot do."
    for arm in verdict.arms:
        yield from _of_called_cost(arm, verdict)
    yield from _of_idle_nodes(verdict)
    yield from _of_windows(verdict)
    yield from neighbour_sentences(verdict.arms)
    yield from verdict.caveats
    yield verdict.cost_basis


def _against_best_rival(arm: ArmRuns, contest: Contest, verdict: Verdict) -> str:
    if not arm.valid:
        return f"No winner between {arm.label} and its best rival: {contest.doubt}."
    rival, origin = contest.best, _SIMULATED * (verdict.backend != "sim")
    words = [_saving(arm, rival, origin)]
    if rival.frees_no_node:
        words.append("It runs fewer pods, but that frees no node.")
    if is_marked := bool(rival.saving and contest.is_saving_hindsight_floor):
        words.append(f"That rival {_HINDSIGHT}")
    if _saves_by_sleeping(arm, rival):
        words.append("That rival is an HPA, which cannot scale to zero as this does, so the saving includes that.")
    if at_cost := rival.at_cost:
        named = "" if rival.saving else f" ({_near(rival.description, rival.between)}{origin})"
        misses = f"{at_cost.misses.mean * 100:.2f} %{' over the whole run' * bool(verdict.slo.window)}"
        words.append(f"At the same cost, the best rival{named} misses {misses}{_factor(arm, at_cost)}.")
        if contest.is_hindsight_floor and at_cost.difference.mean > 0:
            words.append("That rival's minReplicas was raised too." if is_marked else f"That one {_HINDSIGHT}")
    elif side := _OUTSIDE.get(verdict.outside_frontier.get(arm.name, "within")):
        words.append(f"It costs {side} than any rival.")
    if contest.winner == BEST_RIVAL:
        words.append("The rival wins.")
    else:
        words.append(f"{arm.name} wins." if contest.winner else f"No winner: {contest.doubt}.")
    return " ".join(words)


def _saves_by_sleeping(arm: ArmRuns, rival: Rival) -> bool:
    scenario = arm.scenario
    may_sleep = scenario.keda.allows_zero if scenario.keda else scenario.autoscaler.min_replicas == 0
    return bool(may_sleep and rival.saving and rival.family != "own")


def _saving(arm: ArmRuns, rival: Rival, origin: str) -> str:
    slo = arm.scenario.slo
    if (saving := rival.saving) is None:
        return f"No rival misses as little as {arm.label}{in_worst_window(slo)}, so it has no saving to measure."
    nearest = _near(next(iter(rival.saving_between), rival.description), rival.saving_between)
    least = least_miss_ratio(slo.allowed_misses)
    own = arm.mean("worst_window_miss_ratio" if slo.window else "slo_miss_ratio") or 0
    clamp = f" (taken as {least * 100:g} %)" * (own < least)
    loss = ", so it costs more" * saving.is_below_zero
    money = f", or {_a_month(rival.saving_a_month.mean, arm)}," if rival.saving_a_month else ""
    amount = f"a saving of {_amount(saving, 100, 1, '%')}{money}" if any(saving) else "no saving"
    return (
        f"At the same SLO misses{in_worst_window(slo)}{clamp}, {arm.label} has {amount} "
        f"against the best rival ({nearest}{origin}){loss}."
    )


def _a_month(change: float, arm: ArmRuns) -> str:
    """To the digits of that arm's own cost."""
    return f"{signed(change, money_digits([arm.mean('cost_a_month')]))} a month"


def _of_called_cost(arm: ArmRuns, verdict: Verdict) -> Iterator[str]:
    baseline = verdict.arms[0]
    if arm.valid and baseline.valid and (change := change_in_called_cost(arm, baseline)):
        own = (arm.mean("cost_a_month") or 0) - (baseline.mean("cost_a_month") or 0)
        yield (
            f"{'That saving' if arm.has_best_rival else 'Cost'} leaves out the called services. "
            f"Against {baseline.label}, {arm.label} costs {_a_month(change, baseline)} there, "
            f"and {_a_month(change + own, baseline)} in all."
        )


def _near(description: str, between: Sequence[str]) -> str:
    """An interpolated result is never passed off as that of one setting."""
    return f"near {description}" if len(between) > 1 else description


def _factor(arm: ArmRuns, at_cost: AtEqualCost) -> str:
    if at_cost.doubt is Doubt.FEW_MISSES:
        return ""
    factor = at_cost.factor.mean
    ratio = f"{max(factor, 1 / factor):.2f}× {'fewer' if factor > 1 else 'more'}"
    if round(factor, 2) == 1:
        ratio = "as many"
    elif at_cost.is_factor_clamped:  # only the lower of the two is raised, so the true factor is further from 1
        ratio = f"at least {ratio}"
    return f", and {arm.name} has {ratio} misses"


def _of_pairs(verdict: Verdict) -> Iterator[str]:
    """Many pairs have a table, so only its winners are said."""
    if len(verdict.pairs) < 2:
        yield from map(_of_a_pair, verdict.pairs)
        return
    yield from (_of_a_pair(pair) for pair in verdict.comparisons if _is_no_change(pair))
    for arm in verdict.arms:
        won = [pair for pair in verdict.pairs if pair.winner == arm.name]
        if beaten := [(pair.other if pair.arm is arm else pair.arm).name for pair in won]:
            yield f"{arm.name} wins against {' and '.join(beaten)}: fewer misses at no more cost."
    if not any(pair.winner for pair in verdict.pairs):
        yield "No pair of modes has a winner."


def _of_idle_nodes(verdict: Verdict) -> Iterator[str]:
    """Of the pairs with the baseline, either way round."""
    pairs = [(pair.arm, pair.other) for pair in verdict.comparisons if pair.cost_a_month]
    for arm in verdict.arms:
        others = [one if arm is other else other for one, other in pairs if arm is one or arm is other]
        if fuller := [other.label for other in others if frees_no_node(arm.summaries, other.summaries)]:
            yield f"{arm.label} runs fewer pods than {' and '.join(fuller)}, but frees no node, so that saves nothing."


def _is_no_change(pair: Comparison) -> bool:
    keys = ("slo_misses", "cost", "replica_seconds", "called_replica_seconds")
    is_same = all(pair.arm.values(key) == pair.other.values(key) for key in keys)
    return is_same and pair.misses is not None and pair.doubt not in (Doubt.OTHER_WORK, Doubt.OTHER_PODS)


def _of_a_pair(pair: Comparison) -> str:
    arm, other, misses, cost = pair.arm, pair.other, pair.misses, pair.cost_a_month
    if misses is None or cost is None:
        return f"No winner between {arm.label} and {other.label}: {pair.doubt}."
    if _is_no_change(pair):
        return f"{arm.label} changes nothing on this load: it has exactly the misses and the cost of {other.label}."
    if not any(cost):
        change = "the same cost"
    elif whole := other.mean("cost_a_month"):
        change = f"{_amount(cost, 100 / whole, 1, '% cost')}, or {_a_month(cost.mean, other)}"
    else:
        change = f"a cost of {_amount(cost, 1, money_digits([cost.mean]), 'a month')}"
    facts = f"Against {other.label}, {arm.label} has {_amount(misses, 100, 2, 'points of SLO misses')} and {change}."
    if pair.winner:
        return f"{facts} {pair.winner} wins: fewer misses at no more cost."
    return f"{facts} No winner: {why_no_winner(pair)}."


def why_no_winner(pair: Comparison) -> str:
    """Its doubt, with the mode that it is about."""
    if (misses := pair.misses) and (cost := pair.cost_a_month):
        if pair.doubt in (Doubt.FEW_MISSES, Doubt.SPANS_ZERO) and (cost.is_below_zero or cost.is_above_zero):
            return f"{pair.doubt}, though {(pair.arm if cost.mean < 0 else pair.other).name} costs less"
        if pair.doubt in (Doubt.COSTS_MORE, Doubt.MAY_COST_MORE):
            price = "costs more" if pair.doubt is Doubt.COSTS_MORE else "may cost more"
            return f"{(pair.arm if misses.mean < 0 else pair.other).name} misses less, but {price}"
    return str(pair.doubt)


def _of_cpu_hpas(verdict: Verdict) -> Iterator[str]:
    """Of runs that were saved with no best rival."""
    for arm, hpa in verdict.with_cpu_hpa_alone:
        yield _against_cpu_hpa(arm, hpa, _SIMULATED * (verdict.backend != "sim"))
    outside = [arm for arm in verdict.arms if arm.name in verdict.outside_frontier and not arm.has_saved_rival]
    for arm in outside:
        side = _OUTSIDE[verdict.outside_frontier[arm.name]]
        yield f"{arm.label} is outside the frontier: it costs {side} than any CPU-only HPA with its own behavior."
    if outside or verdict.with_cpu_hpa_alone:
        yield (
            "That is a weak rival, and the only one that was saved. "
            "--equal-cost searches anew, with other metrics and behavior too."
        )


def _against_cpu_hpa(arm: ArmRuns, hpa: CpuHpa, origin: str) -> str:
    if not arm.valid:
        return f"No winner between {arm.label} and the CPU-only HPA at equal cost: {hpa.doubt}."
    settings = _near(hpa.nearest.description, [one.description for one in hpa.between])
    words = [
        f"At the cost of {arm.label}, the best CPU-only HPA with its own behavior ({settings}{origin}) "
        f"misses {hpa.at_cost.misses.mean * 100:.2f} %{_factor(arm, hpa.at_cost)}.",
        "That HPA wins." if hpa.winner else f"No winner: {hpa.doubt}.",
    ]
    if hpa.is_hindsight_floor and hpa.at_cost.difference.mean > 0:
        words.append(f"The HPA {_HINDSIGHT}")
    return " ".join(words)


def _of_windows(verdict: Verdict) -> Iterator[str]:
    """Only where the whole run's misses would hide it."""
    slo = verdict.slo
    within = [arm for arm in verdict.arms if (arm.mean("slo_miss_ratio") or 0) <= slo.allowed_misses]
    if slo.window and (failing := [arm.label for arm in within if not all(arm.windows_met)]):
        yield (
            f"The SLO is met over the whole run, but not in every {format_duration(slo.window)} window, "
            f"by {', '.join(failing)}."
        )


def _of_failing_seeds(verdict: Verdict) -> Iterator[str]:
    """A mean within the SLO may hide an outage."""
    allowed = verdict.slo.allowed_misses
    for arm in verdict.arms:
        ratios = {record.seed: record.summary.slo_miss_ratio or 0 for record in arm.records if record.summary}
        failing = [seed for seed, ratio in ratios.items() if ratio > allowed]
        if failing and (arm.mean("slo_miss_ratio") or 0) <= allowed:
            worst = max(failing, key=ratios.__getitem__)
            yield (
                f"{arm.label} fails the SLO in {len(failing)} of {len(ratios)} runs. "
                f"On seed {worst} it misses {ratios[worst] * 100:.1f} %."
            )


def _advice(verdict: Verdict) -> Iterator[str]:
    rivals: list[Contest | CpuHpa] = [contest for _, contest in verdict.contests]
    rivals += [hpa for _, hpa in verdict.with_cpu_hpa_alone]
    doubts = {pair.doubt for pair in verdict.pairs} | {rival.doubt for rival in rivals}
    if Doubt.COSTS_MORE in doubts and not (rivals or verdict.outside_frontier):
        yield "More pods always look better. --equal-cost gives each mode's saving against the best plain autoscaler."
    windows = (ratio for arm in verdict.arms for ratio in arm.values("worst_window_miss_ratio"))
    allowed = verdict.slo.allowed_misses
    if doubts == {Doubt.FEW_MISSES} and _ROOM_TO_SPARE * max([LEAST_MISS_RATIO, *windows]) <= allowed:
        yield (
            f"Every mode meets the SLO with room to spare: {allowed * 100:g} % of requests may miss it. "
            "For the cheapest settings that still do, run capsim tune."
        )
    if Doubt.ONE_RUN in doubts:
        yield "For intervals and a winner, run it with --repeats 5."


def _amount(interval: Interval, scale: float, digits: int, unit: str) -> str:
    reach = span(interval, scale, digits)
    return f"{signed(interval.mean * scale, digits)} {unit}" + (f" (95 %: {reach})" if reach else "")
