"""From a run's rows and pods to its whole summary, without keeping the rows."""

from array import array
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from capsim.analysis.elasticity import Steps, elasticity, find_jumps, responses, supply_of
from capsim.control.registry import Mode
from capsim.experiment.capacity import pods_demanded
from capsim.records.cost import PodTiming
from capsim.records.rows import Row, offered_rates, row_ends
from capsim.records.summary import Outcome, Summary, Totals
from capsim.scenario.arms import Arm, Run
from capsim.scenario.curve import LoadCurve
from capsim.sim.backend import SimRun


def caveats_of(mode: Mode, *, was_idle: bool = False) -> list[str]:
    caveats = [f"{mode.name} knows the load in advance: it is a bound, and cannot be deployed."] * mode.is_bound
    if was_idle and mode.acts:
        caveats.append(f"{mode.name} never asked for more than minReplicas, so it ran as the HPA alone.")
    return caveats


class Account:
    """What the summary needs of the rows. Unless the policy `acts`, what it predicted is not counted."""

    def __init__(self, arm: Arm) -> None:
        self.totals = Totals()
        self._scenario, self._curve, self._mode = arm.scenario, arm.curve, arm.mode
        self._allowed_misses = 1 - arm.scenario.slo.percentile / 100 + 1e-12
        self._time_out_of_slo = 0.0
        self._asked_at, self._asked = array("d", [0]), array("d", [0])

    def add(self, row: Row) -> None:
        if row.slo_misses > self._allowed_misses * row.requests:
            self._time_out_of_slo += row.elapsed_s - self.totals.duration_s
        if self._mode.acts and (asked := row.predicted_replicas or 0) != self._asked[-1]:
            self._asked_at.append(row.elapsed_s)
            self._asked.append(asked)
        self.totals.add(row)

    @property
    def caveats(self) -> list[str]:
        return caveats_of(self._mode, was_idle=max(self._asked) <= self._scenario.autoscaler.min_replicas)

    def summary(self, outcome: Outcome) -> Summary:
        """Of a run that reached its end, with how the scaling kept up."""
        summary, curve, pods = self.totals.summary(outcome, self._scenario.slo), self._curve, outcome.pods
        measures = {"time_out_of_slo_s": self._time_out_of_slo, **self._against_demand(curve, pods)}
        if self._scenario.nodes:
            waits = (pod.seconds_without_node(0, curve.duration) for pod in pods)
            measures["unscheduled_seconds"] = round(sum(waits), 3)
        return summary.model_copy(update={name: round(value, 6) for name, value in measures.items()})

    def _against_demand(self, curve: LoadCurve, pods: Sequence[PodTiming]) -> dict[str, float]:
        rates = offered_rates(curve.with_bursts())
        if not pods or (demanded := pods_demanded(self._scenario, rates)) is None:
            return {}
        starts = np.r_[0, row_ends(curve.duration)[:-1]]
        demand, jumps = Steps.of(starts, demanded), find_jumps(starts, rates, demanded)
        met = list(responses(jumps, demand, pods, Steps.of(self._asked_at, self._asked), curve.duration))
        measures = elasticity(supply_of(pods), demand, curve.duration)._asdict()
        measures |= {"jumps": len(jumps), "jumps_reached": len(met)}
        if met:
            noticing, deciding, starting = (round(fmean(part), 3) for part in zip(*met, strict=True))
            measures |= {"noticing_s": noticing, "deciding_s": deciding, "starting_s": starting}
            measures["time_to_capacity_s"] = noticing + deciding + starting
        return measures


def summarise(run: Run) -> tuple[Summary, list[str]]:
    """Simulate a run, and write nothing: its summary and caveats."""
    running, account = SimRun(run), Account(run.arm)
    for row in running.rows():
        account.add(row)
    return account.summary(running.outcome()), account.caveats
