"""Calibrates a machine: measures, from one live run, the settings that belong to it and not to the traffic."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from capsim.errors import InputError
from capsim.inputs.settings_file import CHOSEN_AND_MEASURED, overlapping_choices, read_settings
from capsim.records.cost import PodTiming
from capsim.records.reading import RunFiles, read_run
from capsim.records.record import Record
from capsim.scenario.called import overhead_with_calls
from capsim.scenario.model import Scenario
from capsim.units import format_duration


class Measured(NamedTuple):
    key: str
    value: str | float
    """As a scenario file has it."""
    basis: str


class MachineCalibration(NamedTuple):
    measured: list[Measured]
    warnings: list[str]


def calibrate_machine(csv: Path, path: Path) -> MachineCalibration:
    """Measures the live run in `csv`, and writes the settings to `path`."""
    saved = read_run(csv)
    record = trusted_record(saved)
    if effects := list(_effects_in_measurements(record.scenario)):
        raise InputError(
            f"{saved.path} ran with {' and '.join(effects)}, which would pass for the machine's doing. "
            "Calibrate on a run of the same pods without that; its settings then serve for this run too."
        )
    if not (measured := [*_pod_timings(record.pods), *_cpu(record), *_network(record)]):
        raise InputError(f"The record beside {saved.path} holds no measurements. Restore the original.")
    _save(measured, csv, path)
    warnings = [
        f"The run had {choice}, which the measurement includes. Use it only on scenarios with the same."
        for choice in overlapping_choices(record.scenario.workload, read_settings(path))
    ]
    return MachineCalibration(measured, warnings)


def spread_over_calls(ran: Scenario, calibrated: Scenario, keys: Collection[str]) -> dict[str, object]:
    """What a machine's settings, with these dotted `keys`, mean for each echo of a run that made calls.

    A called service takes a measurement only where it stated the same as the first, since a measurement includes what
    was stated. What the settings say of it by name stands.
    """
    if ran.live or not ran.workload.calls:
        return {}
    spread, measured = {}, calibrated.workload
    for service in ran.all_services:
        alike = (name for name in CHOSEN_AND_MEASURED if getattr(service.workload, name) == getattr(ran.workload, name))
        values = measured.changed(overhead=overhead_with_calls(measured.overhead, service.workload)).as_data()
        for name in (*alike, "overhead", "intake_share"):
            key = service.key(f"workload.{name}")
            if f"workload.{name}" in keys and not (service.name and key in keys):
                spread[key] = values[name]
    return spread


def trusted_record(saved: RunFiles) -> Record:
    """The run's record, if the run was live, whole and valid."""
    record = saved.record
    if record is None:
        raise InputError(f"{saved.path} has no .json beside it. Keep the two files of a run together.")
    if record.backend != "cluster":
        raise InputError(f"{saved.path} is simulated. Name a live run, from `capsim run --backend cluster`.")
    if record.scenario.has_nodes or record.scenario.neighbours or not record.scenario.is_on_hpa:
        raise InputError(f"The record of {saved.path} has what no live run can have. Restore the original.")
    if not record.valid or record.summary is None:
        raise InputError(f"{saved.path} is not a valid run: {'; '.join(record.problems)}. Run it again.")
    if abs(saved.column("elapsed_s")[-1] - record.summary.duration_s) > 0.01:
        raise InputError(f"{saved.path} has lost rows since it was written. Restore the original.")
    return record


def _effects_in_measurements(scenario: Scenario) -> Iterator[str]:
    """Calls, probes and kept connections change echo's overhead; probes its start-up; calls and warm-up its latency."""
    if scenario.live:
        return
    workload = scenario.workload
    yield from (f"workload.{name}" for name in ("calls", "readiness", "liveness", "warmup") if getattr(workload, name))
    if workload.routing == "sticky":
        yield "workload.routing=sticky"


def _save(measured: Sequence[Measured], source: Path, path: Path) -> None:
    """As YAML, with each value's basis beside it."""
    sections: dict[str, list[str]] = {}
    for key, value, basis in measured:
        section, name = key.split(".")
        sections.setdefault(section, [f"{section}:"]).append(f"  {name}: {value} # {basis}")
    lines = [f"# Measured from {source.name!a}.", *(line for section in sections.values() for line in section)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _pod_timings(pods: list[PodTiming]) -> Iterator[Measured]:
    # Pods that start under load are slower than those that start on an idle node, and it is they that matter.
    added = [pod for pod in pods if pod.created >= 0 and pod.ready is not None] or pods
    for key, among, first, last in (
        ("workload.startup", added, "created", "ready"),
        ("cluster.container_start", added, "created", "started"),
        ("workload.shutdown", [pod for pod in pods if pod.ready is not None], "deleted", "gone"),
    ):
        steps = [(getattr(pod, first), getattr(pod, last)) for pod in among]
        if spans := [end - start for start, end in steps if start is not None and end is not None]:
            basis = f"{first} to {last}: mean of {len(spans)} pods, {min(spans):.1f} to {max(spans):.1f} s"
            yield Measured(key, format_duration(round(fmean(spans), 1)), basis)


def _cpu(record: Record) -> Iterator[Measured]:
    measured, fitted = record.measurements, "least squares on every scrape of every pod"
    if "overhead" in measured:
        yield Measured("workload.overhead", format_duration(round(measured["overhead"], 5)), fitted)
    if "intake_share" in measured:
        yield Measured("workload.intake_share", round(measured["intake_share"], 2), fitted)
    if "idle_cpu" in measured:
        yield Measured("workload.idle_cpu", round(measured["idle_cpu"], 4), fitted)
    if "startup_cpu" in measured:
        seconds = format_duration(round(measured["startup_cpu"], 3))
        yield Measured("workload.startup_cpu", seconds, "CPU used by a pod's first scrape, before any request")


def _network(record: Record) -> Iterator[Measured]:
    """With fixed work, a request that waited for nothing took its CPU time plus the way there and back."""
    workload, histogram, measured = record.scenario.workload, record.latency_histogram, record.measurements
    if workload.distribution != "fixed" or not histogram or not histogram.count or "service_time" not in measured:
        return
    cumulative = np.cumsum(histogram.count)
    unqueued = histogram.latency_ms[int(np.searchsorted(cumulative, cumulative[-1] / 10))] / 1000
    in_pod = measured["service_time"] + measured.get("overhead", 0) + workload.wait_time
    if unqueued < 2 * in_pod:  # otherwise even the fastest tenth queued
        latency = format_duration(round(max(0, unqueued - in_pod), 5))
        yield Measured("cluster.network_latency", latency, "the 10th percentile of latency, less the time in the pod")
