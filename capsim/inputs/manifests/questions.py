"""What the manifests leave open and the result depends on, asked in one message."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any

from capsim.errors import InputError, OpenQuestion
from capsim.inputs.manifests.objects import KubeObject
from capsim.inputs.manifests.quotas import over_quota
from capsim.questions import ask
from capsim.scenario.changes import get_value, is_within, parse_scenario, set_value
from capsim.scenario.model import Origin, Scenario


class Questions:
    def __init__(self, overrides: Mapping[str, Any]) -> None:
        """`overrides` will be laid over the manifests, so they are the answers."""
        self.overrides = overrides
        self.open: list[OpenQuestion] = []

    def is_answered(self, key: str) -> bool:
        return any(is_within(key, other) for other in self.overrides)

    def final(self, data: dict[str, Any], key: str) -> Any:
        """What `key` will be once the overrides lie over `data`."""
        data = deepcopy(data)
        with suppress(InputError):
            for other, value in self.overrides.items():
                if is_within(key, other) or is_within(other, key):
                    set_value(data, other, deepcopy(value))
        return get_value(data, key)

    def is_in_any_arm(self, data: dict[str, Any], section: str) -> bool:
        """Whether the scenario will have it, or one of its arms, which are laid over these manifests too."""
        arms = self.final(data, "arms")
        sets = (get_value(arm, "set") for arm in (arms.values() if isinstance(arms, dict) else ()))
        return bool(self.final(data, section)) or any(get_value(one, section) for one in sets)

    def settle(self, data: dict[str, Any], holder: KubeObject | None, objects: Sequence[KubeObject]) -> None:
        """Raises if any is open, and then adds those that the simulator would ask next."""
        has_quota = any(item.kind == "ResourceQuota" for item in objects)
        if (self.open or has_quota) and (scenario := self._scenario(data)):
            if not self.is_answered(key := f"{scenario.autoscaler_section}.{scenario.autoscaler.ceiling_key}"):
                self.open += over_quota(scenario, holder, objects, key)
            if self.open and not scenario.custom_autoscaler:
                self.open += scenario.autoscaler_questions()
        ask("The manifests leave", self.open)

    def _scenario(self, data: dict[str, Any]) -> Scenario | None:
        with suppress(InputError):  # an answer may mend it, or else the caller says what is wrong
            changes = deepcopy(list(self.overrides.items()))
            return parse_scenario(deepcopy(data), "The scenario", Origin(has_manifest=True), changes)
        return None
