"""Flags that mean the same in every command."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from capsim.cli.options import values
from capsim.cli.options.values import positive_number, whole_number
from capsim.errors import InputError
from capsim.experiment import limits
from capsim.experiment.limits import MOST_JOBS
from capsim.kube.node_pool import HIGHEST_PRICE

_WHERE = "Where to simulate"

Jobs = Annotated[
    int | None,
    typer.Option(
        "--jobs",
        metavar="N",
        parser=whole_number("--jobs", 1, MOST_JOBS),
        help="Simulate in this many processes. By default, one for each core.",
        rich_help_panel=_WHERE,
    ),
]
Dask = Annotated[
    str | None,
    typer.Option(
        "--dask", metavar="ADDRESS", help="Simulate on the workers of this Dask scheduler.", rich_help_panel=_WHERE
    ),
]


VERDICT, OUTPUT = "The verdict", "Output"
DEFAULT_OUT = Path("reports")


class Format(StrEnum):
    table = "table"
    markdown = "markdown"
    latex = "latex"
    json = "json"


class PlotFormat(StrEnum):
    png = "png"
    pdf = "pdf"
    svg = "svg"


Modes = Annotated[
    str,
    typer.Option(
        "--mode",
        "-mode",
        metavar="NAME,...",
        autocompletion=values.mode_lists,
        help="The modes to compare: reactive (the HPA alone), adaptive, predictive, rate, static, scheduled, oracle "
        "(knows the load in advance), autopilot, phpa, crane, the scenario's own arms, or your module:Class. "
        "both means reactive,predictive.",
    ),
]
Seed = Annotated[
    int,
    typer.Option(
        "--seed",
        metavar="N",
        parser=whole_number("--seed", 0, limits.HIGHEST_SEED),
        help="The first seed. The same seed gives the same simulation.",
    ),
]
Repeats = Annotated[
    int | None,
    typer.Option(
        "--repeats",
        metavar="N",
        parser=whole_number("--repeats", 1, limits.MOST_REPEATS),
        help="Run each mode on this many seeds. By default 5 for a short simulation, and otherwise 1.",
    ),
]

SavedRuns = Annotated[list[Path], typer.Argument(metavar="CSV...", help="Runs that `capsim run` wrote.")]
EqualCost = Annotated[
    bool,
    typer.Option(
        "--equal-cost",
        help="Add each mode's saving against the best plain autoscaler, which is simulated.",
        rich_help_panel=VERDICT,
    ),
]
Price = Annotated[
    float | None,
    typer.Option(
        "--price",
        metavar="AMOUNT",
        parser=positive_number("--price", "0.04", HIGHEST_PRICE),
        help="The price of one replica for an hour, in place of the scenario's prices.",
        rich_help_panel=VERDICT,
    ),
]
FailIf = Annotated[
    list[str] | None,
    typer.Option(
        "--fail-if",
        metavar="RULE",
        help="Exit 3 if any run meets this rule, such as 'slo_miss_ratio>0.01', or for one mode 'adaptive:p95_ms>250'.",
        rich_help_panel=VERDICT,
    ),
]

Out = Annotated[Path, typer.Option("--out", metavar="FOLDER", help="Write the files here.", rich_help_panel=OUTPUT)]
NoPlot = Annotated[bool, typer.Option("--no-plot", help="Draw no figure.", rich_help_panel=OUTPUT)]
FigureFormat = Annotated[
    PlotFormat, typer.Option("--plot-format", help="The file format of figures.", rich_help_panel=OUTPUT)
]
TableFormat = Annotated[
    Format | None,
    typer.Option("--format", help="How to print the result. By default, as a table.", rich_help_panel=OUTPUT),
]
Title = Annotated[
    str | None,
    typer.Option("--title", metavar="TEXT", help="The title, in place of the scenario's name.", rich_help_panel=OUTPUT),
]
Details = Annotated[
    bool, typer.Option("--details", help="Print every table, and not only the answer.", rich_help_panel=OUTPUT)
]
Json = Annotated[
    bool, typer.Option("--json", help="Print one JSON object on stdout and nothing else.", rich_help_panel=OUTPUT)
]


@dataclass(frozen=True)
class FlagGroup:
    """Flags that go together. A command that is `grouped` takes them as one parameter."""


@dataclass(frozen=True)
class SeedFlags(FlagGroup):
    seed: Seed = 1
    repeats: Repeats = None


@dataclass(frozen=True)
class VerdictFlags(FlagGroup):
    equal_cost: EqualCost = False
    price: Price = None
    fail_if: FailIf = None


@dataclass(frozen=True)
class OutputFlags(FlagGroup):
    out: Out = DEFAULT_OUT
    no_plot: NoPlot = False
    plot_format: FigureFormat = PlotFormat.png
    as_json: Json = False

    @property
    def figure_format(self) -> PlotFormat | None:
        return None if self.no_plot else self.plot_format


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the flags of each `FlagGroup` parameter, and hands the command the group."""
    own = inspect.signature(command).parameters
    groups = {
        name: one.annotation
        for name, one in own.items()
        if isinstance(one.annotation, type) and issubclass(one.annotation, FlagGroup)
    }
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}
    flat = [one for name in own for one in (members[name].values() if name in groups else [own[name]])]

    @wraps(command)
    def gathering(**given: Any) -> None:
        gathered = {name: group(**{flag: given.pop(flag) for flag in members[name]}) for name, group in groups.items()}
        command(**given, **gathered)

    signature = inspect.Signature([one.replace(kind=one.KEYWORD_ONLY) for one in flat])
    gathering.__signature__ = signature  # type: ignore[attr-defined]
    gathering.__annotations__ = {one.name: one.annotation for one in flat}
    return gathering


def chosen_format(style: Format | None, as_json: bool) -> Format:
    if as_json and style not in (None, Format.json):
        raise InputError(f"--json means --format json, which contradicts --format {style}. Drop one.")
    return Format.json if as_json else style or Format.table


def output_file(what: str) -> typer.models.OptionInfo:
    """`--output` names one file, as `--out` names a folder."""
    option: typer.models.OptionInfo = typer.Option("--output", "-o", metavar="FILE", help=what, rich_help_panel=OUTPUT)
    return option
