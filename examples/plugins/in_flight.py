"""An autoscaler from outside capsim: it keeps a set number of requests in flight on each pod.

From this folder: capsim run in-flight.yaml --mode reactive,in-flight
"""

import math
from typing import Annotated, ClassVar

from pydantic import Field

from capsim.autoscalers import Autoscaler, Monitoring, Scaling, Signal
from capsim.settings import Settings


class InFlightSettings(Settings):
    target: Annotated[float, Field(gt=0)] = 0.7


class InFlight(Autoscaler):
    settings_model = InFlightSettings
    search_space: ClassVar = {"target": (0.2, 0.3, 0.4, 0.5, 0.7, 1, 1.5, 2)}  # for `capsim tune`
    period = 5
    windows = (30,)

    def reconcile(self, now: float, replicas: int, floor: int, monitoring: Monitoring) -> Scaling:
        in_flight = monitoring.total(Signal.IN_FLIGHT, 30)
        if in_flight is None:
            return Scaling(replicas, "no metrics yet")
        wanted = math.ceil(in_flight / self.settings.target)
        return Scaling(max(wanted, replicas - 1), f"{in_flight:.1f} requests in flight")  # down a pod at a time
