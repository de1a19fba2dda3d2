"""What an autoscaler and its policy decided in a run, and why: each change, and each minute."""

from typing import TypedDict

import numpy as np
import pandas as pd

from capsim.analysis.timelines import NamedRun

MOST_MINUTES = 1440
"""A day's. A longer run keeps those with the most SLO misses."""
_WORST_MINUTES = 3
_SETTINGS = {
    "floor_replicas": "minReplicas {}",
    "desired_replicas": "desired {}",
    "cpu_target_percent": "CPU target {}\N{NO-BREAK SPACE}%",
}

Decision = tuple[float, list[str], str, str, bool]
"""The time, the changes, the reasons of the policy and of the autoscaler, and whether it is a scale-down."""


class Minute(TypedDict):
    misses: float | None
    requests: float | None
    reasons: list[tuple[float, str, str]]
    """The time and the two reasons, at its first row and whenever the autoscaler's is a new one."""


def decisions(run: NamedRun) -> list[Decision]:
    """One for each row that changes a setting. Its first known value is listed too. An unknown one is no change."""
    changes: dict[int, list[str]] = {}
    scale_downs = set()
    for column, wording in _SETTINGS.items():
        values = run.column(column)
        before = pd.Series(values).ffill().shift().to_numpy()
        for row in np.flatnonzero(~np.isnan(values) & (values != before)).tolist():
            step = ("at" if np.isnan(before[row]) else f"{before[row]:,.10g} →") + f" {values[row]:,.10g}"
            changes.setdefault(row, []).append(wording.format(step))
            if column == "desired_replicas" and values[row] < before[row]:
                scale_downs.add(row)
    rows = sorted(changes)
    return [
        (time, changes[row], policy, autoscaler, row in scale_downs)
        for row, (time, policy, autoscaler) in zip(rows, _reasons(run, rows), strict=True)
    ]


def minutes(run: NamedRun) -> dict[int, Minute]:
    """By their number, from 0."""
    totals, numbers = _totals(run), _minute_of_rows(run)
    kept = totals.loc[totals.misses.fillna(0).nlargest(MOST_MINUTES).index].sort_index()
    found = {
        number: Minute(misses=_known(misses), requests=_known(requests), reasons=[])
        for number, misses, requests in kept.itertuples()
    }
    rows = np.flatnonzero(numbers.isin(kept.index)).tolist()
    for number, reason in zip(numbers.iloc[rows], _reasons(run, rows), strict=True):
        if not (listed := found[number]["reasons"]) or listed[-1][2] != reason[2]:
            listed.append(reason)
    return found


def worst_minutes(run: NamedRun) -> list[int]:
    """Worst first. One that is next to a worse one is left out, so that a single incident does not fill the list."""
    misses = _totals(run).misses.fillna(0)
    before, after = (misses.reindex(misses.index + step, fill_value=0).to_numpy() for step in (-1, 1))
    return [int(number) for number in misses[(misses > before) & (misses >= after)].nlargest(_WORST_MINUTES).index]


def _minute_of_rows(run: NamedRun) -> "pd.Series[int]":
    """A row's time is its end."""
    return pd.Series(np.ceil(run.column("elapsed_s") / 60).clip(min=1).astype(int) - 1)


def _totals(run: NamedRun) -> pd.DataFrame:
    counts = pd.DataFrame({"misses": run.column("slo_misses"), "requests": run.column("requests")})
    return counts.groupby(_minute_of_rows(run)).sum(min_count=1)


def _known(value: float) -> float | None:
    return None if np.isnan(value) else value


def _reasons(run: NamedRun, rows: list[int]) -> list[tuple[float, str, str]]:
    def texts(column: str, is_shown: bool = True) -> list[str]:
        if column not in run.rows or not is_shown:
            return [""] * len(rows)
        return ["" if pd.isna(text) else str(text) for text in run.rows[column].iloc[rows].tolist()]

    times = run.column("elapsed_s")[rows].tolist()
    return list(zip(times, texts("policy_reason", run.has_policy), texts("reason"), strict=True))
