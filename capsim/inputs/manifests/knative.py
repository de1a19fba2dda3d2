"""A Knative Service's annotations, as a scenario's `knative`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic.alias_generators import to_snake

from capsim.autoscalers.contract import MAX_REPLICAS
from capsim.autoscalers.knative.spec import KPA, KnativeSpec
from capsim.errors import InputError
from capsim.inputs.manifests.objects import KubeObject
from capsim.scenario.changes import dotted_settings, get_value, set_value
from capsim.scenario.model import Change

LIMIT = "knative.container-concurrency"
_PREFIX = "autoscaling.knative.dev/"
_PLACE = "spec.template.metadata.annotations"
_QUEUED_FOR_EACH = 10


def read_knative(service: KubeObject, notes: list[str]) -> KnativeSpec:
    if stray := [key for key in service.mapping("metadata.annotations") if key.startswith(_PREFIX)]:
        raise InputError(f"{service.origin} has {stray[0]:.100} where Knative refuses it. Move it under {_PLACE}.")
    data = {
        to_snake(key.removeprefix(_PREFIX)).replace("_", "-"): value  # `minScale` is the older spelling
        for key, value in service.mapping(_PLACE).items()
        if key.startswith(_PREFIX)
    }
    if (kind := data.get("class", KPA)) != KPA:
        raise InputError(
            f"{service.origin} has the class {kind!s:.80}, and capsim simulates {KPA}. State an hpa in its place, as "
            "in --set hpa.maxReplicas=20."
        )
    if limit := service.get("spec.template.spec.containerConcurrency"):
        data["container-concurrency"] = limit
    spec = KnativeSpec.parse(data, f"The autoscaling of {service.origin}")
    most = "any number of" if spec.max_replicas == MAX_REPLICAS else spec.max_replicas
    notes.append(
        f"From {service.label}: {spec.min_replicas} to {most} replicas on {spec.description}. The rest is assumed to "
        "be Knative's defaults; --set knative.KEY gives what your config-autoscaler changes."
    )
    return spec


def proxy_limits(limit: object) -> dict[str, int]:
    """The `workload` keys for what each pod's queue-proxy lets in, under a `containerConcurrency`."""
    most = int(str(limit)) if re.fullmatch(r"[0-9]{1,9}", str(limit)) else 0
    return {"concurrency": most, "queue_limit": _QUEUED_FOR_EACH * most} if most else {}


def note_on_limits(source: str, limits: Mapping[str, int]) -> list[str]:
    return [f"{source} sets {' and '.join(f'workload.{k}={v}' for k, v in limits.items())}."] if limits else []


def limit_pods(data: dict[str, Any], changes: Sequence[Change], replaced: object = None) -> list[str]:
    """Gives the pods of `data` the limit that `changes` will leave, and says so.

    As a manifest's does, it outlasts its section, so that a rival has the same pods. `replaced` is that of a section
    that is gone already.
    """
    stated = dict(dotted_settings(dict(changes)))
    keys = [*dict(dotted_settings({"services": data.get("services")})), *stated]
    called = dict.fromkeys(key.removesuffix(LIMIT) for key in keys if re.fullmatch(rf"services\.[^.]+\.{LIMIT}", key))
    return [note for prefix in ("", *called) for note in _limit(data, stated, prefix, None if prefix else replaced)]


def _limit(data: dict[str, Any], stated: Mapping[str, Any], prefix: str, replaced: object) -> list[str]:
    source, workload = prefix + LIMIT, f"{prefix}workload"
    before = get_value(data, source) if get_value(data, f"{prefix}knative") else replaced
    if (limit := stated.get(source, before)) != before:
        for key, value in proxy_limits(before).items():
            if get_value(data, f"{workload}.{key}") == value:
                del get_value(data, workload)[key]
    limits = {
        key: value
        for key, value in proxy_limits(limit).items()
        if f"{workload}.{key}" not in stated and not get_value(data, f"{workload}.{key}")
    }
    for key, value in limits.items():
        set_value(data, f"{workload}.{key}", value)
    return note_on_limits(source, limits)
