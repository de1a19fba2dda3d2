"""Short ways to put readings before the adaptive policy."""

from capsim.control.policy import Briefing, Observation, Service
from capsim.control.registry import create_policy

SERVICE = Service(0.25, 0.95, 1, 1, concurrency=1, min_replicas=2, max_replicas=50, cpu_target=60)


def seen(time, rate, cpu=0.05, latency=0.06, backlog=0, ready=None, startup=10):
    return Observation(time, {12: rate}, cpu, latency, backlog, ready, startup)


def decisions(rates, service=SERVICE, start=0, history=(), settings=None, **observed):
    policy = create_policy("adaptive", service, settings or {}, Briefing(history))
    return [policy.decide(seen(start + 5 * step, rate, **observed)) for step, rate in enumerate(rates)]
