import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capsim.control.pod_queues import CHANCES, MOST_UTILIZATION, Demand, PodQueues, miss_curve
from capsim.control.policy import Service
from capsim.control.queueing import Work
from tests.sim.runs import pinned, prepare, simulate, steady

SERVICE = Service(0.25, 0.95, cpu_request=1, cpu_limit=1, concurrency=1, min_replicas=2, max_replicas=20)
SHAPE = (-1, 0, 0.5, 1, 2, 3, 4, 6, 10, 30)


def erlangs_wait_tail(utilization, turns):
    """P(W > turns) in M/D/1, by Erlang's exact formula."""
    terms = (
        (utilization * (k - turns)) ** k / math.factorial(k) * math.exp(-utilization * (k - turns))
        for k in range(int(turns) + 1)
    )
    return 1 - (1 - utilization) * math.fsum(terms)


@pytest.mark.parametrize("utilization", [0.3, 0.5, 0.7, 0.9])
def test_fixed_work_misses_as_often_as_in_m_d_1(utilization):
    assert miss_curve(5, 0).at(utilization) == pytest.approx(erlangs_wait_tail(utilization, 4), rel=0.02)


@pytest.mark.parametrize("utilization", [0.05, 0.5, 0.9])
def test_exponential_work_misses_as_often_as_in_m_m_1(utilization):
    assert miss_curve(8, 1).at(utilization) == pytest.approx(math.exp(-8 * (1 - utilization)), rel=0.01)


@pytest.mark.parametrize("penalty", [10, 80, 1000])
@pytest.mark.parametrize("rate", [15, 33, 70, 120, 900])
def test_no_other_count_is_materially_cheaper_in_pods_and_misses(rate, penalty):
    load = rate * 0.05

    def cost(pods):
        return pods + penalty * load * erlangs_wait_tail(load / pods, 4)

    least = min(map(cost, range(math.floor(load) + 1, 200)))
    assert cost(PodQueues(SERVICE, 0.05, penalty).pods(Demand(rate))) == pytest.approx(least, rel=0.002)


@pytest.mark.parametrize(("rate", "spread"), [(15, 3), (15, 40), (120, 2), (120, 30), (900, 100), (0, 50)])
def test_nor_when_the_rate_is_in_doubt(rate, spread):
    loads = [max(0, rate + score * spread) * 0.05 for score in SHAPE]

    def cost(pods):
        late = [erlangs_wait_tail(load / pods, 4) if load < pods else 1 for load in loads]
        return pods + 80 * math.fsum(map(math.prod, zip(CHANCES, loads, late, strict=True)))

    chosen = PodQueues(SERVICE, 0.05, 80).pods(Demand(rate, spread, SHAPE))
    assert cost(chosen) == pytest.approx(min(map(cost, range(1, 400))), rel=0.005)


def test_a_pod_is_added_only_for_what_it_will_find_and_kept_for_what_comes_before():
    queues, quiet, busy = PodQueues(SERVICE, 0.05, 80), Demand(20), Demand(120)
    assert queues.next_count(2, keep=busy, add=quiet) == 2
    assert queues.next_count(12, keep=busy, add=quiet) == 12
    assert queues.next_count(12, keep=quiet, add=quiet) == 2


@pytest.mark.parametrize("rate", range(800, 1200, 20))
def test_it_asks_for_no_change_that_the_hpa_would_ignore(rate):
    queues, demand = PodQueues(SERVICE._replace(tolerance=0.1), 0.05, 80), Demand(rate)
    taken = [pods for pods in range(60, 160) if pods == 100 or not 90 <= pods <= 110]
    least = min(queues.cost(pods, demand) for pods in taken)
    assert (chosen := queues.next_count(100, demand, demand)) in taken
    assert queues.cost(chosen, demand) == pytest.approx(least, rel=0.002)


@pytest.mark.parametrize("routing", ["round-robin", "least-request", "shared-queue"])
@pytest.mark.parametrize("work", [{}, {"distribution": "exponential", "service_time": "20ms"}], ids=str)
def test_behind_a_balancer_fewer_pods_do_as_well(routing, work):
    def sized(routing):
        scenario = prepare(steady(1000, 60), workload={"routing": routing, **work}).scenario
        return PodQueues(scenario.known_to_policy, scenario.workload.service_time, None).pods(Demand(1000))

    plan = prepare(
        steady(1000, 60, arrivals="poisson"), workload={"routing": routing, **work}, hpa=pinned(sized(routing))
    )
    assert sized(routing) < 0.85 * sized("random")
    assert simulate(plan).total("slo_misses") < 0.01 * 60_000


@pytest.mark.parametrize(
    "workload",
    [
        {"distribution": "exponential", "service_time": "20ms"},
        {"concurrency": 4, "cpu_request": 4, "cpu_limit": 4},
        {"concurrency": 8, "service_time": "10ms", "wait_time": "100ms"},
        {"cpu_request": 0.5, "cpu_limit": 0.5, "service_time": "20ms"},
    ],
    ids=str,
)
def test_the_simulator_meets_the_slo_on_the_pods_asked_for_and_not_on_half(workload):
    def misses(pods):
        run = simulate(prepare(steady(1000, 60, arrivals="poisson"), workload=workload, hpa=pinned(pods)))
        return Fraction(run.total("slo_misses"), run.total("requests"))

    scenario = prepare(steady(1000, 60), workload=workload).scenario
    pods = PodQueues(scenario.known_to_policy, scenario.workload.service_time, 80).pods(Demand(1000))
    assert misses(pods) < 0.01
    assert misses(pods // 2) > 0.05


@given(
    rate=st.floats(0.001, 1e7),
    spread=st.floats(0, 1e6),
    cpu=st.floats(1e-5, 10),
    penalty=st.floats(1, 1e9),
    variation=st.floats(0.01, 10),
)
def test_pods_always_keep_up_with_the_forecast(rate, spread, cpu, penalty, variation):
    queues = PodQueues(SERVICE._replace(work=Work("lognormal", variation)), cpu, penalty)
    assert rate * cpu / queues.pods(Demand(rate)) <= MOST_UTILIZATION * (1 + 1e-6)
    assert rate * cpu / queues.pods(Demand(rate, spread, SHAPE)) <= MOST_UTILIZATION * (1 + 1e-6)
