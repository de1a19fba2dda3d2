"""YAML that capsim and Kubernetes read alike, under comments that users' text cannot leave."""

import re
import textwrap
from collections.abc import Iterable
from typing import Any

import yaml

from capsim.text import one_line

_WORD = re.compile(r"[A-Za-z][\w./-]*|\d+(ms|[smhd]|[KMG]i)", re.ASCII)
_GLUE = "\N{NO-BREAK SPACE}"
_NOT_TEXT = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        """PyYAML leaves `n` and `1e3` bare, which kubectl reads as false and 1000."""
        is_plain = _WORD.fullmatch(text) and text.lower() not in _NOT_TEXT
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=None if is_plain else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def commented_yaml(remarks: Iterable[str], data: dict[str, Any]) -> str:
    glued = (one_line(remark).replace(" %", _GLUE + "%") for remark in remarks)
    lines = [
        line.replace(_GLUE, " ") for remark in glued for line in textwrap.wrap(remark, 116, break_on_hyphens=False)
    ]
    return "".join(f"# {line}\n" for line in lines) + yaml.dump(data, Dumper=_Dumper, sort_keys=False, width=120)
