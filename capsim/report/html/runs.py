"""A saved run under the name that the verdict gives its arm, and how far it can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass

from capsim.analysis.timelines import by_arm
from capsim.control.registry import REACTIVE
from capsim.records.reading import RunFiles
from capsim.records.rows import ROW_SECONDS


@dataclass(frozen=True, eq=False)
class NamedRun(RunFiles):
    arm: str

    @property
    def status(self) -> str:
        if self.record is None:
            return "no record"
        if self.record.status != "complete":
            return "partial"
        return "valid" if self.record.valid else "invalid"

    @property
    def is_judged(self) -> bool:
        return bool(self.record and self.record.summary)

    @property
    def has_policy(self) -> bool:
        """The HPA alone has a policy's advice recorded beside it, which must not pass for a decision."""
        return self.record.policy is not None if self.record else self.mode != REACTIVE.name

    @property
    def flags(self) -> list[str]:
        """What must stand beside its name wherever it is drawn."""
        if self.record is None:
            return ["no record, seed unknown"]
        return ["bound"] * self.record.is_bound + [self.status] * (self.status != "valid")

    @property
    def problems(self) -> list[str]:
        if self.record is None:
            return ["there is no .json beside the CSV, so its seed, SLO and validity are unknown"]
        found = list(self.record.problems)
        if self.record.summary and len(self.rows) < (rows := self.record.summary.duration_s // ROW_SECONDS):
            found.append(f"the CSV has {len(self.rows):,} of the run's {rows:,.0f} rows, so the charts lack the rest")
        return found


def name_arms(reports: Sequence[RunFiles]) -> list[NamedRun]:
    """By arm, in the verdict's order, then by seed."""
    return [NamedRun(each.path, each.rows, each.record, arm) for arm, runs in by_arm(reports).items() for each in runs]
