"""`capsim schedule`."""

import logging
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from capsim.cli import output
from capsim.cli.options import values
from capsim.cli.options.common import OutputFlags, grouped
from capsim.errors import InputError
from capsim.text import one_line


class QueueOrder(StrEnum):
    priority = "priority"
    fifo = "fifo"


@grouped
def schedule(
    cluster: Annotated[
        str, typer.Argument(metavar="CLUSTER", help="A k8s-cluster-simulator config, Node manifests or a CSV of nodes.")
    ],
    pods: Annotated[str, typer.Option(metavar="FILE", help="Pod manifests, a CSV trace or a saved workload.")],
    scheduler: Annotated[
        str,
        typer.Option(
            metavar="NAME,...", help="The schedulers to compare: kube, bin-pack, maint, classic or module:Class."
        ),
    ] = "kube,bin-pack",
    queue: Annotated[QueueOrder, typer.Option(help="The order in which pods wait.")] = QueueOrder.priority,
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
    *,
    files: OutputFlags,
) -> None:
    """Compare schedulers on a simulated cluster: waits, utilisation, fragmentation and preemptions.

    Example: capsim schedule nodes.yaml --pods pods.yaml --scheduler kube,bin-pack
    """
    from capsim.cli.progress import count_steps
    from capsim.inputs.pipes import source_name
    from capsim.records.files import check_room, file_stem
    from capsim.report.scheduling import footnotes, table_rows, write_files
    from capsim.scheduling import FifoQueue, PriorityQueue
    from capsim.scheduling.comparison import load_comparison

    names, until = _names(scheduler), _duration("--duration", duration) or math.inf
    seconds, priorities = _duration("--run-time", run_time), dict(map(_priority, priority or ()))
    comparison = load_comparison(
        cluster, pods, names, keep_nodes=keep_nodes, priorities=priorities, run_time=seconds, unpin=unpin
    )
    check_room(files.out, len(names), len(comparison.workload))

    outcomes, new_queue = [], FifoQueue if queue is QueueOrder.fifo else PriorityQueue
    # A config may send its metrics to stdout, which --json keeps for itself.
    with redirect_stdout(sys.stderr if files.as_json else sys.stdout), count_steps("Scheduling", len(names)) as advance:
        for name in names:
            with _log_shown(name):
                outcomes.append(comparison.replay(name, new_queue(), until))
            advance()

    count, pods_file = len(comparison.config.nodes), Path(source_name(pods))
    title = f"{pods_file.name} on {count:,} node{'s' * (count != 1)} of {Path(source_name(cluster)).name}"
    stem = file_stem(pods_file.stem, "schedule", datetime.now(UTC))
    written = write_files(outcomes, files.out, stem, title, files.figure_format)
    if files.as_json:
        summaries = [outcome.summary() for outcome in outcomes]
        output.print_json({"backend": "sim", "nodes": count, "runs": summaries, **written, "notes": comparison.notes})
        return
    output.print_line(f"{one_line(title)}, simulated")
    output.print_table(["", *names], table_rows(outcomes))
    output.print_line("\n".join(["", *footnotes(outcomes, comparison.notes)]))
    output.print_written(*written.values())


def _names(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if "" in names or len(set(names)) < len(names):
        raise InputError("--scheduler has an empty or a repeated name. Write a list such as kube,bin-pack.")
    return names


def _duration(flag: str, text: str | None) -> float | None:
    from capsim.kube.pod import LONGEST_TIME

    if text is None:
        return None
    if not 0 < (seconds := values.duration(flag, text)) <= LONGEST_TIME:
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


@contextmanager
def _log_shown(scheduler: str) -> Iterator[None]:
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
