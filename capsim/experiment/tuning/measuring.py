"""Moved. It forwards until its last importer is changed."""

from collections.abc import Sequence
from typing import NamedTuple

from capsim.analysis.frontier import MeanScore, Point
from capsim.experiment.search import Space, evaluate
from capsim.experiment.workers import Workers
from capsim.scenario.arms import Arm


class Bench(NamedTuple):
    workers: Workers
    arm: Arm
    space: Space

    def estimate(self, points: Sequence[Point], seeds: range) -> list[MeanScore]:
        return [one.mean for one in evaluate(self.workers, [(self.space.apply(at, self.arm), seeds) for at in points])]
