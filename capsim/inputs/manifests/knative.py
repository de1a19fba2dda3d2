"""A Knative Service's annotations, as a scenario's `knative`."""

from typing import Any

from pydantic.alias_generators import to_snake

from capsim.autoscalers.contract import MAX_REPLICAS
from capsim.autoscalers.knative.spec import KPA, KnativeSpec
from capsim.errors import InputError
from capsim.inputs.manifests.objects import KubeObject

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


def proxy_limits(service: KubeObject) -> dict[str, Any]:
    """The `workload` keys for what each pod's queue-proxy lets in, under a `containerConcurrency`."""
    limit = service.get("spec.template.spec.containerConcurrency")
    return {"concurrency": limit, "queue_limit": _QUEUED_FOR_EACH * limit} if limit and type(limit) is int else {}
