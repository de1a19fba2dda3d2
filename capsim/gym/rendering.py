"""A picture of a cluster: what each machine holds over time, and the jobs that wait."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from capsim.gym.cluster import PENDING, UNPLACED, ClusterState
from capsim.gym.jobs import CAPACITY, LONGEST, Units
from capsim.report.figures import paper_style

_TICKS_SHOWN, _TICKS_BEHIND = 60, 15
_WAITING_SHOWN = 10
_LANE = 1.15
"""The height of one resource of one machine, whose capacity is 1."""

Block = tuple[int, float, float, float, float]
"""A job, and its left, width, bottom and height."""


def draw_frame(cluster: ClusterState) -> Units:
    """Of shape (480, 800, 3). A job has the same colour while it waits and once it is placed."""
    with paper_style():
        figure = Figure(figsize=(8, 4.8), dpi=100)
        figure.set_layout_engine("none")
        canvas = FigureCanvasAgg(figure)
        # Fixed margins keep a video from jumping as the labels change.
        margins = {"left": 0.09, "right": 0.98, "top": 0.93, "bottom": 0.1, "wspace": 0.22}
        machines, waiting = figure.subplots(1, 2, width_ratios=(4, 1), gridspec_kw=margins)
        _draw_machines(machines, cluster)
        _draw_waiting(waiting, cluster)
        canvas.draw()  # type: ignore[no-untyped-call]
    return np.array(canvas.buffer_rgba())[:, :, :3].copy()  # type: ignore[no-untyped-call]


def _draw_machines(axes: Axes, cluster: ClusterState) -> None:
    n_machines, n_resources, n_ticks = cluster.free.shape
    first = max(0, min(cluster.now - _TICKS_BEHIND, n_ticks - _TICKS_SHOWN))
    last = min(first + _TICKS_SHOWN, n_ticks)
    stacked = np.zeros(cluster.free.shape)
    blocks: list[Block] = []
    placed = np.flatnonzero(cluster.start != UNPLACED)
    for job in placed[cluster.start[placed].argsort(kind="stable")]:
        machine, ticks = cluster.machine[job], range(max(cluster.start[job], first), min(cluster.finish[job], last))
        for resource, height in enumerate(cluster.jobs.demand[job] / CAPACITY):
            floor, below = _floor(machine, resource, n_resources), stacked[machine, resource]
            blocks += [(job, tick, 1, floor + below[tick], height) for tick in ticks]
            below[ticks] += height
    _draw_lanes(axes, [f"machine {machine}" for machine in range(n_machines)], n_resources, (first, last), blocks)
    axes.axvline(cluster.now, color="black", linewidth=1, clip_on=False)
    title = f"Tick {cluster.now}: {cluster.n_running} running, {cluster.n_completed} completed"
    axes.set(title=title, xlabel="Tick (a lane for each resource, filled by the jobs' demand)")


def _draw_waiting(axes: Axes, cluster: ClusterState) -> None:
    jobs, shown = cluster.jobs, np.flatnonzero(cluster.status == PENDING)[:_WAITING_SHOWN]
    n_resources = jobs.demand.shape[1]
    blocks: list[Block] = [
        (job, 0, jobs.duration[job], _floor(row, resource, n_resources), height)
        for row, job in enumerate(shown)
        for resource, height in enumerate(jobs.demand[job] / CAPACITY)
    ]
    labels = [f"job {job}" for job in shown] + [""] * (_WAITING_SHOWN - len(shown))
    _draw_lanes(axes, labels, n_resources, (0, int(jobs.duration[shown].max(initial=LONGEST))), blocks)
    hidden = f", oldest {len(shown)}" if cluster.n_pending > len(shown) else ""
    axes.set(title=f"{cluster.n_pending} pending{hidden}", xlabel="Duration")


def _draw_lanes(axes: Axes, labels: list[str], n_resources: int, span: tuple[int, int], blocks: list[Block]) -> None:
    floors = [_floor(row, resource, n_resources) for row in range(len(labels)) for resource in range(n_resources)]
    lanes = [_corners(span[0], span[1] - span[0], floor, 1) for floor in floors]
    axes.add_collection(PolyCollection(lanes, facecolors="0.94", antialiaseds=False))
    palette = colormaps["tab10"]
    colours = [palette(int(block[0]) % palette.N) for block in blocks]
    shapes = [_corners(*block[1:]) for block in blocks]
    axes.add_collection(PolyCollection(shapes, facecolors=colours, antialiaseds=False))

    middles = np.reshape(floors, (-1, n_resources)).mean(axis=1) + 0.5
    every = -(-len(labels) // 25)  # more labels than that would overlap
    axes.set_yticks(middles[::every], labels[::every])
    axes.set(xlim=span, ylim=(floors[-1] - 0.2, floors[0] + 1))
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(visible=False)


def _floor(row: int, resource: int, n_resources: int) -> float:
    """Rows run downwards, half a lane apart."""
    return -_LANE * (row * (n_resources + 0.5) + resource)


def _corners(left: float, width: float, bottom: float, height: float) -> list[tuple[float, float]]:
    return [(left, bottom), (left + width, bottom), (left + width, bottom + height), (left, bottom + height)]
