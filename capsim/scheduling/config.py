"""A simulation's config, as pfnet's k8s-cluster-simulator reads it from a file."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field

from capsim.control.maintenance import parse_time
from capsim.errors import InputError
from capsim.inputs.yaml_files import read_yaml
from capsim.kube.labels import ScalarText
from capsim.scheduling.budgets import Budget
from capsim.scheduling.nodes import Node, NodeEntry
from capsim.settings import Count, ManifestPart

_LEVELS = {"trace": logging.DEBUG, "debug": logging.DEBUG, "info": logging.INFO, "warn": logging.WARNING}
_LEVELS |= {"warning": logging.WARNING, "error": logging.ERROR, "fatal": logging.CRITICAL, "panic": logging.CRITICAL}


def parse_clock(text: str) -> datetime:
    """An RFC 3339 time, with its offset kept."""
    parse_time(text)
    return datetime.fromisoformat(text.upper())


def _level(name: object) -> int:
    if (level := _LEVELS.get(str(name).lower() or "info")) is None:
        raise ValueError(f"{name!r:.40} is not a level; choose from {', '.join(_LEVELS)}")
    return level


def _empty_or_a_time(text: str) -> str:
    return text and parse_clock(text).isoformat()


class MetricsLogger(ManifestPart):
    dest: Annotated[str, Field(min_length=1)]
    formatter: Literal["JSON", "table", "humanReadable"]


class _ConfigFile(ManifestPart):
    log_level: Annotated[int, BeforeValidator(_level)] = logging.INFO
    tick: Annotated[Count, Field(ge=1, le=10**9)] = 10
    start_clock: Annotated[ScalarText, AfterValidator(_empty_or_a_time)] = ""
    metrics_tick: Annotated[Count, Field(ge=0, le=10**9)] = 0
    metrics_logger: tuple[MetricsLogger, ...] = ()
    cluster: tuple[NodeEntry, ...] = ()


@dataclass(frozen=True)
class Config:
    nodes: Sequence[Node] = ()
    tick: int = 10
    """Seconds between steps."""
    start_clock: datetime | None = None
    """By default, now."""
    metrics_tick: int = 0
    """Seconds between written snapshots. 0 means `tick`."""
    metrics_loggers: Sequence[MetricsLogger] = ()
    log_level: int = logging.INFO
    event_driven: bool = field(default=False, kw_only=True)
    """Whether to step at the very moment of each event as well, and not only on ticks."""
    budgets: Sequence[Budget] = field(default=(), kw_only=True)
    """The PodDisruptionBudgets that are there from the start."""

    def __post_init__(self) -> None:
        if self.tick < 1:
            raise InputError(f"The tick is {self.tick}. Give a whole number of seconds, at least 1.")
        if self.start_clock and self.start_clock.tzinfo is None:
            raise InputError("The start clock has no time zone. Give it one, such as tzinfo=UTC.")
        for name, count in Counter(node.name for node in self.nodes).items():
            if count > 1:
                raise InputError(f"{count} nodes are named '{name}'. Give each a name of its own.")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls.parse(read_yaml(Path(path)), str(path))

    @classmethod
    def parse(cls, data: object, source: str = "The config") -> Self:
        file = _ConfigFile.parse(data, source)
        start = parse_clock(file.start_clock) if file.start_clock else None
        nodes = [entry.node() for entry in file.cluster]
        return cls(nodes, file.tick, start, file.metrics_tick, file.metrics_logger, file.log_level)

    def start(self) -> datetime:
        return self.start_clock or datetime.now(UTC).replace(microsecond=0)
