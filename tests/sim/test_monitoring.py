"""What Prometheus and metrics-server show, and when."""

import math
import statistics

import pytest

from capsim.sim.kernel.records import FIRST_POD
from tests.sim.runs import open_service, pinned, prepare, simulate, steady, steps


def with_a_pod_created_at_100(plan, seed):
    world, deployment = open_service(plan, pods=1, seed=seed)
    world.advance(100)
    deployment.scale(2, 100)
    return world


def first_time(world, condition):
    while not condition():
        world.advance(world.now + 0.25)
    return world.now


def test_a_step_takes_a_whole_window_to_show():
    world, _ = open_service(prepare(steps((10, 100), (110, 100)), workload={"service_time": "1ms"}), pods=1)
    rates = []
    for time in (100, 115, 130):
        world.advance(time)
        rates.append(world.read(30).arrivals)
    assert rates == [pytest.approx(10), pytest.approx(60, abs=10), pytest.approx(110)]


def test_a_window_with_one_sample_has_no_rate():
    world, _ = open_service(prepare(steady(10, 100)), pods=1)
    world.advance(50)
    assert math.isnan(world.read(5).arrivals)


@pytest.mark.parametrize("routing", ["random", "shared-queue"])
def test_under_overload_the_rate_is_of_arrivals_and_not_of_completions(routing):
    run = simulate(prepare(steady(100, 100), workload={"routing": routing}, hpa=pinned(1)))
    assert run.at(50).rps == pytest.approx(100, rel=0.002)


def test_prometheus_scrapes_a_pod_from_its_start_and_not_from_ready():
    plan = prepare(steady(10, 300), workload={"startup": "60s"})
    for seed in range(20):
        world = with_a_pod_created_at_100(plan, seed)
        # It starts at 101; discovery takes up to 5 s, and its turn to be scraped up to 5 more.
        assert 101 <= first_time(world, lambda world=world: world.pods["scrapes"][FIRST_POD + 1]) <= 111.25


def test_start_up_cpu_is_spent_before_the_first_scrape_so_no_rate_shows_it():
    plan = prepare(steady(10, 300), workload={"startup": "60s", "startup_cpu": "20s"})
    world = with_a_pod_created_at_100(plan, seed=1)
    assert 126 <= first_time(world, lambda: world.read(30).series == 2) <= 131.25
    assert world.read(30).cpu == pytest.approx(10 * 0.05)


def test_the_hpa_first_sees_and_then_trusts_a_new_pod_as_late_as_upstream_does():
    # From cAdvisor's gaps of 10–20 s and a scrape every 15 s, for a pod that is Ready 2 s after its container starts.
    plan, seen, trusted = prepare(steady(1, 300), workload={"startup": "3s"}), [], []
    for seed in range(150):
        world = with_a_pod_created_at_100(plan, seed)
        world.advance(101)
        seen.append(first_time(world, lambda world=world: not world.cpu_census().missing) - 101)
        trusted.append(first_time(world, lambda world=world: world.cpu_census().ready == 2) - 101)
    # A young container is read afresh at each scrape, so it is seen at the first scrape after its tenth second.
    assert 10 <= min(seen) <= max(seen) <= 25.25
    assert statistics.median(seen) == pytest.approx(17.5, abs=1.5)
    # Trust takes a window that opens after Ready: by 25 s for 29 % of pods, and by 30 s for 57 %.
    assert 17 <= min(trusted) <= max(trusted) <= 62.25
    assert statistics.median(trusted) == pytest.approx(29, abs=2.5)


@pytest.mark.parametrize(("period", "counted"), [("5m", False), ("0s", True)])
def test_the_initialisation_period_hides_start_up_cpu_from_the_hpa(period, counted):
    workload = {"service_time": "1ms", "startup": "9s", "startup_cpu": "8s"}
    plan = prepare(steady(10, 300), workload=workload, cluster={"hpa_cpu_initialization_period": period})
    world, usages = with_a_pod_created_at_100(plan, seed=1), []
    for time in range(101, 200):
        world.advance(time)
        usages.append(world.cpu_census().usage)
    # 8 s of CPU over a window of at most 35 s, against the 10 millicores of the requests.
    assert max(usages) > 200 if counted else max(usages) < 30
