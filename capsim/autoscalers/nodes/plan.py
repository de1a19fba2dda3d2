"""A trial placement of pods, on the nodes that there are and on new ones. Whether a pod fits is the fleet's to say."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass

from capsim.autoscalers.nodes.contract import FleetView, Layout, Machine, Offering, PodView, Room
from capsim.kube.placement import ZONE


@dataclass(eq=False)
class Claim:
    """A node to launch. Its options narrow as it takes pods."""

    name: str
    options: list[Offering]
    """Cheapest first, each with the room that the pods would leave."""
    pods: list[PodView]
    stand_in: Offering
    """What the layout takes it to be."""


class Plan:
    def __init__(self, fleet: FleetView, hosts: Sequence[Machine], layout: Layout | None) -> None:
        """A pod goes to the first of `hosts` that it fits."""
        self._fleet, self._hosts, self._layout = fleet, hosts, layout
        self.is_strict = False
        """Whether a pod's preferences about other pods are taken as requirements."""
        self.guests: dict[Machine, list[PodView]] = {}
        self.claims: list[Claim] = []
        self._rooms: dict[Machine, Room | None] = {}
        self._first: dict[str, int] = {}
        """By shape, the first host that may still have room."""
        self._open: dict[str, list[Claim]] = {}
        """By shape, the claims that may still have room."""
        self._claimed = Counter[str]()
        self._claimed_in = Counter[str | None]()

    def close(self, machine: Machine) -> None:
        """It takes no pods, and its own no longer count where they are."""
        self._rooms[machine] = None
        if self._layout:
            self._layout.vacate(machine.name)

    def place(self, pod: PodView, barred: Container[Machine] = ()) -> Machine | None:
        hosts, rooms, allowed = self._hosts, self._rooms, None
        first = self._first.get(pod.shape, 0)
        for index in range(first, len(hosts)):
            host = hosts[index]
            room = rooms.get(host, host.room)
            if room is None or (left := room.taking(pod)) is None:
                first += first == index
            elif host not in barred:
                if self._layout:
                    allowed = allowed or self._layout.allowed(pod, self.is_strict)
                    if not allowed(host.name):
                        continue
                    self._layout.put(pod, host.name)
                rooms[host], self._first[pod.shape] = left, first
                self.guests.setdefault(host, []).append(pod)
                return host
        self._first[pod.shape] = first
        return None

    def hold(self, pod: PodView, host: Machine) -> None:
        """Room for a nominee, which may be there only once its victims have gone."""
        room = self._rooms.get(host, host.room)
        self._rooms[host] = room and room.taking(pod)
        self.guests.setdefault(host, []).append(pod)
        if self._layout:
            self._layout.put(pod, host.name)

    def move(self, machine: Machine, pods: Iterable[PodView], barred: Container[Machine]) -> bool:
        """Close it and place all these pods elsewhere, or else change nothing."""
        before = self._rooms.copy(), self._first.copy(), self._layout and self._layout.copy()
        self.close(machine)
        used: list[Machine] = []
        for pod in pods:
            if not (host := self.place(pod, barred)):
                self._rooms, self._first, self._layout = before
                for host in used:
                    self.guests[host].pop()
                return False
            used.append(host)
        return True

    def join(self, pod: PodView, emptiest: bool = False) -> Claim | None:
        """Add it to the first claim that it fits, or to the one with the fewest pods."""
        if not self.claims:
            return None
        if (claims := self._open.get(pod.shape)) is None:
            claims = self._open[pod.shape] = self.claims.copy()
        allowed = self._layout.allowed(pod, self.is_strict) if self._layout else None
        for claim in sorted(claims, key=lambda claim: len(claim.pods)) if emptiest else claims.copy():
            if allowed and not allowed(claim.name):
                continue
            if options := self._narrowed(claim.options, pod, claim):
                self._claimed[claim.options[0].pool.name] -= 1
                claim.options = options
                self._assign(pod, claim)
                return claim
            claims.remove(claim)
        return None

    def claim(self, pod: PodView, offerings: Iterable[Offering]) -> Claim | None:
        """A new node for it, in the zone with the fewest nodes among those that will do."""
        if len(self.claims) >= self._fleet.launchable():
            return None
        name = f"claim/{len(self.claims)}"
        options = sorted(self._narrowed(offerings, pod), key=self._preference)
        while options and self._layout:
            alike = self._alike(options[0], pod)
            if (layout := self._layout.with_nodes({name: options[0]})).allowed(pod, self.is_strict)(name):
                self._layout, options = layout, [*filter(alike, options)]
                break
            options = [option for option in options if not alike(option)]
        if not options:
            return None
        claim = Claim(name, options, [], options[0])
        for claims in (self.claims, *self._open.values()):
            claims.append(claim)
        self._claimed_in[options[0].zone] += 1
        self._assign(pod, claim)
        return claim

    def _assign(self, pod: PodView, claim: Claim) -> None:
        claim.pods.append(pod)
        self._claimed[claim.options[0].pool.name] += 1
        if self._layout:
            self._layout.put(pod, claim.name)

    def _narrowed(self, options: Iterable[Offering], pod: PodView, claim: Claim | None = None) -> list[Offering]:
        if claim and self._layout:
            options = filter(self._alike(claim.stand_in, pod), options)
        own = claim and claim.options[0].pool
        return [
            Offering(pool, zone, labels, left)
            for pool, zone, labels, room in options
            if (left := room.taking(pod)) and (pool is own or self._claimed[pool.name] < self._fleet.launchable(pool))
        ]

    def _alike(self, model: Offering, pod: PodView) -> Callable[[Offering], bool]:
        """What the layout has said of one node holds for those in the same domains."""
        keys = (ZONE, *self._layout.topology_keys(pod)) if self._layout else ()
        return lambda other: all(other.labels.get(key) == model.labels.get(key) for key in keys)

    def _preference(self, option: Offering) -> tuple[float, int]:
        return option.pool.price, self._fleet.in_zone[option.zone] + self._claimed_in[option.zone]
