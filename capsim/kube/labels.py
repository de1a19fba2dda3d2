"""Labels, and the rules that match on them: selectors, node affinity, taints and tolerations."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from capsim.settings import Count, ManifestPart

Effect = Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]


def as_text(value: object) -> object:
    """An unquoted `version: 2` or `metrics: true` is no text to YAML."""
    return str(value).lower() if isinstance(value, bool | int | float) else "" if value is None else value


ScalarText = Annotated[str, BeforeValidator(as_text)]
ObjectName = Annotated[ScalarText, Field(min_length=1, max_length=253)]


class Partial(ManifestPart):
    """A part of an object of which capsim reads only some keys, so that another is no typing error."""

    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)


class LabelRequirement(Partial):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: tuple[ScalarText, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        return holds(self.operator, labels.get(self.key), self.values)


class LabelSelector(Partial):
    match_labels: dict[str, ScalarText] = Field(default_factory=dict)
    match_expressions: tuple[LabelRequirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        has_labels = self.match_labels.items() <= labels.items()
        return has_labels and all(requirement.matches(labels) for requirement in self.match_expressions)


class NodeRequirement(ManifestPart):
    key: ObjectName
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    values: tuple[ScalarText, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        return holds(self.operator, labels.get(self.key), self.values)

    @model_validator(mode="after")
    def _compares_with_a_number(self) -> Self:
        if self.operator in ("Gt", "Lt") and not (len(self.values) == 1 and _is_integer(self.values[0])):
            raise ValueError(f"{self.operator} takes one whole number in values")
        return self


class NodeSelectorTerm(ManifestPart):
    match_expressions: tuple[NodeRequirement, ...] = ()
    match_fields: tuple[NodeRequirement, ...] = ()

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        """An empty term matches no node."""
        results = [requirement.matches(labels) for requirement in self.match_expressions]
        results += [requirement.matches({"metadata.name": name}) for requirement in self.match_fields]
        return bool(results) and all(results)


class NodeSelector(ManifestPart):
    node_selector_terms: tuple[NodeSelectorTerm, ...]


class PreferredTerm(ManifestPart):
    weight: Annotated[Count, Field(ge=1, le=100)]
    preference: NodeSelectorTerm


class NodeAffinity(ManifestPart):
    required: NodeSelector | None = Field(None, alias="requiredDuringSchedulingIgnoredDuringExecution")
    preferred: tuple[PreferredTerm, ...] = Field((), alias="preferredDuringSchedulingIgnoredDuringExecution")


class Taint(ManifestPart):
    key: ObjectName
    value: ScalarText = ""
    effect: Effect
    time_added: str = ""


class Toleration(ManifestPart):
    key: ScalarText = ""
    operator: Literal["Equal", "Exists"] = "Equal"
    value: ScalarText = ""
    effect: Literal[Effect, ""] = ""
    toleration_seconds: Count | None = None

    def tolerates(self, taint: Taint) -> bool:
        applies = self.effect in ("", taint.effect) and self.key in ("", taint.key)
        return applies and (self.operator == "Exists" or self.value == taint.value)


def holds(operator: str, value: str | None, values: Sequence[str]) -> bool:
    if operator in ("In", "NotIn"):
        return (value in values) == (operator == "In")
    if operator in ("Exists", "DoesNotExist"):
        return (value is not None) == (operator == "Exists")
    if value is None or not _is_integer(value):
        return False
    return int(value) > int(values[0]) if operator == "Gt" else int(value) < int(values[0])


def _is_integer(text: str) -> bool:
    return len(text) < 20 and text.removeprefix("-").isdecimal()
