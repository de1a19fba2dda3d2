"""`capsim scenarios`."""

from typing import Annotated, Any

import typer
from rich import box
from rich.table import Column, Table

from capsim.cli import output
from capsim.cli.options import values
from capsim.cli.options.common import Json
from capsim.errors import InputError, suggest
from capsim.units import format_duration


def scenarios(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="[NAME]", autocompletion=values.scenario_names, help="Print this one as YAML, to copy and edit."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """List the built-in scenarios, or print one.

    Example: capsim scenarios spike
    """
    from capsim.inputs.layers import load_scenario
    from capsim.inputs.loads import load_curve
    from capsim.scenario.load import builtin_scenarios

    builtins = builtin_scenarios()
    if name is not None:
        if name not in builtins:
            raise InputError(f"There is no built-in scenario '{name}'. {suggest(name, builtins)}")
        if as_json:
            output.print_json(load_scenario(name).as_data())
        else:
            output.print_line(builtins[name].read_text(encoding="utf-8").rstrip())
        return

    listed: list[dict[str, Any]] = []
    for builtin in builtins:
        scenario = load_scenario(builtin)
        curve = load_curve(scenario)
        facts = {"duration_s": curve.duration, "peak_rps": curve.peak_rps, "description": scenario.description}
        listed.append({"name": builtin, **facts})
    if as_json:
        output.print_json({"scenarios": listed})
        return
    table = Table(Column("Name", no_wrap=True), "Length", "Peak req/s", "Load", box=box.SIMPLE_HEAD, show_edge=False)
    for entry in listed:
        table.add_row(
            entry["name"], format_duration(entry["duration_s"]), f"{entry['peak_rps']:g}", entry["description"]
        )
    output.out.print(table)
