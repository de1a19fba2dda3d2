"""A run's random numbers. Each purpose has a stream of its own, so that no policy can change another arm's requests."""

import numpy as np


class Streams:
    def __init__(self, seed: int) -> None:
        generators = (np.random.Generator(np.random.SFC64(child)) for child in np.random.SeedSequence(seed).spawn(6))
        self.arrivals, self.work, self.routing, self.cluster_timers, self.control_timers, self.pods = generators
