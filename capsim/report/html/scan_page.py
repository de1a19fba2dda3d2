"""A scan as one page, with no script: the ranking, and then each service with its evidence."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from capsim import __version__
from capsim.experiment.scan.findings import Chart, Comparison, Finding, Scan
from capsim.experiment.tuning.wording import percent_text
from capsim.report.html.page import asset, render
from capsim.report.scan import RISK_NAMES, answer, method, money, scan_table
from capsim.units import format_duration

_WIDTH, _HEIGHT = 1000, 100
_PANELS = {"Requests per second": ["rps"], "Cores in use": ["cores"], "Ready pods": ["real", "replayed", "advised"]}


class _Panel(NamedTuple):
    title: str
    top: str
    paths: dict[str, str]
    checked_from: float | None


def render_scan(scan: Scan, folder: Path) -> str:
    return render(
        "scan.html",
        scan=scan,
        answer=answer(scan),
        method=method(scan),
        table=scan_table(scan),
        risk_names=RISK_NAMES,
        money=lambda amount: money(amount, scan),
        facts=_facts,
        compared=_compared,
        panels=_panels,
        to_read=_to_read,
        when=lambda time: f"{datetime.fromtimestamp(time, UTC):%d %b %H:%M}",
        link=lambda file: Path(file).relative_to(folder).as_posix(),
        style=asset("page.css") + asset("scan.css"),
        version=__version__,
    )


def _facts(finding: Finding) -> Iterator[tuple[str, str]]:
    if (found := finding.measured) is None:
        return
    if found.cpu_per_request_s and found.idle_cpu is not None:
        ends = " to ".join(_time(one or 0) for one in (found.cpu_per_request_s_low, found.cpu_per_request_s_high))
        yield "CPU per request", f"{_time(found.cpu_per_request_s)} (95 % interval: {ends})"
        yield "Idle CPU per pod", f"{found.idle_cpu * 1000:.0f}m"
        cold = (
            found.warmup_factor
            and f"{found.warmup_factor:g} times the CPU, fading in {_time(found.warmup_time_s or 0)}"
        )
        yield "Warm-up", cold or "none seen"
    if found.wait_time_s is not None:
        yield "Time off the CPU", _time(found.wait_time_s)
        yield "Coefficient of variation", f"{found.variation:g} on the CPU, {found.wait_variation:g} off it"
    if found.startup_s is not None:
        yield "Start-up", f"{_time(found.startup_s)}, the median of {found.pods_started:,} pods"
    if found.memory_bytes:
        yield "Memory per pod", f"{found.memory_bytes / 2**20:,.0f}Mi"
    if found.scrape_interval_s:
        yield "Scrape interval", _time(found.scrape_interval_s)
    if found.source:
        yield "Request metric", found.source
    if (advice := finding.advice) and advice.p95_s and advice.p95_today_s:
        yield "Simulated p95 at the peak", f"{_time(advice.p95_today_s)} today, {_time(advice.p95_s)} as advised"


def _to_read(diff: str) -> list[str]:
    """A line that is replaced by itself only holds the hunk in its place."""
    return re.sub(r"(?m)^-(.*\n)\+\1", r" \1", diff).splitlines()


def _compared(one: Comparison) -> tuple[str, str]:
    real, simulated = (percent_text(value) if one.is_share else f"{value:.3g}" for value in (one.real, one.simulated))
    return real, simulated


def _panels(chart: Chart) -> Iterator[_Panel]:
    checked = chart.checked_from and _WIDTH * (chart.checked_from - chart.start) / (chart.end - chart.start)
    for title, names in _PANELS.items():
        if series := {name: chart.series[name] for name in names if name in chart.series}:
            top = max((value or 0 for values in series.values() for value in values), default=0) or 1
            paths = {name: _path(values, top) for name, values in series.items()}
            yield _Panel(title, f"{top:,.0f}" if top >= 100 else f"{top:.3g}", paths, checked)


def _path(values: Sequence[float | None], top: float) -> str:
    """Broken where the history is."""
    points = [
        None if value is None else f"{_WIDTH * (place + 0.5) / len(values):.0f} {_HEIGHT * (1 - value / top):.1f}"
        for place, value in enumerate(values)
    ]
    return "".join(f"M{' '.join(filter(None, part))}" for is_known, part in groupby(points, bool) if is_known)


def _time(seconds: float) -> str:
    return format_duration(float(f"{seconds:.3g}"))
