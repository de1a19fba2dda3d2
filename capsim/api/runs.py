"""The runs of one experiment, live or simulated, as tables."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from capsim.analysis.comparable import ArmRuns
from capsim.analysis.rivals import Contest
from capsim.analysis.statements import COMPARED, measures, services_data, verdict_data
from capsim.analysis.statistics import interval_data
from capsim.analysis.verdict import judge
from capsim.api.arguments import StrPath, numbers, one_path, texts, warn_caller
from capsim.errors import InputError
from capsim.experiment.saved_runs import add_equal_cost, read_comparable
from capsim.experiment.workers import open_workers
from capsim.records.reading import RunFiles
from capsim.records.record import Record
from capsim.records.summary import CalledRun, flat_causes
from capsim.report import typesetting
from capsim.report.comparison import comparison_figure
from capsim.report.figures import save_figure
from capsim.report.table import Table
from capsim.report.tables import brief_table, verdict_table
from capsim.report.trade_off import trade_off_figure

_TEXT = re.compile(
    r"mode|service|policy|winner|why_no_winner|frontier|command|csv|meets_slo_in_every_window|.*_(backend|family|description)"
)
_UNCHANGED = dict.fromkeys(
    [*(key for name in COMPARED for key in interval_data(f"{name}_change", None)), "winner", "why_no_winner"]
)
_OF_THE_HPA = ("target", "min_replicas", "cost", "replica_seconds", "node_seconds", "slo_miss_ratio", "backend")
_OF_THE_BEST = ("family", "description", "cost", "replica_seconds", "node_seconds", "slo_miss_ratio", "backend")


def frame(objects: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """A row for each. Nested keys are joined by `_`, sentences by a space, and an unknown number is NaN."""
    table = pd.DataFrame([dict(_flat(one)) for one in objects])
    unknown = [name for name in table if not _TEXT.fullmatch(str(name)) and table[name].isna().all()]
    return table.astype(dict.fromkeys(unknown, float))


def _flat(data: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in data.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}_")
        else:
            yield f"{prefix}{key}", " ".join(value) if isinstance(value, list) else value


class Runs:
    """What `capsim.run` and `capsim.read_runs` return. Each table is a new DataFrame, and names its `backend`."""

    def __init__(self, saved_runs: Sequence[RunFiles]) -> None:
        self._saved_runs = [(saved, saved.record) for saved in saved_runs if saved.record]
        self._verdict = judge([record for _, record in self._saved_runs])
        self._names = {id(record): arm.name for arm in self._verdict.arms for record in arm.records}

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each run."""
        return frame(self._summary_of(record) for _, record in self._saved_runs)

    @property
    def rows(self) -> pd.DataFrame:
        """The CSVs one below the other: a row for every 5 s of each run."""
        labelled = (saved.rows.assign(**self._labels(record)) for saved, record in self._saved_runs)
        return pd.concat(labelled, ignore_index=True)

    @property
    def services(self) -> pd.DataFrame:
        """A row for each run and each service that it calls, and each neighbour."""
        measured = (key for key in CalledRun.model_fields if key != "pods")
        columns = ["mode", "backend", "seed", "service", "is_neighbour", *measured]
        return frame(
            self._labels(record) | {"service": name} | data
            for _, record in self._saved_runs
            for name, data in services_data(record).items()
        ).reindex(columns=columns)

    @property
    def verdict(self) -> pd.DataFrame:
        """A row for each mode, over its seeds: its means, and its change from the baseline with 95 % intervals."""
        data = verdict_data(self._verdict)
        changes = {comparison["mode"]: comparison for comparison in data["comparisons"]}
        return frame(
            {"mode": None, "backend": data["backend"], "runs": len(mode.pop("seeds"))}
            | {key: value for key, value in mode.items() if key not in ("miss_causes", "services")}
            | flat_causes(mode["miss_causes"])
            | changes.get(mode["mode"], _UNCHANGED)
            for mode in data["modes"]
        )

    @property
    def pairs(self) -> pd.DataFrame:
        """A row for each pair of modes: the change of `mode` from `against`, and who wins."""
        labels = {"mode": None, "against": None, "backend": self._verdict.backend}
        return frame(labels | pair for pair in verdict_data(self._verdict)["pairs"])

    @property
    def best_rival(self) -> pd.DataFrame:
        """A row for each mode: its best rival, always simulated, the saving against it, and who wins."""
        rows = ({"mode": arm.name} | contest.as_data() for arm, contest in self._contests())
        return frame(map(_of_a_rival, rows))

    @property
    def rivals(self) -> pd.DataFrame:
        """A row for each mode and family: the best of that family, always simulated."""
        return frame(
            _of_a_rival({"mode": arm.name, "backend": "sim"} | rival.as_data(arm.valid))
            for arm, contest in self._contests()
            for rival in contest.families
        )

    @property
    def equal_cost(self) -> pd.DataFrame:
        """A row for each mode whose cost the CPU-only HPA with its own behavior can match. It is a weak rival."""
        if not (self._verdict.cpu_hpas or self._verdict.contests or self._verdict.outside_frontier):
            raise InputError("No plain HPA was searched for just these runs. Pass equal_cost=True.")
        return frame(
            {"mode": arm.name} | hpa.as_data() | {"between": " and ".join(map(str, hpa.between))}
            for arm, hpa in self._verdict.cpu_hpas
        )

    @property
    def sentences(self) -> list[str]:
        """The verdict in words, with its caveats."""
        return verdict_table(self._verdict).sentences

    @property
    def warnings(self) -> list[str]:
        """Each once, after the modes that it is about unless it is about all."""
        return list(self._verdict.remarks.warnings)

    @property
    def notes(self) -> list[str]:
        """What was taken from the inputs, assumed and left out, in the same form."""
        return list(self._verdict.remarks.notes)

    def to_markdown(self, *, brief: bool = False) -> str:
        """The table of `capsim compare --format markdown`."""
        return typesetting.markdown(self._table(brief))

    def to_latex(self, *, brief: bool = False) -> str:
        """The table of `capsim compare --format latex`."""
        return typesetting.latex(self._table(brief))

    def plot(self, path: StrPath | None = None, *, seed: int | None = None, title: str | None = None) -> Figure:
        """Load, latency and replicas over time: of one `seed`, or else the median and range of all."""
        if not (chosen := [saved for saved, record in self._saved_runs if seed in (None, record.seed)]):
            seeds = sorted({record.seed for _, record in self._saved_runs})
            raise InputError(f"No run has the seed {seed!r}. Choose from: {', '.join(map(str, seeds))}.")
        return _saved(comparison_figure(chosen, title), path)

    def plot_trade_off(self, path: StrPath | None = None, *, title: str | None = None) -> Figure:
        """Each mode's SLO misses against its cost, beside its best rival if it was searched."""
        return _saved(trade_off_figure([record for _, record in self._saved_runs], title), path)

    def __repr__(self) -> str:
        table = verdict_table(self._verdict)
        return f"<capsim.Runs of {', '.join(table.headers[1:])}; {table.title}>"

    def _repr_markdown_(self) -> str:
        return self.to_markdown()

    def _contests(self) -> list[tuple[ArmRuns, Contest]]:
        if not self._verdict.contests:
            raise InputError("No best rival was searched for just these runs. Pass equal_cost=True.")
        return self._verdict.contests

    def _table(self, brief: bool) -> Table:
        return (brief_table if brief else verdict_table)(self._verdict)

    def _labels(self, record: Record) -> dict[str, Any]:
        return {"mode": self._names[id(record)], "backend": record.backend, "seed": record.seed}

    def _summary_of(self, record: Record) -> dict[str, Any]:
        judged = self._verdict.as_judged(record)
        return (
            self._labels(record)
            | record.model_dump(include={"valid", "is_bound"})
            | measures(judged)
            | flat_causes(record.summary.miss_causes if record.summary else None)
            | {"best_rival": {name: getattr(judged.best_rival, name, None) for name in _OF_THE_BEST}}
            | {"equal_cost_hpa": {name: getattr(judged.equal_cost_hpa, name, None) for name in _OF_THE_HPA}}
            | record.model_dump(include={"problems", "notes", "warnings", "caveats", "command"})
        )


def _of_a_rival(data: Mapping[str, Any]) -> dict[str, Any]:
    """Its flags stand for its settings, whose keys differ from rival to rival."""
    joined = {key: " and ".join(data[key]) for key in ("between", "saving_between")}
    return {key: value for key, value in data.items() if key not in ("settings", "saving_settings", "rivals")} | joined


def _saved(figure: Figure, path: StrPath | None) -> Figure:
    if path is not None:
        save_figure(figure, one_path("path", path))
    return figure


def read_runs(
    csvs: StrPath | Iterable[StrPath], *, equal_cost: bool = False, price: float | None = None, jobs: int | None = 1
) -> Runs:
    """Saved runs, live or simulated, as `capsim compare` reads them. No file is changed."""
    checked = numbers(price=price, jobs=jobs)
    if not (paths := texts("csvs", csvs)):
        raise InputError("csvs is empty. Name the CSVs that `capsim run` wrote.")
    saved_runs = read_comparable([Path(path) for path in paths], checked.price)
    warn_caller(f"{one.path} is invalid: {fault}." for one in saved_runs if one.record for fault in one.record.problems)
    if equal_cost:
        with open_workers(checked.jobs) as workers:
            add_equal_cost(workers, [saved.record for saved in saved_runs if saved.record])
    runs = Runs(saved_runs)
    warn_caller(runs.warnings)
    return runs
