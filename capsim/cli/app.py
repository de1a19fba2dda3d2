"""The command tree, and the one place where failures become messages and exit codes."""

import atexit
import gc
import signal
import sys
from collections.abc import Callable
from dataclasses import fields
from functools import cache, partial
from typing import Annotated

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from capsim import __version__
from capsim.cli import output
from capsim.cli.asking import answering
from capsim.cli.commands import (
    backtest,
    calibrate,
    cluster,
    gym,
    hpa,
    maint,
    observed,
    run,
    saved,
    scan,
    scenarios,
    schedule,
    size,
    sweep,
    trace,
    tune,
    validate,
)
from capsim.cli.options.traffic import TraceFlags
from capsim.errors import CapsimError

_ALSO_CALLED = {
    "--seeds": "--repeats",
    "--mode": "--policy",
    "--policy": "--mode",
    "--out": "--output",
    "--output": "--out",
    "-o": "--out",
}
_TRACE_FLAGS = [f"--{flag.name.replace('_', '-')}" for flag in fields(TraceFlags)]
_HELP_FLAGS = ["-h", "--help"]
_EXAMPLES = (
    "capsim run timer-bursts --mode reactive,adaptive --equal-cost",
    "capsim tune traffic.csv --manifest app.yaml --set workload.service_time=20ms",
    "capsim scan --example",
)
app = typer.Typer(
    help="Does scaling ahead of load beat the Kubernetes HPA for your traffic, by how much, and at what cost?",
    epilog="\n\n".join(["Examples:", *_EXAMPLES]),
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": _HELP_FLAGS},
)
_GROUPS: dict[str, dict[str, Callable[..., None] | typer.Typer]] = {
    "Start here": {"run": run.run, "tune": tune.tune, "scan": scan.scan},
    "Share a result": {"report": saved.report, "compare": saved.compare, "plot": saved.plot},
    "Explore": {
        "scenarios": scenarios.scenarios,
        "sweep": sweep.sweep,
        "size": size.size,
        "backtest": backtest.backtest,
        "trace": trace.app,
    },
    "Check the simulator": {"calibrate": calibrate.calibrate, "validate": validate.validate, "hpa": hpa.app},
    "Run it on a cluster": {
        "doctor": cluster.doctor,
        "deploy": cluster.deploy,
        "undeploy": cluster.undeploy,
        "observed": observed.observed,
        "mode": cluster.mode,
        "image": cluster.image,
        "cluster": cluster.app,
    },
    "Study placement and learning": {"schedule": schedule.schedule, "maint": maint.app, "gym": gym.app},
}


def explain(error: typer.TyperException) -> str | None:
    """None where Typer has printed the help instead."""
    if not (message := error.format_message().replace("Value error, ", "").rstrip(".")):
        return None
    if (context := getattr(error, "ctx", None)) is None:
        return f"{message}."
    flags = {flag for parameter in context.command.params for flag in parameter.opts}
    if (typed := getattr(error, "option_name", "")) not in flags and (fix := _what_was_meant(typed, flags)):
        return f"`{context.command_path}` has no {typed}. {fix}"
    return f"{message}{'' if message.endswith('?') else '.'} See `{context.command_path} --help`."


def _what_was_meant(typed: str, flags: set[str]) -> str | None:
    """For a flag of another command, since the nearest in spelling would do something else."""
    if _ALSO_CALLED.get(typed) in flags:
        return f"Use {_ALSO_CALLED[typed]}."
    if typed in _TRACE_FLAGS and "--set" in flags:
        return f"Here it is a setting: --set load.{typed.removeprefix('--').replace('-', '_')}=VALUE"
    if typed in ("--backend", "--dry-run") and "--dask" in flags:
        return "It always simulates, so leave that out."
    return None


for panel, commands in _GROUPS.items():
    for name, command in commands.items():
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=panel)
        else:
            app.command(name, rich_help_panel=panel)(command)


def _print_version(asked: bool) -> None:
    if asked:
        output.print_line(f"capsim {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@cache
def command_tree() -> TyperGroup:
    tree = typer.main.get_command(app)
    assert isinstance(tree, TyperGroup)
    _hide_flag_types(tree)
    return tree


def _hide_flag_types(command: TyperCommand | TyperGroup) -> None:
    """Typer's help writes `--json <bool>`, as if it took a value."""
    for parameter in command.get_params(typer.Context(command, help_option_names=_HELP_FLAGS)):
        if isinstance(parameter, TyperOption) and parameter.is_flag:
            parameter.metavar = ""
    for below in getattr(command, "commands", {}).values():
        _hide_flag_types(below)


def main() -> None:
    gc.set_threshold(50_000)  # at the default, collecting takes a tenth of the time to import the libraries
    atexit.register(gc.freeze)  # and a last collection would take half a second
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as on Ctrl-C
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # nohup has it ignored
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        with output.showing_progress():
            run_command = partial(command_tree().main, prog_name="capsim", standalone_mode=False)
            exit_code = answering(run_command, sys.argv[1:])
        output.repeat_answer_if_scrolled()
        sys.exit(exit_code or 0)
    except typer.TyperException as error:
        if message := explain(error):
            output.fail(message)
        sys.exit(error.exit_code)
    except CapsimError as error:
        output.fail(str(error))
        sys.exit(error.exit_code)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        output.fail(f"{where}{error.strerror or error}. Check the path, its permissions and the free space.")
        sys.exit(1)
