"""Retries, calls, probes, warm-up and connections on fixed pods, written plainly in SimPy.

It shares with the kernel only the order in which a request draws its random numbers.
"""

import itertools
import math
from dataclasses import dataclass

import simpy

from tests.sim.kernel.twin import Cpu


class Stream:
    def __init__(self, seed):
        self._state = seed

    def bits(self):
        self._state = mixed = (self._state + 0x9E3779B97F4A7C15) % 2**64
        mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB % 2**64
        return mixed ^ mixed >> 31

    def draw(self):
        return self.bits() >> 32

    def uniform(self):
        return (self.draw() + 0.5) / 2**32

    def work(self, workload):
        if workload.distribution == "exponential":
            return -workload.service_time * math.log(self.uniform())
        variance, radius = math.log(1 + workload.variation**2), math.sqrt(-2 * math.log(self.uniform()))
        normal = radius * math.cos(2 * math.pi * self.uniform())
        return workload.service_time * math.exp(math.sqrt(variance) * normal - variance / 2)


@dataclass
class Attempt:
    work: float
    stream: Stream
    is_abandoned: bool = False


class Pod:
    def __init__(self, env, service, period_end, first_probes):
        self._env, self._service, self._spec = env, service, service.spec
        workload, period = service.spec.workload, service.spec.cluster.cfs_period
        cores = (workload.cpu_limit or math.inf) - workload.idle_cpu
        self._cpu = Cpu(env, cores, period, period_end % period if period_end < math.inf else 0)
        self._intake, self._workers = simpy.Resource(env), simpy.Resource(env, workload.concurrency)
        self._capacity = math.inf if self._spec.queue else workload.concurrency + workload.queue_limit
        self.held, self.is_ready, self.is_routed, self.up_since = [], True, True, -math.inf
        env.process(self._live(*first_probes))

    def serve(self, attempt):
        if self.up_since == math.inf:
            return "connect"
        process, admitted = self._env.active_process, len(self.held) < self._capacity
        if not admitted:
            self._env.process(self._take_in())
            return "error"
        self.held.append(process)
        try:
            return (yield from self._serve(attempt))
        except simpy.Interrupt:
            return "connect"
        finally:
            self.held.remove(process)

    def _take_in(self):
        with self._intake.request() as turn:
            yield turn
            yield self._cpu.run(self._spec.workload.overhead)

    def _serve(self, attempt):
        env, workload, work = self._env, self._spec.workload, attempt.work
        if warmup := workload.warmup:
            work *= 1 + (warmup.factor - 1) * math.exp((self.up_since - env.now) / warmup.time)
        yield from self._take_in()
        with self._workers.request() as turn:
            yield turn
            if attempt.is_abandoned and not self._spec.serves_abandoned:
                return None
            yield self._cpu.run(work)
            if not (failure := (yield from self._make_calls(attempt.stream))):
                yield env.timeout(workload.wait_time)
            yield self._cpu.run(0)
        return failure

    def _make_calls(self, stream):
        for call in self._spec.workload.calls:
            callee = self._service.others[call.service]
            for _ in range(int(call.count + stream.uniform())):
                own = Stream(stream.bits())
                on_its_way = self._spec.cluster.network_latency
                made = callee.call(own.work(callee.spec.workload), own.draw(), own, on_its_way)
                if not (yield self._env.process(made)):
                    return "error"
        return None

    def _live(self, first_readiness, first_liveness):
        env, spec, backoff = self._env, self._spec, 0
        readiness, liveness = spec.probes
        while True:
            watching = env.process(self._watch_readiness(readiness, first_readiness)) if readiness else None
            if not liveness:
                return
            yield env.timeout(first_liveness - env.now)
            yield from self._until_it_turns(liveness, True)
            yield env.timeout(spec.workload.shutdown)
            for process in [*self.held, *filter(None, [watching])]:
                process.interrupt()
            self._cpu.kill_all()
            self._service.restarts += 1
            self.up_since = math.inf
            self._set_ready(False)
            yield env.timeout(backoff + spec.startup_time)
            self.up_since, backoff = env.now, min(max(10, 2 * backoff), 300)
            self._set_ready(True)
            first_readiness, first_liveness = (env.now + (one.period_seconds if one else 0) for one in spec.probes)

    def _watch_readiness(self, probe, due):
        try:
            while True:
                yield self._env.timeout(max(0, due - self._env.now))
                due = yield from self._until_it_turns(probe, self.is_ready)
                self._set_ready(not self.is_ready)
        except simpy.Interrupt:
            return

    def _until_it_turns(self, probe, is_passing):
        """Returns when the next probe is due."""
        env, streak = self._env, 0
        while True:
            due, passes = env.now + probe.period_seconds, len(self.held) < self._spec.workload.concurrency
            if not passes and len(self.held) < self._capacity:
                answer = env.process(self._answer_probe())
                yield env.timeout(probe.timeout_seconds)
                passes = answer.triggered
            streak = 0 if passes == is_passing else streak + 1
            if streak == (probe.failure_threshold if is_passing else probe.success_threshold):
                return due
            yield env.timeout(max(0, due - env.now))

    def _answer_probe(self):
        with self._workers.request() as turn:
            yield turn

    def _set_ready(self, is_ready):
        self.is_ready = is_ready
        followed = self._env.timeout(self._spec.cluster.endpoint_delay)
        followed.callbacks.append(lambda _: setattr(self, "is_routed", is_ready))


class Service:
    def __init__(self, env, spec, others, pods):
        self._env, self.spec, self.others = env, spec, others
        self._pods = [Pod(env, self, *pod) for pod in pods]
        self._turn, self._connections, self._under_way = 0, {}, {"first": 0, "retry": 0}
        self.ended, self.restarts = [], 0
        """Each call's end, its latency or None, and its attempts."""

    def call(self, work, draw, stream, on_its_way=0):
        env, client, network = self._env, self.spec.client, self.spec.cluster.network_latency
        began, kind = env.now + on_its_way - network, "first"
        gives_up = began + self.spec.longest_wait
        self._under_way[kind] += 1
        yield env.timeout(on_its_way)
        for attempts in itertools.count(1):
            failure = yield from self._attempt(work, draw, stream, gives_up)
            self._under_way[kind] -= 1
            kind = "retry"
            most = math.inf if client.budget is None else max(3, client.budget * self._under_way["first"])
            may_retry = attempts <= client.retries and self._under_way[kind] + 1 <= most and env.now < gives_up - 1e-9
            if failure not in client.retry_on or not may_retry:
                break
            self._under_way[kind] += 1
            wait, draw = client.backoff * min(2 ** (attempts - 1), 10) * stream.uniform() + network, stream.draw()
            if is_too_late := env.now + wait >= gives_up:
                wait = gives_up - env.now
            yield env.timeout(wait)
            if is_too_late:
                self._under_way[kind] -= 1
                break
        self.ended.append((env.now, None if failure else env.now - began, attempts))
        return not failure

    def _attempt(self, work, draw, stream, gives_up):
        env, spec = self._env, self.spec
        if not (pod := self._route(draw)):
            return "connect"
        served = env.process(pod.serve(attempt := Attempt(work, Stream(stream.bits()))))
        yield served | env.timeout(min(spec.workload.timeout - spec.cluster.network_latency, gives_up - env.now))
        attempt.is_abandoned = not served.triggered
        return "timeout" if attempt.is_abandoned else served.value

    def _route(self, draw):
        workload, pods = self.spec.workload, [pod for pod in self._pods if pod.is_routed]
        if workload.routing == "sticky":
            return self._follow_connection(pods, draw)
        if not pods:
            return None
        if self.spec.queue:
            return pods[(draw * self.spec.queue.partitions >> 32) % len(pods)]
        first, rest = divmod(draw * len(pods), 2**32)
        if workload.routing == "round-robin":
            return pods[self._take_turn(len(pods))]
        if workload.routing == "least-request":
            return min(pods[first], pods[rest * len(pods) >> 32], key=lambda pod: len(pod.held))
        return pods[first]

    def _follow_connection(self, pods, draw):
        workload, now = self.spec.workload, self._env.now
        pod, opened, expires = self._connections.get(turn := self._take_turn(workload.connections), (None, 0, 0))
        if pod and pod.up_since <= opened and now < expires:
            return pod
        if not pods:
            return None
        age = (workload.connection_age or math.inf) * (1 if pod else (turn + 1) / workload.connections)
        self._connections[turn] = pods[draw * len(pods) >> 32], now, now + age
        return self._connections[turn][0]

    def _take_turn(self, count):
        turn = self._turn if self._turn < count else 0
        self._turn = turn + 1
        return turn


def serve_all(specs, pods, requests, until):
    """Each service, after it has run. For each, `pods` has each pod's CFS phase, and when its two probes begin."""
    env, services = simpy.Environment(), {}
    for spec, own in zip(specs, pods, strict=True):
        services[spec.name] = Service(env, spec, services, own)

    def clients():
        for number, (arrived, work, draw) in enumerate(zip(*(column.tolist() for column in requests), strict=True), 1):
            yield env.timeout(arrived - env.now)
            env.process(services[""].call(work, draw, Stream(number << 32 | draw)))

    env.process(clients())
    env.run(until)
    return list(services.values())
