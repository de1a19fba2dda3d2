"""The summaries of an experiment's modes, side by side."""

from collections.abc import Callable, Sequence
from statistics import fmean

from rich import box
from rich.table import Table

from capsim.cli import output
from capsim.report.histogram import LatencyHistogram
from capsim.report.record import ORIGIN, Record
from capsim.report.summary import Summary
from capsim.units import format_duration

Measure = Callable[[Summary], float | None]


def print_summaries(records: Sequence[Record]) -> None:
    by_mode: dict[str, list[Summary]] = {}
    for record in records:
        assert record.summary is not None
        by_mode.setdefault(record.mode, []).append(record.summary)
    first, repeats = records[0], len(records) // len(by_mode)
    slo = first.scenario.slo
    lines: dict[str, tuple[Measure, str]] = {
        "Requests": (lambda summary: summary.requests, ",.0f"),
        "Errors": (lambda summary: summary.error_ratio, ".2%"),
        "SLO misses": (lambda summary: summary.slo_miss_ratio, ".2%"),
        "Replica-seconds": (lambda summary: summary.replica_seconds, ",.0f"),
        "Peak replicas": (lambda summary: summary.peak_replicas, ".4g"),
    }
    table = Table("", box=box.SIMPLE_HEAD, show_edge=False)
    for mode in by_mode:
        invalid = any(not record.valid for record in records if record.mode == mode)
        table.add_column(f"{mode} (invalid)" if invalid else mode, justify="right")
    pooled = [_pooled_latencies([record for record in records if record.mode == mode]) for mode in by_mode]
    for percentile in sorted({50, 95, 99, slo.percentile}):
        table.add_row(f"p{percentile:g} (ms)", *(_cell(each.quantile_ms(percentile / 100), ",.1f") for each in pooled))
    for label, (measure, style) in lines.items():
        table.add_row(label, *(_cell(_mean(measure, summaries), style) for summaries in by_mode.values()))

    seeds = f"seed {first.seed}" if repeats == 1 else f"mean of {repeats} runs with their latencies pooled"
    origin = ORIGIN[first.backend]
    output.print_line(f"\n{first.scenario.name}: {origin}, {seeds}, SLO {slo.label} ≤ {format_duration(slo.latency)}\n")
    output.out.print(table)
    output.print_line("")
    if all(record.valid for record in records):
        _print_differences(by_mode)


def _print_differences(by_mode: dict[str, list[Summary]]) -> None:
    """Misses and cost in one sentence, since either alone misleads."""
    means = {
        mode: (_mean(lambda summary: summary.slo_miss_ratio, runs), fmean(summary.replica_seconds for summary in runs))
        for mode, runs in by_mode.items()
    }
    baseline = "reactive" if "reactive" in means else next(iter(means))
    base_misses, base_cost = means.pop(baseline)
    for mode, (misses, cost) in means.items():
        if misses is not None and base_misses is not None:
            output.print_line(
                f"Against {baseline}, {mode} has {(misses - base_misses) * 100:+.2f} points of SLO misses "
                f"and {cost / base_cost - 1:+.1%} replica-seconds."
            )


def _pooled_latencies(records: Sequence[Record]) -> LatencyHistogram:
    """A mean of percentiles is not a percentile."""
    pooled = LatencyHistogram(records[0].scenario.workload.timeout)
    for record in records:
        if record.latency_histogram:
            record.latency_histogram.add_to(pooled)
    return pooled


def _cell(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def _mean(measure: Measure, summaries: list[Summary]) -> float | None:
    values = [value for value in map(measure, summaries) if value is not None]
    return fmean(values) if values else None
