"""The figure of a trace: its rate over time, with the mean, and the gaps that were bridged."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from capsim.inputs.traces import Trace
from capsim.report.figures import COLOURS, COLUMN_WIDTH, heading, paper_style, save_figure, thin, time_axis
from capsim.scenario.curve import Floats
from capsim.units import format_duration

_NARROWEST_GAP = 1 / 400
"""Of the figure's width. A gap is drawn at least this wide, or a short one in a long trace would not show."""


def plot_trace(trace: Trace, path: Path, title: str) -> None:
    save_figure(trace_figure(trace, title), path)


def trace_figure(trace: Trace, title: str) -> Figure:
    curve = trace.bins.as_curve()
    unit, time_label = time_axis(curve.duration)
    if trace.is_calendar:
        time_label += f" from {trace.when(trace.bins.start)[:19].replace('T', ' ')} UTC"
    with paper_style():
        figure = Figure(figsize=(COLUMN_WIDTH, 2.3))
        axes = figure.subplots()
        rate_label = f"rate, every {format_duration(trace.step)}"
        axes.plot(*thin(curve.times / unit, curve.rates), color=COLOURS[1], linewidth=0.7, label=rate_label)
        axes.axhline(trace.mean_rps, color="0.25", linewidth=0.7, linestyle="--", label="mean")
        if len(trace.gaps):
            spans = _visible_gaps(trace) * curve.duration / unit
            across = axes.get_xaxis_transform()
            axes.broken_barh(spans.tolist(), (0, 1), transform=across, color=COLOURS[0], alpha=0.5, lw=0, label="gap")
        axes.set(xlabel=time_label, ylabel="Load (req/s)", xlim=(0, curve.duration / unit), ylim=(0, None))
        figure.legend(loc="outside lower center", ncols=3)
        figure.suptitle(heading(title, "recorded"))
    return figure


def _visible_gaps(trace: Trace) -> Floats:
    """The start and the width of each, as shares of the trace. Those that the eye cannot tell apart become one."""
    shares = (trace.gaps - trace.bins.start) / (trace.bins.end - trace.bins.start)
    starts, ends = shares[:, 0], np.maximum(shares[:, 1], shares[:, 0] + _NARROWEST_GAP)
    apart = starts[1:] > ends[:-1]
    starts, ends = starts[np.r_[True, apart]], ends[np.r_[apart, True]]
    return np.column_stack([starts, ends - starts])
