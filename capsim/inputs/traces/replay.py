"""From a trace to the load curve of a run: sliced, rescaled and sped up."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from capsim.errors import InputError
from capsim.inputs.traces.cells import ANY_ORDER, epoch_seconds, parse_numbers, parse_times
from capsim.inputs.traces.formats import read_trace
from capsim.inputs.traces.reading import RESOLUTION, Trace, TraceReading, quote, spoken_duration
from capsim.inputs.traces.times import chosen_zone, to_utc
from capsim.scenario.curve import LoadCurve
from capsim.scenario.load import Load, TraceOptions
from capsim.scenario.log_replay import LogReplay
from capsim.units import format_duration, parse_duration

_SLACK = 0.001
"""Times are shown to the millisecond, so one that is typed back may be off by this much."""


def curve_from_trace(load: Load) -> LoadCurve:
    trace = read_trace(str(load.trace), load, in_scenario=True, keeps_stamps=load.arrivals in (None, "logged"))
    reading = TraceReading(load, in_scenario=True, notes=list(trace.notes))
    start, end = _slice(trace, load, reading)
    curve = replace(trace.bins.between(start, end).as_curve(), log=_log(trace, start, end, load, reading))
    if curve.peak_rps == 0 or (curve.log and curve.log.is_empty):
        raise InputError(
            f"{load.trace} has no traffic from {trace.when(start)} to {trace.when(end)}. "
            "Choose another stretch with load.start and load.duration."
        )
    if (unknown := float(np.diff(trace.gaps.clip(start, end)).sum())) and end - start < trace.duration - _SLACK:
        reading.note(f"{spoken_duration(unknown)} of the {spoken_duration(end - start)} replayed lies in gaps.")
    history = _history(trace, start, load, reading)
    curve = replace(curve, history=history).fitted_to(load)
    if curve.log and not np.isclose(copies := curve.log.copies, 1):
        how = "are kept at random" if copies < 1 else "keep their times, and more are added to each burst and lull"
        reading.note(f"Rescaled to {copies:.3g} requests for each one in the log. Those logged {how}.")
    return replace(curve, notes=tuple(reading.notes))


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
    options = TraceOptions().changed(**{key: getattr(load, key) for key in TraceOptions.model_fields})
    return LogReplay(trace.stamps, Path(str(load.trace)).absolute(), options, start, end)


def _slice(trace: Trace, load: Load, reading: TraceReading) -> tuple[float, float]:
    first, last = trace.bins.start, trace.bins.end
    start = _start(trace, load, reading)
    end = last if load.duration is None else start + load.duration
    # A log's first bin begins with its first request, but may be asked for by the minute that it is in.
    if not first - trace.step < start < last - _SLACK or end <= first + _SLACK:
        raise InputError(
            f"The stretch that load.start and load.duration choose is outside {load.trace}, which runs for "
            f"{spoken_duration(last - first)} from {trace.when(first)} to {trace.when(last)}. Choose a time in it."
        )
    if end > last + _SLACK:
        reading.note(f"The trace ends {spoken_duration(last - start)} after the start, short of load.duration.")
    return max(start, first), min(end, last)


def _start(trace: Trace, load: Load, reading: TraceReading) -> float:
    if load.start is None:
        return trace.bins.start
    try:
        return trace.bins.start + parse_duration(load.start)
    except ValueError:
        pass
    stamps = parse_times([load.start], (load.date_order,) if load.date_order else ANY_ORDER)
    if np.isnan(stamps.seconds[0]):
        number = parse_numbers([load.start], "point", strict=False).values
        time = float(epoch_seconds(number)[0]) if number[0] > 1e8 else np.nan
    elif 0 <= stamps.seconds[0] <= 86400 and trace.is_calendar and trace.bins.start > 86400:
        time = np.nan  # a time of day, with no date
    elif stamps.zoneless[0] and (zone := chosen_zone(reading)):
        time = float(to_utc(stamps.seconds, zone)[0])
    else:
        time = float(stamps.seconds[0])
        if stamps.zoneless[0] and trace.is_calendar and not any("read as UTC" in note for note in trace.notes):
            reading.note("load.start has no zone and was read as UTC.")
    if np.isnan(time):
        raise InputError(
            f"load.start ({quote(load.start)}) is neither a time nor a duration from the beginning. "
            f"Write it like {reading.flag('start', trace.when(trace.peak_time))} or {reading.flag('start', '90m')}."
        )
    return time


def _history(trace: Trace, start: float, load: Load, reading: TraceReading) -> LoadCurve | None:
    if not load.history:
        return None
    available = start - trace.bins.start
    if available <= _SLACK:
        raise InputError(
            f"load.history is the traffic before load.start, and {load.trace} has none there. "
            f"Start later, as in {reading.flag('start', format_duration(load.history))}."
        )
    if available < load.history - _SLACK:
        reading.note(f"The trace has only {spoken_duration(available)} before the start, short of load.history.")
    past = trace.bins.between(start - min(load.history, available), start)
    if not np.isclose(trace.bins.edges, start, rtol=0, atol=_SLACK).any():
        # The bin that the start cuts has counted later requests, so the rate before it stands in.
        if len(past.rates) == 1:
            reading.note("load.history holds no whole bin of the trace, so there is nothing to learn from.")
            return None
        past = replace(past, rates=np.append(past.rates[:-1], past.rates[-2]))
    return past.as_curve()
