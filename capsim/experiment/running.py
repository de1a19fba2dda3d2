"""The one way from a loaded scenario to saved runs, simulated or live. The CLI and the API both take it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import yaml

from capsim.errors import CapsimError, InputError
from capsim.experiment.equal_cost import check_searchable
from capsim.experiment.recording import Backend, SavedRun, Watcher, run_arms
from capsim.experiment.saved_runs import save_equal_cost
from capsim.experiment.workers import Workers
from capsim.inputs.layers import Layers, Loaded
from capsim.live.environment import Site
from capsim.progress import log
from capsim.questions import never_asking
from capsim.records.files import check_room, claim_path, file_stem
from capsim.records.rows import ROW_SECONDS, BackendName
from capsim.records.stored import without_credentials
from capsim.scenario.arms import Arm, arms_on_cluster
from capsim.scenario.changes import inline_yaml
from capsim.scenario.curve import LoadCurve
from capsim.scenario.defaults import assumed
from capsim.scenario.delivery_review import is_led, notes_on_delivery, on_delivery
from capsim.scenario.prices import check_price_applies
from capsim.scenario.remarks import Remarks, announce, merged
from capsim.scenario.review import on_unused_days, review
from capsim.sim.backend import SimBackend
from capsim.units import format_duration

_CHEAP_REPEATS, _CHEAP_DURATION, _CHEAP_REQUESTS = 5, 3 * 3600, 3_000_000


def load_arms(layers: Layers, source: str, modes: str, price: float | None = None) -> Loaded:
    """Says what was taken from the files, since that may explain a refusal that follows."""
    loaded = at_price(layers, price).load(source, modes)
    announce(taken(loaded.arms))
    check_price(loaded.arms, price)
    return loaded


def at_price(layers: Layers, price: float | None) -> Layers:
    """`--price` is short for a `--set`."""
    if price is None:
        return layers
    return replace(layers, overrides=[*layers.overrides, f"prices.replica={inline_yaml(price)}"])


def check_price(arms: Sequence[Arm], price: float | None) -> None:
    for arm in arms if price is not None else ():
        check_price_applies(arm.scenario.node_pools)


def taken(arms: Sequence[Arm]) -> Remarks:
    """From the scenario's layers."""
    return merged({arm.mode.name: Remarks(arm.scenario.origin.notes) for arm in arms})


def reviewed(arms: Sequence[Arm]) -> list[Arm]:
    """Each with what was taken, what was assumed, and what may mislead."""
    of_all = list(_on_unlike_scrapes(arms))

    def remarks(arm: Arm) -> Remarks:
        warnings = review(arm.scenario, arm.curve, arm.mode.policy, acts=arm.mode.acts, is_led=is_led(arm))
        notes = [*arm.scenario.origin.notes, *arm.curve.notes, *assumed(arm.scenario)]
        notes += [*notes_on_delivery(arm), *on_unused_days(arm)]
        return Remarks(notes, [*warnings, *on_delivery(arm), *of_all])

    return [replace(arm, remarks=remarks(arm)) for arm in arms]


def remarks_on(arms: Sequence[Arm]) -> Remarks:
    return merged({arm.mode.name: arm.remarks for arm in arms})


def default_repeats(backend: str, curve: LoadCurve) -> int:
    """Several where they take seconds. It goes by the size of the run, so that every machine runs the same seeds."""
    is_cheap = curve.duration <= _CHEAP_DURATION and curve.total_requests <= _CHEAP_REQUESTS
    return _CHEAP_REPEATS if backend == "sim" and is_cheap else 1


def choose_seeds(first: int, repeats: int | None, backend: str, curve: LoadCurve) -> range:
    count = repeats or default_repeats(backend, curve)
    if repeats is None and count > 1:
        log.info(f"This simulation is short, so each mode runs on {count} seeds. --repeats changes that.")
    return range(first, first + count)


def _on_unlike_scrapes(arms: Sequence[Arm]) -> Iterator[str]:
    scrapes = {arm.mode.name: arm.scenario.cluster.scrape_interval for arm in arms}
    if len(set(scrapes.values())) > 1:
        listed = ", ".join(f"{name} every {format_duration(scrape)}" for name, scrape in scrapes.items())
        yield (
            f"Prometheus does not scrape the modes alike ({listed}), and a faster scrape alone can win. "
            "--set cluster.scrape_interval gives all the same."
        )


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
            raise CapsimError("The runs are saved, but the cluster is not restored. The command for that is above.")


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

            held.enter_context(never_asking())
            live = open_backend(experiment.site, arms, len(seeds), held)
            if loaded.scenario.live:
                standing = arms_on_cluster(loaded.replacing_manifests(live.read_workload()).arms)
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
        scenario = without_credentials(group[0].scenario)
        kind = "fitted" if len(sharing) == 1 else f"fitted-{group[0].mode.name}"
        if scenario.load.trace:  # a scenario file's trace is relative to that file
            scenario = scenario.changed(load=scenario.load.changed(trace=str(Path(scenario.load.trace).absolute())))
        path = claim_path(out, file_stem(scenario.name, kind, datetime.now(UTC)), ".yaml")
        path.write_text(yaml.safe_dump(scenario.as_written(), sort_keys=False, allow_unicode=True), encoding="utf-8")
        yield path, group
