"""From a trace to the load curve of a run: sliced, rescaled and sped up."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from capsim.errors import InputError
from capsim.inputs.traces.event_times import calendar_of
from capsim.inputs.traces.formats import read_with
from capsim.inputs.traces.questions import TraceReading
from capsim.inputs.traces.stretch import SLACK, large_gap, stretch_of
from capsim.inputs.traces.trace import RESOLUTION, Trace
from capsim.inputs.traces.wording import spoken_duration
from capsim.scenario.curve import LoadCurve
from capsim.scenario.load import Load
from capsim.scenario.log_replay import LogReplay
from capsim.units import format_duration


def curve_from_trace(load: Load) -> LoadCurve:
    reading = TraceReading(load, in_scenario=True, keeps_stamps=load.arrivals in (None, "logged"))
    part = read_with(str(load.trace), reading, stretch_of)
    trace, start, end = part.whole or part, part.bins.start, part.bins.end
    curve = replace(part.bins.as_curve(), log=_log(trace, start, end, load, reading))
    if curve.peak_rps == 0 or (curve.log and curve.log.is_empty):
        raise InputError(
            f"{load.trace} has no traffic from {trace.when(start)} to {trace.when(end)}. "
            "Choose another time range with load.start and load.duration."
        )
    history = _history(trace, start, load, reading)
    curve = replace(curve, history=history).fitted_to(load).with_events(load, calendar_of(part, reading))
    if curve.log and not np.isclose(copies := curve.log.copies, 1):
        how = (
            "are kept at random"
            if copies < 1
            else "keep their times, and more are added, in busy and quiet times alike"
        )
        reading.note(f"Rescaled to {copies:.3g} requests for each one in the log. Those logged {how}.")
    return replace(curve, notes=(*reading.notes, *curve.notes))


def _log(trace: Trace, start: float, end: float, load: Load, reading: TraceReading) -> LogReplay | None:
    if trace.stamps is None:
        if load.arrivals == "logged":
            raise InputError(
                f"load.arrivals is logged, and {load.trace} is a series, which has no times of requests. "
                "Choose even or poisson, or give a request log."
            )
        if trace.unit == "request":
            reading.note(
                f"With load.arrivals={load.arrivals} the log is averaged over each {format_duration(trace.step)}, so "
                f"shorter bursts are lost. {reading.flag('arrivals', 'logged')} replays its own times."
            )
        return None
    if resolution := trace.stamps.resolution:
        unit = "second" if resolution == 1 else "minute"
        reading.note(f"The log's times are whole {unit}s, so each request comes at a random moment of its {unit}.")
    else:
        # A stamp on an edge may be a rounding before it. The log ends with its last request, which belongs to it.
        start, end = start - RESOLUTION / 2, end + RESOLUTION * (1 if end > trace.bins.end - RESOLUTION else -0.5)
    return LogReplay(trace.stamps, Path(str(load.trace)).absolute(), load.of_whole_file(), start, end)


def _history(trace: Trace, start: float, load: Load, reading: TraceReading) -> LoadCurve | None:
    if not load.history:
        return None
    available = start - trace.bins.start
    if available <= SLACK:
        raise InputError(
            f"load.history is the traffic before load.start, and {load.trace} has none there. "
            f"Start later, as in {reading.flag('start', format_duration(load.history))}."
        )
    if available < load.history - SLACK:
        reading.note(f"The trace has only {spoken_duration(available)} before the start, short of load.history.")
    before = trace.between(start - min(load.history, available), start)
    if gap := large_gap(before, load):
        rest = reading.flag("history", format_duration(round(start - gap.end, 3)))
        raise InputError(
            f"load.history would be made up from {load.trace}. {gap.fault} Keep what follows it with {rest}, start "
            f"later, or if there was no traffic, add {reading.flag('gaps', 'zero')}."
        )
    past = before.bins
    if not np.isclose(trace.bins.edges, start, rtol=0, atol=SLACK).any():
        # The bin that the start cuts has counted later requests, so the rate before it stands in.
        if len(past.rates) == 1:
            reading.note("load.history holds no whole bin of the trace, so there is nothing to learn from.")
            return None
        past = replace(past, rates=np.append(past.rates[:-1], past.rates[-2]))
    return past.as_curve()
