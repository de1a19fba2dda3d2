"""The service under load, where `/work?ms=N` costs a fixed amount of CPU."""

from typing import NamedTuple

MAX_WORK_MS = 10_000


class EchoConfig(NamedTuple):
    """All but the first two are the scenario's `workload` settings of the same names, in seconds and cores.

    It is a plain tuple, because pydantic would triple the CPU that a pod needs to start.
    """

    iterations_per_ms: float
    port: int = 8080
    concurrency: int = 1
    queue_limit: int = 1000
    wait_time: float = 0
    idle_cpu: float = 0
    startup_cpu: float = 0
    shutdown: float = 2

    def iterations(self, seconds: float) -> int:
        return round(seconds * 1000 * self.iterations_per_ms)
