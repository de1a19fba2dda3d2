"""Lists of requests, linked through one pool, so that memory follows the backlog and not pods × queue_limit."""

from capsim.sim.kernel.jit import inlined
from capsim.sim.kernel.records import ANSWERED, NONE, Record, Records


@inlined
def allocate(pool: Records, arrived: float, work: float, due: float) -> int:
    index: int = pool[NONE].next
    request = pool[index]
    pool[NONE].next = request.next
    request.arrived = arrived
    request.work = work
    request.due = due
    request.dropped = False
    request.fate = ANSWERED
    return index


@inlined
def release(pool: Records, index: int) -> None:
    pool[index].next = pool[NONE].next
    pool[NONE].next = index


@inlined
def append(pool: Records, requests: Record, index: int) -> None:
    pool[index].next = NONE
    if requests.length:
        pool[requests.tail].next = index
    else:
        requests.head = index
    requests.tail = index
    requests.length += 1


@inlined
def insert_by_due(pool: Records, requests: Record, index: int) -> None:
    due = pool[index].due
    if not requests.length or pool[requests.tail].due <= due:
        append(pool, requests, index)
        return
    before, after = index, requests.head
    while pool[after].due <= due:
        before, after = after, pool[after].next
    pool[index].next = after
    if before == index:
        requests.head = index
    else:
        pool[before].next = index
    requests.length += 1


@inlined
def pop(pool: Records, requests: Record) -> int:
    index: int = requests.head
    requests.head = pool[index].next
    requests.length -= 1
    return index


@inlined
def remove(pool: Records, requests: Record, index: int) -> None:
    if requests.head == index:
        pop(pool, requests)
        return
    before = requests.head
    while pool[before].next != index:
        before = pool[before].next
    pool[before].next = pool[index].next
    requests.length -= 1
    if requests.tail == index:
        requests.tail = before


@inlined
def backlog(pod: Record) -> int:
    """Requests waiting or in progress."""
    count: int = pod.waiting.length + in_progress(pod)
    return count


@inlined
def in_progress(pod: Record) -> int:
    """Requests that hold a worker."""
    count: int = pod.working.length + pod.calling.length + pod.sleeping.length
    return count
