"""`capsim run` and `capsim sweep`, as functions."""

import os
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import pandas as pd
from pydantic import TypeAdapter

from capsim import plugins
from capsim.api.arguments import StrPath, as_typed, mode_list, numbers, one_path, set_flags, texts, warn_caller
from capsim.api.runs import Runs, frame
from capsim.cli.command_line import experiment_flags, run_command
from capsim.cli.options.cluster import environment
from capsim.cli.options.common import DEFAULT_OUT
from capsim.errors import InputError
from capsim.experiment.running import load_arms, plan_experiment, remarks_on, run_experiment
from capsim.experiment.sweep.files import csv_rows
from capsim.experiment.sweep.grid import MAX_CELLS, Varied, checked_varied, plan_sweep, remarks_on_grid
from capsim.experiment.sweep.results import run_grid
from capsim.experiment.workers import open_workers
from capsim.inputs.layers import Layers
from capsim.inputs.pipes import keeping_pipes
from capsim.live.environment import Environment, Site
from capsim.records.reading import read_run


def run(
    scenario: StrPath,
    mode: str | Iterable[str] = "both",
    *,
    seed: int = 1,
    repeats: int | None = None,
    set: Mapping[str, Any] | None = None,
    settings: StrPath | None = None,
    manifest: StrPath | Iterable[StrPath] = (),
    target: str | None = None,
    equal_cost: bool = False,
    price: float | None = None,
    jobs: int | None = 1,
    out: StrPath | None = None,
    backend: Literal["sim", "cluster"] = "sim",
    context: str | None = None,
    namespace: str | None = None,
    yes: bool = False,
    image: Mapping[str, str] | None = None,
    registry: str | None = None,
    pull_secret: str | None = None,
) -> Runs:
    """Run a built-in scenario, a scenario file or a trace in each mode: simulated, or live with `backend="cluster"`.

    Each argument means what the flag of its name does in `capsim run`. A simulation keeps its files only in a folder
    `out`. Live runs are expensive, so they are always kept, by default in `reports`.
    """
    checked, modes = numbers(seed=seed, repeats=repeats, price=price, jobs=jobs), mode_list(mode)
    (source,) = texts("scenario", [scenario])
    site = _site(backend, context, namespace, yes, image, registry, pull_secret)
    if site:
        plugins.loaded.clear()  # what earlier calls used is no part of this run's pod image
    loaded = load_arms(_layers(set, settings, manifest, target), source, modes, checked.price)
    experiment = plan_experiment(loaded, site, checked.seed, checked.repeats, bool(equal_cost))
    warn_caller(warned := remarks_on(experiment.arms).warnings)
    command = run_command(source, experiment_flags(experiment))
    kept = DEFAULT_OUT if out is None and site else out
    with TemporaryDirectory() if kept is None else nullcontext(one_path("out", kept)) as folder:
        finished = run_experiment(experiment, Path(folder), command, open_workers(checked.jobs))
        finished.check_restored()
        runs = Runs([read_run(saved.csv) for saved in finished.runs])
    warn_caller(f"{csv} is invalid: {problem}." for csv, record in finished.runs for problem in record.problems)
    warn_caller(warning for warning in runs.warnings if warning not in warned)
    return runs


@keeping_pipes()
def sweep(
    scenarios: StrPath | Iterable[StrPath],
    mode: str | Iterable[str] = "both",
    *,
    vary: Mapping[str, Iterable[Any]] | None = None,
    seed: int = 1,
    repeats: int | None = None,
    set: Mapping[str, Any] | None = None,
    settings: StrPath | None = None,
    manifest: StrPath | Iterable[StrPath] = (),
    target: str | None = None,
    equal_cost: bool = False,
    price: float | None = None,
    jobs: int | None = 1,
) -> pd.DataFrame:
    """Simulate each mode on a grid of scenarios and settings: a row for each run, as in the CSV of `capsim sweep`."""
    checked, modes = numbers(seed=seed, repeats=repeats, price=price, jobs=jobs), mode_list(mode)
    if not (sources := texts("scenarios", scenarios)):
        raise InputError("scenarios is empty. Name one, such as 'spike'.")
    layers, given = _layers(set, settings, manifest, target), _values_to_vary({} if vary is None else vary)
    axes = checked_varied(
        [Varied(key, tuple(map(as_typed, values))) for key, values in given.items()], layers.overrides
    )
    cells, count = plan_sweep(sources, axes, modes, layers, checked.repeats, equal_cost, checked.price)
    warn_caller(remarks_on_grid(cells).warnings)
    with open_workers(checked.jobs) as workers:
        seeds = range(checked.seed, checked.seed + count)
        table = frame(csv_rows(run_grid(workers, cells, seeds, equal_cost=equal_cost)))
    for key, typed in axes:  # a number that was varied comes back as that number, and plots as one
        table[key] = table[key].map(dict(zip(typed, given[key], strict=True)).get)
    return table


def _layers(
    changes: Mapping[str, Any] | None,
    settings: StrPath | None,
    manifest: StrPath | Iterable[StrPath],
    target: str | None,
) -> Layers:
    file = None if settings is None else one_path("settings", settings)
    return Layers(texts("manifest", manifest), target, file, set_flags(changes))


def _site(
    backend: str,
    context: str | None,
    namespace: str | None,
    yes: bool,
    image: Mapping[str, str] | None,
    registry: str | None,
    pull_secret: str | None,
) -> Site | None:
    if backend not in ("sim", "cluster"):
        raise InputError(f"backend is {backend!r:.60}. Give 'sim' or 'cluster'.")
    if backend == "sim":
        if context is not None or namespace is not None:
            raise InputError("context and namespace are for a live run. Drop them, or pass backend='cluster'.")
        return None
    if not isinstance(image, Mapping | None):
        raise InputError(f"image is {image!r:.60}. Give a dict, such as {{'k6': 'registry.example.com/k6:1.8.1'}}.")

    def confirm() -> None:
        if yes is not True:
            raise InputError("capsim did not create that cluster. Pass yes=True to go ahead.")

    images = [f"{name}={reference}" for name, reference in (image or {}).items()]
    return Site(_environment(images, registry, pull_secret), confirm, context, namespace)


def _values_to_vary(vary: Mapping[str, Iterable[Any]]) -> dict[str, list[Any]]:
    if not isinstance(vary, Mapping) or any(
        isinstance(values, str | Mapping) or not isinstance(values, Iterable) for values in vary.values()
    ):
        raise InputError("vary takes a list of values for each key, such as {'workload.startup': ['10s', '60s']}.")
    given = {key: list(islice(values, MAX_CELLS + 1)) for key, values in vary.items()}
    for key, values in given.items():
        if len(values) > MAX_CELLS:
            raise InputError(
                f"vary gives {key} over {MAX_CELLS:,} values, and a sweep takes at most that many combinations. "
                "Vary fewer values."
            )
    return given


def _environment(images: list[str], registry: str | None, pull_secret: str | None) -> Environment:
    """It follows the same environment variables as the command's flags."""
    home, node, base, grafana, pushed = (
        os.environ.get(f"CAPSIM_{name}") for name in ("HOME", "NODE_IMAGE", "BASE_IMAGE", "GRAFANA", "REGISTRY")
    )
    try:
        has_grafana = TypeAdapter(bool).validate_python(grafana or True)
    except ValueError:
        raise InputError(f"CAPSIM_GRAFANA is '{grafana}'. Set it to 0 or 1.") from None
    return environment(Path(home) if home else None, node, base, has_grafana, images, registry or pushed, pull_secret)
