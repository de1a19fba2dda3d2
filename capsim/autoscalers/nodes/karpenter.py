"""Karpenter v1.14.1, with one NodePool: when it provisions and disrupts. Paths are under its pkg/controllers/."""

import math
from collections.abc import Hashable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import chain, islice

from cronsim import CronSim

from capsim.autoscalers.nodes.consolidation import Candidate, Command, Consolidation, Ranking, above_minimum
from capsim.autoscalers.nodes.contract import (
    INSTANT,
    Calendar,
    DrainRules,
    FleetView,
    Machine,
    NodeAutoscaler,
    PodView,
    next_tick,
)
from capsim.autoscalers.nodes.provisioning import Remaining, displaced, is_protected, solve
from capsim.autoscalers.nodes.spec import KarpenterSpec, NodeBudget, Reason
from capsim.kube.node_pool import MAX_NODES, NodePool
from capsim.kube.placement import scaled_up

POLL = 10
"""pollingPeriod, in disruption/controller.go."""
_BATCH_IDLE, _BATCH_MOST = 1, 10
_REQUEUE = 10
"""provisioning/controller.go: a pod that still waits opens another batch."""
_NOMINATION = 2 * _BATCH_MOST
_VALIDATION = 15
_DEDUPE = 10
"""nodeclaim/podevents/controller.go: a pod event so soon after the last is not recorded."""
_DRAIN = DrainRules(first_retry=0.1, longest_retry=10, poll=1, shortest=5, spares=is_protected)
"""node/termination/controller.go, and terminator/eviction.go there."""
_EMPTINESS, _MULTI_NODE, _SINGLE_NODE = range(3)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Karpenter(NodeAutoscaler):
    """A batch or a poll that would find what the last one found is not run, and the next keeps to the same beat."""

    def __init__(self, fleet: FleetView, spec: KarpenterSpec, first_tick: float, calendar: Calendar) -> None:
        self._fleet, self._spec = fleet, spec
        self._consolidate_after = _seconds(spec.disruption.consolidate_after)
        self._expire_after = _seconds(spec.template.spec.expire_after)
        self._budgets = [_Budget(budget, calendar) for budget in spec.disruption.budgets]
        self._ranking = Ranking()
        self._nodes = self._ranking.nodes
        self._running: dict[Machine, Iterable[PodView]] = {}
        self._protected: set[Machine] = set()
        self._pod_events: dict[Machine, float] = {}
        self._unsettled: dict[Machine, float] = {}
        self._nominated: dict[Machine, float] = {}
        """These two say until when."""
        self._expiry = math.inf

        self._waiting: set[PodView] = set()
        self._hosts: list[Machine] = []
        """Where the last batch found room."""
        self._batch_opened, self._batch_closes, self._is_batching = -math.inf, math.inf, False
        self._seen = self._batched = self._polled = -1
        """The fleet's version at the last step, batch and poll."""

        self._tick, self._wake = first_tick, math.inf
        self._proposal: tuple[int, Command] | None = None
        """With its method. It is validated at the next tick."""

    def notice(self, machine: Machine, clock: float) -> None:
        if not machine.pool:
            return
        self._ranking.put(Candidate.of(machine, machine.pool))
        if (before := self._running.get(machine)) is None:
            self._expiry = min(self._expiry, self._expires(machine))
        elif before == machine.running:
            return
        self._running[machine] = machine.running
        (self._protected.add if any(map(is_protected, machine.running)) else self._protected.discard)(machine)
        if self._consolidate_after and clock > self._pod_events.get(machine, -math.inf) + _DEDUPE - INSTANT:
            self._unsettled[machine] = clock + self._consolidate_after
            if before is not None or machine.running:
                self._pod_events[machine] = clock

    def forget(self, machine: Machine) -> None:
        self._ranking.drop(machine)
        for known in (self._running, self._pod_events, self._unsettled):
            known.pop(machine, None)
        self._protected.discard(machine)

    def allows(self, pool: NodePool) -> bool:
        return Remaining(self._fleet, self._spec.limits).allows(pool)

    def provision(self, clock: float) -> bool:
        if not (plan := solve(self._fleet, self._spec.limits)):
            return False
        self._hosts = list(plan.guests)
        for claim in plan.claims:
            self._fleet.launch(claim.options[0], clock)
        return bool(plan.claims)

    def step(self, clock: float) -> None:
        if self._expiry <= clock + INSTANT:
            self._expire(clock)
        self._batch(clock)
        if self._consolidate_after < math.inf:
            self._poll(clock)
            self._batch(clock)
        is_stale = self._is_batching or self._batched != self._fleet.version
        polls = self._tick if self._proposal else next_tick(self._tick, POLL, self._wake)
        self.due = min(self._batch_closes if is_stale else math.inf, polls, self._expiry)

    def _batch(self, clock: float) -> None:
        """provisioning/batcher.go."""
        fleet = self._fleet
        if not self._is_batching and self._batch_closes < clock - INSTANT:
            self._batch_closes = next_tick(self._batch_closes, _REQUEUE, clock)
            self._nominate(self._hosts, self._batch_closes - _REQUEUE)  # as the batches that were not run would have
        if fleet.version != self._seen:
            self._seen, waiting = fleet.version, {*fleet.pending, *displaced(fleet)}
            if not waiting <= self._waiting:
                if not self._is_batching:
                    self._batch_opened, self._is_batching = clock, True
                self._batch_closes = min(clock + _BATCH_IDLE, self._batch_opened + _BATCH_MOST)
            elif not waiting:
                self._batch_closes, self._is_batching = math.inf, False
            self._waiting = waiting
        if self._batch_closes <= clock + INSTANT:
            self._batched, self._batch_closes, self._is_batching = fleet.version, clock + _REQUEUE, False
            self.provision(clock)
            self._nominate(self._hosts, clock)

    def _nominate(self, hosts: Iterable[Machine], clock: float) -> None:
        for machine in hosts:
            self._nominated[machine] = max(clock + _NOMINATION, self._nominated.get(machine, -math.inf))

    def _expires(self, machine: Machine) -> float:
        """Never before it has been of use, or a lifetime shorter than the boot would stop the clock."""
        return machine.launched + max(self._expire_after, machine.pool.boot + 1 if machine.pool else 0)

    def _expire(self, clock: float) -> None:
        """nodeclaim/expiration/controller.go: no budget of the NodePool holds it back, and no replacement is first."""
        for machine in [machine for machine in self._nodes if self._expires(machine) <= clock + INSTANT]:
            self._fleet.drain(machine, _DRAIN, clock)
        self._expiry = min(map(self._expires, self._nodes), default=math.inf)

    def _poll(self, clock: float) -> None:
        """Reconcile, in disruption/controller.go. It does nothing else while it waits to validate a command."""
        fleet = self._fleet
        if not self._proposal:
            self._tick = next_tick(self._tick, POLL, clock)
            self._wake = self._wake if fleet.version == self._polled else clock
        if max(self._tick, self._wake) > clock + INSTANT:
            return
        self._nominated = {machine: until for machine, until in self._nominated.items() if until > clock + INSTANT}
        self._unsettled = {machine: until for machine, until in self._unsettled.items() if until > clock + INSTANT}
        first = _EMPTINESS
        if self._proposal:
            method, command = self._proposal
            first = _EMPTINESS if self._carry_out(method, command, clock) else method + 1
        self._proposal, self._polled = next(self._proposals(first, clock), None), fleet.version
        self._tick = clock + (_VALIDATION if self._proposal else POLL)
        if self._proposal or first != _EMPTINESS or clock < fleet.settled:
            self._wake = clock
        else:
            changes = (budget.next_change(clock) for budget in self._budgets)
            self._wake = min([math.inf, *changes, *self._nominated.values(), *self._unsettled.values()])

    def _proposals(self, first: int, clock: float) -> Iterator[tuple[int, Command]]:
        def first_few(groups: list[Iterable[Candidate]], most: int) -> list[Candidate]:
            return list(islice(above_minimum(self._fleet, self._disruptable(chain(*groups), clock)), most))

        empty = self._ranking.groups(are_empty=True) if first <= _EMPTINESS else []
        if empty and (chosen := first_few(empty, self._allowed("Empty", clock))):
            yield _EMPTINESS, Command(chosen)
        allowed = self._allowed("Underutilized", clock)
        if not allowed or self._spec.disruption.consolidation_policy == "WhenEmpty":
            return
        look, groups = self._look(), self._ranking.groups(are_empty=False)
        if first <= _MULTI_NODE and (command := look.multi_node(first_few(groups, allowed))):
            yield _MULTI_NODE, command
        one_of_each = chain.from_iterable(islice(self._disruptable(group, clock), 1) for group in groups)
        if first <= _SINGLE_NODE and (command := look.single_node(one_of_each)):
            yield _SINGLE_NODE, command

    def _carry_out(self, method: int, command: Command, clock: float) -> bool:
        """disruption/validation.go, and then StartCommand, in disruption/queue.go. Whether it was still valid."""
        fleet, is_empty = self._fleet, method == _EMPTINESS
        now = [self._nodes[one.machine] for one in command.candidates if one.machine in self._nodes]
        valid = above_minimum(fleet, self._disruptable((one for one in now if one.is_empty == is_empty), clock))
        chosen = list(islice(valid, self._allowed("Empty" if is_empty else "Underutilized", clock)))
        if not is_empty and (len(chosen) < len(command.candidates) or not self._look().is_valid(command)):
            return False
        replacement = fleet.launch(command.options[0], clock) if command.options else None
        for one in chosen:
            fleet.drain(one.machine, _DRAIN, clock, replacement)
        self._nominate(command.hosts, clock)
        return bool(chosen)

    def _look(self) -> Consolidation:
        return Consolidation(self._fleet, self._spec, self._nodes.values(), self._unsettled)

    def _disruptable(self, candidates: Iterable[Candidate], clock: float) -> Iterator[Candidate]:
        """ValidateNodeDisruptable and ValidatePodsDisruptable, in state/statenode.go."""
        fleet, has_budgets = self._fleet, self._fleet.has_budgets
        may_go: dict[Hashable, bool] = {}  # nodes that are alike have pods under the same budgets
        for one in candidates:
            machine = one.machine
            if (
                machine.is_held
                or machine in self._nominated
                or machine in self._unsettled
                or machine in self._protected
            ):
                continue
            if has_budgets and one.likeness not in may_go:
                may_go[one.likeness] = all(fleet.may_evict(pod, clock) for pod in machine.running)
            if not has_budgets or may_go[one.likeness]:
                yield one

    def _allowed(self, reason: Reason, clock: float) -> int:
        """BuildDisruptionBudgetMapping, in disruption/helpers.go. Nodes that are leaving use it up."""
        leaving = len(self._fleet.leaving)
        most = (budget.allowed(reason, len(self._nodes) + leaving, clock) for budget in self._budgets)
        return max(0, min(most, default=MAX_NODES) - leaving)


class _Budget:
    """IsActive and GetAllowedDisruptions, in pkg/apis/v1/nodepool.go. A schedule is in UTC."""

    def __init__(self, spec: NodeBudget, calendar: Calendar) -> None:
        self._spec, self._calendar = spec, calendar
        self._opens, self._closes = -math.inf, -math.inf if spec.schedule else math.inf

    def allowed(self, reason: Reason, nodes: int, clock: float) -> int:
        self.next_change(clock)
        applies = self._opens <= clock and (not self._spec.reasons or reason in self._spec.reasons)
        return scaled_up(self._spec.nodes, nodes) if applies else MAX_NODES

    def next_change(self, clock: float) -> float:
        if self._spec.schedule and clock >= self._closes:
            duration = self._spec.duration or 0
            epoch, speedup = self._calendar
            since = epoch + (clock + INSTANT - epoch) * speedup - duration
            hit = next(CronSim(self._spec.schedule, _EPOCH + timedelta(seconds=since)), None)
            self._opens = epoch + ((hit - _EPOCH).total_seconds() - epoch) / speedup if hit else math.inf
            self._closes = self._opens + duration / speedup
        return self._closes if self._opens <= clock else self._opens


def _seconds(duration: str | float) -> float:
    return math.inf if isinstance(duration, str) else duration
