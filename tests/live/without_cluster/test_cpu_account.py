import numpy as np
import pytest

from capsim.live.cpu_account import account_for_cpu

WORK, SERVED, UNSERVED, IDLE, STARTUP = 0.004, 0.0003, 0.0001, 0.0005, 0.15


def pod(rates, capacity=20):
    """Its scrapes, 5 s apart, with one rate between each two."""
    arrived = np.cumsum([0, *rates]) * 5.0
    completed = np.cumsum([0, *np.minimum(rates, capacity)]) * 5.0
    times = np.arange(len(arrived)) * 5.0
    cpu = STARTUP + IDLE * times + (WORK + SERVED) * completed + UNSERVED * (arrived - completed)
    return np.column_stack([times, cpu, WORK * completed, arrived, completed])


def test_an_overload_tells_the_cost_of_a_served_request_from_that_of_a_dropped_one():
    account = account_for_cpu([pod([5, 5, 60, 60, 12]), pod([0, 12, 12])], zero=0)
    expected = {"service_time": WORK, "overhead": SERVED, "idle_cpu": IDLE, "startup_cpu": STARTUP}
    assert {name: account[name] for name in expected} == pytest.approx(expected)
    assert account["intake_share"] == pytest.approx(UNSERVED / SERVED)


def test_a_run_that_served_nearly_everything_says_nothing_of_dropped_requests():
    account = account_for_cpu([pod([5, 10, 15, 21, 10])], zero=0)
    assert "intake_share" not in account
    assert account["overhead"] == pytest.approx(SERVED, rel=0.03)


def test_a_restart_costs_only_the_scrapes_on_either_side_of_it():
    restarted = np.concatenate([pod([5, 10]), pod([5, 10]) + np.array([15, 0, 0, 0, 0])])
    assert account_for_cpu([restarted], zero=0) == pytest.approx(account_for_cpu([pod([5, 10])], zero=0))


def test_no_scrapes_or_no_requests_give_no_account():
    assert [account_for_cpu(pods, zero=0) for pods in ([], [pod([0, 0])])] == [{}, {}]
