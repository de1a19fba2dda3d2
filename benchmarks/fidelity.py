"""Holds the simulator to the live recordings of each effect: `python -m benchmarks.fidelity [FOLDER]`.

It prints the table of docs/method/fidelity.md. The folder has live runs of tests/live/effects/, and their machine.yaml.
"""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NamedTuple

from benchmarks.tables import print_table, signed
from capsim.experiment.fidelity.machine import trusted_record
from capsim.experiment.fidelity.validation import simulate_ensemble, simulated_arm
from capsim.inputs.settings_file import read_settings
from capsim.records.cost import PodTiming
from capsim.records.reading import read_run
from capsim.records.record import Record
from capsim.scenario.arms import Arm
from capsim.scenario.changes import dotted_settings
from capsim.sim.deployment import Deployment
from capsim.sim.engine import Streams
from capsim.sim.state import Member, State
from capsim.sim.world import World

RECORDINGS = Path(__file__).parents[1] / "reports/examples/effects"
SEEDS = 200
COST_WITHIN, MISSES_WITHIN = 0.05, 3
_WINDOW = 60

WITHOUT: dict[str, dict[str, Any]] = {
    "spike": {},
    "warmup": {"workload.warmup": None},
    "connections": {"workload.routing": "random", "workload.connection_age": None},
    "retries": {"client.retries": 0},
    "calls": {"workload.calls": []},
    "probes": {"workload.readiness": None, "workload.liveness": None},
}
"""Each scenario, and the settings that turn its effect off."""


class Compared(NamedTuple):
    """One live run, and the means of its simulations. Cost is in replica-seconds of all services, misses in percent."""

    live_cost: float
    cost: float
    live_misses: float
    misses: float
    forced_misses: float
    """With the live run's pods in the place of the autoscalers."""
    misses_without: float


class Effect(NamedTuple):
    runs: list[Compared]

    @property
    def mean(self) -> Compared:
        return Compared(*map(fmean, zip(*self.runs, strict=True)))

    @property
    def meets_cost_target(self) -> bool:
        mean, live = self.mean, [run.live_cost for run in self.runs]
        return abs(mean.cost / mean.live_cost - 1) <= COST_WITHIN or min(live) <= mean.cost <= max(live)

    @property
    def meets_miss_target(self) -> bool:
        mean, live = self.mean, [run.live_misses for run in self.runs]
        return abs(mean.misses - mean.live_misses) <= MISSES_WITHIN or min(live) <= mean.misses <= max(live)


class _Replayed(Deployment):
    def add(self, pod: PodTiming, end: float) -> None:
        self._pending_time, self._startup_time = (
            (end if time is None else time) - pod.created for time in (pod.started, pod.ready)
        )
        self.scale(self.replicas + 1, pod.created)


def compare_effect(name: str, folder: Path = RECORDINGS, seeds: int = SEEDS) -> Effect:
    settings = dict(dotted_settings(read_settings(folder / "machine.yaml")))
    csvs = sorted(folder.glob(f"effect-{name}-reactive-*.csv"))
    return Effect([_compare(csv, settings, WITHOUT[name], seeds) for csv in csvs])


def _compare(csv: Path, settings: Mapping[str, Any], off: Mapping[str, Any], seeds: int) -> Compared:
    record = trusted_record(saved := read_run(csv))
    live = record.summary
    assert live is not None
    arm = simulated_arm(saved, settings)
    summaries = simulate_ensemble(arm, seeds).summaries
    return Compared(
        live.replica_seconds + (live.called_replica_seconds or 0),
        fmean(one.replica_seconds + (one.called_replica_seconds or 0) for one in summaries),
        100 * (live.slo_miss_ratio or 0),
        100 * fmean(one.slo_miss_ratio or 0 for one in summaries),
        100 * fmean(_misses_with_pods_of(record, arm, seed) for seed in range(1, seeds + 1)),
        100 * simulate_ensemble(simulated_arm(saved, {**settings, **off}), seeds).slo_miss_ratio.mean,
    )


def _misses_with_pods_of(record: Record, arm: Arm, seed: int) -> float:
    """Each pod is created, starts and is first Ready when it was live. Probes and restarts are still simulated."""
    members = [Member(spec, Streams(seed, spec.name), _WINDOW) for spec in arm.scenario.all_services]
    state, end = State(members, arm.scenario.load, arm.curve), arm.curve.duration
    worlds, added = [World(member.spec, state, index) for index, member in enumerate(members)], []
    for (spec, streams, window), world in zip(members, worlds, strict=True):
        pods = record.services[spec.name].pods if spec.name else record.pods
        assert all(pod.left is None for pod in pods), "a scale-down is not replayed"
        deployment = _Replayed(spec, world, streams, None, window)
        deployment.open(sum(pod.created < 0 for pod in pods))
        added += [(pod, deployment) for pod in pods if pod.created >= 0]
    for pod, deployment in sorted(added, key=lambda pair: pair[0].created):
        state.advance(pod.created)
        deployment.add(pod, end + arm.scenario.service.longest_wait)
    worlds[0].let_requests_end(end)
    ended = worlds[0].close_row()
    return ended.slo_misses / ended.requests


def _cells(name: str, effect: Effect) -> list[str]:
    mean, runs = effect.mean, effect.runs

    def judged(error: str, is_near: bool, is_met: bool) -> str:
        return error if is_near else f"{error}, in the spread" if is_met else f"**{error}**"

    cost_error, miss_error = mean.cost / mean.live_cost - 1, mean.misses - mean.live_misses
    return [
        f"`{name}`",
        judged(signed(100 * cost_error), abs(cost_error) <= COST_WITHIN, effect.meets_cost_target),
        ", ".join(f"{run.live_misses:.1f}" for run in runs),
        judged(signed(miss_error), abs(miss_error) <= MISSES_WITHIN, effect.meets_miss_target),
        signed(max((run.forced_misses - run.live_misses for run in runs), key=abs)),
        f"{mean.misses_without:.1f}" if WITHOUT[name] else "",
    ]


def _lean(what: str, errors: Sequence[float]) -> str:
    standard_error, above = stdev(errors) / len(errors) ** 0.5, sum(error > 0 for error in errors)
    return f"{what}: {fmean(errors):+.1f} ± {standard_error:.1f}, and too high in {above} of {len(errors)} runs"


def main(folder: Path) -> None:
    effects = {name: effect for name in WITHOUT if (effect := compare_effect(name, folder)).runs}
    headings = "Scenario", "Replica-seconds, error in %", "Misses in %, live", "Error, points"
    print_table((*headings, "Worst with live pod times", "Effect off"), (_cells(*one) for one in effects.items()))
    runs = [run for effect in effects.values() for run in effect.runs]
    print("\nThe mean error, simulated less live, with its standard error")
    print(_lean("Replica-seconds, %", [100 * (run.cost / run.live_cost - 1) for run in runs]))
    print(_lean("Misses, points", [run.misses - run.live_misses for run in runs]))
    print(_lean("Misses with the live pods, points", [run.forced_misses - run.live_misses for run in runs]))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else RECORDINGS)
