"""`capsim schedule`."""

import logging
import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from capsim.cli import output
from capsim.cli.options import values
from capsim.cli.options.common import DEFAULT_OUT, FigureFormat, Json, NoPlot, Out, PlotFormat
from capsim.control import maintenance
from capsim.errors import InputError

if TYPE_CHECKING:
    from capsim.scheduling.comparison.runs import Run
    from capsim.scheduling.config import Config


class Order(StrEnum):
    priority = "priority"
    fifo = "fifo"


def schedule(
    cluster: Annotated[
        str, typer.Argument(metavar="CLUSTER", help="A k8s-cluster-simulator config, Node manifests or a CSV of nodes.")
    ],
    pods: Annotated[str, typer.Option(metavar="FILE", help="Pod manifests, a CSV trace or a saved workload.")],
    scheduler: Annotated[
        str, typer.Option(metavar="NAME,...", help="kube, bin-pack, maint, classic or module:Class.")
    ] = "kube,bin-pack",
    queue: Annotated[Order, typer.Option(help="The order in which pods wait.")] = Order.priority,
    priority: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS=NUMBER", help="The priority of a trace's qos class, or of a priorityClassName."),
    ] = None,
    run_time: Annotated[
        str | None, typer.Option(metavar="DURATION", help="How long the pods without a simSpec run.")
    ] = None,
    unpin: Annotated[
        bool, typer.Option("--unpin", help="Drop the pods' nodeName, which every running pod in a dump has.")
    ] = False,
    keep_nodes: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            parser=values.whole_number("--keep-nodes", 1, 10**6),
            help="Cut the cluster down to N nodes, evenly spaced in its list.",
        ),
    ] = None,
    duration: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Stop after this much simulated time.")
    ] = None,
    out: Out = DEFAULT_OUT,
    no_plot: NoPlot = False,
    plot_format: FigureFormat = PlotFormat.png,
    as_json: Json = False,
) -> None:
    """Compare schedulers on a simulated cluster: waits, utilisation, fragmentation and preemptions.

    Example: capsim schedule nodes.yaml --pods pods.yaml --scheduler kube,bin-pack
    """
    from capsim.cli.commands import schedule_output
    from capsim.cli.progress import count_steps
    from capsim.records.files import check_room, file_stem
    from capsim.scheduling import FifoQueue, PriorityQueue, create_scheduler
    from capsim.scheduling.comparison.runs import replay
    from capsim.scheduling.files import read_cluster, read_workload, source_name

    if cluster == pods == "-":
        raise InputError("The cluster and the pods cannot both come from standard input. Save one to a file.")
    schedulers = {name: create_scheduler(name) for name in _names(scheduler)}
    limit = math.inf if duration is None else _duration("--duration", duration)
    seconds = None if run_time is None else _duration("--run-time", run_time)
    priorities = dict(map(_priority, priority or ()))
    notes: list[str] = []
    config = _cut_down(read_cluster(cluster, note=notes.append), keep_nodes)
    workload = read_workload(pods, priorities=priorities, run_time=seconds, unpin=unpin, note=notes.append)
    if config.start_clock is None:
        config = replace(config, start_clock=workload.start or config.start())
        if "maint" in schedulers and any(maintenance.ANNOTATION in node.annotations for node in config.nodes):
            start = maintenance.format_time(config.start().timestamp())
            which = "when the first pod was created" if workload.start else "now"
            notes.append(f"Maint judges the nodes by a clock that starts at {start}, which is {which}.")
    check_room(out, len(schedulers), len(workload.events))

    runs: list[Run] = []
    # A config may send its metrics to stdout, which --json keeps for itself.
    with redirect_stdout(sys.stderr if as_json else sys.stdout), count_steps("Scheduling", len(schedulers)) as advance:
        for name, one in schedulers.items():
            own = _with_own_logs(config, name) if len(schedulers) > 1 else config
            waiting = FifoQueue() if queue is Order.fifo else PriorityQueue()
            with _log_shown(name):
                runs.append(replay(name, one, own, waiting, workload.events, limit))
            advance()

    count = len(config.nodes)
    pods_file, cluster_file = Path(source_name(pods)), Path(source_name(cluster))
    title = f"{pods_file.name} on {count:,} node{'s' * (count != 1)} of {cluster_file.name}"
    stem = file_stem(pods_file.stem, "schedule", datetime.now(UTC))
    files = schedule_output.write_files(runs, out, stem, title, None if no_plot else plot_format)
    if as_json:
        about = {"backend": "sim", "nodes": count, "runs": [run.summary() for run in runs]}
        output.print_json(about | files | {"notes": notes})
    else:
        schedule_output.print_comparison(title, runs, notes, files)


def _names(text: str) -> Sequence[str]:
    names = [name.strip() for name in text.split(",")]
    if "" in names or len(set(names)) < len(names):
        raise InputError("--scheduler has an empty or a repeated name. Write a list such as kube,bin-pack.")
    return names


def _duration(flag: str, text: str) -> float:
    from capsim.scheduling.pod_spec import LONGEST_PHASE

    if not 0 < (seconds := values.duration(flag, text)) <= LONGEST_PHASE:
        raise InputError(f"{flag} must be above zero and under 300 years. Write one such as 10m.")
    return seconds


def _priority(text: str) -> tuple[str, int]:
    name, _, number = text.rpartition("=")
    try:
        if name.strip() and -(2**31) <= int(number) < 2**31:
            return name.strip(), int(number)
    except ValueError:
        pass
    raise InputError(f"--priority is '{text:.60}'. Give a class and a whole number of 32 bits, such as LS=100.")


def _cut_down(config: "Config", count: int | None) -> "Config":
    nodes = config.nodes
    if count is None:
        return config
    if count > len(nodes):
        raise InputError(f"--keep-nodes is {count:,}, and the cluster has {len(nodes):,}. Give at most that.")
    return replace(config, nodes=[nodes[index * len(nodes) // count] for index in range(count)])


def _with_own_logs(config: "Config", scheduler: str) -> "Config":
    """Each run empties its metrics files, so each scheduler gets its own: run.jsonl becomes run.kube.jsonl."""
    from capsim.scheduling.destinations import stream_name

    def dest(given: str) -> str:
        path = Path(given)
        if stream_name(given) or (path.exists() and not path.is_file()):
            return given
        return str(path.with_name(f"{path.stem}.{scheduler.replace(':', '.')}{path.suffix}"))

    return replace(config, metrics_loggers=[one.changed(dest=dest(one.dest)) for one in config.metrics_loggers])


@contextmanager
def _log_shown(scheduler: str) -> Iterator[None]:
    from capsim.text import one_line

    class Shown(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            show = output.warn if record.levelno >= logging.WARNING else output.say
            show(one_line(f"{scheduler}: {record.getMessage()}"))

    logger, handler = logging.getLogger("capsim.scheduling"), Shown()
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
