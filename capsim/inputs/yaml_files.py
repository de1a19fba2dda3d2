"""Reads a user's YAML or JSON into plain data, within limits.

PyYAML parses; the values are built here, because its loaders expand aliases without bound, keep the last of two equal
keys, and follow YAML 1.1, where `12:30` is 750, `no` is false and `1e3` is text.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from capsim.errors import InputError
from capsim.inputs.pipes import open_bytes, source_name

MAX_BYTES = 10_000_000
"""Of one file, and of its text once aliases are expanded."""
MAX_DEPTH = 100
MAX_VALUES = 500_000
"""Keys and values in one file, counting each alias as all that it stands for."""

_TOO_DEEP = f"values are nested past the limit of {MAX_DEPTH} levels. Flatten them."
_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS = {
    spelling: value
    for word, value in (("", None), ("~", None), ("null", None), ("true", True), ("false", False))
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")
_FLOAT = re.compile(r"[+-]?(?:[0-9]{1,64}(?:\.[0-9]{0,64})?|\.[0-9]{1,64})(?:[eE][+-]?[0-9]{1,3})?")
_STANDARD_TAG = "tag:yaml.org,2002:"
_TEXT_TAGS = {"!", *(_STANDARD_TAG + name for name in ("str", "binary", "timestamp"))}
_KNOWN_TAGS = {None, *_TEXT_TAGS, *(_STANDARD_TAG + name for name in ("int", "float", "bool", "null", "map", "seq"))}
_SURROGATE_PAIR = re.compile(r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}")
_COMMENT = re.compile(r"^[ \t]*/[/*]", re.MULTILINE)
_HELM_ACTION = re.compile(r"\{\{[^{}\n]{0,200}(?:\.Values|\.Release|\.Chart|include )")


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_file(path), str(path))


def parse_yaml(text: str, source: str) -> Any:
    """The one document in `text`, or None if it is empty."""
    documents = parse_documents(text, source)
    if len(documents) > 1:
        raise InputError(
            f"{source} holds {len(documents)} YAML documents, where one is expected. "
            "Remove the `---` between them; Kubernetes objects go after --manifest."
        )
    return documents[0] if documents else None


def parse_documents(text: str, source: str) -> list[Any]:
    """Each document in `text` that is not empty. Aliases share one object, so copy before changing a value."""
    if _looks_like_json(text):  # JSON escapes an emoji as two halves, which YAML refuses
        text = _SURROGATE_PAIR.sub(lambda pair: json.loads(f'"{pair[0]}"'), text)
    try:
        return _Builder(yaml.parse(text, _PARSER)).documents()
    except _Refusal as refusal:
        line, message = refusal.args
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        message = f"this is not valid YAML: {error.problem}. Check the indentation, brackets and quotes up to here."
        if "nesting depth" in str(error.problem):  # libyaml reads ahead, and may reach its own limit first
            message = _TOO_DEEP
    except (yaml.reader.ReaderError, UnicodeEncodeError):
        raise InputError(f"{source} holds control characters or binary data. Save it as plain UTF-8 text.") from None
    raise InputError(f"{source}, line {line + 1}: {_likely_cause(text, line) or message}")


def read_file(path: str | Path) -> str:
    """A file, a pipe or `-`, in UTF-8, UTF-16 or UTF-32, with any line ends."""
    try:
        with open_bytes(path) as stream:
            raw, source = stream.read(MAX_BYTES + 1), source_name(path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None
    if len(raw) > MAX_BYTES:
        raise InputError(f"{source} is over the limit of {MAX_BYTES // 10**6} MB for YAML. Keep only what is needed.")
    try:
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(f"{source}, line {line}: this is not UTF-8 or UTF-16 text. Save the file as UTF-8.") from None
    return tidied(text)


def tidied(text: str) -> str:
    """Files joined with `cat` keep their byte-order marks, and text pasted from a web page its no-break spaces."""
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "").replace("\u00a0", " ")


def _looks_like_json(text: str) -> bool:
    return text.lstrip().startswith(("{", "["))


def _likely_cause(text: str, line: int) -> str | None:
    content = "".join(text.split("\n", line + 1)[line : line + 1])
    if re.match(r" *\t", content) and not _looks_like_json(text):
        return "it is indented with a tab, which YAML forbids. Indent with spaces."
    if content.startswith("```"):
        return "this is a Markdown fence. Remove it, and the one at the end."
    if _looks_like_json(text) and _COMMENT.search(text):
        return "JSON has no comments, and this file holds one that starts with // or /*. Remove it."
    if _HELM_ACTION.search(text):
        return "this is a Helm template, not yet YAML. Render it first: helm template CHART | capsim ... --manifest -"
    return None


class _Refusal(Exception):
    """Its arguments are a line, counted from 0, and what is wrong there."""


class _Node(NamedTuple):
    value: Any
    size: int = 1
    height: int = 0
    characters: int = 0


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, _Node] = {}
        self._values = self._characters = self._deepest = 0

    def documents(self) -> list[Any]:
        starts = (event for event in self._events if isinstance(event, yaml.DocumentStartEvent))
        documents = [self._node(next(self._events), depth=0).value for _ in starts]
        return [document for document in documents if document is not None]

    def _node(self, event: Any, depth: int) -> _Node:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _refusal(
                    event, f"*{event.anchor:.60} refers to no finished anchor. Define it above, or quote it."
                )
            node = self._anchors[str(event.anchor)]
            self._admit(event, node.size, node.characters, depth + node.height)
            return node
        if event.tag not in _KNOWN_TAGS:
            raise _refusal(event, f"the tag {event.tag:.60} is not supported. Write a plain value.")
        if isinstance(event, yaml.ScalarEvent):
            self._admit(event, 1, len(event.value), depth)
            node = _Node(_scalar(event), characters=len(event.value))
        else:
            values_before, characters_before = self._values, self._characters
            self._admit(event, 1, 0, depth)
            deepest_before, self._deepest = self._deepest, depth
            children = self._children(depth + 1)
            is_list = isinstance(event, yaml.SequenceStartEvent)
            value = [child for _, child in children] if is_list else _mapping(children)
            height, self._deepest = self._deepest - depth, max(self._deepest, deepest_before)
            node = _Node(value, self._values - values_before, height, self._characters - characters_before)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _children(self, depth: int) -> Iterator[tuple[Any, Any]]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event, self._node(event, depth).value

    def _admit(self, event: Any, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise _refusal(event, _TOO_DEEP)
        if self._values > MAX_VALUES or self._characters > MAX_BYTES:
            limit = f"{MAX_VALUES:,} values" if self._values > MAX_VALUES else f"{MAX_BYTES // 10**6} MB of text"
            raise _refusal(event, f"with aliases expanded, this passes the limit of {limit}. Keep only what is needed.")


def _mapping(children: Iterator[tuple[Any, Any]]) -> dict[str, Any]:
    own: dict[str, Any] = {}
    inherited: dict[str, Any] = {}
    for (event, parsed_key), (_, value) in zip(children, children, strict=True):  # keys and values alternate
        if isinstance(parsed_key, dict | list):
            raise _refusal(event, "a key must be text. Fill in any {{ placeholder }}, or quote it.")
        key = event.value if isinstance(event, yaml.ScalarEvent) else str(parsed_key)
        if key == "<<" and not getattr(event, "style", None):
            for base in value if isinstance(value, list) else [value]:
                if not isinstance(base, dict):
                    raise _refusal(event, "<< merges only keys and values. Give it an alias of a mapping.")
                inherited |= {name: item for name, item in base.items() if name not in inherited}
        elif own.setdefault(key, value) != value:  # charts often repeat a label, which is harmless
            fix = "Put `---` between objects." if key in ("apiVersion", "kind", "metadata") else "Keep one."
            raise _refusal(event, f"the key '{key:.60}' appears twice, with different values. {fix}")
    return inherited | own


def _scalar(event: yaml.ScalarEvent) -> object:
    text: str = event.value
    if event.tag in _TEXT_TAGS or (event.style and event.tag is None):
        return text
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else text


def _refusal(event: Any, message: str) -> _Refusal:
    return _Refusal(event.start_mark.line, message)
