"""Which runs may stand in one table, and the repeats of each arm taken together."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from capsim.analysis.money import prices_in_force
from capsim.analysis.statistics import Interval, mean_interval
from capsim.control.floor import ScalerSettings
from capsim.control.registry import REACTIVE
from capsim.errors import InputError
from capsim.kube.workload import PART_OF_A_REQUEST
from capsim.records.cost import a_month
from capsim.records.histogram import LatencyHistogram
from capsim.records.record import ORIGIN, Record
from capsim.records.rows import ROW_PERCENTILES
from capsim.records.summary import CAUSES, CalledRun, Cause, Summary
from capsim.scenario.called import CalledService
from capsim.scenario.changes import dotted_settings
from capsim.scenario.delivery_review import ONLY_UNDER
from capsim.scenario.model import Scenario
from capsim.scenario.remarks import Remarks
from capsim.scenario.service import Slo
from capsim.text import one_line
from capsim.units import format_duration

OF_REACHED_JUMPS = ("time_to_capacity_s", "noticing_s", "deciding_s", "waiting_for_node_s", "starting_s")
_MOST_DIFFERENCES = 4


@dataclass(frozen=True)
class ArmRuns:
    name: str
    records: list[Record]

    @property
    def scenario(self) -> Scenario:
        return self.records[0].scenario

    @property
    def is_bound(self) -> bool:
        return self.records[0].is_bound

    @property
    def valid(self) -> bool:
        return all(record.valid for record in self.records)

    @property
    def label(self) -> str:
        marks = ["clairvoyant"] * self.is_bound + ["invalid"] * (not self.valid)
        return f"{self.name} ({', '.join(marks)})" if marks else self.name

    @property
    def seeds(self) -> list[int]:
        return [record.seed for record in self.records]

    @property
    def summaries(self) -> list[Summary]:
        return [record.summary for record in self.records if record.summary]

    @property
    def remarks(self) -> Remarks:
        notes = [note for record in self.records for note in record.notes]
        return Remarks(notes, [warning for record in self.records for warning in record.warnings])

    @property
    def windows_met(self) -> list[bool]:
        return windows_met(self.summaries, self.scenario.slo)

    @property
    def miss_causes(self) -> dict[Cause, float] | None:
        """The mean misses of each. None unless every run knows its own."""
        known = [summary.miss_causes for summary in self.summaries if summary.miss_causes is not None]
        if not known or len(known) < len(self.summaries):
            return None
        return {cause: fmean(run.get(cause, 0) for run in known) for cause in CAUSES}

    @property
    def cause_shares(self) -> dict[Cause, float]:
        """Of the causes that have any misses."""
        causes = self.miss_causes or {}
        return {cause: misses / sum(causes.values()) for cause, misses in causes.items() if misses}

    @property
    def services(self) -> dict[str, list[CalledRun]]:
        """Each but the one that takes the load, in every run that has it."""
        names = dict.fromkeys(name for record in self.records for name in record.services)
        return {name: [run.services[name] for run in self.records if name in run.services] for name in names}

    @property
    def called(self) -> dict[str, list[CalledRun]]:
        return {name: runs for name, runs in self.services.items() if not self.records[0].is_neighbour(name)}

    @property
    def neighbours(self) -> dict[str, list[CalledRun]]:
        return {name: runs for name, runs in self.services.items() if self.records[0].is_neighbour(name)}

    @property
    def called_cost_a_month(self) -> float:
        """What `cost` leaves out. With pools that is nothing, since they run on the same nodes."""
        scenario, called = self.scenario, self.called
        hourly = (
            fmean(run.replica_seconds for run in called[name]) * scenario.prices.replica_hour(service.workload)
            for name, service in scenario.services.items()
            if name in called and not scenario.node_pools
        )
        return a_month(sum(hourly) / 3600, self.mean("duration_s") or 1)

    @property
    def service_means(self) -> dict[str, dict[str, float | None]]:
        """Over the runs, of all but their pods."""

        def mean(runs: Sequence[CalledRun], key: str) -> float | None:
            known = [value for run in runs if (value := getattr(run, key)) is not None]
            return fmean(known) if known else None

        keys = [key for key in CalledRun.model_fields if key != "pods"]
        return {name: {key: mean(runs, key) for key in keys} for name, runs in self.services.items()}

    @property
    def has_saved_rival(self) -> bool:
        return any(record.best_rival or record.equal_cost_hpa for record in self.records)

    @property
    def has_stale_rival(self) -> bool:
        """A search is for the mean of its seeds, so it holds neither for a few of them nor beside another's result."""
        if len({_rival_settings(record) for record in self.records}) > 1:
            return True
        rivals = (record.equal_cost_hpa or record.best_rival for record in self.records)
        theirs = [rival.cost for rival in rivals if rival and rival.cost is not None]
        return bool(theirs) and not math.isclose(sum(theirs), sum(self.values("cost")), rel_tol=1e-3)

    @property
    def has_best_rival(self) -> bool:
        return self.records[0].best_rival is not None and not self.has_stale_rival

    @property
    def has_own_rival(self) -> bool:
        """Whether its own autoscaler was searched too, beside the plain HPAs."""
        return "own" in self.records[0].rivals

    @property
    def has_equal_cost_hpa(self) -> bool:
        return self.records[0].equal_cost_hpa is not None and not self.has_stale_rival

    def values(self, measure: str) -> list[float]:
        """A field of the summary, from each run that has it."""
        return [value for summary in self.summaries if (value := getattr(summary, measure)) is not None]

    def mean(self, measure: str) -> float | None:
        """Over the runs; for time to capacity and its parts, over all the jumps that they reached."""
        weights = list(filter(None, self.values("jumps_reached"))) if measure in OF_REACHED_JUMPS else None
        return fmean(values, weights) if (values := self.values(measure)) else None

    def interval(self, measure: str) -> Interval | None:
        return mean_interval(values) if (values := self.values(measure)) else None

    def percentiles_ms(self) -> dict[str, float | None]:
        """The usual three and the SLO's, of all runs together: a mean of percentiles is not a percentile."""
        scenario = self.scenario
        pooled = LatencyHistogram(scenario.service.longest_wait)
        for record in self.records:
            if record.latency_histogram:
                record.latency_histogram.add_to(pooled)
        percentiles = sorted({*ROW_PERCENTILES, scenario.slo.percentile})
        return {f"p{percentile:g}": pooled.quantile_ms(percentile / 100) for percentile in percentiles}


def is_followed(record: Record) -> bool:
    """Whether its policy was delivered as a metric."""
    return record.policy is not None and record.scenario.scaler.delivery == "metric"


def windows_met(summaries: Sequence[Summary], slo: Slo) -> list[bool]:
    """For each run, whether it meets the SLO in every window. Empty if the SLO has none."""
    worst = (summary.worst_window_miss_ratio for summary in summaries)
    return [ratio <= slo.allowed_misses for ratio in worst if ratio is not None]


def in_worst_window(slo: Slo) -> str:
    """What follows "misses" where they are those at which a saving is measured."""
    return f" in the worst {format_duration(slo.window)} window" if slo.window else ""


def slo_title(slo: Slo) -> str:
    window = f" in every {format_duration(slo.window)}" if slo.window else ""
    return f"{slo.label} ≤ {format_duration(slo.latency)}{window}"


def check_comparable(
    records: Sequence[Record], names: Sequence[str] | None = None, *, allow_killed: bool = False
) -> None:
    """Refuse runs that no table could set side by side honestly. `names` are what the error calls them."""
    names = names or [one_line(f"{record.mode} (seed {record.seed})") for record in records]
    seen: dict[tuple[str, int], str] = {}
    for record, name in zip(records, names, strict=True):
        if record.summary is None and not allow_killed:
            raise InputError(f"{name} has no summary: its run was killed, or is still going. Leave it out.")
        if cause := _why_apart(records[0], record):
            raise InputError(f"{names[0]} and {name} cannot be compared: {cause}")
        if record.summary is None:  # it counts for nothing, so it may repeat the seed of another
            continue
        if (key := (_arm_key(record), record.seed)) in seen:
            raise InputError(
                f"{seen[key]} and {name} are the same mode, settings and seed, which would count twice. "
                "Leave one out; --seed gives a new run another seed."
            )
        seen[key] = name


def group_arms(records: Sequence[Record]) -> dict[str, list[Record]]:
    """Each arm's runs in order of seed. A mode that was run with other settings too is numbered: `reactive #2`."""
    groups: dict[str, list[Record]] = {}
    for record in _in_order_run(records):
        groups.setdefault(_arm_key(record), []).append(record)
    modes, arms = Counter(runs[0].mode for runs in groups.values()), {}
    taken = set(modes)
    for runs in groups.values():
        name = mode = runs[0].mode
        if modes[mode] > 1:
            name = next(f"{mode} #{n}" for n in range(1, 2 * len(groups) + 1) if f"{mode} #{n}" not in taken)
            taken.add(name)
        arms[name] = sorted(runs, key=lambda record: record.seed)
    return arms


def baseline_first(modes: Sequence[tuple[str, bool]]) -> list[int]:
    """The places of these modes, each with whether it is clairvoyant, in the verdict's order.

    The baseline is `reactive`, or else the first that is not.
    """
    places = range(len(modes))
    baseline = min(places, key=lambda place: (modes[place][1], modes[place][0] != REACTIVE.name), default=None)
    return sorted(places, key=lambda place: place != baseline)


def differences(record: Record, other: Record, *, of_policy: bool = True) -> str:
    """The settings of `record` that `other` does not share, as `--set` writes them."""
    own, others = _settings(record), _settings(other)
    keys = [key for key in own | others if of_policy or key.split(".")[0] not in ("policy", "policies", "code")]
    changed = [f"{key}={own.get(key, 'default')}" for key in keys if own.get(key) != others.get(key)]
    return ", ".join(changed[:_MOST_DIFFERENCES]) + (" and more" if len(changed) > _MOST_DIFFERENCES else "")


def have_the_same_work(record: Record, other: Record) -> bool:
    """A called service's timeout is its callers' choice, and no part of its work."""
    own, others = _settings(record), _settings(other)
    keys = ["queue", *(f"workload.{key}" for key in PART_OF_A_REQUEST)]
    for name in record.scenario.services.keys() & other.scenario.services.keys():
        keys += [f"services.{name}.workload.{key}" for key in PART_OF_A_REQUEST if key != "timeout"]
    neighbours = [set(filter(one.is_neighbour, one.scenario.services)) for one in (record, other)]
    return neighbours[0] == neighbours[1] and all(own[key] == others[key] for key in keys)


def _rival_settings(record: Record) -> str:
    hpa, best = record.equal_cost_hpa, record.best_rival
    of_the_hpa = hpa and [(side.target, side.min_replicas) for side in hpa.between]
    of_the_best = best and [best.settings, *(side.settings for side in (*best.between, *best.saving_between))]
    return repr((of_the_hpa, of_the_best))


def _in_order_run(records: Sequence[Record]) -> Sequence[Record]:
    """The runs of one experiment go in the order of its arms, which names the baseline. A shell sorts their files."""
    if len(orders := {tuple(record.arms) for record in records}) != 1:
        return records
    typed = orders.pop()
    return sorted(records, key=lambda record: typed.index(record.mode) if record.mode in typed else len(typed))


def _why_apart(one: Record, other: Record) -> str | None:
    if one.backend != other.backend:
        origins = f"{ORIGIN[one.backend]} and the other {ORIGIN[other.backend]}"
        return f"one is {origins}. Compare each kind alone; `capsim validate` holds the simulator to a live run."
    if one.scenario.slo != other.scenario.slo:
        slos = (slo_title(run.scenario.slo) for run in (one, other))
        return f"their SLOs differ ({' and '.join(slos)}). Run both with one SLO."
    if not _have_the_same_load(one, other):
        return "their loads differ. Name the runs of one scenario; `capsim sweep` tabulates several."
    return None


def _have_the_same_load(one: Record, other: Record) -> bool:
    same_arrivals = (one.scenario.load.arrivals or "even") == (other.scenario.load.arrivals or "even")
    return same_arrivals and one.load_curve.is_same_load(other.load_curve)


def _arm_key(record: Record) -> str:
    return repr((record.mode, sorted(_settings(record).items())))


def _settings(record: Record) -> dict[str, str]:
    scenario, workload = record.scenario, record.scenario.workload
    if record.backend == "cluster":  # each live experiment measures anew how much of a request is overhead
        workload = workload.changed(service_time=round(workload.cpu_per_request, 6), overhead=0.0, intake_share=1.0)
    acting = {name: settings for name, settings in scenario.policies.items() if name == record.policy}
    unused, usual = () if is_followed(record) else ("delivery", *ONLY_UNDER["metric"]), ScalerSettings()
    scaler = scenario.scaler.changed(**{name: getattr(usual, name) for name in unused})
    data = {"policy": record.policy} | scenario.changed(workload=workload, policies=acting, scaler=scaler).as_compared()
    data["services"] = {name: _called_settings(one) for name, one in scenario.services.items()}
    data["prices"] = prices_in_force(scenario)
    data |= record.retired_settings | {"code": {name: code for name, code in record.code.items() if name != "capsim"}}
    # An HPA with `behavior: {}` scales by other rules than one with none. Elsewhere, empty is the same as absent.
    settings = {key: str(value) for key, value in dotted_settings(data) if value != {} or "hpa." in key}
    return {"queue": "{}" if scenario.queue else "null"} | settings


def _called_settings(service: CalledService) -> dict[str, object]:
    sections = {
        name: getattr(service, name).as_compared() for name in ("workload", "client", service.autoscaler_section)
    }
    return sections | {"signals": service.signals, "slo": service.slo.model_dump() if service.slo else {}}
