"""Reads recorded traffic. docs/traces.md is the manual.

A file (`files`) is told apart by its content (`formats`) and becomes a table of text or the series of an answer.
Requests are counted (`request_log`) and series are summed (`combining`) into a `Trace`, which `replay` cuts to a run.
"""

from capsim.inputs.traces.formats import read_trace
from capsim.inputs.traces.reading import Trace
from capsim.inputs.traces.replay import curve_from_trace

__all__ = ["Trace", "curve_from_trace", "read_trace"]
