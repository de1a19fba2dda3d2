"""A scrambled Sobol sequence and a radial-basis interpolant, with the same results as SciPy's."""

from collections.abc import Callable

import numpy as np

from capsim.scenario.curve import Floats

Interpolant = Callable[[Floats], Floats]

_BITS = 30
_DIRECTIONS = (
    (3, (1,)),
    (7, (1, 3)),
    (11, (1, 3, 1)),
    (13, (1, 1, 1)),
    (19, (1, 1, 3, 3)),
    (25, (1, 3, 5, 13)),
    (37, (1, 1, 5, 5, 17)),
    (41, (1, 1, 5, 5, 5)),
    (47, (1, 1, 7, 11, 19)),
    (55, (1, 1, 5, 1, 1)),
    (59, (1, 1, 1, 3, 11)),
    (61, (1, 3, 5, 5, 31)),
    (67, (1, 3, 3, 9, 7, 49)),
    (91, (1, 1, 1, 15, 21, 21)),
    (97, (1, 3, 1, 13, 27, 49)),
    (103, (1, 1, 1, 15, 7, 5)),
    (109, (1, 3, 1, 15, 13, 25)),
    (115, (1, 1, 5, 5, 19, 61)),
)
"""Joe and Kuo's primitive polynomial and first direction numbers, for each dimension after the first."""


def sobol(dimensions: int, log2_count: int, seed: int) -> Floats:
    """A row for each point of the unit cube. Dimensions past the 19th are uniform at random."""
    random, even = np.random.default_rng(seed), min(dimensions, 1 + len(_DIRECTIONS))
    numbers = [[1] * _BITS, *(_direction_numbers(*row) for row in _DIRECTIONS)][:even]
    places = np.arange(_BITS)[::-1]
    directions = ((np.array(numbers) << places)[:, :log2_count, None] >> places) & 1
    # Matousek's scramble: a digital shift, and a random lower triangular matrix over the bits.
    shift = random.integers(2, size=(even, _BITS), dtype=np.uint32)[:, ::-1]
    matrices = np.tril(random.integers(2, size=(even, _BITS, _BITS), dtype=np.uint32), -1) + np.eye(_BITS, dtype=int)
    index = np.arange(2**log2_count)
    gray_code = ((index ^ (index >> 1))[:, None] >> np.arange(log2_count)) & 1
    bits = (gray_code @ (directions @ matrices.transpose(0, 2, 1)) + shift[:, None]) % 2
    return np.hstack([(bits @ 2.0 ** (places - _BITS)).T, random.random((len(index), dimensions - even))])


def _direction_numbers(polynomial: int, first: tuple[int, ...]) -> list[int]:
    numbers, degree = list(first), len(first)
    while len(numbers) < _BITS:
        number = numbers[-degree]
        for back in range(1, degree + 1):
            if (polynomial >> (degree - back)) & 1:
                number ^= numbers[-back] << back
        numbers.append(number)
    return numbers


def radial_basis(points: Floats, values: Floats, smoothing: float) -> Interpolant:
    """A constant plus a weighted sum of the distances to `points`, fitted to each column of `values`."""
    count = len(points)
    system = np.ones((count + 1, count + 1))
    system[:count, :count] = smoothing * np.eye(count) - _distances(points, points)
    system[count, count] = 0
    solution = np.linalg.solve(system, np.vstack([values, np.zeros(values.shape[1])]))
    return lambda others: solution[count] - _distances(others, points) @ solution[:count]


def _distances(these: Floats, those: Floats) -> Floats:
    """An axis at a time, since all at once would take gigabytes at the highest budget."""
    squares = np.zeros((len(these), len(those)))
    for one, other in zip(these.T, those.T, strict=True):
        squares += np.subtract.outer(one, other) ** 2
    return np.sqrt(squares)
