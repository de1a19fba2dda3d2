"""Changes to a scenario, each a dotted key and its value."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import yaml

from capsim.autoscalers.hpa.spec import DEFAULT_CPU_TARGET, DEFAULT_HPA, cpu_metric
from capsim.control.registry import policy_settings
from capsim.errors import InputError
from capsim.scenario.called import CalledService
from capsim.scenario.defaults import with_defaults
from capsim.scenario.model import DEFAULT_SLO, Change, Origin, Scenario
from capsim.scenario.room import room_faults

_CPU_TARGET = "hpa.targetCPUUtilizationPercentage"
_OF_A_SERVICE = re.compile(rf"services\.(.+?)\.((?:{'|'.join(CalledService.model_fields)})(?:\..+)?)")
_WITH_LISTS = ("workload", "client", "nodes", "node_pools", "maintenance", "karpenter")
_OF_A_LABEL = re.compile(rf"((?:{'|'.join(_WITH_LISTS)})\..*?\b(?:labels|annotations|nodeSelector|matchLabels))\.(.+)")


def parse_scenario(
    data: dict[str, Any], source: str, origin: Origin | None = None, changes: Sequence[Change] = ()
) -> Scenario:
    """The one place where a scenario is validated. `changes` are first laid over `data`, in place."""
    origin = origin or Origin()
    bounds = origin.default_bounds
    for key, value in changes:
        if key.startswith("hpa.") and "hpa" not in data:
            data["hpa"], bounds = dict(DEFAULT_HPA), frozenset(DEFAULT_HPA)
        bounds = frozenset(name for name in bounds if not is_within(f"hpa.{name}", key))
        set_value(data, key, value)
    scenario = Scenario.parse(data, source)
    if faults := list(room_faults(scenario)):
        raise InputError("\n  ".join([f"{source} is not valid:", *faults]))
    for name, settings in scenario.policies.items():
        policy_settings(name, settings, source)
    return with_defaults(scenario, replace(origin, default_bounds=bounds))


def change_scenario(scenario: Scenario, settings: Mapping[str, Any], source: str = "The changed scenario") -> Scenario:
    """With `settings`, nested or dotted. The sections that they leave alone are taken over as they are."""
    changes = list(dotted_settings(settings))
    touched = {key.partition(".")[0] for key, _ in changes}
    data = {name: getattr(scenario, name) for name in scenario.model_fields_set}
    data |= scenario.model_dump(mode="json", include=touched, exclude_unset=True)
    return parse_scenario(data, source, scenario.origin, changes)


def inline_yaml(value: object, *, allow_unicode: bool = False) -> str:
    """On one line, as it would follow `KEY=`."""
    # Within a list, since YAML ends a lone scalar with a marker.
    text = yaml.safe_dump(
        [value], default_flow_style=True, sort_keys=False, allow_unicode=allow_unicode, width=math.inf
    )
    return text.strip()[1:-1]


def setting_of(key: str) -> str:
    """The key of what setting `key` replaces."""
    if called := _OF_A_SERVICE.fullmatch(key):
        return f"services.{called[1]}.{setting_of(called[2])}"
    return "slo.percentile" if _is_percentile(key) else "hpa.metrics" if key == _CPU_TARGET else key


def _is_percentile(key: str) -> bool:
    return key.startswith("slo.") and key != "slo.window"


def is_within(key: str, other: str) -> bool:
    """Whether setting `other` replaces what `key` has set."""
    return f"{setting_of(key)}.".startswith(f"{setting_of(other)}.")


def set_value(data: dict[str, Any], key: str, value: object) -> None:
    if key.startswith("slo."):  # there is one percentile, and its name may hold a dot
        slo = data["slo"] if isinstance(data.get("slo"), dict) else DEFAULT_SLO
        kept = {name: one for name, one in slo.items() if (name == "window") == _is_percentile(key)}
        data["slo"] = kept | {key.removeprefix("slo."): value}
        return
    if (called := _OF_A_SERVICE.fullmatch(key)) and called[2].startswith("slo."):
        service = data["services"].get(called[1]) if isinstance(data.get("services"), dict) else None
        own = {"slo": get_value(service, "slo") or data.get("slo")}
        set_value(own, called[2], value)
        key, value = f"services.{called[1]}.slo", own["slo"]
    if setting_of(key) != key:
        key, value = setting_of(key), [cpu_metric(value)]
    parts = key_parts(key)
    node: Any = data
    for end, part in enumerate(parts[:-1], start=1):
        slot = _slot(node, part, key)
        if isinstance(node, dict) and node.get(slot) is None:
            node[slot] = _unstated(parts[:end], parts[end], key)
        node[slot] = copy(node[slot])  # a YAML alias may share it with another key
        node = node[slot]
    node[_slot(node, parts[-1], key)] = value


def _unstated(path: list[str], following: str, key: str) -> object:
    """What stands at `path` before `key`, which goes on from there, changes it."""
    own = path[2:] if path[0] == "services" else path
    if own == ["hpa", "metrics"]:
        return [cpu_metric(DEFAULT_CPU_TARGET)]
    if own == ["hpa"] != path:
        return dict(DEFAULT_HPA)
    if following.isdecimal() and own and own[0] in _WITH_LISTS:
        whole = ".".join(path)
        raise InputError(f"Cannot set {key}: nothing states a list {whole}. Set all of it, as in '{whole}=[...]'.")
    return {}


def get_value(data: object, key: str) -> Any:
    """The value at a dotted `key` of nested mappings, or None."""
    for part in key.split("."):
        data = data.get(part) if isinstance(data, dict) else None
    return data


def key_parts(key: str) -> list[str]:
    """A key split at its dots, but for those in the name of a service, a metric, a label or a `module:Class`."""
    if called := _OF_A_SERVICE.fullmatch(key):
        return ["services", called[1], *key_parts(called[2])]
    if label := _OF_A_LABEL.fullmatch(key):
        return [*label[1].split("."), label[2]]
    if key.startswith("signals."):
        return key.split(".", 1)
    if plugin := re.fullmatch(r"policies\.([\w.]+:\w+)(?:\.(.+))?", key):
        return ["policies", plugin[1], *(plugin[2].split(".") if plugin[2] else [])]
    return key.split(".")


def _slot(node: object, part: str, key: str) -> str | int:
    if isinstance(node, dict):
        return part
    if not isinstance(node, list):
        raise InputError(f"Cannot set {key}: what comes before '{part}' is a single value. Set that value itself.")
    if not part.isdecimal() or len(part) > 9 or int(part) >= len(node):
        raise InputError(f"Cannot set {key}: '{part}' must be a position in a list of {len(node)}, counted from 0.")
    return int(part)


def dotted_settings(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested `settings` as the keys and values of the `--set` flags that would do the same."""
    for key, value in settings.items():
        if isinstance(value, dict) and value:
            yield from dotted_settings(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
