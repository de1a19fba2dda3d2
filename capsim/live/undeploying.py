"""Takes capsim off a cluster."""

from collections.abc import Iterator
from contextlib import suppress

from pydantic import ValidationError

from capsim.clients.kubernetes import Ref
from capsim.live.maint.scheduler import remove_bindings
from capsim.live.manifests import is_capsims
from capsim.live.removal import made, release_hpa, remove
from capsim.live.target import Target
from capsim.services.cpu_target import own_target_back
from capsim.services.scaler import ScalerConfig


def undeploy(target: Target) -> Iterator[str]:
    """A line for each thing done. The HPAs come first, so that a failure later leaves no floor raised."""
    for ref in _scaled_hpas(target):
        if (hpa := target.kube.get(ref)) and not is_capsims(hpa):
            release_hpa(target, ref)
            yield f"Restored the HPA {ref.name}."
    for hpa in target.kube.items(target.hpa._replace(name=None)):  # also where the scaler was Git's, or is gone
        if own_target_back(hpa):
            target.kube.update(target.hpa._replace(name=(name := hpa["metadata"]["name"])), own_target_back)
            yield f"Gave the HPA {name} its own CPU target back."
    removed = [f"Removed {ref.kind} {ref.name}." for ref in (*remove(target), *remove_bindings(target))]
    yield from removed or [f"Nothing in the namespace {target.namespace} is capsim's."]


def _scaled_hpas(target: Target) -> Iterator[Ref]:
    for config_map in made(target, "v1", "ConfigMap"):
        with suppress(ValidationError):  # it is some other part's
            config = ScalerConfig.model_validate_json(config_map.get("data", {}).get("config.json", ""))
            yield target.hpa._replace(name=config.hpa.name)
