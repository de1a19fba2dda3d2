"""Records with chosen results, for the rules of the verdict."""

from datetime import UTC, datetime

from capsim.analysis.verdict import judge
from capsim.inputs.layers import load_scenario
from capsim.inputs.loads import load_curve
from capsim.records.cost import price_of_replicas
from capsim.records.record import BestRival, EqualCostHpa, PlainHpa, Record, RivalPoint
from capsim.records.stored import StoredCurve
from capsim.records.summary import CalledRun, Summary
from capsim.report.tables import verdict_table

MANY, FEW = [0.30, 0.20, 0.40], [0.11, 0.02, 0.20]
"""They overlap as samples, and differ clearly as pairs."""
COST, LESS, MORE = [1000, 1100, 1200], [900, 990, 1105], [1500, 1610, 1690]
SAVES, LOSES, UNSURE = [0.10, 0.11, 0.12], [-0.10, -0.11, -0.12], [-0.05, 0.01, 0.1]
PAR = (f"prices.replica={540 / 730}",)
"""At this price a month of the spike's 540 s costs as much as it has replica-seconds."""


def runs(mode, misses, costs, *, source="spike", overrides=(), first_seed=1, summary=None, **fields):
    """One record for each miss ratio and number of replica-seconds."""
    scenario = load_scenario(source, overrides)
    shared = {
        "status": "complete",
        "valid": True,
        "mode": mode,
        "policy": None if mode == "reactive" else mode,
        "backend": "sim",
        "started": datetime(2025, 1, 1, tzinfo=UTC),
        "notes": [],
        "versions": {},
        "scenario": scenario,
        "load_curve": StoredCurve.of(load_curve(scenario)),
    }
    return [
        Record(**shared | fields, seed=seed, summary=_summary(scenario, ratio, cost, summary or {}))
        for seed, (ratio, cost) in enumerate(zip(misses, costs, strict=True), first_seed)
    ]


def with_hpa(records, misses, target=70, min_replicas=2):
    for record, ratio in zip(records, misses, strict=True):
        plain = PlainHpa(target=target, min_replicas=min_replicas, **_cost(record), slo_miss_ratio=ratio)
        record.equal_cost_hpa, record.frontier = EqualCostHpa(**dict(plain), between=(plain, plain)), "within"
    return records


def with_rival(records, misses, savings, floor=2, target=70):
    """The best rival is on rate, and that on CPU misses twice as much. None stands for a number that is unknown."""
    nothing = [None] * len(records)
    for record, ratio, saving in zip(records, misses or nothing, savings or nothing, strict=True):
        settings, cost = {"hpa.minReplicas": floor}, _cost(record)
        best = _rival("rate", settings, f"rate {target}, minReplicas {floor}", cost, ratio, saving)
        on_cpu = _rival("cpu", settings, f"CPU {target} %", cost, ratio and 2 * ratio, saving and saving + 0.05)
        record.best_rival, record.rivals = best, {"cpu": on_cpu, "rate": best}
        record.frontier = "below" if ratio is None else "within"
    return records


def with_service(records, name, replica_seconds=500, misses=None):
    """A called service, or with `misses` a neighbour."""
    for record, ratio in zip(records, misses or [None] * len(records), strict=True):
        known = {"requests": 1, "attempts": 1, "peak_replicas": 1, "pods": [], "replica_seconds": replica_seconds}
        record.services[name] = CalledRun(**dict.fromkeys(CalledRun.model_fields) | known | {"slo_miss_ratio": ratio})
    return records


def saving_on_own(records, settings):
    """The saving comes to rest on the scenario's own autoscaler, and there is no family on CPU."""
    for record in records:
        best = record.best_rival
        own = _rival("own", settings, "as it is", _cost(record), best.slo_miss_ratio, best.saving)
        record.best_rival = best.model_copy(update={"saving_between": own.saving_between})
        record.rivals = {"rate": best, "own": own}
    return records


def _cost(record):
    return record.summary.model_dump(include={"cost", "replica_seconds", "node_seconds"})


def _rival(family, settings, description, cost, ratio, saving):
    name = {"family": family, "settings": settings, "description": description}
    point = RivalPoint(**name, **cost, slo_miss_ratio=ratio or 0, pod_starts=3)
    return BestRival(
        **name,
        **(dict.fromkeys(cost) if ratio is None else cost),
        slo_miss_ratio=ratio,
        between=() if ratio is None else (point, point),
        saving=saving,
        saving_between=() if saving is None else (point, point),
    )


def _summary(scenario, ratio, cost, fields):
    known = {"duration_s": 540, "requests": 10_000, "slo_misses": round(ratio * 10_000), "peak_replicas": 12}
    known["cost"] = price_of_replicas(scenario, cost)
    return Summary(
        **dict.fromkeys(Summary.model_fields) | known | fields | {"slo_miss_ratio": ratio, "replica_seconds": cost}
    )


def words(records):
    """All that the verdict says of them."""
    return " ".join(verdict_table(judge(records)).sentences)
