"""What k6 is told, and what it reports of each request as it ends. Where it runs is a `LoadRunner`'s business."""

import json
import math
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from capsim.assets import asset
from capsim.errors import CapsimError
from capsim.kube.client import BACKOFF_CAP, Client
from capsim.scenario.curve import Floats, LoadCurve
from capsim.scenario.log_replay import LogReplay
from capsim.scenario.model import Scenario

_MOST_VIRTUAL_USERS = 10_000
_MOST_CONNECTIONS = 1000
_MOST_RECONNECTIONS = 200
"""A second."""
_MOST_REQUESTS = 200_000_000
_MOST_LOGGED_REQUESTS = 5_000_000
"""k6 holds the time of each."""
_MOST_JOB_BYTES = 950_000
"""A ConfigMap holds 1 MiB, and the script, the request and another seed's times must fit too."""

_TIME_UNIT = 10_000
"""k6 takes whole arrivals per time unit, so a long unit is what allows fractional rates."""
_QUIET_TAIL = 2
"""Seconds. k6 silently skips the arrivals that it is late for when its stages end."""
_LATE = 1.0

_PER_LINE = 64
_LAST_DIGIT, _OTHER_DIGIT = ord("0"), ord("]")


class Sample(NamedTuple):
    number: int
    began: float
    """Epoch seconds."""
    latency: float
    status: int
    """Of the last attempt. 0 if there was no answer."""
    attempts: int = 1

    @property
    def succeeded(self) -> bool:
        return 200 <= self.status < 300


class Delivery(NamedTuple):
    """How far k6 kept to the curve, in requests."""

    planned: int
    dropped: int
    """It had no user free to send them."""
    lost: int
    """Never sent, or cut off with no result."""
    late: int


class Connections(NamedTuple):
    """Kept alive, with many requests on each at once. Only echo takes them."""

    number: int
    age: float | None = None


class K6Load:
    def __init__(
        self,
        curve: LoadCurve,
        request: dict[str, object],
        timeout: float,
        seed: int,
        client: Client = Client(),  # noqa: B008 (it is frozen)
        connections: Connections | None = None,
    ) -> None:
        """`request` is as loadgen/requests.js describes it, and `timeout` is for each attempt."""
        whole_rates = (curve.rates * _TIME_UNIT).round() / _TIME_UNIT
        self.curve = LoadCurve(curve.times.round(3), whole_rates)
        self.timeout = client.longest_wait(timeout)
        """Over all attempts."""
        self.most_attempts, self._connections = 1 + client.retries, connections
        self._due = _due_times(curve.log, seed) if curve.log else _even_times(self.curve) if connections else None
        settings = {
            "seed": seed % 2**31,
            "timetabled": 0 if self._due is None else len(self._due),
            "timeoutMs": max(1, round(timeout * 1000)),
            "longestWaitMs": max(1, round(self.timeout * 1000)),
            "backoffsMs": [seconds * 1000 for seconds in backoffs(client)],
            "retryOn": client.retry_on,
        }
        kept = (
            {"connections": connections.number, "connectionAgeMs": (connections.age or 0) * 1000} if connections else {}
        )
        self.request = json.dumps(request | settings | kept)

    @classmethod
    def of(cls, scenario: Scenario, curve: LoadCurve, request: dict[str, object], seed: int) -> Self:
        """With the warm-up before `curve`."""
        workload, sent = scenario.workload, curve.with_warmup(scenario.load.warmup)
        kept = Connections(workload.connections, workload.connection_age) if workload.routing == "sticky" else None
        return cls(sent, request, workload.timeout, seed, scenario.client, kept)

    @property
    def planned(self) -> int:
        # An arrival that is due exactly at the end of a curve may or may not be sent.
        return math.ceil(self.curve.total_requests - 1e-6) - 1 if self._due is None else len(self._due)

    @property
    def peak_rps(self) -> float:
        """Of a log, over any stretch as long as the timeout and the time that a request may be late."""
        if self._due is None:
            return self.curve.peak_rps
        return self._most_within(self.timeout + _LATE) / (self.timeout + _LATE)

    @property
    def virtual_users(self) -> int:
        """Enough for every request to time out. k6 drops an arrival that finds no VU idle, even below its maximum."""
        at_once = self.curve.peak_rps * self.timeout if self._due is None else self._most_within(self.timeout)
        return math.ceil(at_once * 1.2) + 10

    @property
    def files(self) -> dict[str, str]:
        """What k6 finds in the folder of its script. A timetable ends with the end of the load."""
        files = {"options.json": json.dumps(self.options, separators=(",", ":"))}
        for name, source in (("load", "connections" if self._connections else "load"), ("requests", "requests")):
            files[f"{name}.js"] = asset("loadgen", f"{source}.js").read_text(encoding="utf-8")
        end = math.ceil(self.curve.duration * 1000)
        files["timetable.txt"] = (
            "" if self._due is None else _timetable(np.append(self._due, self._due.max(initial=end)))
        )
        return files

    @property
    def options(self) -> dict[str, Any]:
        load = self._by_rate() if self._due is None else self._by_timetable()
        load["gracefulStop"] = f"{math.ceil(self.timeout) + 5}s"  # a request cut off at the end leaves no sample
        clock = {"executor": "shared-iterations", "exec": "announceStart", "vus": 1, "iterations": 1}
        return {
            "scenarios": {"load": load, "clock": clock} if self._due is None else {"load": load},
            "noConnectionReuse": True,  # kube-proxy picks a pod per connection, so kept ones would starve new pods
            "discardResponseBodies": True,
            "systemTags": [],
        }

    def count_late(self, numbers: Floats, began: Floats) -> int:
        """`began` is when each of the requests with these `numbers` was sent, on the curve's clock."""
        if self._due is None:
            return int((self.curve.requests_until(began - _LATE) > numbers + 1).sum())
        return int((began - _LATE > self._due[numbers.astype(int)] / 1000).sum())

    def _most_within(self, seconds: float) -> int:
        assert self._due is not None
        ends = self._due.searchsorted(self._due + math.ceil(seconds * 1000), side="right")
        return int((ends - np.arange(len(ends))).max(initial=0))

    def _by_timetable(self) -> dict[str, Any]:
        """Each VU takes the next request and waits for its time, so the load is open-loop as long as one is free.

        With kept connections one VU sends them all, and waits for none.
        """
        iterations = 1 if self._connections else self.planned + 1
        return {
            "executor": "shared-iterations",
            "exec": "multiplex" if self._connections else "replay",
            "vus": min(self.virtual_users, iterations),
            "iterations": iterations,
            "maxDuration": f"{math.ceil(self.curve.duration) + _QUIET_TAIL}s",
        }

    def _by_rate(self) -> dict[str, Any]:
        milliseconds = (self.curve.times * 1000).round().astype(int).tolist()
        milliseconds += [milliseconds[-1], milliseconds[-1] + _QUIET_TAIL * 1000]
        targets = [*(self.curve.rates * _TIME_UNIT).round().astype(int).tolist(), 0, 0]
        stages = zip(milliseconds, milliseconds[1:], targets[1:], strict=False)
        return {
            "executor": "ramping-arrival-rate",
            "exec": "request",
            "timeUnit": f"{_TIME_UNIT}s",
            "startRate": targets[0],
            "stages": [{"duration": f"{end - start}ms", "target": target} for start, end, target in stages],
            "preAllocatedVUs": self.virtual_users,
        }


def beyond_k6(scenario: Scenario, curve: LoadCurve, *, as_job: bool) -> Iterator[str]:
    """Each limit of k6 that the load is past, after the setting that would bring it within."""
    sent, most, workload = curve.with_warmup(scenario.load.warmup), _MOST_REQUESTS, scenario.workload
    if scenario.client.retries and scenario.client.budget is not None:
        yield "client.budget: k6's users share nothing, so none knows how many retries are under way"
    if is_sticky := workload.routing == "sticky":
        if workload.connections > _MOST_CONNECTIONS:
            yield f"workload.connections: k6 is given at most {_MOST_CONNECTIONS:,}"
        if workload.connections > _MOST_RECONNECTIONS * (workload.connection_age or math.inf):
            yield f"workload.connection_age: k6 renews at most {_MOST_RECONNECTIONS} connections a second"
    if sent.log or is_sticky:
        most = _MOST_JOB_BYTES if as_job else _MOST_LOGGED_REQUESTS  # a request's time takes a byte at least
    if not sent.total_requests <= most:
        yield f"load.duration: the load has {sent.total_requests:,.0f} requests, and k6 can be given {most:,}"
        return
    load = K6Load.of(scenario, curve, {}, seed=0)
    if (users := load.virtual_users) > _MOST_VIRTUAL_USERS:
        wait = "this timeout and its retries" if scenario.client.retries else "this timeout"
        yield f"load.peak_rps: with {wait} it takes {users:,} k6 VUs, and the limit is {_MOST_VIRTUAL_USERS:,}"
    if as_job and (size := sum(map(len, load.files.values()))) > _MOST_JOB_BYTES:
        yield f"load.duration: the load takes {size:,} bytes of a ConfigMap, and the limit is {_MOST_JOB_BYTES:,}"


def backoffs(client: Client) -> list[float]:
    """The longest wait before each retry."""
    return [client.backoff * min(2**retry, BACKOFF_CAP) for retry in range(client.retries)]


def k6_arguments(folder: str) -> list[str]:
    """`folder` holds a load's `files`."""
    flags = ("--quiet", "--no-usage-report", "--address=", "--log-output=stdout", "--log-format=raw")
    return ["run", *flags, "--config", f"{folder}/options.json", f"{folder}/load.js"]


class LoadInProgress:
    """A runner's thread calls `read` with each line of k6's output, and then `close`."""

    def __init__(self, load: K6Load, fix: str) -> None:
        self.started = math.nan
        """The epoch second at which the curve began."""
        self.node: str | None = None
        self._load, self._fix = load, fix
        self._samples: deque[Sample] = deque()
        self._other_lines: deque[str] = deque(maxlen=5)
        self._seen = bytearray(load.planned + 4)  # a log that is opened again repeats lines
        self._late = 0
        self._dropped: int | None = None
        self._began_or_ended, self._ended = threading.Event(), threading.Event()

    @property
    def has_summary(self) -> bool:
        return self._dropped is not None

    def read(self, line: str) -> None:
        match line.split():
            case ["capsim", "request", number, began, latency, status, attempts]:
                if not self._seen[int(number)]:
                    self._seen[int(number)] = 1
                    seconds = int(began) / 1000, float(latency) / 1000
                    self._samples.append(Sample(int(number), *seconds, int(status), int(attempts)))
            case ["capsim", "start", started]:
                self.started = int(started) / 1000
                self._began_or_ended.set()
            case ["capsim", "dropped", count]:
                self._dropped = int(count)
            case [_, *_] if not line.startswith("Request Failed"):
                self._other_lines.append(line.rstrip())

    def close(self) -> None:
        self._ended.set()
        self._began_or_ended.set()

    def wait_for_start(self) -> None:
        self._began_or_ended.wait(180)
        if math.isnan(self.started):
            raise self._failure("did not start")

    def check_running(self, now: float) -> None:
        if self._ended.is_set() and now < self.started + self._load.curve.duration:
            raise self._failure("stopped early")

    def take_samples(self) -> list[Sample]:
        """The requests that have ended since the last call."""
        samples = [self._samples.popleft() for _ in range(len(self._samples))]
        if samples:
            numbers, began = np.array([sample[:2] for sample in samples]).T
            self._late += self._load.count_late(numbers, began - self.started)
        return samples

    def wait_for_end(self) -> None:
        self._ended.wait(self._load.timeout + 30)

    def delivery(self) -> Delivery:
        """Once all samples are taken."""
        planned, dropped = self._load.planned, self._dropped or 0
        lost = max(0, planned - dropped - self._seen.count(1))
        return Delivery(planned, dropped, lost, 0 if dropped else self._late)  # drops shift the numbers

    def _failure(self, what: str) -> CapsimError:
        lines = "".join(f"  {line:.300}\n" for line in list(self._other_lines))
        return CapsimError(f"k6 {what}.\n{lines}{self._fix}")


class LoadRunner(Protocol):
    lag: float
    """Seconds allowed for a request's line to arrive before its row is closed."""

    def send(self, load: K6Load) -> AbstractContextManager[LoadInProgress]:
        """Start the load. Leaving the context stops it."""


def _due_times(log: LogReplay, seed: int) -> NDArray[np.int64]:
    """In milliseconds, which is as fine as k6 can wait."""
    return np.concatenate([(times * 1000).astype(np.int64) for times in log.arrivals(np.random.default_rng(seed))])


def _even_times(curve: LoadCurve) -> NDArray[np.int64]:
    """The millisecond by which the area under the curve reaches each whole number, as k6 spaces a rate."""
    numbers = np.arange(1, math.ceil(curve.total_requests - 1e-6))
    early, late = np.zeros_like(numbers), np.full_like(numbers, end := math.ceil(curve.duration * 1000))
    for _ in range(end.bit_length()):
        middle = (early + late) // 2
        is_due = curve.requests_until(middle / 1000) >= numbers
        early, late = np.where(is_due, early, middle), np.where(is_due, middle, late)
    return late


def _timetable(due: NDArray[np.int64]) -> str:
    """The times at which k6 sends requests, as text that is short enough for a ConfigMap.

    A line is a time in milliseconds, a space, and the gap before each of the next 64 requests. A gap is written in base
    32, highest digit first: the last digit is a character from `0` to `O`, and any before it are from `]` to `|`.

    >>> _timetable(np.array([1500, 1500, 1509, 1541, 3000]))
    '1500 009^0^jC'
    """
    lines = (due[first : first + _PER_LINE] for first in range(0, len(due), _PER_LINE))
    return "\n".join(f"{line[0]} " + "".join(map(_digits, np.diff(line, prepend=line[0]).tolist())) for line in lines)


def _digits(gap: int) -> str:
    text = chr(_LAST_DIGIT + gap % 32)
    while gap := gap // 32:
        text = chr(_OTHER_DIGIT + gap % 32) + text
    return text
