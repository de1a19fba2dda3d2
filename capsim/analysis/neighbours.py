"""What each mode does to the other services on its nodes."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from capsim.analysis.comparable import ArmRuns
from capsim.analysis.doubts import Doubt, doubt_on_misses
from capsim.analysis.statistics import paired_interval
from capsim.scenario.service import Slo


def misses_clearly_more(name: str, arm: ArmRuns, other: ArmRuns) -> bool:
    """Whether that neighbour does under `arm`, by the rule that tells two modes' own misses apart. A harm that is the
    same on every seed counts, since here the doubt would be in the mode's favour."""
    own, theirs = _misses(name, arm), _misses(name, other)
    if arm.seeds != other.seeds or not len(own) == len(theirs) == len(arm.seeds):
        return False
    change = paired_interval(own, theirs)
    return change.mean > 0 and doubt_on_misses(change, len(own), fmean(own)) in (None, Doubt.NO_SPREAD)


def is_harmed(name: str, arm: ArmRuns, other: ArmRuns) -> bool:
    """Whether it misses clearly more under `arm`, or fails an SLO that it meets under `other`."""
    own, theirs = _misses(name, arm), _misses(name, other)
    crosses = bool(own and theirs) and fmean(own) > _slo(name, arm).allowed_misses >= fmean(theirs)
    return crosses or misses_clearly_more(name, arm, other)


def neighbour_sentences(arms: Sequence[ArmRuns]) -> Iterator[str]:
    """At most one for each neighbour."""
    for name in dict.fromkeys(name for arm in arms for name in arm.neighbours):
        beside = [arm for arm in arms if arm.valid and _misses(name, arm)]
        means = {arm.name: fmean(_misses(name, arm)) for arm in beside}
        best, facts = min(beside, key=lambda arm: means[arm.name], default=arms[0]), []
        if failing := [arm for arm in beside if means[arm.name] > _slo(name, arm).allowed_misses]:
            facts.append(f"misses its SLO under {'every mode' if len(failing) == len(arms) > 1 else _listed(failing)}")
        if worse := [arm for arm in beside if misses_clearly_more(name, arm, best)]:
            facts.append(f"misses clearly more under {_listed(worse)} than under {best.label}")
        if facts:
            yield f"The neighbour {name} {', and '.join(facts)}."


def _listed(arms: Sequence[ArmRuns]) -> str:
    *first, last = (arm.label for arm in arms)
    return " and ".join(filter(None, [", ".join(first), last]))


def _misses(name: str, arm: ArmRuns) -> list[float]:
    return [run.slo_miss_ratio for run in arm.neighbours.get(name, ()) if run.slo_miss_ratio is not None]


def _slo(name: str, arm: ArmRuns) -> Slo:
    return arm.scenario.services[name].slo or arm.scenario.slo
