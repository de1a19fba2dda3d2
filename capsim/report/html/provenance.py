"""Where the runs came from and how to make them again, with what they share said once."""

import shlex
from collections.abc import Callable, Sequence
from itertools import count
from typing import NamedTuple

import yaml

from capsim.control.registry import REACTIVE
from capsim.records.record import Record
from capsim.report.html.runs import NamedRun


class Shared(NamedTuple):
    """A text that several runs have in common, shown once."""

    text: str
    runs: str
    """Which runs, in words."""


class Recipe(NamedTuple):
    """A resolved scenario, and commands that run it for the records that hold none."""

    scenario: Shared
    file_name: str
    commands: list[str]


def shared(runs: Sequence[NamedRun], texts: Callable[[Record], Sequence[str]]) -> list[Shared]:
    return [Shared(text, _name_runs(holders, runs)) for text, holders in _holders(runs, texts).items()]


def recipes(runs: Sequence[NamedRun]) -> list[Recipe]:
    scenarios = _holders(runs, lambda record: [_scenario_yaml(record)])
    found = []
    for number, (text, holders) in enumerate(scenarios.items(), start=1):
        name = f"scenario-{number}.yaml" if len(scenarios) > 1 else "scenario.yaml"
        commands = _commands([run.record for run in holders if run.record and not run.record.command], name)
        found.append(Recipe(Shared(text, _name_runs(holders, runs)), name, commands))
    return found


def _holders(runs: Sequence[NamedRun], texts: Callable[[Record], Sequence[str]]) -> dict[str, list[NamedRun]]:
    holders: dict[str, list[NamedRun]] = {}
    for run in runs:
        for text in dict.fromkeys(texts(run.record) if run.record else ()):
            holders.setdefault(text, []).append(run)
    return holders


def _name_runs(some: Sequence[NamedRun], runs: Sequence[NamedRun]) -> str:
    if len(some) == len(runs):
        return "all runs"
    names = []
    for arm in dict.fromkeys(run.arm for run in some):
        seeds = [str(run.record.seed) for run in some if run.record and run.arm == arm]
        is_whole_arm = len(seeds) == sum(run.arm == arm for run in runs)
        names.append(arm if is_whole_arm else f"{arm} (seed {', '.join(seeds)})")
    return ", ".join(names)


def _scenario_yaml(record: Record) -> str:
    return yaml.safe_dump(record.scenario.as_written(), sort_keys=False, allow_unicode=True)


def _commands(records: Sequence[Record], scenario_file: str) -> list[str]:
    """As few as run each record's mode on its seed, and nothing else."""
    seeds: dict[str, set[int]] = {}
    for record in records:
        # An arm's own settings are already in its resolved scenario, which leaves its policy to name.
        seeds.setdefault(record.policy or REACTIVE.name, set()).add(record.seed)
    modes: dict[tuple[int, int], list[str]] = {}
    for mode, own in seeds.items():
        for first in sorted(seed for seed in own if seed - 1 not in own):
            modes.setdefault((first, next(n for n in count(1) if first + n not in own)), []).append(mode)
    return [
        f"capsim run {scenario_file} --mode {shlex.quote(','.join(names))} --backend {records[0].backend} "
        f"--seed {first} --repeats {repeats}"
        for (first, repeats), names in modes.items()
    ]
