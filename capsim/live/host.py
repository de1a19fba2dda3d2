"""How busy this host was during a run, where it says."""

from pathlib import Path

_STAT = Path("/proc/stat")
_STATES = ("user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal")
_FEWEST_TICKS = 400


class HostCpu:
    def __init__(self) -> None:
        self._before = self._at_last_row = _ticks()
        self._worst_steal = 0.0

    def close_row(self) -> None:
        """A run's mean hides the half minute in which a neighbour took the cores."""
        now, before = _ticks(), self._at_last_row
        if (total := sum(now.values()) - sum(before.values())) >= _FEWEST_TICKS:
            self._worst_steal = max(self._worst_steal, (now["steal"] - before["steal"]) / total)
            self._at_last_row = now

    def shares(self) -> dict[str, float]:
        """Of all CPU time since this object was made: the share in use, and the share that a hypervisor withheld."""
        spent = {state: ticks - self._before[state] for state, ticks in _ticks().items()}
        if not (total := sum(spent.values())):
            return {}
        busy = total - spent["idle"] - spent["iowait"]
        shares = {"host_busy": busy / total, "host_steal": spent["steal"] / total, "host_steal_peak": self._worst_steal}
        return {name: round(share, 4) for name, share in shares.items()}


def _ticks() -> dict[str, int]:
    if not _STAT.exists():
        return {}
    return dict(zip(_STATES, map(int, _STAT.read_text().split()[1:9]), strict=True))
