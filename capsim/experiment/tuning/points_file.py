"""Every point that a tuning ran, as a CSV."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from capsim.experiment.tuning.search import frontier
from capsim.experiment.tuning.tuner import TunedArm, Tuning
from capsim.records.files import write_table

_RESULTS = ("replica_seconds", "slo_miss_ratio", "slo_miss_ratio_high")
_COLUMNS = ("mode", "backend", "is_bound", "stage", "seeds", *_RESULTS, "on_frontier", "best_of_mode", "chosen")


def write_points(tuning: Tuning, path: Path) -> None:
    """A row for each point at each stage that it reached."""
    keys = list(dict.fromkeys(axis.key for arm in tuning.arms for axis in arm.space.axes))
    columns, rows = [*_COLUMNS, *keys], (row for arm in tuning.arms for row in _rows(tuning, arm))
    write_table(path, [columns, *([_rounded(row.get(column)) for column in columns] for row in rows)])


def _rows(tuning: Tuning, arm: TunedArm) -> Iterator[dict[str, Any]]:
    seeds, check, edge = tuning.seeds, tuning.checks[arm], set(frontier(arm.found))
    measured = [("choice", point, result) for point, result in arm.confirmed.items()]
    measured += [("fresh_seeds", arm.best, check.searched)]
    measured += [("later_stretch", arm.best, check.later)] if check.later else []
    if alone := tuning.alone.get(arm):
        measured += [("hpa_alone_fresh_seeds", arm.best, alone.searched)]
        measured += [("hpa_alone_later_stretch", arm.best, alone.later)] if alone.later else []
    stages = [
        *(("search", point, len(seeds.search), (*estimate, None)) for point, estimate in arm.found.items()),
        *((stage, point, len(one.scores), (*one.estimate, one.bound(1))) for stage, point, one in measured),
    ]
    for stage, point, count, results in stages:
        is_best = point == arm.best
        labels = (arm.mode.name, "sim", arm.mode.is_bound, stage, count)
        marks = (point in edge, is_best, is_best and arm is tuning.choice)
        yield dict(zip(_COLUMNS, (*labels, *results, *marks), strict=True)) | arm.space.values(point)


def _rounded(value: object) -> object:
    return float(f"{value:.9g}") if isinstance(value, float) else value
