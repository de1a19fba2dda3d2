"""All that the page's script draws and lists."""

import base64
import gzip
import json
from collections.abc import Sequence
from typing import Any

from capsim.records.rows import ROW_SECONDS
from capsim.report.html.decisions import decisions
from capsim.report.html.lines import event_line, held_line, measured_line
from capsim.report.html.runs import NamedRun
from capsim.report.html.views import LINE_WIDTH, View, arm_styles, group_by_seed
from capsim.report.series import distinct_slos, drawn_percentile, one_for_each_load
from capsim.units import format_duration


def chart_data(runs: Sequence[NamedRun]) -> dict[str, Any]:
    slos = distinct_slos(runs)
    slo, percentile = next(iter(slos), None), drawn_percentile(slos)
    styles = arm_styles(runs)
    return {
        "duration": max(ROW_SECONDS, *(float(run.column("elapsed_s")[-1]) for run in runs)),
        "rowSeconds": ROW_SECONDS,
        "lineWidth": LINE_WIDTH,
        "percentile": percentile,
        "slo": slo and {"ms": slo.latency * 1000, "label": f"SLO: {slo.label} ≤ {format_duration(slo.latency)}"},
        "arms": [style._asdict() for style in styles.values()],
        "views": [_view_data(view, list(styles), f"{percentile}_ms") for view in group_by_seed(runs)],
    }


def _view_data(view: View, arms: list[str], latency_column: str) -> dict[str, Any]:
    loads = one_for_each_load(view.runs.values())  # only a run without a record can bring a second
    drawn = []
    for arm, name in enumerate(arms):
        if (run := view.runs.get(name)) is None:
            continue
        lines = {
            "latency": measured_line(run, latency_column),
            "misses": measured_line(run, "slo_misses"),
            "ready": held_line(run, "ready_replicas"),
            "floor": held_line(run, "floor_replicas"),
        }
        if run.has_policy:
            lines["predicted"] = held_line(run, "predicted_replicas")
        if run.has_lasting_pending:
            lines["pending"] = held_line(run, "pending_replicas")
        if run.has_evictions:
            lines["evicted"] = event_line(run, "evictions")
        if run in loads:
            lines["load"] = measured_line(run, "offered_rps")
        packed = _pack({"lines": lines, "decisions": decisions(run)})
        stretch = max(line["stretch"] for line in lines.values())
        drawn.append({"arm": arm, "origin": run.origin, "flags": run.flags, "stretch": stretch, "packed": packed})
    return {"label": view.label, "runs": drawn}


def _pack(value: object) -> str:
    """Gzipped JSON in base 64: a quarter of the size, and the browser unpacks only the seed that it shows."""
    text = json.dumps(value, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()
