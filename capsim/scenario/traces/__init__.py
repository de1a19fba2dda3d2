"""Reads recorded traffic."""

import numpy as np
import pandas as pd

from capsim.scenario.curve import LoadCurve
from capsim.scenario.load import Load
from capsim.scenario.traces.bins import Bins
from capsim.units import parse_duration


def curve_from_trace(load: Load) -> LoadCurve:
    """The curve of a CSV request log whose first column is the time."""
    stamps = pd.to_datetime(pd.read_csv(str(load.trace)).iloc[:, 0], utc=True)
    times = (stamps - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()
    step = load.step or 60
    index = (times // step).astype(np.int64)
    counts = np.bincount(index - index.min())
    edges = (index.min() + np.arange(len(counts) + 1.0)) * step
    edges[0] = min(times.min(), edges[1] - step * counts[0] / counts.max())
    edges[-1] = max(times.max(), edges[-2] + step * counts[-1] / counts.max())
    bins = Bins(edges, counts / np.diff(edges))
    start = bins.start + parse_duration(load.start or 0)
    curve = bins.between(start, min(bins.end, start + (load.duration or np.inf))).as_curve()
    return curve.scaled(load.peak_rps / curve.peak_rps if load.peak_rps else 1, load.speedup)
