"""Sends a load curve with k6 on this host, and reports each request as it ends."""

import json
import math
import os
import subprocess
import tempfile
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from capsim.assets import asset
from capsim.errors import CapsimError
from capsim.scenario.curve import LoadCurve
from capsim.scenario.workload import Workload

_TIME_UNIT = 10_000
"""k6 takes whole arrivals per time unit, so a long unit is what allows fractional rates."""


class Sample(NamedTuple):
    began: float
    """Epoch seconds."""
    latency: float
    succeeded: bool


class LoadInProgress(Protocol):
    started: float
    """The epoch second at which the curve began."""

    def take_samples(self) -> list[Sample]:
        """The requests that have ended since the last call. Raises if the generator has failed."""

    def finish(self) -> int:
        """Wait for the last request, and return how many arrivals the generator could not send."""


class LoadRunner(Protocol):
    def send(self, url: str, curve: LoadCurve, workload: Workload, seed: int) -> AbstractContextManager[LoadInProgress]:
        """Start the load. Leaving the context stops it."""


def virtual_users(curve: LoadCurve, workload: Workload) -> int:
    """Enough for every request to time out. k6 drops an arrival that finds no VU idle, even below its maximum."""
    return math.ceil(curve.peak_rps * workload.timeout * 1.2) + 10


def k6_options(curve: LoadCurve, workload: Workload) -> dict[str, Any]:
    milliseconds = (curve.times * 1000).round().astype(int).tolist()
    targets = (curve.rates * _TIME_UNIT).round().astype(int).tolist()
    stages = zip(milliseconds, milliseconds[1:], targets[1:], strict=False)
    load = {
        "executor": "ramping-arrival-rate",
        "exec": "request",
        "timeUnit": f"{_TIME_UNIT}s",
        "startRate": targets[0],
        "stages": [{"duration": f"{end - start}ms", "target": target} for start, end, target in stages],
        "preAllocatedVUs": virtual_users(curve, workload),
        "gracefulStop": f"{math.ceil(workload.timeout) + 5}s",  # a request cut off at the end leaves no sample
    }
    clock = {"executor": "shared-iterations", "exec": "announceStart", "vus": 1, "iterations": 1}
    return {
        "scenarios": {"load": load, "clock": clock},
        "noConnectionReuse": True,  # kube-proxy picks a pod per connection, so kept ones would starve new pods
        "discardResponseBodies": True,
        "systemTags": [],
    }


class HostK6:
    @contextmanager
    def send(self, url: str, curve: LoadCurve, workload: Workload, seed: int) -> Iterator[LoadInProgress]:
        variables = {
            "URL": url,
            "WORK_MS": workload.service_time * 1000,
            "DISTRIBUTION": workload.distribution,
            "VARIATION": workload.variation,
            "TIMEOUT_MS": round(workload.timeout * 1000),
            "SEED": seed % 2**31,
        }
        with tempfile.TemporaryDirectory() as folder:
            options = Path(folder, "options.json")
            options.write_text(json.dumps(k6_options(curve, workload)))
            command = [
                *("k6", "run", "--quiet", "--no-usage-report", "--address=", "--config", str(options)),
                *("--log-output=stdout", "--log-format=raw"),
                *(f"--env={name}={value}" for name, value in variables.items()),
                str(asset("loadgen", "load.js")),
            ]
            # If capsim is killed, k6's next line hits a closed pipe and ends it too.
            with subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
                env=_without_k6_settings(),
                start_new_session=True,  # Ctrl-C is capsim's to handle
            ) as process:
                output = _K6Output(process, patience=workload.timeout + 30)
                try:
                    output.wait_for_start()
                    yield output
                finally:
                    process.kill()
                    output.reader.join()


def _without_k6_settings() -> dict[str, str]:
    """K6_* variables would override the scenario, and a proxy would sit in the measured path."""
    return {name: value for name, value in os.environ.items() if not name.upper().startswith(("K6_", "HTTP_PROXY"))}


class _K6Output:
    def __init__(self, process: "subprocess.Popen[str]", patience: float) -> None:
        self.started = math.nan
        self._process = process
        self._patience = patience
        self._samples: deque[Sample] = deque()
        self._other_lines: deque[str] = deque(maxlen=5)
        self._dropped: int | None = None
        self._began_or_ended = threading.Event()
        self.reader = threading.Thread(target=self._read, daemon=True)
        self.reader.start()

    def wait_for_start(self) -> None:
        self._began_or_ended.wait(180)
        if math.isnan(self.started):
            raise self._failure("did not start")

    def take_samples(self) -> list[Sample]:
        if self._process.poll():
            raise self._failure(f"stopped early with exit code {self._process.returncode}")
        return [self._samples.popleft() for _ in range(len(self._samples))]

    def finish(self) -> int:
        self.reader.join(self._patience)
        if self._dropped is None:
            raise self._failure("did not finish")
        return self._dropped

    def _read(self) -> None:
        for line in self._process.stdout or ():
            match line.split():
                case ["capsim", "request", began, latency, status]:
                    self._samples.append(Sample(int(began) / 1000, float(latency) / 1000, status == "200"))
                case ["capsim", "start", started]:
                    self.started = int(started) / 1000
                    self._began_or_ended.set()
                case ["capsim", "dropped", count]:
                    self._dropped = int(count)
                case [_, *_] if not line.startswith("Request Failed"):
                    self._other_lines.append(line.rstrip())
        self._began_or_ended.set()

    def _failure(self, what: str) -> CapsimError:
        lines = "".join(f"  {line:.300}\n" for line in self._other_lines)
        return CapsimError(f"k6 {what}.\n{lines}Check `capsim doctor` and this machine's free memory, then run again.")
