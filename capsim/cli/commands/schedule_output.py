"""The table and the files of `capsim schedule`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from capsim.cli import output
from capsim.records.files import claim_path
from capsim.report import scheduling
from capsim.report.scheduling import percent, rounded_time, short_name
from capsim.scheduling import Ending
from capsim.scheduling.comparison.runs import Run
from capsim.text import one_line

_LEGEND = (
    "Waits are of the pods that were placed. Utilisation is requested over allocatable, and fragmentation the share "
    "of what was free that these pods could not use, both over the whole run."
)


def write_files(
    runs: Sequence[Run], out: Path, stem: str, title: str, plot_format: str | None
) -> dict[str, str | None]:
    summaries = claim_path(out, stem, ".csv")
    scheduling.write_summaries(runs, summaries)
    scheduling.write_pods(runs, pods := claim_path(out, f"{summaries.stem}-pods", ".csv"))
    figure = None
    if plot_format:
        from capsim.report.scheduling import plot_comparison

        plot_comparison(runs, figure := claim_path(out, summaries.stem, f".{plot_format}"), title)
    return {"csv": str(summaries), "pods_csv": str(pods), "figure": str(figure) if figure else None}


def print_comparison(title: str, runs: Sequence[Run], notes: Sequence[str], files: Mapping[str, str | None]) -> None:
    output.print_line(f"{one_line(title)}, simulated")
    output.print_table(["", *(run.scheduler for run in runs)], _lines([run.summary() for run in runs]))
    output.print_line(f"\n{_LEGEND}")
    if any(run.ending is Ending.UNTIL for run in runs):
        output.print_line(
            "Note: --duration cut the run short. Pods that were still waiting count as never placed, "
            "and those that had yet to arrive do not count."
        )
    for sentence in notes:
        output.print_line(f"Note: {one_line(sentence)}")
    output.print_written(*files.values())


def _lines(summaries: Sequence[Mapping[str, Any]]) -> Iterator[list[str]]:
    def line(label: str, key: str, show: Callable[[float], str] = "{:,}".format, part: str | None = None) -> list[str]:
        values = (summary[key] if part is None else summary[key][part] for summary in summaries)
        return [label, *("-" if value is None else show(value) for value in values)]

    yield line("Pods", "pods")
    yield line("Placed", "placed")
    yield line("Never placed", "never_placed")
    yield line("Had to wait", "waited")
    yield line("Mean wait", "mean_wait_s", rounded_time)
    yield line("p95 wait", "p95_wait_s", rounded_time)
    yield line("Longest wait", "max_wait_s", rounded_time)
    yield line("Preemptions", "preemptions")
    for label, key in (("Evictions", "evictions"), ("Failed", "failed")):
        if any(summary[key] for summary in summaries):
            yield line(label, key)
    for label, key in (("Utilisation", "utilization"), ("Fragmentation", "fragmentation")):
        for resource in summaries[0][key]:
            yield line(f"{label}, {short_name(resource)}", key, percent, resource)
    yield line("Mean nodes in use", "mean_nodes_in_use", "{:,.1f}".format)
    yield line("Duration", "duration_s", rounded_time)
