"""The CSV beside a calibrated scenario: the period's traffic, which is its trace, and the replicas that served it."""

from pathlib import Path

import numpy as np
import pandas as pd

from capsim.errors import InputError
from capsim.experiment.production.usage import Usage
from capsim.inputs.traces import read_trace
from capsim.scenario.curve import Floats
from capsim.scenario.load import TraceOptions


def write_history(usage: Usage, path: Path) -> None:
    columns = {
        "time": pd.to_datetime(usage.times.round(3), unit="s").round("ms").strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        "rps": usage.rps_by_bin(),
        "ready_replicas": usage.ready_replicas,
    }
    table = pd.DataFrame(columns)
    table["time"] = table["time"].str.replace(".000000Z", "Z")
    table.to_csv(path, index=False, float_format="%.6g", lineterminator="\n")


def read_replicas(path: Path, options: TraceOptions) -> tuple[Floats, Floats]:
    """Seconds since 1970, and the ready replicas then, where they are known. It is read like any trace."""
    try:
        trace = read_trace(path, options.changed(column="ready_replicas", unit="rate", step=None), in_scenario=True)
    except InputError as error:
        raise InputError(f"{error}\nValidation needs the history that `capsim calibrate --prometheus` wrote.") from None
    times = trace.bins.edges[:-1]
    in_gap = np.searchsorted(trace.gaps.ravel(), times, side="right") % 2 == 1
    return times[~in_gap], trace.bins.rates[~in_gap]
