import pytest

from capsim.control.estimates import CpuPerRequest, LeadTime


def test_the_lead_time_follows_what_pods_really_take():
    lead = LeadTime()
    for time in range(0, 1000, 5):
        lead.add(time, wanted=2 + time // 200, ready=2 + max(0, time - 70) // 200)
    assert lead.seconds(stated=15) == 70


def test_background_cpu_is_not_charged_to_requests():
    cpu = CpuPerRequest(idle_cpu=0.1)
    cpu.add(time=0, cpu=0.05 + 4 * 0.1 / 2, rate=2, ready=4)
    assert cpu.seconds == pytest.approx(0.05)
