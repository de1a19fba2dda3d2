"""How busy this host was during a run, where it says."""

from pathlib import Path

_STAT = Path("/proc/stat")
_STATES = ("user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal")


class HostCpu:
    def __init__(self) -> None:
        self._before = _ticks()

    def shares(self) -> dict[str, float]:
        """Of all CPU time since this object was made: the share in use, and the share that a hypervisor withheld."""
        spent = {state: ticks - self._before[state] for state, ticks in _ticks().items()}
        if not (total := sum(spent.values())):
            return {}
        busy = total - spent["idle"] - spent["iowait"]
        return {"host_busy": round(busy / total, 4), "host_steal": round(spent["steal"] / total, 4)}


def _ticks() -> dict[str, int]:
    if not _STAT.exists():
        return {}
    return dict(zip(_STATES, map(int, _STAT.read_text().split()[1:9]), strict=True))
