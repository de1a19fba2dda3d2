"""The clock: each step calls the submitters, then the scheduler, then takes a snapshot."""

import logging
import math
from collections.abc import Iterable, Mapping
from datetime import UTC
from enum import StrEnum

from capsim.scheduling.cluster import SimulatedCluster, Watcher
from capsim.scheduling.config import Config
from capsim.scheduling.events import AddBudget, Event, Scheduler, Submitter, Terminate
from capsim.scheduling.metrics import Metrics, Writer, open_writer
from capsim.scheduling.node_table import NodeTable
from capsim.scheduling.pods import Pod
from capsim.scheduling.queues import Queue

log = logging.getLogger(__name__)


class Ending(StrEnum):
    FINISHED = "finished"
    STALLED = "stalled"
    """Only pods that the scheduler will not place remain."""
    UNTIL = "until"
    CANCELLED = "cancelled"


class Simulation:
    """`run` goes to the end. To act in mid-run, alternate `apply` with `step` or `advance`.

    `writers` get the snapshots that the config's loggers get. A scheduler that asks for further turns on a cluster
    where nothing else can happen has `patience` seconds to place a pod, and then the run has stalled.
    """

    def __init__(
        self,
        config: Config,
        queue: Queue,
        scheduler: Scheduler,
        submitters: Mapping[str, Submitter] | None = None,
        *,
        writers: Iterable[Writer] = (),
        watch: Watcher | None = None,
        patience: float = 3600,
    ) -> None:
        logging.getLogger(__package__).setLevel(config.log_level)
        start = config.start()
        self.start = start.timestamp()
        self.now = self.start
        """The time of the next step, in seconds since 1970."""
        self.zone = start.tzinfo or UTC
        self.cluster = SimulatedCluster(config.nodes, queue, self.now, watch)
        for budget in config.budgets:
            self.cluster.apply(AddBudget(budget), self.now)
        self._held_up: set[str] = set()
        self.metrics = self._snapshot()
        self._config, self._scheduler, self._patience = config, scheduler, patience
        self._submitters = dict(submitters or {})
        self._calls = dict.fromkeys(self._submitters, self.now)
        self._turn, self._last_step = self.now, -math.inf
        loggers = [open_writer(logger.dest, logger.formatter) for logger in config.metrics_loggers]
        self._writers, self._written = [*loggers, *writers], -math.inf
        self._cancelled = False

    @property
    def elapsed(self) -> float:
        return self.now - self.start

    @property
    def pods(self) -> Mapping[str, Pod]:
        """By `namespace/name`, in whatever state."""
        return self.cluster.pods

    @property
    def nodes(self) -> NodeTable:
        return self.cluster.table

    def apply(self, *events: Event) -> None:
        """Act now, as a submitter would. The scheduler sees it at the next step."""
        for event in events:
            self.cluster.apply(event, self.now)
        self._turn = self.now

    def step(self) -> None:
        """One step, after which the clock stands at the next tick, or if event-driven at an earlier event."""
        self._act()
        self._move(self._next_tick())

    def advance(self, seconds: float) -> None:
        """Let time pass, even if nothing is left to happen."""
        until = self._on_a_tick(self.now + seconds)
        while self.now < until:
            self._act()
            self._move(until)

    def run(self, until: float = math.inf) -> Ending:
        """To the end, or at most to `until` seconds from the start. It can be called again to go on."""
        limit, self._cancelled = self._on_a_tick(self.start + until), False
        while not (ending := self._ending(limit)):
            self._act()
            # With nothing left to wait for, the clock must not leap to the limit or to the next snapshot.
            is_over = self._ending(limit) is not None
            self._move(min(limit, self.now if self._config.event_driven else self._next_tick()) if is_over else limit)
        if ending is Ending.STALLED:
            pod, count = self.cluster.queue.front(), len(self.cluster.queue)
            why = "".join(f": {condition.message}" for condition in pod.status.conditions.values())
            log.warning("Stalled with %s in the queue. At its front is %s%s", f"{count:,}", pod.key, why or ".")
        self.metrics = self._snapshot()
        if self._written < self.now:
            self._write()
        return ending

    def cancel(self) -> None:
        """End `run` after the step in progress. A submitter or another thread may call it."""
        self._cancelled = True

    def _act(self) -> None:
        now, cluster = self.now, self.cluster
        for name in [name for name, due in self._calls.items() if due <= now]:
            self._call(name)
        cluster.expire(now)
        acted = cluster.schedule(self._scheduler, now)
        cluster.expire(now)
        # What it did may let it do more: a victim without grace is gone already.
        self._turn = now if acted and cluster.queue else self._wake_up(self._scheduler)
        self._last_step, self.metrics = now, self._snapshot()
        if self._next_write() <= now:
            self._write()
        if not self._calls and cluster.next_eviction == math.inf:
            self._warn_of_drains()

    def _warn_of_drains(self) -> None:
        for node, budgets in self.cluster.held_up.items():
            if node not in self._held_up:
                self._held_up.add(node)
                log.warning(
                    "The drain of node %s is held up by PodDisruptionBudget %s, so its pods run on. "
                    "Loosen the budget, or submit pods in the place of those that were evicted.",
                    *(node, ", ".join(budgets)),
                )

    def _call(self, name: str) -> None:
        submitter, is_done = self._submitters[name], False
        try:
            for event in list(submitter.submit(self.now, self.nodes.nodes, self.metrics)):
                if isinstance(event, Terminate):
                    is_done = True
                else:
                    self.cluster.apply(event, self.now)
        except Exception as error:
            error.add_note(f"In submitter '{name}', {self.elapsed:g} s into the simulation.")
            raise
        self._calls[name] = math.inf if is_done else self._wake_up(submitter)
        if self._calls[name] == math.inf:
            del self._calls[name]

    def _wake_up(self, actor: Scheduler | Submitter) -> float:
        wanted = actor.idle_until(self.now)
        return wanted if wanted > self.now else self._next_tick()

    def _move(self, limit: float) -> None:
        """To the next time at which anything can happen."""
        cluster = min(self.cluster.next_departure, self.cluster.next_eviction)
        due = min(limit, self._turn, cluster, self._next_write(), *self._calls.values())
        self.now = due if self._config.event_driven else max(self._on_a_tick(due), self._next_tick())
        self.cluster.expire(self.now)

    def _ending(self, limit: float) -> Ending | None:
        cluster = self.cluster
        if self._cancelled:
            return Ending.CANCELLED
        if not self._calls and cluster.next_departure == math.inf:
            if not cluster.queue:
                return Ending.FINISHED
            waited = self._last_step - cluster.last_change
            if waited >= self._patience or (waited >= 0 and self._turn == math.inf):
                return Ending.STALLED
        return Ending.UNTIL if self.now >= limit else None

    def _next_tick(self) -> float:
        tick = self._config.tick
        return self.start + (round(self.elapsed, 6) // tick + 1) * tick

    def _on_a_tick(self, time: float) -> float:
        if self._config.event_driven or time == math.inf:
            return time
        return self.start + math.ceil(round(time - self.start, 6) / self._config.tick) * self._config.tick

    def _next_write(self) -> float:
        return self._written + (self._config.metrics_tick or self._config.tick) if self._writers else math.inf

    def _snapshot(self) -> Metrics:
        cluster = self.cluster
        return Metrics(self.now, self.zone, len(cluster.queue), tuple(cluster.table.infos), cluster.failed)

    def _write(self) -> None:
        self._written = self.now
        for write in self._writers:
            write(self.metrics)
