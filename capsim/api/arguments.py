"""From Python values to what the commands' flags would have been given, so that both mean the same."""

import os
import warnings
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from capsim.errors import CapsimWarning, InputError
from capsim.experiment import limits
from capsim.kube.node_pool import HIGHEST_PRICE
from capsim.scenario.changes import dotted_settings, inline_yaml
from capsim.settings import Count, Number, Settings
from capsim.units import format_duration

StrPath = str | os.PathLike[str]


class Numbers(Settings):
    seed: Annotated[Count, Field(ge=0, le=limits.HIGHEST_SEED)] = 1
    repeats: Annotated[Count, Field(ge=1, le=limits.MOST_REPEATS)] | None = None
    jobs: Annotated[Count, Field(ge=1, le=limits.MOST_JOBS)] | None = 1
    price: Annotated[Number, Field(gt=0, le=HIGHEST_PRICE)] | None = None


def numbers(**given: float | None) -> Numbers:
    return Numbers.parse(given, "The call")


def texts(argument: str, given: StrPath | Iterable[StrPath]) -> list[str]:
    """One name or path, or several."""
    several = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for one in several:
        if not isinstance(one, str | os.PathLike):
            raise InputError(f"{argument} is of type {type(one).__name__}. Give a name or a path.")
    return [str(one) for one in several]


def mode_list(modes: str | Iterable[str]) -> str:
    several = [modes] if isinstance(modes, str) or not isinstance(modes, Iterable) else list(modes)
    for mode in several:
        if isinstance(mode, type):
            raise InputError(f"mode takes the name of a class. Write '{mode.__module__}:{mode.__name__}'.")
    return ",".join(texts("mode", several))


def one_path(argument: str, given: StrPath) -> Path:
    return Path(*texts(argument, [given]))


def set_flags(settings: Mapping[str, Any] | None) -> list[str]:
    if not isinstance(settings, Mapping | None):
        raise InputError(f"set is a {type(settings).__name__}. Give a dict, such as {{'workload.startup': '60s'}}.")
    return [f"{key}={as_typed(value)}" for key, value in dotted_settings(settings or {})]


def as_typed(value: object) -> str:
    """What would follow `KEY=`."""
    plain = _plain(value)
    return plain if isinstance(plain, str) else inline_yaml(plain)


def warn_caller(sentences: Iterable[str]) -> None:
    """At the line that called the API."""
    for sentence in sentences:
        warnings.warn(sentence, CapsimWarning, stacklevel=3)


def _plain(value: object) -> object:
    match value:
        case timedelta():
            return format_duration(value.total_seconds())
        case date():
            return value.isoformat()
        case np.timedelta64():
            return format_duration(float(value / np.timedelta64(1, "s")))
        case np.ndarray(ndim=0):
            return _plain(value[()])
        case np.number() | np.bool_():
            return value.item()
        case str() | os.PathLike():
            return str(value)
        case None | int() | float():
            return value
        case Mapping():
            return {str(key): _plain(one) for key, one in value.items()}
        case Iterable():
            return [_plain(one) for one in value]
    raise InputError(f"A setting cannot be of type {type(value).__name__}. Give text, a number, a list or a dict.")
