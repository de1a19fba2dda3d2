"""The base of every settings model: immutable, strict about keys, and reporting all faults at once."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, ValidationError, model_validator
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from capsim.errors import InputError, suggest
from capsim.units import format_duration, parse_duration, parse_quantity

_MOST_FAULTS = 20


def _not_a_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {str(value).lower()}")
    return value


Duration = Annotated[float, BeforeValidator(parse_duration), PlainSerializer(format_duration)]
"""Seconds in code, text with a unit in files."""
PositiveDuration = Annotated[Duration, Field(gt=0)]
Quantity = Annotated[float, BeforeValidator(parse_quantity), Field(ge=0)]
Number = Annotated[float, BeforeValidator(_not_a_flag)]
Count = Annotated[int, BeforeValidator(_not_a_flag)]
Text = Annotated[str, Field(coerce_numbers_to_str=True)]
"""YAML reads a name such as 2024 as a number."""
Name = Annotated[Text, Field(min_length=1, max_length=200)]


@dataclass(frozen=True)
class _Hint:
    """What an unknown key may have meant. It is worked out only if it is shown."""

    key: str
    known: list[str]

    def __str__(self) -> str:
        return suggest(self.key[:100], self.known) if self.known else "This takes no settings, so remove it."


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, serialize_by_alias=True, defer_build=True
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        for field in cls.model_fields.values():
            if isinstance(field.default, str):  # so that `window: Duration = "5m"` is seconds too
                field.validate_default = True

    @model_validator(mode="before")
    @classmethod
    def _tag_unknown_keys(cls, data: Any) -> Any:
        # pydantic's "extra key" fault does not say which keys are known, so the value it reports carries the hint.
        if not isinstance(data, dict) or cls.model_config.get("extra") != "forbid":
            return data
        known = [field.alias or name for name, field in cls.model_fields.items()]
        unknown = [key for key in data if key not in known]
        return data | {key: _Hint(str(key), known) for key in unknown}

    @classmethod
    def parse(cls, data: object, source: str, path: tuple[str, ...] = ()) -> Self:
        """Validate a user's `data`. `source` and `path` say in the error where it came from."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            found = error.errors()
            # pydantic counts only the valid entries of a list, so it calls one with a faulty entry too short.
            parents = {fault["loc"][:end] for fault in found for end in range(len(fault["loc"]))}
            found = [fault for fault in found if fault["type"] != "too_short" or fault["loc"] not in parents]
            lines = [_describe(fault, path) for fault in found[:_MOST_FAULTS]]
            if (rest := len(found) - _MOST_FAULTS) > 0:
                lines.append(f"and {rest:,} more")
            faults = "\n".join(f"  {line}" for line in lines)
            raise InputError(f"{source} is not valid:\n{faults}") from None

    def as_data(self) -> dict[str, Any]:
        """Plain data, as in a file, that `parse` reads back to an equal object."""
        return self.model_dump(mode="json")

    def as_compared(self) -> dict[str, Any]:
        """What tells one arm from another. By default that is everything."""
        return self.as_data()

    def changed(self, **changes: Any) -> Self:
        """A copy with fields replaced by values that are already parsed."""
        return self.model_copy(update=changes)


class ManifestPart(Settings):
    """A part of a Kubernetes object: its keys are camelCase, and null means absent."""

    model_config = ConfigDict(alias_generator=to_camel)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data


def _describe(fault: ErrorDetails, path: tuple[str, ...]) -> str:
    where = ".".join(str(part)[:100] for part in (*path, *fault["loc"]))
    value = fault["input"]
    match fault["type"]:
        case "extra_forbidden":
            what = f"unknown key. {value}"
        case "missing":
            what = "this key is required; add it"
        case "value_error":
            what = fault["msg"].removeprefix("Value error, ")
        case "model_type" | "dict_type":
            what = "expected keys and values, such as {key: value}"
        case "tuple_type":
            what = "expected a list, such as [a, b] or [{key: value}]"
        case _:
            what = fault["msg"].replace("Input should", "should")
            if not isinstance(value, Mapping | list):
                what += f" (got {value!r:.60})"
    return f"{where}: {what}" if where else what
