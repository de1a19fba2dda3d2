import math
from statistics import NormalDist

import pytest

from capsim.analysis.statistics import mean_interval, miss_factor, miss_factor_interval, paired_interval, t_quantile


@pytest.mark.parametrize(
    ("degrees", "quantile"), [(3, 3.182), (5, 2.571), (9, 2.262), (10, 2.228), (29, 2.045), (120, 1.980)]
)
def test_t_is_as_in_the_tables(degrees, quantile):
    assert round(t_quantile(0.975, degrees), 3) == quantile


@pytest.mark.parametrize("p", [0.5, 0.6, 0.9, 0.975, 0.999])
def test_t_is_as_its_closed_forms(p):
    root = math.sqrt(4 * p * (1 - p))
    exact = {
        1: math.tan(math.pi * (p - 0.5)),
        2: (2 * p - 1) * math.sqrt(2) / root,
        4: 2 * math.sqrt(math.cos(math.acos(root) / 3) / root - 1),
    }
    assert {degrees: t_quantile(p, degrees) for degrees in exact} == pytest.approx(exact, rel=1e-12)


@pytest.mark.parametrize("degrees", [9_999, 10_000])
def test_t_nears_the_normal_as_its_expansion_says(degrees):
    z = NormalDist().inv_cdf(0.975)
    expansion = z + (z**3 + z) / (4 * degrees) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * degrees**2)
    assert t_quantile(0.975, degrees) == pytest.approx(expansion, rel=1e-11)


def test_students_sleep_data_give_the_textbook_interval():
    one = [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0]
    other = [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]
    assert paired_interval(one, other) == pytest.approx((-1.58, -2.4599, -0.7001), abs=1e-4)


def test_one_value_has_no_interval():
    assert mean_interval([3]) == (3, None, None)


@pytest.mark.parametrize(
    ("hpa", "policy", "factor"), [(0.04, 0.01, 4), (0.004, 0, 4), (0.0005, 0.00001, 1), (0, 0.002, 0.5)]
)
def test_a_miss_ratio_under_a_thousandth_counts_as_a_thousandth(hpa, policy, factor):
    assert miss_factor(hpa, policy) == pytest.approx(factor)


def test_at_either_end_of_a_factors_interval_the_paired_test_is_on_the_edge():
    hpa, policy = [0.30, 0.22, 0.41, 0.28], [0.11, 0.08, 0.12, 0.09]
    factor, low, high = miss_factor_interval(hpa, policy)
    assert factor == pytest.approx(1.21 / 0.4)
    assert low < factor < high
    assert paired_interval(hpa, [low * ratio for ratio in policy]).low == pytest.approx(0, abs=1e-12)
    assert paired_interval(hpa, [high * ratio for ratio in policy]).high == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("policy", [[0.1], [0.0001, 0.0002], [0.01, 0.3]], ids=["one seed", "clamped", "unbounded"])
def test_some_factors_have_no_interval(policy):
    assert miss_factor_interval([0.3, 0.31][: len(policy)], policy)[1:] == (None, None)
