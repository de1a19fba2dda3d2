"""The comparison figure's further panels: nodes, a queue's backlog, and other services' pods."""

from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes

from capsim.analysis.panels import NODES, Panel
from capsim.analysis.timelines import ArmTimeline
from capsim.report.figures import thin
from capsim.text import one_line

_LABELS = {"nodes": "Ready\nnodes", "backlog": "Backlog\n(messages)", "pods": "Ready\nreplicas"}


def draw_panels(
    panels: Mapping[Panel, Axes], timeline: ArmTimeline, unit: float, shade: Mapping[str, Any] | None, **style: Any
) -> None:
    """Booting nodes get the `shade` of Pending pods, if there is one."""
    times = timeline.times / unit
    for panel, axes in panels.items():
        steps = "default" if panel.kind == "backlog" else "steps-post"
        axes.plot(*thin(times, timeline.median_of(panel.values)), drawstyle=steps, **style)
        if panel == NODES and shade:
            axes.fill_between(*thin(times, timeline.most("booting_nodes")), step="post", **shade)


def label_panel(axes: Axes, panel: Panel) -> None:
    axes.set_ylabel(_LABELS[panel.kind])
    if panel.service is not None:
        axes.set_title(one_line(panel.service)[:40], loc="left", pad=2)
