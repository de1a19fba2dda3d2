"""Other days than the one that was searched, which advice should survive."""

from dataclasses import replace
from typing import NamedTuple

from capsim.kube.workload import Workload
from capsim.scenario.arms import Arm


class Day(NamedTuple):
    traffic: float = 1
    slowness: float = 1
    """Times the service time and the start-up, of the services that it calls too. Neighbours have a usual day."""

    @property
    def label(self) -> str:
        if self.slowness == 1:
            return f"{self.traffic:g}× traffic"
        return f"{abs(self.slowness - 1) * 100:.0f} % {'slower' if self.slowness > 1 else 'faster'}"

    def of(self, arm: Arm) -> Arm:
        """The pod keeps its threads, and a policy its history, so the day takes both by surprise."""
        scenario, curve = arm.scenario, arm.curve
        services = {
            name: one if one.load else one.changed(workload=self._slowed(one.workload))
            for name, one in scenario.services.items()
        }
        if self.traffic != 1:
            curve = replace(curve.scaled(self.traffic), history=curve.history, neighbours=curve.neighbours)
        scenario = scenario.changed(workload=self._slowed(scenario.workload), services=services)
        return replace(arm, scenario=scenario, curve=curve)

    def _slowed(self, workload: Workload) -> Workload:
        return workload.changed(**{key: getattr(workload, key) * self.slowness for key in ("service_time", "startup")})


BUSIER, SLOWER, FASTER = Day(traffic=1.5), Day(slowness=1.25), Day(slowness=0.75)
DAY_NAMES = {BUSIER: "busier", SLOWER: "slower", FASTER: "faster"}
CHECKED = tuple(DAY_NAMES)
LADDERS = (
    tuple(Day(traffic=times) for times in (1.1, 1.25, 1.5, 2, 3)),
    tuple(Day(slowness=times) for times in (1.05, 1.1, 1.25, 1.5, 2)),
)
"""Ever worse, to tell where settings stop holding."""
