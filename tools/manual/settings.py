"""docs/reference/settings.md, from the settings models.

A key's meaning is its field's docstring. If that ends in a sentence "By default ...", the sentence replaces the field's
own default, which is then only a placeholder.
"""

import ast
import inspect
import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any, Literal, get_args, get_origin

import yaml
from pydantic import BaseModel, TypeAdapter
from pydantic.fields import FieldInfo

from capsim.autoscalers.hpa.spec import Behavior, Metric
from capsim.autoscalers.keda.spec import Advanced, Fallback
from capsim.autoscalers.keda.triggers import Trigger
from capsim.autoscalers.nodes.spec import NodeBudget
from capsim.control.registry import POLICIES
from capsim.kube.labels import NodeRequirement, Taint
from capsim.kube.placement import DisruptionBudget, Scheduling
from capsim.kube.workload import Probe
from capsim.scenario.load import TraceOptions
from capsim.scenario.model import Scenario
from capsim.settings import Settings
from capsim.units import format_duration
from tools.manual.markdown import document, escaped, paragraph, spans, table

Model = type[BaseModel]
Row = tuple[str, str, str]

_UPSTREAM = {
    *(Behavior, DisruptionBudget, Metric, NodeRequirement, Probe, Scheduling, Taint),
    *(Advanced, Fallback, Trigger, NodeBudget),
}
"""Kubernetes, KEDA and Karpenter document these, so only their keys are named."""
_SEE = {
    "load": "[Traffic](traffic.md)",
    "workload": "[The simulator](../method/simulator.md)",
    **dict.fromkeys(("hpa", "keda", "knative", "custom_autoscaler"), "[Autoscalers](autoscalers.md)"),
    "policies": "[Policies](policies.md)",
    "scaler": "[The scaler](scaler.md)",
    "node_pools": "[Nodes](../method/nodes.md)",
    "scheduler": "[Scheduling](scheduling.md)",
    "arms": "[Scenarios](scenarios.md#arms)",
    "live": "[Run live](../how-to/live.md)",
}
_INTRODUCTION = (
    "These are the keys of a [scenario](scenarios.md) file, which are also those of `--set`. In a key, `N` is a "
    "position in a list, from 0. An empty default means that the key is unset. [Units](cli.md#units) says how to write "
    "durations and CPU."
)
_BOUNDS = {"ge": "At least", "gt": "Above", "le": "Up to", "lt": "Below"}
_LARGEST_BOUND = 1_000_000
_WIDEST_DEFAULT = 36
"""Characters. A longer one would widen its column for every row."""
_HEADER = ("Key", "Default", "Meaning")


def page() -> str:
    return document("Settings", "the docstrings of the settings' fields", [paragraph(_INTRODUCTION), *_sections()])


def _sections() -> Iterator[str]:
    # A section is listed under its own heading, even if another one that holds it comes first.
    listed = {model: name for name, field in Scenario.model_fields.items() if (model := _model_in(field))}
    for name, field in Scenario.model_fields.items():
        default, meaning = described(Scenario, name)
        yield f"## `{name}`"
        default = "Required." if default == "required" else default and f"Default: {default}."
        yield paragraph(meaning, default, f"See {_SEE[name]}." if name in _SEE else "")
        if model := _model_in(field):
            yield table(_HEADER, list(_rows(model, name, _entry(field), listed)))
        if name == "policies":
            yield from _policies()


def _policies() -> Iterator[str]:
    first_with: dict[tuple[type, str], str] = {}
    for name in POLICIES.names():
        if not (policy := POLICIES.find(name)).__module__.startswith("capsim."):
            continue
        model, shared = policy.settings_model, dict[str, list[str]]()
        for key in model.model_fields:
            shared.setdefault(first_with.setdefault((_owner(model, key), key), name), []).append(key)
        own = shared.pop(name, [])
        yield f"### `policies.{name}`"
        yield paragraph(*(f"Takes {spans(keys)}, as `{other}` does." for other, keys in shared.items()))
        yield table(_HEADER, [row for row in _rows(model, name, "", {}) if row[0].strip("`").split(".")[0] in own])


def _rows(model: Model, section: str, prefix: str, listed: dict[Model, str]) -> Iterator[Row]:
    """`listed` says where each model's keys are already, and gains those that are listed here."""
    # A trace's options come after `trace`, though they are inherited.
    for name, field in sorted(model.model_fields.items(), key=lambda pair: _owner(model, pair[0]) is TraceOptions):
        key, inner = prefix + (field.alias or name), _model_in(field)
        default, meaning = described(model, name)
        if len(default) > _WIDEST_DEFAULT:
            default, meaning = "see meaning", f"{meaning} Default: {default}."
        if inner in listed:
            yield f"`{key}`", default, f"{meaning} Keys as in `{listed[inner]}`."
        elif inner in _UPSTREAM:
            listed[inner] = f"{section}.{key}"
            keys = spans(one.alias or name for name, one in inner.model_fields.items())
            yield f"`{key}`", default, f"{meaning} Keys: {keys}."
        else:
            yield f"`{key}`", default, meaning
            if inner:
                listed[inner] = f"{section}.{key}"
                yield from _rows(inner, section, f"{key}.{_entry(field)}", listed)


def described(model: Model, name: str) -> tuple[str, str]:
    """A field's default, and its meaning with the values that it takes."""
    field = model.model_fields[name]
    meaning, _, default = escaped(_docstrings(_owner(model, name)).get(name, "")).partition("By default ")
    if not meaning:
        raise ValueError(f"{model.__module__}.{model.__name__}.{name} has no meaning. Give the field a docstring.")
    parts = list(_parts(field.rebuild_annotation()))
    choices = [choice for part in parts if get_origin(part) is Literal for choice in get_args(part)]
    is_told = all(f"`{choice}`" in meaning for choice in choices)
    values = _range(parts) if is_told else f"One of {spans(choices)}."
    return default.removesuffix(".") or _default(field), f"{meaning.strip()} {values}".strip()


def _owner(model: Model, name: str) -> type:
    return next(base for base in model.__mro__ if name in inspect.get_annotations(base))


@cache
def _docstrings(model: type) -> dict[str, str]:
    """pydantic can read them too, but would do so at every start of the command and of the pods."""
    (definition,) = ast.parse(inspect.getsource(model)).body
    assert isinstance(definition, ast.ClassDef)
    return {
        ast.unparse(field.target): ast.literal_eval(after.value)
        for field, after in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }


def _parts(annotation: Any) -> Iterator[Any]:
    """Each type and constraint in it, but not the constraints on a collection's entries."""
    yield annotation
    if isinstance(annotation, FieldInfo):
        yield from annotation.metadata
    for part in get_args(annotation):
        is_collection = get_origin(annotation) in (tuple, dict)
        yield from [part] if is_collection else _parts(part)


def _model_in(field: FieldInfo) -> Model | None:
    parts = _parts(field.annotation)
    return next((part for part in parts if isinstance(part, type) and issubclass(part, Settings)), None)


def _entry(field: FieldInfo) -> str:
    kind = get_origin(field.annotation)
    return "N." if kind is tuple else "NAME." if kind is dict else ""


def _range(parts: list[Any]) -> str:
    """Bounds that tell nothing are left out: that a number is positive, or small enough not to overflow."""
    if any(get_origin(part) in (tuple, dict) for part in parts):
        return next((f"Up to {part.max_length} entries." for part in parts if hasattr(part, "max_length")), "")
    is_duration = any(getattr(part, "func", None) is format_duration for part in parts)
    bounds = {name: getattr(part, name) for part in parts for name in _BOUNDS if hasattr(part, name)}
    shown = {
        name: format_duration(bound) if is_duration else f"{bound:,.10g}"
        for name, bound in bounds.items()
        if bound and (is_duration or (bound <= _LARGEST_BOUND and (name, bound) != ("ge", 1)))
    }
    if shown.keys() == {"ge", "le"}:
        return f"From {shown['ge']} to {shown['le']}."
    return " ".join(f"{_BOUNDS[name]} {bound}." for name, bound in shown.items())


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    is_section = isinstance(value, BaseModel)  # its keys' own defaults are in its table
    adapter: TypeAdapter[object] = TypeAdapter(field.rebuild_annotation())
    data = adapter.dump_python(value, mode="json", by_alias=True, exclude_none=True, exclude_unset=is_section)
    if data in (None, "", [], {}):
        return ""
    text = yaml.safe_dump([data], default_flow_style=True, sort_keys=False, width=1000).strip()[1:-1]
    return "`" + re.sub(r"'|\.0\b", "", text) + "`"
