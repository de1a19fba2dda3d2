"""How long the user's own rule, and not the policy, set the replicas under metric delivery."""

import re
from collections.abc import Iterable

from capsim.autoscalers.hpa.proposal import Reason
from capsim.control.floor import FloorRule
from capsim.records.rows import Row
from capsim.scenario.arms import Arm

_MATERIAL = 0.1
"""Of the run."""
_LAG = 30
"""Seconds from a scraped count until the replicas follow it: KEDA's poll and the HPA's tick."""
_SHARE = re.compile(r" for (\d+) % of the run(?=\. Those pods)")


class Overrides:
    """It reads only the rows, so it is the same for live and simulated runs. For an arm that `is_led`."""

    def __init__(self, arm: Arm) -> None:
        scaler = arm.scenario.scaler
        self._arm, self._tolerance, self._bounds = arm, arm.following().tolerance, arm.scenario.autoscaler
        self._recent = FloorRule(scaler.down_delay + scaler.scrape_interval + _LAG)
        self._elapsed = self._overridden = 0.0

    def add(self, row: Row) -> None:
        least, desired = self._bounds.min_replicas, row.desired_replicas or 0
        asked = self._recent.update(row.elapsed_s, row.predicted_replicas or 0, least, self._bounds.max_replicas)
        is_slowed = row.reason.startswith(Reason.LIMITED_BY_POLICY.value)
        if asked < round(desired * (1 - self._tolerance), 9) and not is_slowed:
            self._overridden += row.elapsed_s - self._elapsed
        self._elapsed = row.elapsed_s

    @property
    def caveats(self) -> list[str]:
        if self._overridden <= _MATERIAL * self._elapsed:
            return []
        return [
            f"On {self._arm.scenario.name}, {self._arm.mode.name} ran more pods than it asked for, for "
            f"{100 * self._overridden / self._elapsed:.0f} % of the run. Those pods came from the CPU trigger "
            "(scaler.max_utilization) or the fallback rule, so the results are not the policy's alone."
        ]


def distinct_caveats(caveats: Iterable[str]) -> list[str]:
    """Each once. Runs that differ only in how long they were overridden share a sentence."""
    alike: dict[str, list[str]] = {}
    for caveat in caveats:
        alike.setdefault(_SHARE.sub("", caveat), []).append(caveat)
    return [_longest(same) if len(same) > 1 else same[0] for same in alike.values()]


def _longest(same: list[str]) -> str:
    most = max((int(share) for caveat in same for share in _SHARE.findall(caveat)), default=0)
    return _SHARE.sub(f" for up to {most} % of a run", same[0])
