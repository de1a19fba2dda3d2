"""Starts each arm on each seed, on either backend, and writes what happens."""

from array import array
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean
from typing import NamedTuple, Protocol

import numpy as np

from capsim.analysis.causes import Blame, MissLog
from capsim.analysis.elasticity import Steps, elasticity, find_jumps, responses, supply_of
from capsim.analysis.overrides import Overrides
from capsim.control.registry import Mode
from capsim.experiment.capacity import pods_demanded
from capsim.experiment.provenance import code_of, tool_versions
from capsim.kube.client import Queue
from capsim.records.cost import PodTiming, unscheduled_seconds
from capsim.records.files import claim_path, file_stem
from capsim.records.record import Record
from capsim.records.rows import BackendName, Row, RowWriter, offered_rates, row_ends
from capsim.records.stored import StoredCurve, StoredHistogram
from capsim.records.summary import CalledRun, Outcome, Summary, Totals
from capsim.scenario.arms import Arm, Run
from capsim.scenario.curve import Floats, LoadCurve
from capsim.scenario.delivery_review import is_led
from capsim.scenario.model import Scenario
from capsim.sim.backend import SimRun


def caveats_of(mode: Mode, *, idle_in: Scenario | None = None, is_led: bool = False) -> list[str]:
    caveats = mode.caveats(is_led=is_led)
    if mode.is_bound:
        caveats.append(
            f"{mode.name} knows the load in advance, so it cannot be deployed. "
            "It is no bound: it sizes by one rule, and can be beaten."
        )
    if idle_in and mode.acts:
        floor, noun = idle_in.autoscaler.floor_key, idle_in.service.new_autoscaler().noun
        alone = "the CPU trigger and the fallback rule" if is_led else f"the {noun}"
        caveats.append(f"{mode.name} never asked for more than {floor}, so it ran as {alone} alone.")
    return caveats


class Account:
    """What the summary needs of the rows. Unless the policy `acts`, what it predicted is not counted."""

    def __init__(self, arm: Arm) -> None:
        self.totals = Totals(arm.scenario)
        self._scenario, self._curve, self._mode = arm.scenario, arm.curve, arm.mode
        self._allowed_misses = 1 - arm.scenario.slo.percentile / 100 + 1e-12
        self._time_out_of_slo = 0.0
        self._is_led = is_led(arm)
        self._misses = MissLog(arm.scenario, is_led=self._is_led)
        self._overrides = Overrides(arm) if self._is_led else None
        self._asked_at, self._asked = array("d", [0]), array("d", [0])
        self._failing_at, self._failing = array("d", [0]), array("d", [0])

    def add(self, row: Row) -> None:
        if row.slo_misses > self._allowed_misses * row.requests:
            self._time_out_of_slo += row.elapsed_s - self.totals.duration_s
        if self._mode.acts and (asked := row.predicted_replicas or 0) != self._asked[-1]:
            self._asked_at.append(row.elapsed_s)
            self._asked.append(asked)
        if (failing := row.failing_replicas or 0) != self._failing[-1]:
            self._failing_at.append((self.totals.duration_s + row.elapsed_s) / 2)
            self._failing.append(failing)
        if self._overrides:
            self._overrides.add(row)
        self._misses.add(row)
        self.totals.add(row)

    @property
    def caveats(self) -> list[str]:
        was_idle = max(self._asked) <= self._scenario.autoscaler.min_replicas
        caveats = caveats_of(self._mode, idle_in=self._scenario if was_idle else None, is_led=self._is_led)
        return caveats + (self._overrides.caveats if self._overrides and not was_idle else [])

    def summary(self, outcome: Outcome) -> Summary:
        """Of a run that reached its end, with how the scaling kept up."""
        return self.close(outcome)[0]

    def close(self, outcome: Outcome) -> tuple[Summary, dict[str, CalledRun]]:
        """That summary, and the called services with the misses that each caused."""
        summary, curve, pods = self.totals.summary(outcome), self._curve, outcome.pods
        rates = offered_rates(curve.with_bursts())
        measures = {"time_out_of_slo_s": self._time_out_of_slo, **self._against_demand(curve, rates, pods)}
        if self._scenario.has_nodes:
            measures["unscheduled_seconds"] = unscheduled_seconds(pods, curve.duration)
        causes, caused = self._blame(rates, pods)
        rounded = {name: round(value, 6) for name, value in measures.items()}
        called = dict(outcome.called)
        for name in (service.name for service in self._scenario.all_services[1:] if service.name in called):
            called[name] = called[name].model_copy(update={"misses_caused": caused[name]})
        return summary.model_copy(update=rounded | {"miss_causes": causes}), called

    def _blame(self, rates: Floats, pods: Sequence[PodTiming]) -> Blame:
        """Against the demand of pods that share the load evenly, or imbalance would pass for too few of them."""
        even, workload = self._scenario, self._scenario.workload
        if even.queue:
            even = even.changed(queue=Queue())
        elif workload.routing == "sticky":
            even = even.changed(workload=workload.changed(routing="random"))
        demand = pods_demanded(even, rates) if self.totals.slo_misses else None
        return self._misses.blame(self._curve.duration, rates, demand, pods, self._mode.acts)

    def _against_demand(self, curve: LoadCurve, rates: Floats, pods: Sequence[PodTiming]) -> dict[str, float]:
        if not pods or (demanded := pods_demanded(self._scenario, rates)) is None:
            return {}
        starts = np.r_[0, row_ends(curve.duration)[:-1]]
        asked, failing = Steps.of(self._asked_at, self._asked), Steps.of(self._failing_at, self._failing)
        demand, jumps = Steps.of(starts, demanded * (rates > 0)), find_jumps(starts, rates, demanded)
        met = list(responses(jumps, demand, pods, asked, curve.duration, failing))
        measures = elasticity(supply_of(pods, failing), demand, curve.duration)._asdict()
        measures |= {"jumps": len(jumps), "jumps_reached": len(met)}
        if met:
            noticing, deciding, waiting, starting = (round(fmean(part), 3) for part in zip(*met, strict=True))
            measures |= {"noticing_s": noticing, "deciding_s": deciding, "starting_s": starting}
            measures |= {"waiting_for_node_s": waiting} if self._scenario.has_nodes else {}
            measures["time_to_capacity_s"] = noticing + deciding + waiting + starting
        return measures


def summarise(run: Run) -> tuple[Summary, list[str]]:
    """Simulate a run, and write nothing: its summary and caveats."""
    running, account = SimRun(run), Account(run.arm)
    for row in running.rows():
        account.add(row)
    return account.summary(running.outcome()), account.caveats


Watcher = Callable[[Path, Record], AbstractContextManager[Callable[[Row], None]]]
"""Entered for the length of each run, giving a function that is shown every row."""


class RunInProgress(Protocol):
    def rows(self) -> Generator[Row, None, None]:
        """Warm up, then yield a row for each interval. Closing the generator stops the run and cleans up."""

    def outcome(self) -> Outcome:
        """The account of the rows yielded so far."""


class Backend(Protocol):
    """A real cluster or the simulator."""

    @property
    def name(self) -> BackendName: ...

    def prepare(self, arms: Sequence[Arm]) -> list[Arm]:
        """As it will run them, with notes on what it changed. Or it refuses, and names the setting."""

    def start(self, run: Run) -> RunInProgress: ...


class SavedRun(NamedTuple):
    csv: Path
    record: Record


def run_arms(
    backend: Backend,
    arms: Sequence[Arm],
    seeds: Sequence[int],
    out: Path,
    watch: Watcher | None = None,
    command: str | None = None,
) -> Iterator[SavedRun]:
    """A run that is stopped or fails leaves its rows, and a record marked partial."""
    started = datetime.now(UTC)
    experiment = {"command": command, "arms": [arm.mode.name for arm in arms], "seeds": list(seeds)}
    code = {arm.mode.name: code_of(arm) for arm in arms}  # once, since that is how often Python imports it
    for turn, seed in enumerate(seeds):
        # A real machine drifts, and whichever mode always went first would get the same end of the drift.
        for arm in reversed(arms) if backend.name == "cluster" and turn % 2 else arms:
            stem = file_stem(arm.scenario.name, arm.mode.name, started) + (f"-seed{seed}" if len(seeds) > 1 else "")
            csv = claim_path(out, stem, ".csv")
            record = _opening_record(backend, arm, seed).model_copy(update=experiment | {"code": code[arm.mode.name]})
            record.write(csv.with_suffix(".json"))
            with watch(csv, record) if watch else nullcontext(lambda _: None) as show:
                _record_run(backend.start(Run(arm, seed)), arm, csv, record, show)
            yield SavedRun(csv, record)


def _opening_record(backend: Backend, arm: Arm, seed: int) -> Record:
    mode = arm.mode
    return Record(
        problems=["the run has not finished"],
        mode=mode.name,
        policy=mode.policy if mode.acts else None,
        is_bound=mode.is_bound,
        caveats=caveats_of(mode, is_led=is_led(arm)),
        backend=backend.name,
        seed=seed,
        started=datetime.now(UTC).replace(microsecond=0),
        notes=list(dict.fromkeys([*arm.remarks.notes, *arm.curve.notes])),
        warnings=list(arm.remarks.warnings),
        versions=tool_versions() | dict(arm.versions),
        scenario=arm.scenario,
        load_curve=StoredCurve.of(arm.curve),
    )


def _record_run(run: RunInProgress, arm: Arm, csv: Path, record: Record, show: Callable[[Row], None]) -> None:
    account, has_all_rows = Account(arm), False
    record.status = "partial"
    try:
        with RowWriter(csv, record.mode, record.backend) as writer, closing(run.rows()) as rows:
            for row in rows:
                writer.write(row)
                account.add(row)
                show(row)
        has_all_rows = True
    finally:
        try:
            _close_record(record, account, run.outcome(), has_all_rows)
        finally:  # a live run is too dear to lose to a Ctrl-C while it is summed up
            record.write(csv.with_suffix(".json"))


def _close_record(record: Record, account: Account, outcome: Outcome, has_all_rows: bool) -> None:
    stopped = [] if has_all_rows else [f"the run stopped after {account.totals.duration_s:g} s"]
    record.summary = account.totals.summary(outcome)
    record.cpu_per_request_s = outcome.cpu_per_request
    record.measurements = dict(outcome.measurements)
    record.latency_histogram = StoredHistogram.of(outcome.latencies)
    record.pods, record.pod_nodes = outcome.pods, dict(outcome.pod_nodes)
    record.services, record.nodes = dict(outcome.called), list(outcome.nodes)
    record.caveats = account.caveats
    record.problems = [*outcome.problems, *stopped]
    record.valid = not record.problems
    if has_all_rows:
        record.status = "complete"
        record.summary, record.services = account.close(outcome)
