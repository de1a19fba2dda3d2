"""Retries against a server that still works on abandoned requests: capacity C, load λ, timeout T and r retries."""

import pytest

from tests.sim.runs import pinned, prepare, simulate, steady, steps, with_floor

CAPACITY, TIMEOUT = 300, 1
SERVER = {"service_time": f"{1 / CAPACITY}s", "timeout": f"{TIMEOUT}s", "queue_limit": 1_000_000}


def after_a_backlog(rate, seconds_of_work, then=None, workload=None, **client):
    """A burst at 20 s leaves that much work queued, as an outage of `seconds_of_work` × C / λ does."""
    burst = CAPACITY * (1 + seconds_of_work)
    load = steps((rate, 20), (burst, 1), (rate, 59), (then or rate, 520), arrivals="even")
    return simulate(prepare(load, workload=SERVER | (workload or {}), client={"retries": 1, **client}, hpa=pinned(1)))


def at_the_end(run, column):
    """For each request of a late minute."""
    rows = run.rows[-14:-2]
    return sum(getattr(row, column) for row in rows) / sum(row.requests for row in rows)


def recovers(run):
    assert at_the_end(run, "errors") in (0, 1)
    return at_the_end(run, "slo_misses") == 0


@pytest.mark.parametrize(("retries", "rate"), [(1, 140), (2, 92)])
def test_below_capacity_over_one_plus_r_it_always_recovers(retries, rate):
    run = after_a_backlog(rate, 8, retries=retries)
    assert recovers(run)
    assert run.total("errors") > 1000


@pytest.mark.parametrize("rate", [160, 280])
def test_above_that_both_states_persist_and_a_backlog_past_the_timeout_tips_it(rate):
    assert recovers(after_a_backlog(rate, 0.9 * TIMEOUT))
    tipped = after_a_backlog(rate, 3 * TIMEOUT)
    assert not recovers(tipped)
    assert tipped.rows[-3].rps == pytest.approx(2 * rate, rel=0.01)
    assert at_the_end(tipped, "attempts") == 2


def test_without_retries_the_same_backlog_drains():
    assert recovers(after_a_backlog(280, 3 * TIMEOUT, retries=0, workload={"abandoned": "serve"}))


def test_once_tipped_it_needs_the_load_cut_below_capacity_over_one_plus_r():
    assert not recovers(after_a_backlog(280, 3, then=160))
    assert recovers(after_a_backlog(280, 3, then=120))


@pytest.mark.parametrize(("pods", "expected"), [(5, False), (7, True)])
def test_or_capacity_above_one_plus_r_times_the_load(pods, expected):
    """Each serves 100 a second from one queue, and the storm is 560."""
    load = steps((280, 20), (1500, 1), (280, 579), arrivals="even")
    workload = SERVER | {"service_time": "10ms", "routing": "shared-queue", "cpu_limit": None, "cpu_request": 100}
    plan = prepare(load, workload=workload, client={"retries": 1}, hpa={"minReplicas": 3, "maxReplicas": 9})
    assert recovers(with_floor(plan, lambda time: pods if time > 60 else 3)) == expected


def test_a_budget_moves_the_line_to_capacity_over_one_plus_b():
    assert recovers(after_a_backlog(240, 3, budget=0.2))
    past_the_line = after_a_backlog(260, 3, budget=0.2)
    assert not recovers(past_the_line)
    assert at_the_end(past_the_line, "attempts") == pytest.approx(1.2, abs=0.01)


def test_back_off_alone_does_not_move_it():
    assert not recovers(after_a_backlog(160, 6, backoff="2s"))


def test_a_queue_limit_well_under_capacity_times_timeout_keeps_useful_work_near_capacity():
    workload = SERVER | {"queue_limit": 30}
    run = simulate(prepare(steady(500, 120), workload=workload, client={"retries": 1}, hpa=pinned(1)))
    assert (run.total("requests") - run.total("errors")) / 120 == pytest.approx(CAPACITY, rel=0.01)
    assert recovers(after_a_backlog(280, 3, workload={"queue_limit": 30}))


@pytest.mark.parametrize("retries", [1, 2])
def test_retries_at_three_layers_multiply_the_load_by_one_plus_r_cubed(retries):
    def layer(timeout, *calls, work="1ms"):
        workload = {"service_time": work, "concurrency": 100, "timeout": timeout, "cpu_limit": None, "calls": calls}
        return {"workload": workload, "client": {"retries": retries}, "hpa": pinned(1)}

    services = {"api": layer("2s", {"service": "db"}), "db": layer("10ms", work="20ms")}
    run = simulate(prepare(steady(5, 60, warmup="0s"), **layer("10s", {"service": "api"}), services=services))
    requests = run.total("requests")
    assert run.total("errors") == requests
    assert run.outcome.called["db"].attempts == (1 + retries) ** 3 * requests


def test_the_slo_is_judged_over_all_attempts():
    """The second of two requests is refused until the first is done, and then takes only its 100 ms."""
    workload = {"service_time": "100ms", "queue_limit": 0, "timeout": "150ms"}
    client, load = {"retries": 20, "backoff": "10ms"}, steps((0, 10), (200, 0.0149), (0, 10), warmup="0s")
    run = simulate(prepare(load, workload=workload, client=client, hpa=pinned(1), slo={"p95": "150ms"}))
    assert (run.total("requests"), run.total("errors"), run.total("slo_misses")) == (2, 0, 1)
    assert 195 <= run.outcome.latencies.quantile_ms(1) <= 295
