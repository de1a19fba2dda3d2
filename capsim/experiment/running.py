"""The one way from a loaded scenario to saved runs, simulated or live. The CLI and the API both take it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import yaml

from capsim.errors import CapsimError, InputError
from capsim.experiment.equal_cost import check_searchable
from capsim.experiment.planning import choose_seeds, remarks_on, reviewed, taken
from capsim.experiment.recording import Backend, SavedRun, Watcher, run_arms
from capsim.experiment.saved_runs import save_equal_cost
from capsim.experiment.workers import Workers
from capsim.inputs.layers import Loaded
from capsim.live.environment import Site
from capsim.records.files import check_room, claim_path, file_stem
from capsim.records.rows import ROW_SECONDS, BackendName
from capsim.scenario.arms import Arm, arms_on_cluster
from capsim.scenario.remarks import Remarks, announce
from capsim.sim.backend import SimBackend


@dataclass(frozen=True)
class Experiment:
    loaded: Loaded
    arms: Sequence[Arm]
    seeds: range
    equal_cost: bool
    site: Site | None
    """Where it runs live. None to simulate."""

    @property
    def backend(self) -> BackendName:
        return "cluster" if self.site else "sim"


class Finished(NamedTuple):
    runs: list[SavedRun]
    fitted: dict[Path, list[Arm]]
    """Of a live experiment, each scenario as the cluster ran it, in a file that the simulator takes."""
    is_restored: bool

    def check_restored(self) -> None:
        if not self.is_restored:
            raise CapsimError("The runs are saved, but the cluster is not restored. The command for that stands above.")


def plan_experiment(loaded: Loaded, site: Site | None, seed: int, repeats: int | None, equal_cost: bool) -> Experiment:
    """Refuses what it can, and touches no cluster."""
    arms = arms_on_cluster(loaded.arms) if site else loaded.arms
    if not (site and loaded.scenario.live):
        arms = _checked(arms, equal_cost, taken(loaded.arms))
    elif loaded.layers.manifests:
        raise InputError("Live, your workload is read from the cluster. To try another HPA, give an arm the manifest.")
    seeds = choose_seeds(seed, repeats, "cluster" if site else "sim", arms[0].curve)
    return Experiment(loaded, arms, seeds, equal_cost, site)


def run_experiment(
    experiment: Experiment,
    out: Path,
    command: str,
    workers: AbstractContextManager[Workers],
    watch: Watcher | None = None,
) -> Finished:
    """`workers` is entered only to search at equal cost, after a cluster has been given back."""
    arms, seeds, loaded, live = experiment.arms, experiment.seeds, experiment.loaded, None
    check_room(out, runs=len(arms) * len(seeds), rows=math.ceil(arms[0].curve.duration / ROW_SECONDS))
    with ExitStack() as held:
        if experiment.site:
            from capsim.live.backend import open_backend  # here, because it loads the Kubernetes client

            live = open_backend(experiment.site, arms, len(seeds), held)
            if loaded.scenario.live:
                standing = arms_on_cluster(loaded.with_manifests(live.read_workload()).arms)
                arms = _checked(standing, experiment.equal_cost, taken(loaded.arms))
        backend: Backend = live or SimBackend()
        said, arms = remarks_on(arms), backend.prepare(arms)
        announce(remarks_on(arms).since(said))
        fitted = dict(_save_fitted(arms, out)) if live else {}
        runs = list(run_arms(backend, arms, seeds, out, watch, command))
    if experiment.equal_cost:
        with workers as searching:
            save_equal_cost(searching, runs)
    return Finished(runs, fitted, live is None or live.claim.is_restored)


def _checked(arms: Sequence[Arm], equal_cost: bool, said: Remarks) -> list[Arm]:
    arms = reviewed(arms)
    announce(remarks_on(arms).since(said))
    for arm in arms if equal_cost else ():
        check_searchable(arm)
    return arms


def _save_fitted(arms: Sequence[Arm], out: Path) -> Iterator[tuple[Path, list[Arm]]]:
    """One file for all the arms that share their settings."""
    sharing: dict[str, list[Arm]] = {}
    for arm in arms:
        sharing.setdefault(arm.scenario.model_dump_json(), []).append(arm)
    for group in sharing.values():
        scenario, kind = group[0].scenario, "fitted" if len(sharing) == 1 else f"fitted-{group[0].mode.name}"
        if scenario.load.trace:  # a scenario file's trace is relative to that file
            scenario = scenario.changed(load=scenario.load.changed(trace=str(Path(scenario.load.trace).absolute())))
        path = claim_path(out, file_stem(scenario.name, kind, datetime.now(UTC)), ".yaml")
        path.write_text(yaml.safe_dump(scenario.as_written(), sort_keys=False, allow_unicode=True), encoding="utf-8")
        yield path, group
