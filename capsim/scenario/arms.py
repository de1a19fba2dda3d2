"""An arm: one mode of an experiment, with the scenario and the load that it runs on."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from capsim.autoscalers.following.plan import Plan, plan_following
from capsim.autoscalers.registry import create_autoscaler
from capsim.control.policy import Briefing, Foresight, Policy, Traffic
from capsim.control.registry import Mode
from capsim.scenario.curve import Floats, LoadCurve
from capsim.scenario.defaults import on_cluster
from capsim.scenario.model import Scenario
from capsim.scenario.remarks import Remarks

_MOST_HISTORY = 20_000
"""Samples. Live they travel in a ConfigMap, which holds 1 MiB."""


@dataclass(frozen=True)
class Arm:
    """All that a backend is given. It needs no file, so a worker on another machine can run it."""

    mode: Mode
    scenario: Scenario
    curve: LoadCurve
    remarks: Remarks = field(default_factory=Remarks)
    """On the scenario, and then what the backend changed or left out."""
    versions: Mapping[str, str] = field(default_factory=dict)
    """Of the tools that the backend uses."""

    def with_scenario(self, scenario: Scenario) -> Self:
        return replace(self, scenario=scenario)

    def with_notes(self, *notes: str) -> Self:
        return replace(self, remarks=self.remarks._replace(notes=[*self.remarks.notes, *notes]))

    def new_policy(self, seed: int) -> Policy:
        return self.scenario.policy(self.mode.policy, self.briefing(seed))

    @property
    def is_followed(self) -> bool:
        """Whether its autoscaler follows a metric. That of `reactive` never does."""
        return self.mode.acts and self.scenario.scaler.delivery == "metric"

    def following(self) -> Plan:
        """What becomes of its autoscaler then."""
        target = self.scenario.service.scale_target._replace(epoch=self.curve.epoch, speedup=self.scenario.load.speedup)
        own = create_autoscaler(self.scenario.autoscaler, target)
        return plan_following(own, self.scenario.scaler, self.curve.peak_rps)

    def briefing(self, seed: int = 0) -> Briefing:
        """What its policy may know in advance, on the calendar's clock."""
        scenario, curve, foresight = self.scenario, self.curve, None
        if self.mode.is_bound:
            lead = scenario.scaler.poll_interval + scenario.time_to_ready + scenario.cluster.endpoint_delay
            if (service := scenario.known_to_policy).is_followed:
                lead = service.floor_delay + scenario.time_to_ready
            known = curve.with_bursts()
            load = _traffic(known.epoch + known.times, known.rates)
            foresight = Foresight(load, scenario.workload.cpu_per_request, lead)
        return Briefing(_history(curve, scenario.load.warmup), foresight, seed, curve.epoch, scenario.load.speedup)


class Run(NamedTuple):
    """One arm on one seed."""

    arm: Arm
    seed: int


def arms_on_cluster(arms: Sequence[Arm]) -> list[Arm]:
    """With the defaults of a live run."""
    return sharing_warmup([arm.with_scenario(on_cluster(arm.scenario)) for arm in arms])


def sharing_warmup(arms: Sequence[Arm]) -> list[Arm]:
    """Arms get the same requests, so all warm up for as long as the one with the slowest scrape."""
    longest = max(arm.scenario.load.warmup for arm in arms)
    return [
        arm
        if arm.scenario.load.warmup == longest
        else arm.with_scenario(arm.scenario.changed(load=arm.scenario.load.changed(warmup=longest)))
        for arm in arms
    ]


def _history(curve: LoadCurve, warmup: float) -> Traffic:
    """It stops where the warm-up begins, since observations go on from there."""
    if (history := curve.history) is None:
        return ()
    times, rates = history.times, history.rates
    if len(times) > _MOST_HISTORY:
        step = math.ceil(history.duration / _MOST_HISTORY)
        edges = np.arange(history.duration % step, history.duration + step / 2, step)
        times, rates = edges[1:] - step / 2, np.diff(history.requests_until(edges)) / step
    earlier = times < history.duration - warmup
    return _traffic(curve.epoch - history.duration + times[earlier], rates[earlier])


def _traffic(times: Floats, rates: Floats) -> Traffic:
    return list(zip(times.round(3).tolist(), rates.round(6).tolist(), strict=True))
