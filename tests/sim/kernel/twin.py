"""The simulator's model of a fixed set of pods, written plainly in SimPy: a process a request, and no short cuts."""

import math

import simpy

_NOTHING = 1e-10


class Cpu:
    """A CFS quota. Every thread has a core, and all stop when the period's quota is spent."""

    def __init__(self, env, cores, period, period_end):
        self._env, self._quota, self._period = env, cores * period, period
        self._left, self._period_end = self._quota, period_end
        self._threads, self._counted_until = {}, env.now
        self._changed = env.event()
        env.process(self._schedule())

    def run(self, seconds):
        """An event for when the caller has had this much CPU. Even none must wait out a stall."""
        self._charge()
        self._threads[done := self._env.event()] = seconds
        if not self._changed.triggered:
            self._changed.succeed()
        return done

    def kill_all(self):
        self._charge()
        self._threads = {}

    def _charge(self):
        elapsed, self._counted_until = self._env.now - self._counted_until, self._env.now
        if self._left > _NOTHING:
            self._left -= elapsed * len(self._threads)
            self._threads = {done: left - elapsed for done, left in self._threads.items()}

    def _schedule(self):
        while True:
            self._charge()
            if self._env.now > self._period_end - _NOTHING:
                self._left, self._period_end = self._quota, self._period_end + self._period
            step = min(self._period_end - self._env.now, 1000)
            if self._left > _NOTHING:
                for done in [done for done, left in self._threads.items() if left < _NOTHING]:
                    del self._threads[done]
                    done.succeed()
                if self._threads:
                    step = min(step, self._left / len(self._threads), *self._threads.values())
            self._changed = self._env.event()
            yield self._env.timeout(step) | self._changed


class Pod:
    def __init__(self, env, workload, cpu, copies=1):
        self._env, self._workload, self._cpu = env, workload, cpu
        self._intake, self._workers = simpy.Resource(env), simpy.Resource(env, workload.concurrency * copies)
        self._capacity = (workload.concurrency + workload.queue_limit) * copies
        self.backlog = 0

    def serve(self, work):
        """Returns when the client stopped waiting, and the latency, or None for a failure."""
        env, workload, arrived = self._env, self._workload, self._env.now
        admitted = self.backlog < self._capacity
        self.backlog += admitted
        with self._intake.request() as turn:
            yield turn
            yield self._cpu.run(workload.overhead)
        if not admitted:
            return arrived, None
        with self._workers.request() as turn:
            yield turn
            if env.now - arrived <= workload.timeout:
                yield self._cpu.run(work)
                yield env.timeout(workload.wait_time)
                yield self._cpu.run(0)
        self.backlog -= 1
        latency = env.now - arrived
        return (env.now, latency) if latency <= workload.timeout else (arrived + workload.timeout, None)


def serve_all(scenario, requests, period_ends):
    """Each request's end and latency, on a pod for each of `period_ends`."""
    env, workload, period = simpy.Environment(), scenario.workload, scenario.cluster.cfs_period
    cores = (workload.cpu_limit or math.inf) - workload.idle_cpu
    if workload.routing == "shared-queue":
        pods = [Pod(env, workload, Cpu(env, math.inf, period, math.inf), copies=len(period_ends))]
    else:
        pods = [
            Pod(env, workload, Cpu(env, cores, period, end % period if end < math.inf else 0)) for end in period_ends
        ]
    connections, served = {}, []

    def route(number, draw):
        first, rest = divmod(draw * len(pods), 2**32)
        match workload.routing:
            case "round-robin":
                return pods[number % len(pods)]
            case "sticky":
                return connections.setdefault(number % workload.connections, pods[first])
            case "least-request":
                return min(pods[first], pods[rest * len(pods) >> 32], key=lambda pod: pod.backlog)
        return pods[first]

    def clients():
        for number, (arrived, work, draw) in enumerate(zip(*(column.tolist() for column in requests), strict=True)):
            yield env.timeout(arrived - env.now)
            served.append(env.process(route(number, draw).serve(work)))
        yield env.all_of(served)

    env.run(env.process(clients()))
    return [process.value for process in served]
