"""What the scaler keeps on the HPA as annotations, so that a restart loses nothing and only the API can change it."""

from contextlib import suppress
from copy import deepcopy
from typing import Literal, get_args

from pydantic import BaseModel, PositiveInt, ValidationError

from capsim.clients.kubernetes import UNNAMED, Manifest, annotation, managers
from capsim.errors import CapsimError

ScalerMode = Literal["reactive", "predictive", "observe"]
MODE = "capsim/mode"
BASE = "capsim/base-replicas"
"""The floor as the user set it."""
WRITTEN = "capsim/floor"
"""The floor as capsim last set it. Any other is somebody else's."""
YIELDED = "capsim/yielded-to"
"""The other writer that the scaler has left the HPA to."""
OFF = "capsim/switched-off"
"""Set with the mode observe, and overrules MODE. No Git repository has it, so no sync undoes it."""
ALL = (MODE, BASE, WRITTEN, YIELDED, OFF)
SCALER = "capsim-scaler"
"""The scaler's name as a field manager."""
MANAGERS = ("capsim", SCALER)

OWN_TARGETS_ANNOTATION = "capsim/own-cpu-targets"
_WHOLE_POD = "*"


def mark(hpa: Manifest, name: str) -> str:
    return annotation(hpa, name) or ""


def mode_of(hpa: Manifest) -> ScalerMode:
    """A missing or mistyped mode must change nothing."""
    modes: tuple[ScalerMode, ...] = get_args(ScalerMode)
    return next((mode for mode in modes if mode == mark(hpa, MODE) and not mark(hpa, OFF)), "observe")


def floor_of(hpa: Manifest) -> int:
    return int(hpa["spec"].get("minReplicas", 1))


def base_of(hpa: Manifest) -> int:
    """Until capsim has written a floor, the one that stands is the user's own, and no base on record is below it."""
    return _recorded_base(hpa) if mark(hpa, WRITTEN) else max(_recorded_base(hpa), floor_of(hpa))


def _recorded_base(hpa: Manifest) -> int:
    if not (base := mark(hpa, BASE)):
        return floor_of(hpa)
    if not (base.isascii() and base.isdecimal() and len(base) < 10):
        raise CapsimError(f"The HPA's annotation {BASE} is '{base:.40}'. Set it to the lowest floor allowed.")
    return int(base)


def owner_of(hpa: Manifest) -> str | None:
    """An object, such as KEDA's ScaledObject, whose controller would undo any change."""
    owners = (owner for owner in hpa["metadata"].get("ownerReferences", []) if owner.get("controller"))
    return next((f"{owner['kind']} {owner['name']}" for owner in owners), None)


def other_writer(hpa: Manifest, remembered_floor: int | None = None) -> str | None:
    """Who else has claimed the floor. `remembered_floor` serves if a writer removed the marks."""
    if known := owner_of(hpa) or mark(hpa, YIELDED):
        return known
    return _manager_of_floor(hpa) if _floor_was_moved(hpa, remembered_floor) else None


def changes_for(hpa: Manifest, floor: int) -> Manifest:
    """The merge patch that sets the floor, or nothing if it is set. The base is recorded in the same write."""
    spec = {} if floor == floor_of(hpa) else {"minReplicas": floor}
    if not spec and mark(hpa, WRITTEN) in ("", str(floor)):
        return {}
    return _patch({BASE: str(base_of(hpa)), WRITTEN: str(floor)}, spec)


def handed_back(hpa: Manifest) -> Manifest:
    """The merge patch that undoes what capsim changed, and leaves what another writer has."""
    is_ours = mark(hpa, WRITTEN) and not mark(hpa, YIELDED) and not _floor_was_moved(hpa, None)
    floor = min(base_of(hpa), hpa["spec"]["maxReplicas"]) if is_ours else floor_of(hpa)
    patch = own_target_back(hpa)
    if floor != floor_of(hpa):
        patch = patch or _patch({}, {})
        patch["spec"]["minReplicas"], patch["metadata"]["annotations"][WRITTEN] = floor, str(floor)
    return patch


def own_spec(hpa: Manifest) -> Manifest:
    """The spec as it would be without the scaler."""
    return dict(hpa["spec"] | handed_back(hpa).get("spec", {}))


def yielding(hpa: Manifest, writer: str) -> Manifest:
    """The scaler's last write, which says why it stopped."""
    return _patch({YIELDED: writer, WRITTEN: str(floor_of(hpa))}, {})


def switching(hpa: Manifest, mode: ScalerMode) -> Manifest:
    """The merge patch for a new mode. It does the scaler's part too, in case the scaler is down."""
    keeps_floor = mode == "predictive" and not other_writer(hpa)
    patch = (own_target_back(hpa) if keeps_floor else handed_back(hpa)) or _patch({}, {})
    annotations, spec = patch["metadata"]["annotations"], patch["spec"]
    # While the scaler observes, the floor is the user's own, and an edit of it is newer than any base on record.
    base = floor_of(hpa) if mode_of(hpa) == "observe" and _floor_was_moved(hpa, None) else None
    if mode != "observe" and _base_is_in_git(hpa) and (base or base_of(hpa)) > _recorded_base(hpa):
        raise CapsimError(
            f"The HPA's minReplicas is {floor_of(hpa)}, and its annotation {BASE}, which something else manages, is "
            f"{mark(hpa, BASE)}. The scaler would go down to that. Make the two the same, and switch again."
        )
    if mode == "reactive":
        spec["minReplicas"] = min(base or base_of(hpa), hpa["spec"]["maxReplicas"])
    floor = spec.get("minReplicas", floor_of(hpa))
    if mode != "observe":
        annotations |= {BASE: str(base or base_of(hpa)), WRITTEN: str(floor)}
    elif mark(hpa, BASE) == str(floor) and _base_is_in_git(hpa):
        annotations[WRITTEN] = str(floor)  # removing a base that is in Git would be drift
    else:  # the floor is the user's own again
        annotations |= dict.fromkeys((BASE, WRITTEN))
    annotations |= {MODE: mode, YIELDED: None, OFF: "true" if mode == "observe" else None}
    return patch


def _base_is_in_git(hpa: Manifest) -> bool:
    return bool(mark(hpa, BASE) and set(managers(hpa, "metadata", "annotations", BASE)) - set(MANAGERS))


def _patch(annotations: Manifest, spec: Manifest) -> Manifest:
    return {"metadata": {"annotations": annotations}, "spec": spec}


def _floor_was_moved(hpa: Manifest, remembered: int | None) -> bool:
    written = int(text) if (text := mark(hpa, WRITTEN)).isascii() and text.isdecimal() else remembered
    # The API takes a maximum below the floor only with a floor that is lowered along with it.
    return written is not None and floor_of(hpa) != min(written, hpa["spec"]["maxReplicas"])


def _manager_of_floor(hpa: Manifest) -> str:
    return next((name for name in managers(hpa, "spec", "minReplicas") if name not in MANAGERS), UNNAMED)


class _Replacement(BaseModel):
    own: dict[str, PositiveInt]
    """By the container that each CPU metric measures."""
    written: int
    """A target that is not this one has been edited since, and is the user's own."""


def cpu_target_of(hpa: Manifest) -> int | None:
    return next((target["averageUtilization"] for target in _targets(hpa["spec"].get("metrics", [])).values()), None)


def own_target_back(hpa: Manifest) -> Manifest:
    """The merge patch that gives back a CPU target which a scaler of capsim 0.1 replaced, or nothing."""
    if not (saved := annotation(hpa, OWN_TARGETS_ANNOTATION)):
        return {}
    metrics = deepcopy(hpa["spec"].get("metrics", []))
    with suppress(ValidationError):
        last = _Replacement.model_validate_json(saved)
        for name, target in _targets(metrics).items():
            if target["averageUtilization"] == last.written:
                target["averageUtilization"] = last.own.get(name, last.written)
    spec = {} if metrics == hpa["spec"].get("metrics", []) else {"metrics": metrics}
    return {"metadata": {"annotations": {OWN_TARGETS_ANNOTATION: None}}, "spec": spec}


def _targets(metrics: list[Manifest]) -> dict[str, Manifest]:
    sources = (metric.get("resource") or metric.get("containerResource") or {} for metric in metrics)
    return {
        source.get("container", _WHOLE_POD): source["target"]
        for source in sources
        if source.get("name") == "cpu" and "averageUtilization" in source["target"]
    }
