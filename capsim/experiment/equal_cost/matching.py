"""Runs searches side by side, and blends the two plain HPAs that each one finds."""

from collections.abc import Mapping, Sequence
from itertools import islice

from capsim.experiment.equal_cost.frontier import SAME_COST, Setting, bracket
from capsim.experiment.equal_cost.search import Search
from capsim.experiment.equal_cost.space import Space
from capsim.experiment.workers import Workers
from capsim.records.record import EqualCostHpa, PlainHpa
from capsim.scenario.arms import Arm, Run

Costs = Mapping[int, float]
"""One arm's replica-seconds, by seed."""
Match = dict[int, EqualCostHpa] | None


def check_searchable(arm: Arm) -> None:
    """Refuse, before anything has run, a scenario that has no plain HPA to search."""
    Space(arm)


def equal_cost_hpas(workers: Workers, arms: Sequence[tuple[Arm, Costs]]) -> list[Match]:
    """For each arm, by seed, the best plain HPA at the mean of its costs. None if none is that cheap, or that dear.

    All searches share each round, which fills more cores.
    """
    searches = active = [Search(Space(arm), costs) for arm, costs in arms]
    while wanted := {search: runs for search in active if (runs := search.next_runs())}:
        asked = [Run(search.space.arm(at), seed) for search, runs in wanted.items() for at, seed in runs]
        scores = iter(workers.score(asked))
        for search, runs in wanted.items():
            search.record(runs, list(islice(scores, len(runs))))
        active = list(wanted)
    return [_blend(search) for search in searches]


def _blend(search: Search) -> Match:
    """The settings and the weight come from the means: the best of each seed would be the luckiest."""
    means, cost = search.means(), search.cost
    cheaper, dearer = bracket(means, cost, search.space.preference)
    tried = [score.replica_seconds for scores in search.scores.values() for score in scores.values()]
    if cheaper is None or cost > max(tried) * (1 + SAME_COST):
        return None
    # With nothing dearer that is as good, the best use of the rest of the money is to leave it idle.
    if dearer is None or means[cheaper].cost >= cost * (1 - SAME_COST):
        dearer, weight, idle = cheaper, 0.0, cost - means[cheaper].cost
    else:
        weight, idle = (cost - means[cheaper].cost) / (means[dearer].cost - means[cheaper].cost), 0.0
    nearer = cheaper if weight <= 0.5 else dearer

    def on(seed: int) -> EqualCostHpa:
        low, high = _plain(search, cheaper, seed), _plain(search, dearer, seed)
        spent = [search.scores[setting][seed].replica_seconds for setting in (cheaper, dearer)]
        return EqualCostHpa(
            target=nearer.target,
            min_replicas=nearer.floor,
            replica_seconds=round(spent[0] + weight * (spent[1] - spent[0]) + idle, 3),
            slo_miss_ratio=low.slo_miss_ratio + weight * (high.slo_miss_ratio - low.slo_miss_ratio),
            between=(low, high),
        )

    return {seed: on(seed) for seed in search.seeds}


def _plain(search: Search, setting: Setting, seed: int) -> PlainHpa:
    score = search.scores[setting][seed]
    return PlainHpa(
        target=setting.target,
        min_replicas=setting.floor,
        replica_seconds=round(score.replica_seconds, 3),
        slo_miss_ratio=score.slo_miss_ratio,
    )
