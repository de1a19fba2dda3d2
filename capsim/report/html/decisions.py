"""Each change of the floor, the desired replicas or the CPU target, with the reasons of its row."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from capsim.report.html.runs import NamedRun

_SETTINGS = {
    "floor_replicas": "floor {}",
    "desired_replicas": "desired {}",
    "cpu_target_percent": "CPU target {}\N{NO-BREAK SPACE}%",
}


class Decision(NamedTuple):
    elapsed_s: float
    changes: list[str]
    policy_reason: str
    hpa_reason: str


def decisions(run: NamedRun) -> list[Decision]:
    """A setting's first known value is listed too. An unknown one is no change."""
    changes: dict[int, list[str]] = {}
    for column, wording in _SETTINGS.items():
        values = run.column(column)
        before = pd.Series(values).ffill().shift().to_numpy()
        for row in np.flatnonzero(~np.isnan(values) & (values != before)).tolist():
            step = ("at" if np.isnan(before[row]) else f"{before[row]:,.10g} →") + f" {values[row]:,.10g}"
            changes.setdefault(row, []).append(wording.format(step))
    rows = sorted(changes)
    times = run.column("elapsed_s")[rows].tolist()
    policy_reasons = _texts(run, "policy_reason", rows) if run.has_policy else [""] * len(rows)
    return list(map(Decision, times, map(changes.__getitem__, rows), policy_reasons, _texts(run, "reason", rows)))


def _texts(run: NamedRun, column: str, rows: list[int]) -> list[str]:
    if column not in run.rows:
        return [""] * len(rows)
    return ["" if pd.isna(text) else str(text) for text in run.rows[column].iloc[rows].tolist()]
