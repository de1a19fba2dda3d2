import pytest

from tests.sim.runs import pinned, prepare, simulate, steady

WORK, OVERHEAD, LIMIT = 0.010, 0.002, 0.5


def cpu_per_request(rps, share):
    workload = {"service_time": f"{WORK}s", "overhead": f"{OVERHEAD}s", "intake_share": share, "timeout": "1s"}
    plan = prepare(steady(rps, 300), workload=workload | {"cpu_request": LIMIT, "cpu_limit": LIMIT}, hpa=pinned(1))
    return simulate(plan).outcome.cpu_per_request


@pytest.mark.parametrize("share", [0, 0.25, 1])
def test_a_served_request_costs_all_of_its_overhead_and_a_dropped_one_only_the_intake(share):
    assert cpu_per_request(20, share) == pytest.approx(WORK + OVERHEAD, rel=0.001)
    served = (LIMIT - 100 * OVERHEAD * share) / (WORK + OVERHEAD * (1 - share))
    assert cpu_per_request(100, share) == pytest.approx(LIMIT / served, rel=0.005)
