"""How long no decision reaches the HPA when the leader goes.

With `-s` it prints what docs/method/results.md reports.
"""

import time
from itertools import pairwise

import pytest

from capsim.clients.kubernetes import Ref, is_ready
from capsim.live.waiting import wait_until
from capsim.services.daemon import in_background
from tests.live.chart import faults
from tests.live.chart.company import HOME, LEASE, hpa, hpa_ref, policy

pytestmark = [pytest.mark.live, pytest.mark.full]

RISING = policy("vector(100 + 15 * (time() % 3000))", settings={"interval": "1s"}, history="0s")
"""A new floor each second, for an HPA that has no pods."""


@pytest.fixture(scope="module")
def writes(company):
    """The time of each."""
    company.commit(hpa("rising", RISING, most=5000))
    company.install()
    company.switch("rising", "predictive")
    seen = []

    def watch():
        for _, one in company.kube.watch(hpa_ref(None), 900):
            if not seen or seen[-1][1] != one["spec"]["minReplicas"]:
                seen.append((time.monotonic(), one["spec"]["minReplicas"]))

    in_background(watch)
    wait_until(lambda: len(seen) > 3, 60, "the floor does not rise")
    return seen


@pytest.mark.parametrize("fault", [faults.leader_killed, faults.leader_frozen, faults.leaders_node_drained] * 2)
def test_it_costs_under_half_a_minute(company, writes, fault):
    if fault is faults.leaders_node_drained and len(company.kube.items(Ref("v1", "Node"))) < 3:
        pytest.skip("needs two workers")

    def are_all_ready():
        pods = company.kube.items(Ref("v1", "Pod", HOME))
        return len(pods) == 4 and all(map(is_ready, pods))

    def holder():
        return company.kube.get(LEASE)["spec"].get("holderIdentity")

    wait_until(are_all_ready, 120, "the pods are not back")
    first, before = len(writes) - 1, holder()
    with fault(company):
        wait_until(lambda: holder() not in (before, None), 120, "nobody took the Lease")
        count = len(writes)
        wait_until(lambda: len(writes) > count + 3, 120, "the new leader writes nothing")
    gap = max(later[0] - earlier[0] for earlier, later in pairwise(writes[first:]))
    print(f"\n{fault.__name__}: {gap:.1f} s")
    assert gap < 30
