"""Commands as a shell would take them: the one that every record holds, and those that capsim suggests."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from capsim.autoscalers.keda.triggers import reported_keys
from capsim.errors import InputError, shell_join
from capsim.inputs.pipes import is_pipe
from capsim.inputs.yaml_files import parse_yaml
from capsim.live.environment import BASE_IMAGE, NODE_IMAGE
from capsim.scenario.changes import inline_yaml
from capsim.scenario.live import HIDDEN

if TYPE_CHECKING:
    from capsim.experiment.running import Experiment
    from capsim.inputs.layers import Layers, Loaded


_OF_THE_REQUEST = re.compile(
    r"^(\s*live(?:\.(?:(?:prometheus_login\.)?headers[^=]*|prometheus_login|body))?\s*=|\s*live\.url\s*=[^?]*\?).*",
    re.DOTALL,
)
"""A --set that may hold a credential."""
_MAY_HOLD_A_TRIGGER = re.compile(r"\s*((?:keda|arms|services)(?:\.[^=]*?)?)\s*=(.*)", re.DOTALL)
_OF_A_TRIGGER = re.compile(r"(?:^|\.)keda\.triggers\.\d+\.metadata\.(.+)", re.DOTALL)

Flags = dict[str, str | float | Path | Sequence[str] | None]


def layer_flags(layers: "Layers") -> Flags:
    return {
        "--manifest": [one for one in layers.manifests if isinstance(one, str)],
        "--target": layers.target,
        "--settings": layers.settings if isinstance(layers.settings, Path) else None,
        "--set": layers.overrides,
    }


def has_piped_input(loaded: "Loaded") -> bool:
    """Then a command that repeats it needs the same input piped in."""
    return any(isinstance(one, str) and is_pipe(one) for one in (loaded.source, *loaded.layers.manifests))


def experiment_flags(experiment: "Experiment") -> Flags:
    """Those of `capsim run` that repeat it."""
    loaded, seeds = experiment.loaded, experiment.seeds
    flags: Flags = {
        "--mode": loaded.modes,
        "--backend": experiment.backend,
        "--seed": seeds.start,
        "--repeats": len(seeds),
    }
    flags |= layer_flags(loaded.layers) | {"--equal-cost": experiment.equal_cost}
    if site := experiment.site:
        place = site.environment
        flags |= {
            "--node-image": None if place.node_image == NODE_IMAGE else place.node_image,
            "--base-image": None if place.base_image == BASE_IMAGE else place.base_image,
            "--no-grafana": not place.grafana,
            "--context": site.context,
            "--namespace": site.namespace,
            "--image": [f"{name}={image}" for name, image in place.images.items()],
            "--registry": place.registry,
            "--pull-secret": place.pull_secret,
        }
    return flags


def run_command(scenario: str, flags: Flags) -> str:
    return command_line("run", [scenario], flags)


def command_line(command: str, scenarios: Sequence[str], flags: Flags) -> str:
    """As a shell would take it. A flag that is None or False is left out, and a list repeats it."""
    words = ["capsim", command, *(f"./{source}" if re.match("-.", source) else source for source in scenarios)]
    for flag, given in flags.items():
        for value in given if isinstance(given, list | tuple) else [given]:
            if value is not None and value is not False:
                words += [flag] if value is True else [flag, _without_credentials(str(value))]
    return shell_join(words)


def _without_credentials(setting: str) -> str:
    if not (match := _MAY_HOLD_A_TRIGGER.fullmatch(setting)):
        return _OF_THE_REQUEST.sub(rf"\1{HIDDEN}", setting)
    key, text = match.groups()
    try:
        value = parse_yaml(text, key)
    except InputError:
        return f"{key}={HIDDEN}"
    if (shown := _as_reported(key, value)) == value:
        return setting
    return f"{key}={inline_yaml(shown)}"


def _as_reported(key: str, value: object, kind: str | None = None) -> object:
    """`kind` is the trigger's type, where the setting shows it."""
    if match := _OF_A_TRIGGER.search(key):
        return value if value is None or match[1] in reported_keys(kind) else HIDDEN
    if isinstance(value, list):
        return [_as_reported(f"{key}.{index}", entry) for index, entry in enumerate(value)]
    if isinstance(value, dict):
        kind = value.get("type") if "metadata" in value else kind
        return {name: _as_reported(f"{key}.{name}", entry, kind) for name, entry in value.items()}
    return value
