"""The pages that `make docs` generates from the code."""

import re
from typing import Annotated, Literal

import pytest
from pydantic import Field

from capsim.cli.app import command_tree
from capsim.scenario.defaults import DERIVED
from capsim.settings import Count, Duration, Settings
from tools.manual import commands, settings
from tools.manual.pages import GENERATED


class Example(Settings):
    wait: Annotated[Duration, Field(ge=1, le=3600)] = 120
    """How long."""
    order: Literal["up", "down"] = "up"
    """Which way."""
    size: Annotated[Count, Field(ge=1, le=2**31)] | None = None
    """How many. By default enough."""
    unexplained: int = 0


@pytest.mark.parametrize("path", GENERATED, ids=lambda path: path.name)
def test_a_generated_page_is_up_to_date(path):
    is_current = path.read_text(encoding="utf-8") == GENERATED[path]()
    assert is_current, f"{path.name} is stale. Run `make docs`, and commit it."


def test_a_key_is_described_by_its_docstring_default_and_range():
    assert [settings.described(Example, name) for name in ("wait", "order", "size")] == [
        ("`2m`", "How long. From 1s to 1h."),
        ("`up`", "Which way. One of `up`, `down`."),
        ("enough", "How many."),
    ]


def test_a_key_with_no_meaning_stops_the_page():
    with pytest.raises(ValueError, match=r"Example\.unexplained has no meaning"):
        settings.described(Example, "unexplained")


@pytest.mark.parametrize("key", DERIVED)
def test_a_default_that_follows_other_settings_is_not_given_as_a_constant(key):
    section, name = key.split(".")
    default, _ = settings.described(settings.Scenario.model_fields[section].annotation, name)
    assert not re.fullmatch(r"(`[^`]*`)?", default), 'End its docstring with "By default ...".'


def test_every_flag_is_named_under_its_command():
    sections = dict(re.findall(r"^### capsim (.*)\n((?:(?!#).*\n)*)", commands.page(), re.MULTILINE))
    waiting = list(command_tree().commands.items())
    for path, command in waiting:
        waiting += [(f"{path} {name}", below) for name, below in getattr(command, "commands", {}).items()]
        for flag in (one.opts[0] for one in command.params if one.opts[0].startswith("-") and not one.hidden):
            assert re.search(rf"`{flag}[`, ]", sections[path]), (path, flag)
