import math
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capsim.control import queueing


def exact_wait_probability(servers, erlangs):
    """The definition, in exact arithmetic."""
    term, below = Fraction(1), 0
    for count in range(1, servers + 1):
        below += term
        term *= Fraction(erlangs, count)
    queued = term * servers / (servers - erlangs)
    return float(queued / (below + queued))


@pytest.mark.parametrize(("servers", "expected"), [(142, 0.966097), (143, 0.869478), (144, 0.780248)])
def test_check_values(servers, expected):
    assert queueing.wait_probability(servers, 425 / 3) == pytest.approx(expected, abs=5e-7)


@pytest.mark.parametrize(("servers", "erlangs"), [(2, 1), (8, 6), (300, 2), (1001, 1000), (1500, 1400)])
def test_it_agrees_with_the_definition(servers, erlangs):
    assert queueing.wait_probability(servers, erlangs) == pytest.approx(exact_wait_probability(servers, erlangs))


def test_a_million_servers_reach_the_halfin_whitt_limit():
    density, below = math.exp(-0.5) / math.sqrt(2 * math.pi), (1 + math.erf(1 / math.sqrt(2))) / 2
    assert queueing.wait_probability(1_001_000, 1e6) == pytest.approx(1 / (1 + below / density), rel=2e-3)


def test_one_server_gives_the_mm1_wait():
    assert queueing.latency_quantile(1, rate=10, service_time=0.05, tail=0.05) == pytest.approx(
        0.05 + math.log(10) / 10
    )


def test_an_overloaded_queue_has_no_quantile():
    assert queueing.latency_quantile(6, rate=120, service_time=0.05, tail=0.05) == math.inf


def test_an_impossible_slo_is_sized_by_the_ceiling():
    assert queueing.size(120, 0.05, slo=0.04, tail=0.05, max_utilization=0.75) == (8, False)


@settings(derandomize=True, deadline=None)
@given(st.floats(0.01, 1e5), st.floats(1, 5), st.sampled_from([0.5, 0.75, 1]))
def test_the_size_is_the_smallest_that_meets_both_conditions(rate, slack, ceiling):
    def fits(servers):
        within_ceiling = rate * 0.05 <= (servers + 1e-9) * ceiling
        return within_ceiling and queueing.latency_quantile(servers, rate, 0.05, 0.05) <= 0.05 * slack

    servers, meets_slo = queueing.size(rate, 0.05, 0.05 * slack, 0.05, ceiling)
    assert (meets_slo, fits(servers), fits(servers - 1)) == (True, True, False)
