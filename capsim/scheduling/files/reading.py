"""From a path to a cluster or a workload."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from capsim.errors import InputError
from capsim.inputs.manifests import objects
from capsim.inputs.manifests.objects import KubeObject
from capsim.inputs.traces.files import TraceFile
from capsim.inputs.yaml_files import parse_documents, read_file, tidied
from capsim.scheduling.config import Config
from capsim.scheduling.files import manifests, openb
from capsim.scheduling.nodes import Node
from capsim.scheduling.workloads import Timed, parse_workload

_SAVED_EVENT = re.compile(r'\s*\{(?=.*"at"\s*:)(?=.*"event"\s*:)')


class Workload(NamedTuple):
    events: list[Timed]
    start: datetime | None = None
    """The calendar time of the first event, if the file has one."""


def read_cluster(path: str | Path, *, note: Callable[[str], None] = lambda _: None) -> Config:
    """A config, Node manifests or a CSV of nodes. Only a config has a tick, so the others are event-driven."""
    text, source = _text(path), source_name(path)
    if _is_table(text, path):
        config = Config(openb.read_nodes(text, source, note), event_driven=True)
    elif (documents := parse_documents(text, source)) and all(_is_config(document) for document in documents):
        if len(documents) > 1:
            raise InputError(f"{source} holds {len(documents)} documents. Join them, or give each `kind: Node`.")
        config = Config.parse(documents[0], source)
    else:
        found = _objects(documents, path)
        manifests.note_other_kinds(found, ("Node",), source, note)
        nodes = [Node.from_manifest(one.data, one.origin) for one in found if one.kind == "Node"]
        config = Config(nodes, event_driven=True)
    if not config.nodes:
        raise InputError(f"{source} lists no nodes. Give a config with `cluster`, Node manifests or a CSV of nodes.")
    return config


def read_workload(
    path: str | Path,
    *,
    priorities: Mapping[str, int] | None = None,
    run_time: float | None = None,
    unpin: bool = False,
    note: Callable[[str], None] = lambda _: None,
) -> Workload:
    """Pod manifests, a CSV trace or a saved workload. `note` is told what was assumed or left out.

    `priorities` are by a trace's `qos` or a manifest's `priorityClassName`. `run_time` is for pods without a simSpec.
    `unpin` drops the manifests' `nodeName`.
    """
    text, source = _text(path), source_name(path)
    if _SAVED_EVENT.match(text):
        if priorities:
            raise InputError(f"{source} is a saved workload, whose pods have their priorities. Drop --priority.")
        if unpin:
            raise InputError(f"{source} is a saved workload, which is replayed as it is. Drop --unpin.")
        return Workload(parse_workload(text, source))
    if _is_table(text, path):
        return Workload(openb.read_pods(text, source, priorities or {}, note))
    found = _objects(parse_documents(text, source), path)
    return Workload(*manifests.read_pods(found, source, priorities or {}, run_time, note, unpin=unpin))


def source_name(path: str | Path) -> str:
    return objects.STANDARD_INPUT if str(path) == "-" else str(path)


def _text(path: str | Path) -> str:
    """Empty for a folder, which can only hold manifests."""
    if str(path) == "-":
        return objects.read_standard_input("A file named -")
    if Path(path).is_dir():
        return ""
    if Path(path).is_fifo():
        return read_file(Path(path))
    try:
        return tidied(TraceFile(Path(path)).whole_text())
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _objects(documents: list[Any], path: str | Path) -> list[KubeObject]:
    if not documents and str(path) != "-" and Path(path).is_dir():
        return objects.read_objects([str(path)])
    return objects.at_least_one(list(objects.unpack(documents, source_name(path))), str(path))


def _is_table(text: str, path: str | Path) -> bool:
    return bool({".csv", ".tsv"} & set(Path(str(path).lower()).suffixes)) or openb.has_header(text)


def _is_config(document: object) -> bool:
    return isinstance(document, dict) and ("cluster" in document or "kind" not in document)
