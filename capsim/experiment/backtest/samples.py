"""The bins of a trace that were really observed. Anything interpolated would hand a forecaster the future."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from capsim.errors import InputError
from capsim.inputs.layers import load_scenario
from capsim.inputs.traces import Trace, read_trace
from capsim.inputs.traces.reading import counted
from capsim.scenario.curve import Floats
from capsim.scenario.load import TraceOptions, builtin_scenarios
from capsim.units import format_duration

_WHOLE_BIN = 0.8
"""Of a step. A first or last bin that is shorter was cut off by the export."""


class Samples(NamedTuple):
    """The centre and the rate of each observed bin."""

    times: Floats
    rates: Floats
    trace: Trace

    def when(self, position: int) -> str:
        """The start of a sample's bin, as `load.start` takes it."""
        edges = self.trace.bins.edges
        return self.trace.when(float(edges[np.searchsorted(edges, self.times[position]) - 1]))


def read_samples(source: str, options: TraceOptions, note: Callable[[str], None]) -> Samples:
    """`source` is a trace, or a scenario that names one."""
    if source in builtin_scenarios() or Path(source).suffix.lower() in (".yaml", ".yml"):
        source, options = _trace_of_scenario(source, options, note)
    trace = _read_in_whole_bins(source, options)
    for sentence in trace.notes:
        note(sentence)
    bins = trace.bins
    is_observed = trace.is_observed
    if bridged := int((~is_observed).sum()):
        note(f"The backtest leaves out {counted(bridged, 'bridged bin')}: no forecaster sees one, or is scored on one.")
    is_observed[[0, -1]] &= bins.widths[[0, -1]] >= _WHOLE_BIN * trace.step
    return Samples(bins.centres[is_observed], bins.rates[is_observed], trace)


def _trace_of_scenario(source: str, flags: TraceOptions, note: Callable[[str], None]) -> tuple[str, TraceOptions]:
    load = load_scenario(source).load
    if load.trace is None:
        raise InputError(
            f"The scenario {source} has stages, and a backtest needs recorded traffic. "
            "Name a trace, or a scenario with one, such as flash-crowd."
        )
    if load.start or load.duration or load.peak_rps or load.speedup != 1:
        note("The scenario's whole trace is scored as it was recorded, without start, duration, peak_rps or speedup.")
    unset = [key for key in TraceOptions.model_fields if getattr(flags, key) is None]
    return load.trace, flags.changed(**{key: getattr(load, key) for key in unset})


def _read_in_whole_bins(source: str, options: TraceOptions) -> Trace:
    """At another step a replay shares one value between two bins, and then the first gives away part of the second."""
    asked = read_trace(source, options)
    if options.step is None or asked.unit == "request":
        return asked
    try:
        own = read_trace(source, options.changed(step=None))
    except InputError:  # the file has no step of its own
        return asked
    if own.unit != asked.unit:
        return asked
    multiple = options.step / own.step
    if round(multiple) < 1 or abs(multiple - round(multiple)) > 1e-6:
        step = format_duration(own.step)
        raise InputError(
            f"{source} has a value every {step}. A step of {format_duration(options.step)} would split values between "
            f"bins, which leaks the future. Leave --step out, or make it a multiple of {step}."
        )
    own_edges = own.bins.edges
    wanted = np.arange(own.bins.start, own.bins.end, options.step)
    edges = np.union1d(own_edges[np.searchsorted(own_edges, wanted - own.step / 2)], own_edges[-1:])
    return replace(own, bins=own.bins.resampled(edges), step=options.step)
