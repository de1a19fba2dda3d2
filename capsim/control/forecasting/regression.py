"""Weighted least squares that forgets, in plain Python, since the predictor's pod has no NumPy."""

from collections.abc import Sequence
from math import fsum, sqrt
from operator import mul

_SWEEPS = 20


class Regression:
    """Until `fit` has evidence, and wherever the evidence is silent, the weights are the `prior`."""

    def __init__(self, prior: Sequence[float], memory: float) -> None:
        self.weights, self._prior, self._memory = list(prior), prior, memory
        self._rows: list[list[float]] = []
        self._sums = [[0.0] * (len(prior) + 1) for _ in prior]  # of products of the inputs, and last of the outcome

    def predict(self, inputs: Sequence[float]) -> float:
        return fsum(map(mul, self.weights, inputs))

    def add(self, inputs: Sequence[float], outcome: float, weight: float) -> None:
        root = sqrt(weight)
        self._rows.append([root * value for value in (*inputs, outcome)])

    def fit(self, prior_weight: float, *, never_negative: bool = False) -> None:
        if not self._rows:
            return
        columns, kept, sums = list(zip(*self._rows, strict=True)), (1 - 1 / self._memory) ** len(self._rows), self._sums
        self._rows = []
        for one, row in enumerate(sums):
            row[:one] = (earlier[one] for earlier in sums[:one])
            for other in range(one, len(columns)):
                row[other] = kept * row[other] + fsum(map(mul, columns[one], columns[other]))
        equations = [row[:] for row in sums]
        for one, row in enumerate(equations):
            row[one] += max(prior_weight, 1e-9 * row[one])  # the least that rounding leaves solvable
            row[-1] += prior_weight * self._prior[one]
        self.weights = _descend(equations, self.weights) if never_negative else _eliminate(equations)


def _eliminate(equations: list[list[float]]) -> list[float]:
    """They are positive definite, so Gauss needs no pivoting."""
    for place in range(len(equations)):
        pivot = equations[place] = [value / equations[place][place] for value in equations[place]]
        for other, row in enumerate(equations):
            if other != place:
                equations[other] = [value - row[place] * by for value, by in zip(row, pivot, strict=True)]
    return [row[-1] for row in equations]


def _descend(equations: list[list[float]], weights: list[float]) -> list[float]:
    for _ in range(_SWEEPS):
        for place, row in enumerate(equations):
            weights[place] = max(0.0, weights[place] + (row[-1] - fsum(map(mul, row, weights))) / row[place])
    return weights
