"""What a cost rests on, when two are of one kind, and how an amount is written."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean

from capsim.analysis.frontier import SAME_COST
from capsim.records.record import RivalPoint
from capsim.records.summary import Summary
from capsim.scenario.model import Scenario
from capsim.scenario.prices import Prices
from capsim.units import format_duration

_FEWER_PODS = 0.99
"""Of the replica-seconds. A smaller difference is not worth a word."""
_Runs = Sequence[Summary | RivalPoint]


def basis(scenario: Scenario) -> str:
    """What follows "Cost is"."""
    prices = scenario.prices
    if scenario.node_pools:
        return "node time at the pools' prices" + ", with the fixed nodes free" * bool(scenario.nodes)
    if prices.replica is not None:
        return f"{prices.replica:.12g} a replica-hour"
    paid = "requested CPU and memory" if scenario.workload.cpu_request else "each pod's CPU limit, or one core,"
    if prices.as_data() == Prices().as_data():
        return f"{paid} at OpenCost's default prices, in US dollars"
    return f"{paid} at {prices.cpu:.12g} a core-hour and {prices.memory:.12g} a GiB-hour"


def basis_sentence(scenarios: Iterable[tuple[str, Scenario]], durations: Iterable[float]) -> str:
    """Each scenario comes with what to call it, should they differ."""
    names: dict[str, dict[str, None]] = {}
    for name, scenario in scenarios:
        names.setdefault(basis(scenario), {})[name] = None
    bases = "; ".join(words + f" for {_some(own)}" * (len(names) > 1) for words, own in names.items())
    lengths = {
        format_duration(round(seconds, 3) if seconds < 600 else round(seconds / 60) * 60) for seconds in durations
    }
    load = f"this load of {lengths.pop()}" if len(lengths) == 1 else "each load"
    return f"Cost is {bases}. A month is {load}, repeated."


def _some(names: Mapping[str, None]) -> str:
    first, *others = names
    return " and ".join(names) if len(others) < 2 else f"{first} and {len(others):,} more"


def prices_in_force(scenario: Scenario) -> dict[str, float]:
    """Those of its `prices` that count."""
    prices = scenario.prices
    if scenario.node_pools:
        return {}
    return {"cpu": prices.cpu, "memory": prices.memory} if prices.replica is None else {"replica": prices.replica}


def are_priced_alike(one: Scenario, other: Scenario) -> bool:
    """Pools may differ, since choosing nodes is part of scaling. The same pool at two prices is no such choice, and
    neither are more of the fixed nodes, which are free."""
    if prices_in_force(one) != prices_in_force(other) or (one.node_pools and one.nodes != other.nodes):
        return False
    own = {(pool.name, pool.cpu, pool.memory): pool.price for pool in one.node_pools}
    return all(own.get((pool.name, pool.cpu, pool.memory), pool.price) == pool.price for pool in other.node_pools)


def hides_pod_size(one: Scenario, other: Scenario) -> bool:
    """Whether their pods differ in size, and have one price all the same."""
    is_flat = all("replica" in prices_in_force(each) for each in (one, other))
    return is_flat and one.workload.cpu_requested() != other.workload.cpu_requested()


def cost_caveats(scenarios: Sequence[Scenario]) -> Iterator[str]:
    """For a table or a figure that sets their costs side by side, with no verdict on each pair."""
    if not all(are_priced_alike(scenarios[0], other) for other in scenarios):
        yield "These are not all priced alike, so their costs do not compare."
    if any(hides_pod_size(scenarios[0], other) for other in scenarios):
        yield "The pods differ in CPU request, and a price a replica-hour counts every pod alike."


def frees_no_node(runs: _Runs, others: _Runs) -> bool:
    """Whether `runs` have fewer pods than `others`, and no less of node time or of cost."""

    def is_under(share: float, key: str) -> bool:
        return fmean(getattr(run, key) for run in runs) < share * fmean(getattr(run, key) for run in others)

    if any(run.node_seconds is None for run in (*runs, *others)):
        return False
    is_cheaper = any(is_under(1 - SAME_COST, key) for key in ("node_seconds", "cost"))
    return is_under(_FEWER_PODS, "replica_seconds") and not is_cheaper


def money_digits(amounts: Iterable[float | None]) -> int:
    """The decimals for amounts that stand together: cents, none for thousands, and three figures of less than 1."""
    least = min((abs(amount) for amount in amounts if amount), default=1)
    return 0 if least >= 1000 else 2 if least >= 1 else 2 - math.floor(math.log10(least))
