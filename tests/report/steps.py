"""Demand and pods over time, written briefly."""

import numpy as np

from capsim.analysis.elasticity import Steps
from capsim.records.cost import PodTiming

OLD = [PodTiming("old", -70, ready=-60)] * 2


def steps(text):
    return Steps.of(*np.array([pair.split(":") for pair in text.split()], dtype=float).T)
