"""All that the page's script draws and lists. An unknown value, or a missing row, is a gap."""

import base64
import gzip
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypedDict

import numpy as np

from capsim.analysis.comparable import slo_title
from capsim.analysis.panels import Panel, further_panels, has_queue
from capsim.analysis.timelines import NamedRun, distinct_slos, drawn_percentile, one_for_each_load, seed_order
from capsim.records.reading import RunFiles
from capsim.records.rows import ROW_SECONDS
from capsim.report.figures import looks_of, thin
from capsim.report.html.decision_data import MOST_MINUTES, decisions, minutes, worst_minutes
from capsim.scenario.curve import Floats
from capsim.text import one_line

_LINE_WIDTH = 1.8
"""Pixels. matplotlib's dashes are multiples of it."""
_STRETCHES = 10_000
"""`thin` leaves twice this many points alone, and a day has 17,280."""


class _SeedView(NamedTuple):
    """The runs that are drawn together: at most one of each arm."""

    label: str
    seed: int | None
    runs: dict[str, NamedRun]


class _Points(TypedDict):
    times: list[float]
    values: list[float | None]
    stretch: float
    """The most seconds that one lowest and one highest point stand for. 0 if the line is not thinned."""


def chart_data(runs: Sequence[NamedRun]) -> dict[str, Any]:
    slos = distinct_slos(runs)
    slo, percentile = next(iter(slos), None), drawn_percentile(slos)
    modes, panels = {run.arm: run.mode for run in runs}, _by_line_name(further_panels(runs))
    return {
        "duration": max(ROW_SECONDS, *(float(run.column("elapsed_s")[-1]) for run in runs)),
        "rowSeconds": ROW_SECONDS,
        "mostMinutes": f"{MOST_MINUTES:,}",
        "lineWidth": _LINE_WIDTH,
        "percentile": percentile,
        "slo": slo and {"ms": slo.latency * 1000, "label": f"SLO: {slo_title(slo)}"},
        "arms": list(_arm_styles(modes)),
        "isOfMessages": all(map(has_queue, runs)),
        "panels": [{"name": name, "service": one.service and one_line(one.service)} for name, one in panels.items()],
        "views": [_view_data(view, list(modes), f"{percentile}_ms", panels) for view in _group_by_seed(runs)],
    }


def _by_line_name(panels: Sequence[Panel]) -> dict[str, Panel]:
    """Numbered, since a service may be called anything."""
    return {one.kind if one.service is None else f"called-{place}": one for place, one in enumerate(panels)}


def _arm_styles(modes: dict[str, str]) -> Iterator[dict[str, Any]]:
    """Dashes are pixels on and off, and none for a solid line."""
    for name, (colour, pattern, _) in zip(modes, looks_of(modes.values()), strict=True):
        dashes = [] if isinstance(pattern, str) else [round(length * _LINE_WIDTH, 1) for length in pattern[1]]
        yield {"name": name, "colour": colour, "dashes": dashes}


def _group_by_seed(runs: Sequence[NamedRun]) -> list[_SeedView]:
    """A run without a record has no known seed, and joins the first view that lacks its arm."""
    views: list[_SeedView] = []
    counts: Counter[int | None] = Counter()
    for run in sorted(runs, key=seed_order):
        seed = run.record.seed if run.record else None
        view = next((view for view in views if run.arm not in view.runs and seed in (None, view.seed)), None)
        if view is None:
            counts[seed] += 1
            label = "seed unknown" if seed is None else f"seed {seed}"
            views.append(view := _SeedView(label + (f", run {counts[seed]}" if counts[seed] > 1 else ""), seed, {}))
        view.runs[run.arm] = run
    return views


def _view_data(view: _SeedView, arms: list[str], latency_column: str, panels: dict[str, Panel]) -> dict[str, Any]:
    loads = one_for_each_load(view.runs.values())  # only a run without a record can bring a second
    runs = [(arm, view.runs[name]) for arm, name in enumerate(arms) if name in view.runs]
    drawn = [{"arm": arm} | _run_data(run, latency_column, panels, has_own_load=run in loads) for arm, run in runs]
    return {"label": view.label, "runs": drawn}


def _run_data(run: NamedRun, latency_column: str, panels: dict[str, Panel], *, has_own_load: bool) -> dict[str, Any]:
    lines = {
        "latency": _measured_line(run, latency_column),
        "misses": _measured_line(run, "slo_misses"),
        "ready": _held_line(run, "ready_replicas"),
        "floor": _held_line(run, "floor_replicas"),
    }
    if run.has_policy:
        lines["predicted"] = _held_line(run, "predicted_replicas")
    if run.has_lasting_pending:
        lines["pending"] = _held_line(run, "pending_replicas")
    if run.has_evictions:
        lines["evicted"] = _event_line(run, "evictions")
    if has_own_load:
        lines["load"] = _measured_line(run, "offered_rps")
    for name, panel in panels.items():
        lines[name] = (_measured_line if panel.kind == "backlog" else _held_line)(run, panel.values(run))
    if "nodes" in panels:
        lines["booting"] = _held_line(run, "booting_nodes")
    packed = _pack({"lines": lines, "decisions": decisions(run), "minutes": minutes(run), "worst": worst_minutes(run)})
    stretch = max(line["stretch"] for line in lines.values())
    return {"origin": run.origin, "flags": run.flags, "stretch": stretch, "packed": packed}


def _pack(value: object) -> str:
    """Gzipped JSON in base 64: a quarter of the size, and the browser unpacks only the seed that it shows."""
    text = json.dumps(value, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()


def _measured_line(saved: RunFiles, column: str | Floats) -> _Points:
    """A column that changes with every row. A long one keeps the lowest and highest value of each stretch."""
    times, values = _with_gaps(saved, column)
    kept_times, kept_values = thin(times, values, _STRETCHES)
    if len(kept_times) == len(times):
        return _line(times, values, stretch=0)
    edges = np.r_[times[:: -(-len(times) // _STRETCHES)], times[-1]]
    return _line(kept_times, kept_values, stretch=float(np.diff(edges).max()))


def _held_line(saved: RunFiles, column: str | Floats) -> _Points:
    """A column that holds its value, as a count of pods does. Its changes say it all, so it is never thinned."""
    times, values = _with_gaps(saved, column)
    same = (values[1:] == values[:-1]) | (np.isnan(values[1:]) & np.isnan(values[:-1]))
    keep = np.r_[True, ~same]
    keep[-1] = True
    return _line(times[keep], values[keep], stretch=0)


def _event_line(saved: RunFiles, column: str) -> _Points:
    """A column that counts rare events: only the rows that have any."""
    counts = saved.column(column)
    return _line(saved.column("elapsed_s")[counts > 0], counts[counts > 0], stretch=0)


def _with_gaps(saved: RunFiles, column: str | Floats) -> tuple[Floats, Floats]:
    times, values = saved.column("elapsed_s"), saved.column(column) if isinstance(column, str) else column
    after = np.flatnonzero(np.diff(times) > 1.5 * ROW_SECONDS) + 1
    gap_ends = times[after] - ROW_SECONDS
    # Both ends of a gap are marked, so that neither neighbour's value is read into it.
    places, edges = np.repeat(after, 2), np.c_[np.minimum(times[after - 1] + ROW_SECONDS, gap_ends), gap_ends].ravel()
    return np.insert(times, places, edges), np.insert(values, places, np.nan)


def _line(times: Floats, values: Floats, stretch: float) -> _Points:
    known = [value if value == value else None for value in values.tolist()]
    return _Points(times=times.tolist(), values=known, stretch=stretch)
