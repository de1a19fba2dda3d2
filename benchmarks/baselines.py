"""The benchmark's queues in general-purpose simulators: Poisson arrivals, fixed work, a random one of N pods.

They have no controllers, metrics or quota, so the comparison is in their favour. Each returns its latencies.
"""

import random
from collections.abc import Generator

import ciw
import simpy


def with_simpy(rate: float, pods: int, work: float, seconds: float) -> list[float]:
    env, draw = simpy.Environment(), random.Random(1)
    workers = [simpy.Resource(env) for _ in range(pods)]
    latencies: list[float] = []

    def request(worker: simpy.Resource) -> Generator[simpy.Event, None, None]:
        arrived = env.now
        with worker.request() as turn:
            yield turn
            yield env.timeout(work)
        latencies.append(env.now - arrived)

    def clients() -> Generator[simpy.Event, None, None]:
        while True:
            yield env.timeout(draw.expovariate(rate))
            env.process(request(draw.choice(workers)))

    env.process(clients())
    env.run(until=seconds)
    return latencies


def with_simpy_retrying(
    rate: float, pods: int, work: float, seconds: float, timeout: float, retries: int
) -> list[float]:
    """With a timeout on each attempt, Envoy's back-off, and pods that serve what was abandoned."""
    env, draw = simpy.Environment(), random.Random(1)
    workers = [simpy.Resource(env) for _ in range(pods)]
    latencies: list[float] = []

    def attempt(worker: simpy.Resource) -> Generator[simpy.Event, None, None]:
        with worker.request() as turn:
            yield turn
            yield env.timeout(work)

    def request() -> Generator[simpy.Event, None, None]:
        arrived = env.now
        for retry in range(retries + 1):
            if retry:
                yield env.timeout(draw.uniform(0, 0.025 * 2 ** (retry - 1)))
            answer = env.process(attempt(draw.choice(workers)))
            yield answer | env.timeout(timeout)
            if answer.triggered:
                break
        latencies.append(env.now - arrived)

    def clients() -> Generator[simpy.Event, None, None]:
        while True:
            yield env.timeout(draw.expovariate(rate))
            env.process(request())

    env.process(clients())
    env.run(until=seconds)
    return latencies


def with_ciw(rate: float, pods: int, work: float, seconds: float) -> list[float]:
    """A pod at a time, since a random split of Poisson arrivals is Poisson. One network of them all is much slower."""
    ciw.seed(1)
    latencies: list[float] = []
    for _ in range(pods):
        network = ciw.create_network(
            arrival_distributions=[ciw.dists.Exponential(rate / pods)],
            service_distributions=[ciw.dists.Deterministic(work)],
            number_of_servers=[1],
        )
        simulation = ciw.Simulation(network)
        simulation.simulate_until_max_time(seconds)
        latencies += [record.exit_date - record.arrival_date for record in simulation.get_all_records()]
    return latencies
