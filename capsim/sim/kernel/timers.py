"""The two priority queues of `ordered`. In both the earliest timer is element 1."""

import math

from capsim.sim.kernel.jit import inlined
from capsim.sim.kernel.records import Mesh, Records


@inlined
def set_wake(wakes: Records, leaf: int, time: float) -> None:
    """Every pod always has a timer, so theirs are the leaves of a tournament. A tie goes to the first leaf."""
    node = len(wakes) // 2 + leaf
    wakes[node].time = time
    while node > 1:
        node >>= 1
        winner = wakes[2 * node + (wakes[2 * node + 1].time < wakes[2 * node].time)]
        wakes[node].time, wakes[node].owner, wakes[node].service = winner.time, winner.owner, winner.service


@inlined
def set_deadline(mesh: Mesh, call: int, time: float) -> None:
    """Calls come and go, so theirs are a binary heap."""
    position = mesh.calls[call].position
    if not position:
        mesh.order[0].deadlines += 1
        position = mesh.order[0].deadlines
    _sift(mesh.deadlines, mesh.order[0].deadlines, mesh.calls, position, call, time)


@inlined
def clear_deadline(mesh: Mesh, call: int) -> None:
    order, position = mesh.order[0], mesh.calls[call].position
    last = mesh.deadlines[order.deadlines]
    owner, time, last.time = last.owner, last.time, math.inf
    order.deadlines -= 1
    if owner != call:
        _sift(mesh.deadlines, order.deadlines, mesh.calls, position, owner, time)
    mesh.calls[call].position = 0


@inlined
def _sift(heap: Records, size: int, calls: Records, position: int, call: int, time: float) -> None:
    while position > 1 and time < heap[position >> 1].time:
        _place(heap, calls, position, heap[position >> 1].owner, heap[position >> 1].time)
        position >>= 1
    while 2 * position <= size:
        child = 2 * position + (heap[2 * position + 1].time < heap[2 * position].time)  # past the last all are infinite
        if time <= heap[child].time:
            break
        _place(heap, calls, position, heap[child].owner, heap[child].time)
        position = child
    _place(heap, calls, position, call, time)


@inlined
def _place(heap: Records, calls: Records, position: int, call: int, time: float) -> None:
    heap[position].owner, heap[position].time = call, time
    calls[call].position = position
