"""How a record stores a scenario, a load and latencies. The stored format meets the models here and nowhere else."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, Field, FiniteFloat, PlainSerializer, model_validator

from capsim.errors import InputError, Unanswered
from capsim.records.histogram import MIDPOINTS, LatencyHistogram
from capsim.scenario.curve import LoadCurve
from capsim.scenario.load import TraceOptions
from capsim.scenario.log_replay import LogReplay
from capsim.scenario.model import Scenario
from capsim.scenario.stamps import Stamps, in_use

_Positive = Annotated[FiniteFloat, Field(gt=0)]


def _as_stored(scenario: Scenario) -> dict[str, Any]:
    """Every value is written out, so that a later change of a default leaves the run as it was."""
    data = scenario.as_data()
    if not scenario.is_on_hpa:
        del data["hpa"]
    return data


def without_credentials(scenario: Scenario) -> Scenario:
    if scenario.keda:
        scenario = scenario.changed(keda=scenario.keda.as_reported())
    if hidden := {
        name: one.changed(keda=one.keda.as_reported()) for name, one in scenario.services.items() if one.keda
    }:
        scenario = scenario.changed(services=scenario.services | hidden)
    return scenario.changed(live=scenario.live.as_reported()) if scenario.live else scenario


StoredScenario = Annotated[Scenario, AfterValidator(without_credentials), PlainSerializer(_as_stored)]


class StoredLog(BaseModel):
    """Where a log's times are and how to know them, since they may be far larger than a record."""

    file: str
    options: TraceOptions
    sha256: str
    start: FiniteFloat
    end: FiniteFloat
    speedup: _Positive
    copies: _Positive

    @classmethod
    def of(cls, log: LogReplay) -> Self:
        stretch = {"start": log.start, "end": log.end, "speedup": log.speedup, "copies": log.copies}
        return cls(file=str(log.file), options=log.options, sha256=log.stamps.sha256, **stretch)

    def as_replay(self) -> LogReplay:
        stamps = in_use.get(self.sha256) or self._read_again()
        return LogReplay(stamps, Path(self.file), self.options, self.start, self.end, self.speedup, self.copies)

    def _read_again(self) -> Stamps:
        for file in files_named(self.file):
            for stamps in _readings(file, self.options.changed(unit="request")):
                if stamps.sha256 == self.sha256:
                    return stamps
        raise InputError(
            f"The run replayed the request log {self.file!r}, which is gone or has changed, or came from a pipe. Put "
            "the log as it was there, or in the current folder. If it is, this version of capsim counts other lines of "
            "it as requests, so repeat the run."
        )


def files_named(stored: str) -> Iterator[Path]:
    """What may be an input that a record names: the file at that path, and its namesake in the current folder."""
    return filter(Path.is_file, dict.fromkeys([Path(stored), Path.cwd() / Path(stored).name]))


def _readings(file: Path, options: TraceOptions) -> Iterator[Stamps]:
    """One for each answer to what a record leaves open. Its checksum then shows which was meant."""
    from capsim.inputs.traces import read_whole  # here, because it loads pandas

    with suppress(InputError, ValueError):
        try:
            yield from filter(None, [read_whole(file, options, keeps_stamps=True).stamps])
        except Unanswered as unanswered:
            for answer in unanswered.questions[0].answers:
                yield from _readings(file, TraceOptions.model_validate(options.as_data() | dict(answer.settings)))


class StoredRates(BaseModel):
    epoch: float
    times_s: list[float]
    rps: list[float]

    def as_curve(self) -> LoadCurve:
        return LoadCurve(np.array(self.times_s), np.array(self.rps), self.epoch)

    def has_rates_of(self, other: "StoredRates") -> bool:
        own, others = (np.array([one.times_s, one.rps]) for one in (self, other))
        return own.shape == others.shape and np.allclose(own, others, rtol=1e-9)

    @model_validator(mode="after")
    def _is_a_curve(self) -> Self:
        if len(self.times_s) != len(self.rps) or len(self.rps) < 2 or self.times_s != sorted(self.times_s):
            raise ValueError("times_s must rise, and match rps in length")
        return self


class StoredCurve(StoredRates):
    log: StoredLog | None = None
    neighbours: dict[str, StoredRates] = {}
    history_requests: float | None = None
    """What the history is known by when it is read again, since it may be far larger than a record."""

    @classmethod
    def of(cls, curve: LoadCurve) -> Self:
        log = StoredLog.of(curve.log) if curve.log else None
        neighbours = {name: StoredRates(**_points(one)) for name, one in curve.neighbours.items()}
        before = curve.history.total_requests if curve.history else None
        return cls(**_points(curve), log=log, neighbours=neighbours, history_requests=before)

    def as_curve(self) -> LoadCurve:
        """With the very requests of a log, or not at all."""
        log = self.log.as_replay() if self.log else None
        neighbours = {name: one.as_curve() for name, one in self.neighbours.items()}
        return replace(super().as_curve(), log=log, neighbours=neighbours)

    def is_same_load(self, other: Self) -> bool:
        logs = [one.log and one.log.model_dump(exclude={"file", "options"}) for one in (self, other)]
        shared = self.neighbours.keys() & other.neighbours.keys()
        beside = all(self.neighbours[name].has_rates_of(other.neighbours[name]) for name in shared)
        return logs[0] == logs[1] and self.has_rates_of(other) and beside

    @model_validator(mode="after")
    def _lasts_as_its_log(self) -> Self:
        if (log := self.log) and not abs(log.end - log.start - self.times_s[-1] * log.speedup) < 1e-3:
            raise ValueError("the stretch of the log must last as long as times_s")
        return self


def _points(curve: LoadCurve) -> dict[str, Any]:
    return {"epoch": curve.epoch, "times_s": curve.times.tolist(), "rps": curve.rates.tolist()}


class StoredHistogram(BaseModel):
    """The buckets that hold any request, by their midpoints."""

    latency_ms: list[float]
    count: list[int]
    failures: int

    @classmethod
    def of(cls, histogram: LatencyHistogram) -> Self:
        used = np.flatnonzero(histogram.counts)
        midpoints = [float(f"{seconds * 1000:.5g}") for seconds in MIDPOINTS[used]]
        return cls(latency_ms=midpoints, count=histogram.counts[used].tolist(), failures=histogram.failures)

    def add_to(self, histogram: LatencyHistogram) -> None:
        histogram.add(np.array(self.latency_ms) / 1000, self.failures, counts=self.count)
