"""The repeats of one arm, taken together."""

import math
from dataclasses import dataclass
from statistics import fmean

from capsim.analysis.statistics import Interval, mean_interval
from capsim.records.histogram import LatencyHistogram
from capsim.records.record import Record
from capsim.records.rows import ROW_PERCENTILES
from capsim.records.summary import Summary

OF_REACHED_JUMPS = ("time_to_capacity_s", "noticing_s", "deciding_s", "starting_s")


@dataclass(frozen=True)
class ArmRuns:
    name: str
    records: list[Record]

    @property
    def is_bound(self) -> bool:
        return self.records[0].is_bound

    @property
    def valid(self) -> bool:
        return all(record.valid for record in self.records)

    @property
    def label(self) -> str:
        marks = ["bound"] * self.is_bound + ["invalid"] * (not self.valid)
        return f"{self.name} ({', '.join(marks)})" if marks else self.name

    @property
    def seeds(self) -> list[int]:
        return [record.seed for record in self.records]

    @property
    def summaries(self) -> list[Summary]:
        return [record.summary for record in self.records if record.summary]

    @property
    def has_equal_cost_hpa(self) -> bool:
        """A search is for the mean of its seeds, so it holds neither for a few of them nor beside another's result."""
        hpas = [record.equal_cost_hpa for record in self.records if record.equal_cost_hpa]
        own, theirs = self.values("replica_seconds"), [hpa.replica_seconds for hpa in hpas]
        pairs = {tuple((side.target, side.min_replicas) for side in hpa.between) for hpa in hpas}
        return len(pairs) == 1 and len(theirs) == len(own) and math.isclose(sum(theirs), sum(own), rel_tol=1e-3)

    def values(self, measure: str) -> list[float]:
        """A field of the summary, from each run that has it."""
        return [value for summary in self.summaries if (value := getattr(summary, measure)) is not None]

    def mean(self, measure: str) -> float | None:
        """Over the runs; for time to capacity and its parts, over all the jumps that they reached."""
        weights = list(filter(None, self.values("jumps_reached"))) if measure in OF_REACHED_JUMPS else None
        return fmean(values, weights) if (values := self.values(measure)) else None

    def interval(self, measure: str) -> Interval | None:
        return mean_interval(values) if (values := self.values(measure)) else None

    def mean_cost(self, price: float) -> float:
        return fmean(summary.cost.money(price) for summary in self.summaries)

    def percentiles_ms(self) -> dict[str, float | None]:
        """The usual three and the SLO's, of all runs together: a mean of percentiles is not a percentile."""
        scenario = self.records[0].scenario
        pooled = LatencyHistogram(scenario.workload.timeout)
        for record in self.records:
            if record.latency_histogram:
                record.latency_histogram.add_to(pooled)
        percentiles = sorted({*ROW_PERCENTILES, scenario.slo.percentile})
        return {f"p{percentile:g}": pooled.quantile_ms(percentile / 100) for percentile in percentiles}
