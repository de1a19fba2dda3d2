"""Recorded traffic as a table."""

from datetime import datetime, timedelta

import pandas as pd

from capsim.api.arguments import StrPath, as_typed, texts
from capsim.inputs import traces
from capsim.inputs.traces.trace import RESOLUTION
from capsim.progress import log
from capsim.scenario.load import DateOrder, DecimalMark, Gaps, TraceOptions, Unit


def read_trace(
    path: StrPath,
    *,
    column: str | None = None,
    unit: Unit | None = None,
    step: str | timedelta | None = None,
    time_column: str | None = None,
    time_unit: str | None = None,
    timezone: str | None = None,
    date_order: DateOrder | None = None,
    decimal: DecimalMark | None = None,
    gaps: Gaps | None = None,
    start: str | datetime | timedelta | None = None,
    duration: str | timedelta | None = None,
) -> pd.DataFrame:
    """A traffic file as `capsim trace show` understands it: a row for each bin."""
    options = {"column": column, "unit": unit, "time_column": time_column, "time_unit": time_unit}
    options |= {"timezone": timezone, "date_order": date_order, "decimal": decimal, "gaps": gaps}
    spans = {"step": step, "start": start, "duration": duration}
    options |= {key: as_typed(value) for key, value in spans.items() if value is not None}
    trace = traces.read_trace(texts("path", [path])[0], TraceOptions.parse(options, "The call"))
    for note in trace.notes:
        log.info(note)
    starts = trace.bins.edges[:-1]
    times = pd.to_datetime((starts / RESOLUTION).round().astype("int64"), unit="us", utc=True)
    return pd.DataFrame(
        {
            "time": times.where([trace.is_calendar] * len(times)),
            "elapsed_s": (starts - starts[0]).round(6),
            "duration_s": trace.bins.widths.round(6),
            "rps": trace.bins.rates,
            "is_observed": trace.is_observed,
        }
    )
