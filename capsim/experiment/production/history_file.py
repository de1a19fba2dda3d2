"""The CSV beside a calibrated scenario: the period's traffic, which is its trace, and the replicas that served it."""

from pathlib import Path

import numpy as np
import pandas as pd

from capsim.errors import InputError
from capsim.experiment.production.usage import Usage
from capsim.scenario.curve import Floats

_EPOCH = pd.Timestamp(0, tz="UTC")


def write_history(usage: Usage, path: Path) -> None:
    columns = {
        "time": pd.to_datetime(usage.times.round(3), unit="s").round("ms").strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        "rps": usage.rps_by_bin(),
        "ready_replicas": usage.ready_replicas,
    }
    table = pd.DataFrame(columns)
    table["time"] = table["time"].str.replace(".000000Z", "Z")
    table.to_csv(path, index=False, float_format="%.6g", lineterminator="\n")


def read_replicas(path: Path) -> tuple[Floats, Floats]:
    """Seconds since 1970, and the ready replicas then, where they are known."""
    try:
        table = pd.read_csv(path, usecols=["time", "ready_replicas"], dtype={"ready_replicas": float}).dropna()
        times = (pd.to_datetime(table["time"], utc=True, format="ISO8601") - _EPOCH).dt.total_seconds().to_numpy()
    except ValueError:
        raise InputError(
            f"{path} does not have the columns time and ready_replicas as `capsim calibrate --prometheus` writes them. "
            "Run that command, and name the scenario that it writes."
        ) from None
    order = np.argsort(times)
    return times.astype(np.float64)[order], table["ready_replicas"].to_numpy(dtype=np.float64)[order]
