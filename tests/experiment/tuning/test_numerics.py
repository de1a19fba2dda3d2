import numpy as np
import pytest

from capsim.experiment.tuning.numerics import radial_basis, sobol


def test_the_sequence_is_scipys():
    """`scipy.stats.qmc.Sobol(3, seed=1).random_base2(2)`, in 1.17."""
    assert sobol(3, 2, 1)[[0, 3]].tolist() == [
        [0.15546531789004803, 0.588747326284647, 0.607532175257802],
        [0.4395179348066449, 0.3284833673387766, 0.3336736112833023],
    ]


def test_each_axis_has_one_point_in_each_stratum_and_further_axes_are_random():
    points = sobol(25, 8, 7)
    assert (np.arange(256) == np.sort((points[:, :19] * 256).astype(int), axis=0).T).all()
    assert points[:, 19:].mean(axis=0) == pytest.approx([0.5] * 6, abs=0.1)


def test_on_a_line_the_interpolant_is_straight_between_points_and_level_beyond():
    model = radial_basis(np.array([[0.0], [1], [3]]), np.array([[2.0, 1], [4, 1], [0, 1]]), smoothing=0)
    assert model(np.array([[0.5], [1], [2], [9]])) == pytest.approx(np.array([[3, 1], [4, 1], [2, 1], [0, 1]]))
