"""Runs that are over: read back, and set against the plain HPA at their cost."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from capsim import plugins
from capsim.analysis.comparable import check_comparable, group_arms
from capsim.autoscalers.hpa.metrics import check_signals
from capsim.control.registry import REACTIVE, Mode
from capsim.errors import InputError
from capsim.experiment.equal_cost import highest_cost, search_rivals
from capsim.experiment.recording import SavedRun
from capsim.experiment.rivals import rival_families
from capsim.experiment.search import Measurement
from capsim.experiment.workers import Workers
from capsim.questions import never_asking
from capsim.records.record import Record
from capsim.scenario.arms import Arm
from capsim.scenario.model import Scenario
from capsim.sim.backend import prepare_arm

if TYPE_CHECKING:
    from capsim.records.reading import RunFiles

_GUESSED_METRIC = (
    "A metric of the HPA was left out, or taken by its name for a request rate, so the real HPA may run other "
    "numbers of pods. Run it again, and capsim asks what it needs to know."
)


def read_comparable(csvs: Sequence[Path], price: float | None = None) -> list["RunFiles"]:
    """Each with its record, at any `price` given. Refuses runs that cannot be compared. No file is changed."""
    from capsim.records.reading import read_run  # here, because it loads pandas

    saved_runs = [replace(saved, record=checked_record(saved).at_price(price)) for saved in map(read_run, csvs)]
    check_comparable([saved.record for saved in saved_runs if saved.record], [str(csv) for csv in csvs])
    return saved_runs


def read_runs(csvs: Sequence[Path], price: float | None = None) -> list[SavedRun]:
    return [SavedRun(saved.path, saved.record) for saved in read_comparable(csvs, price) if saved.record]


def checked_record(saved: "RunFiles") -> Record:
    """Its record, held to its rows."""
    beside = saved.path.with_suffix(".json")
    if (record := saved.record) is None:
        raise InputError(
            f"{saved.path} has no {beside.name} beside it, so its SLO and validity are unknown. Put it back."
        )
    if record.backend == "sim" and not _is_settled(record.scenario):
        record = record.model_copy(update={"warnings": [*record.warnings, _GUESSED_METRIC]})
    if (summary := record.summary) is None or record.status != "complete":
        return record
    # A spreadsheet that saves the file again may round the cost of each row.
    for name, rounding in (("requests", 0), ("slo_misses", 0), ("replica_seconds", 1e-3)):
        if name not in saved.rows:
            continue
        if not math.isclose(total := np.nansum(saved.column(name)), getattr(summary, name), rel_tol=rounding):
            raise InputError(
                f"{saved.path} has {total:,.0f} {name} and {beside.name} has {getattr(summary, name):,}: "
                "they are not of one run, or one was edited. Restore the files that capsim wrote."
            )
    return record


@never_asking()
def add_equal_cost(workers: Workers, records: Sequence[Record]) -> None:
    """Fill in the rivals and `frontier`. An unfinished run has no cost to match, so its arm is left out."""
    groups = [runs for runs in group_arms(records).values() if all(run.status == "complete" for run in runs)]
    scores = [{run.seed: run.summary.score for run in runs if run.summary} for runs in groups]
    arms = [_simulated_arm(runs[0]) for runs in groups]
    searches = search_rivals(workers, list(zip(arms, scores, strict=True)))
    for runs, arm, own, search in zip(groups, arms, scores, searches, strict=True):
        is_above = Measurement(own).cost > highest_cost(arm)
        for run in runs:
            run.equal_cost_hpa, run.best_rival, run.rivals = search.rivals[run.seed]
            run.rival_frontier = search.frontier_on(run.seed)
            run.frontier = "within" if run.best_rival.between else "above" if is_above else "below"


def save_equal_cost(workers: Workers, results: Sequence[SavedRun]) -> None:
    """`add_equal_cost`, into the runs' files too."""
    add_equal_cost(workers, [record for _, record in results])
    for csv, record in results:
        record.write(csv.with_suffix(".json"))


def _simulated_arm(record: Record) -> Arm:
    """Without the policies' settings, whose names would have a saved file import modules."""
    load, scheduler = record.scenario.load, record.scenario.scheduler
    if ":" in scheduler and scheduler not in {plugin.name for plugin in plugins.loaded}:
        raise InputError(
            f"--equal-cost needs the scheduler {scheduler}, and capsim imports no module that a saved run names. "
            "Give --equal-cost to `capsim run` instead."
        )
    scenario = record.scenario.changed(policies={}, load=load.changed(arrivals=load.arrivals or "even"))
    arm = Arm(
        Mode(record.mode, record.policy, acts=True) if record.policy else REACTIVE,
        scenario,
        record.load_curve.as_curve(),
    )
    prepare_arm(next(rival_families(arm)).arm)  # its own autoscaler need not be one that can be simulated
    return arm


def _is_settled(scenario: Scenario) -> bool:
    """Whether it says enough to simulate every metric of its HPA. That of a live or an early run may not."""
    try:
        check_signals(scenario.on_hpa().hpa_metrics)
    except InputError:
        return False
    return True
