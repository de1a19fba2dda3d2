"""The kernel's arrays for all the services of a run: it makes them, grows them, and has the kernel advance them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from capsim.scenario.curve import LoadCurve
from capsim.scenario.load import Load
from capsim.scenario.service import ServiceSpec
from capsim.sim import limits, rules
from capsim.sim.engine import Periodic, Streams
from capsim.sim.kernel import ordered, records
from capsim.sim.kernel.entry_points import load_kernel
from capsim.sim.kernel.records import BALANCER, FIRST_POD, NONE, Arrays, Mesh, Records, Traffic
from capsim.sim.requests import Requests

_BLOCK = 1 << 14
"""Requests made at a time: few enough to stay in the processor's cache, and to let Ctrl-C in between."""
_BLOCK_PER_POD = 32
"""Every block visits every pod, so a large service gets larger blocks."""


class Member(NamedTuple):
    spec: ServiceSpec
    streams: Streams
    longest_window: float


class State:
    """The first member takes the load."""

    def __init__(self, members: Sequence[Member], load: Load, curve: LoadCurve) -> None:
        specs, front = [member.spec for member in members], members[0]
        self._kernel, self._specs = load_kernel(), specs
        self._requests = Requests(front.spec, load, curve, front.streams)
        self._is_ordered = any(map(rules.needs_one_order, specs))
        self.now = -load.warmup
        self._mesh = _empty_mesh(specs, max(limits.scrapes_kept(spec, window) for spec, _, window in members))
        self._mesh.progress["now"] = self._mesh.tally["opened"] = self._mesh.order["now"] = self.now
        self._mesh.progress["slots"] = FIRST_POD
        self._mesh.progress["endpoints_expire"] = -math.inf
        for index, member in enumerate(members):
            self._set_rules(index, member)

        block = max(_BLOCK, _BLOCK_PER_POD * front.spec.autoscaler.max_replicas)
        self._traffic = Traffic(
            arrived=np.empty(block),
            work=np.empty(block),
            draws=np.empty(block, np.uint32),
            endpoints=self._mesh.endpoints[0],
            connections=self._mesh.connections[0],
            routes=np.empty(block, np.uint32),
            inbox=np.empty(block, records.ARRIVAL),
            inbox_ends=np.zeros(FIRST_POD, np.uint32),
        )
        self.arrays = [self._arrays_of(index) for index in range(len(members))]
        """Each member's part."""
        self._room = 0
        self._next_block()

    def advance(self, until: float) -> None:
        if self._is_ordered:
            while need := self._kernel.advance_in_order(self._mesh, self._traffic, until):
                self._next_block() if need == ordered.NEEDS_REQUESTS else self._make_room_for_calls()
        else:
            while not self._kernel.advance(self.arrays[0], self._traffic, until):
                self._next_block()
        self.now = until

    @property
    def next_arrival(self) -> float:
        """Of the load's."""
        return float(self._traffic.arrived[self._mesh.progress["next_request"][0]])

    def reserve(self, slots: int) -> None:
        """Give each member at least this many."""
        mesh = self._mesh
        members, old = mesh.pods.shape
        if slots <= old:
            return
        size = old + max(slots - old, old // 2, 16)
        pods, by_age = records.empty_slots(members, size), np.zeros((members, size), np.intp)
        scrapes = np.zeros((members, size, mesh.scrapes.shape[2]), records.SCRAPE)
        pods[:, :old], by_age[:, :old], scrapes[:, :old] = mesh.pods, mesh.by_age, mesh.scrapes
        mesh.progress["endpoints_expire"] = -math.inf  # which also sets the pods' timers anew
        endpoints, wakes = np.zeros((members, size), np.uint32), _timers(2 << (members * size - 1).bit_length())
        self._traffic = self._traffic._replace(endpoints=endpoints[0], inbox_ends=np.zeros(size, np.uint32))
        self._replace(pods=pods, by_age=by_age, scrapes=scrapes, endpoints=endpoints, wakes=wakes)

    def pods_changed(self, index: int, slots_in_use: int) -> None:
        arrays, by_age = self.arrays[index], self._mesh.by_age[index, :slots_in_use]
        by_age[:] = arrays.pods["number"][:slots_in_use].argsort(kind="stable")
        arrays.progress["slots"] = slots_in_use
        arrays.progress["endpoints_expire"] = -math.inf
        self.arrays[index] = arrays._replace(by_age=by_age)

    def _set_rules(self, index: int, member: Member) -> None:
        mesh, (spec, streams, _) = self._mesh, member
        metrics_server = Periodic.with_random_phase(spec.cluster.metrics_resolution, streams.cluster_timers)
        mesh.rules[index] = rules.kernel_rules(spec, metrics_server.phase, is_ordered=self._is_ordered)
        proxy = Periodic.with_random_phase(spec.cluster.scrape_interval, streams.cluster_timers)
        mesh.progress["first_scrape"][index] = proxy.next_from(self.now)
        if spec.is_pulled:
            balancer = mesh.pods[index, BALANCER]
            balancer["first_scrape"] = balancer["next_scrape"] = proxy.next_from(self.now)
        called = {other.name: place for place, other in enumerate(self._specs)}
        for step, call in enumerate(spec.workload.calls):
            mesh.callees[index, step] = called[call.service], call.count

    def _replace(self, **arrays: Records) -> None:
        self._mesh = self._mesh._replace(**arrays)
        self.arrays = [self._arrays_of(index) for index in range(len(self.arrays))]

    def _arrays_of(self, index: int) -> Arrays:
        mesh, one = self._mesh, slice(index, index + 1)
        by_age = mesh.by_age[index, : mesh.progress["slots"][index]]
        own = mesh.pods[index], mesh.scrapes[index], mesh.ingress[index]
        return Arrays(mesh.rules[one], mesh.progress[one], mesh.tally[one], *own, mesh.pool, by_age)

    def _next_block(self) -> None:
        traffic = self._traffic
        self._requests.fill(traffic.arrived, traffic.work, traffic.draws)
        self._mesh.progress["next_request"][0] = 0
        if not self._is_ordered:
            self._make_room_for_block(len(traffic.arrived))

    def _make_room_for_block(self, block: int) -> None:
        """The kernel cannot allocate, so the pool must be able to take a whole block."""
        if self._room < block:  # it has assumed the worst since the last count
            pool, held = self._mesh.pool, self._kernel.unfinished(self.arrays[0])
            self._room = len(pool) - 1 - held
            if self._room < 4 * block:
                limits.check_backlog(held, self._specs[0])
                # A little at a time: a search makes thousands of runs that never need a second block.
                extra = max(block, len(pool) // 2)
                self._replace(pool=_with_more_unused(pool, extra))
                self._room += extra
        self._room -= block

    def _make_room_for_calls(self) -> None:
        mesh = self._mesh
        limits.check_backlog(len(mesh.pool), self._specs[0], limits.MAX_ORDERED_BACKLOG)
        extra = max(2 * ordered.SPARE_ROOM, len(mesh.pool) // 2)
        self._replace(
            pool=_with_more_unused(mesh.pool, extra),
            calls=_with_more_unused(mesh.calls, extra),
            attempts=_longer(mesh.attempts, extra),
            deadlines=np.concatenate([mesh.deadlines, _timers(extra)], dtype=records.TIMER),
        )


def _empty_mesh(specs: Sequence[ServiceSpec], scrapes_kept: int) -> Mesh:
    count, queue = len(specs), specs[0].queue
    return Mesh(
        rules=np.zeros(count, records.RULES),
        progress=np.zeros(count, records.PROGRESS),
        tally=np.zeros(count, records.TALLY),
        pods=records.empty_slots(count, FIRST_POD),
        scrapes=np.zeros((count, FIRST_POD, scrapes_kept), records.SCRAPE),
        ingress=np.zeros((count, scrapes_kept)),
        by_age=np.full((count, FIRST_POD), BALANCER, np.intp),
        endpoints=np.zeros((count, FIRST_POD), np.uint32),
        connections=np.zeros((count, max(spec.workload.connections for spec in specs)), records.CONNECTION),
        callees=np.zeros((count, max(1, *(len(spec.workload.calls) for spec in specs))), records.CALLEE),
        partitions=np.zeros((queue and queue.partitions) or 0, records.PARTITION),
        pool=np.zeros(1, records.REQUEST),
        attempts=np.zeros(1, records.ATTEMPT),
        calls=np.zeros(1, records.CALL),
        deadlines=_timers(2),
        wakes=_timers(2),
        order=np.zeros(1, records.ORDER),
    )


def _timers(count: int) -> Records:
    timers = np.zeros(count, records.TIMER)
    timers["time"] = math.inf
    return timers


def _longer(old: Records, extra: int) -> Records:
    longer = np.zeros(len(old) + extra, old.dtype)
    longer[: len(old)].view(np.uint8)[:] = old.view(np.uint8)  # as records, NumPy copies a field at a time
    return longer


def _with_more_unused(old: Records, extra: int) -> Records:
    pool = _longer(old, extra)
    pool["next"][len(old) :] = np.arange(len(old) + 1, len(pool) + 1)
    pool["next"][-1], pool["next"][NONE] = old["next"][NONE], len(old)
    return pool
