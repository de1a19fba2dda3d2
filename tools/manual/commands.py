"""docs/reference/commands.md, from the Typer tree."""

import re
from collections import Counter
from collections.abc import Iterator
from enum import Enum
from typing import Any, NamedTuple, get_args

from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

from capsim.cli.app import command_tree
from tools.manual.markdown import document, escaped, paragraph, spans, table

_INTRODUCTION = (
    "[The command line](cli.md) has what holds for all commands, and each command's `--help` has an example. A flag "
    "that several commands share is described once, under [Shared flags](#shared-flags)."
)
_VARIES = "by command"


class Flag(NamedTuple):
    """All of a flag or an argument but its default, which may differ between the commands that share it."""

    name: str
    usage: str
    meaning: str
    variables: tuple[str, ...]


class Use(NamedTuple):
    flag: Flag
    default: str
    panel: str


class Command(NamedTuple):
    path: str
    group: str
    help: str
    uses: list[Use]


def page() -> str:
    tree = command_tree()
    commands = [one for name, command in tree.commands.items() for one in _commands(command, name, _panel(command))]
    uses = [use for command in commands for use in command.uses]
    shared = _shared(uses)
    blocks = [paragraph(_INTRODUCTION), "Without a command:", "\n".join(map(_item, _uses(tree)))]
    for group in dict.fromkeys(command.group for command in commands):
        blocks.append(f"## {group or 'Commands'}")
        blocks += [block for command in commands if command.group == group for block in _section(command, shared)]
    blocks.append("## Shared flags")
    panels = {use.flag: use.panel for use in reversed(uses)}
    for panel in sorted(dict.fromkeys(panels[flag] for flag in shared), key=bool):
        rows = [(f"`{flag.usage}`", default, flag.meaning) for flag, default in shared.items() if panels[flag] == panel]
        blocks += [panel and f"### {panel}", table(("Flag", "Default", "Meaning"), rows)]
    variables = sorted({(f"`{name}`", f"`{use.flag.name}`") for use in uses for name in use.flag.variables})
    blocks += ["## Environment variables", table(("Variable", "Stands in for"), variables)]
    return document("Commands", "the commands' help texts", blocks)


def _commands(command: Any, path: str, group: str) -> Iterator[Command]:
    if command.hidden:
        return
    if isinstance(command, TyperGroup):
        for name, below in command.commands.items():
            yield from _commands(below, f"{path} {name}", group)
    else:
        parts = [part for part in (command.help or "").split("\n\n") if not part.startswith("Example")]
        yield Command(f"capsim {path}", group, escaped(" ".join(parts)), _uses(command))


def _shared(uses: list[Use]) -> dict[Flag, str]:
    """Each with its default. Only one flag of a name is shared, so the name identifies it."""
    counts = Counter(use.flag for use in uses if use.flag.name.startswith("-"))
    commonest = {flag.name: flag for flag, count in reversed(counts.most_common()) if count > 1}
    flags = (flag for flag in counts if commonest.get(flag.name) == flag)
    defaults = {flag: {use.default for use in uses if use.flag == flag} for flag in flags}
    return {flag: found.pop() if len(found) == 1 else _VARIES for flag, found in defaults.items()}


def _section(command: Command, shared: dict[Flag, str]) -> Iterator[str]:
    yield f"### {command.path}"
    yield paragraph(command.help)
    yield "\n".join(_item(use) for use in command.uses if use.flag not in shared)
    names = [
        f"`{flag.name}`" + (f" ({default})" if default and shared[flag] == _VARIES else "")
        for flag, default, _ in command.uses
        if flag in shared
    ]
    if names:
        yield paragraph(f"[Shared](#shared-flags): {', '.join(names)}.")


def _item(use: Use) -> str:
    default = "Required." if use.default == "required" else use.default and f"Default: {use.default}."
    return paragraph(f"- `{use.flag.usage}`:", use.flag.meaning, default, indent="  ")


def _uses(command: TyperCommand | TyperGroup) -> list[Use]:
    parameters = (one for one in command.params if isinstance(one, TyperOption | TyperArgument) and not one.hidden)
    return [Use(_flag(one), _default(one), _panel(one)) for one in parameters]


def _flag(parameter: TyperOption | TyperArgument) -> Flag:
    meaning, value = escaped(parameter.help or ""), parameter.metavar or ""
    if choices := _choices(parameter.type_descriptor.annotation):
        meaning += f" One of {spans(choices)}."
    named = [parameter.envvar] if isinstance(parameter.envvar, str) else parameter.envvar or []
    variables = (*named, *re.findall(r"CAPSIM_\w+", meaning))
    if isinstance(parameter, TyperArgument):
        return Flag(value, value, meaning, variables)
    is_repeated = parameter.multiple and "Repeat" not in meaning
    usage = f"{', '.join(parameter.opts + parameter.secondary_opts)} {value or 'NAME' * bool(choices)}".strip()
    return Flag(parameter.opts[0], usage, meaning + " Repeatable." * is_repeated, variables)


def _choices(annotation: object) -> list[str]:
    """The values of an Enum or a Literal, also inside a union or a list."""
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return [member.value for member in annotation]
    return [annotation] if isinstance(annotation, str) else [one for p in get_args(annotation) for one in _choices(p)]


def _default(parameter: TyperOption | TyperArgument) -> str:
    if parameter.required:
        return "required"
    if isinstance(parameter.show_default, str):
        return escaped(parameter.show_default)
    default = getattr(parameter.default, "value", parameter.default)
    if default is None or default is False or not parameter.show_default:
        return ""
    return "on" if default is True else f"`{default}`"


def _panel(item: object) -> str:
    panel = getattr(item, "rich_help_panel", None)
    return panel if isinstance(panel, str) else ""
