"""What a tuning found, and how a result stands against the SLO."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from capsim.experiment.search import Measurement
from capsim.experiment.tuning.candidates import Step
from capsim.experiment.tuning.choosing import TunedArm
from capsim.experiment.tuning.days import Day
from capsim.experiment.tuning.planning import TuneRequest
from capsim.experiment.tuning.ranking import best_of
from capsim.scenario.remarks import Remarks
from capsim.scenario.service import Slo


class Standing(StrEnum):
    MEETS = "meets"
    UNCLEAR = "unclear"
    """The mean is within the SLO, and its interval is not."""
    FAILS = "fails"


def standing(result: Measurement, allowed: float) -> Standing:
    if (result.bound(1) if len(result.scores) > 1 else result.worst_misses.mean) <= allowed:
        return Standing.MEETS
    return Standing.UNCLEAR if result.worst_misses.mean <= allowed else Standing.FAILS


class HeldOut(NamedTuple):
    """On the report's seeds."""

    searched: Measurement
    later: Measurement | None

    def standing(self, allowed: float) -> Standing:
        """The worse of the two."""
        return max((standing(one, allowed) for one in self if one), key=list(Standing).index)


class Report(NamedTuple):
    held_out: HeldOut
    days: dict[Day, Measurement]
    alone: HeldOut | None = None
    """The autoscaler that was tuned beside a policy, with no policy: what is left if capsim stops."""
    neighbours: tuple["Neighbour", ...] = ()


class Neighbour(NamedTuple):
    name: str
    misses: float
    """The mean on the report's seeds."""
    allowed: float


class Limit(NamedTuple):
    """Along one ladder of days. Either is None at an end of it."""

    holds: Day | None
    fails: Day | None


class FixedPods(NamedTuple):
    replicas: int
    result: Measurement


@dataclass(frozen=True)
class Tuning:
    request: TuneRequest
    remarks: Remarks
    arms: Sequence[TunedArm]
    """All that were searched."""
    choice: TunedArm | None
    as_it_is: Report
    reports: dict[TunedArm, Report]
    """Of each mode, and of the best of each further step."""
    limits: Sequence[Limit]
    """Where the choice stops holding."""
    without_memory: Measurement | None
    """The choice on fresh seeds, had its HPA no memory metric. None if it has none."""
    fixed_pods: Sequence[FixedPods]
    """If nothing passed, to tell why: `maxReplicas` pods all the time, many more, and those with no nodes to fit."""
    failures: Sequence[str]
    """A sentence for each `--fail-if` that is met."""
    unsplit: Measurement | None = None
    """The choice on the whole trace, where a collapse could begin in one part and last through the next."""

    @property
    def fails_unsplit(self) -> bool:
        return bool(self.unsplit and standing(self.unsplit, self.allowed) is Standing.FAILS)

    @property
    def slo(self) -> Slo:
        return self.request.scenario.slo

    @property
    def allowed(self) -> float:
        return self.slo.allowed_misses

    @property
    def answers(self) -> list[TunedArm]:
        """The best of each step, where it meets the SLO and can be deployed."""
        return [arm for step in Step if (arm := best_of(self.reports, step))]
