"""Reads recorded traffic: what a file states is read, and what it does not is asked for. See docs/reference/traffic.md.

A file (`files`) is told apart by its content (`formats`) and becomes a table of text or the series of an answer.
Requests are counted (`request_log`) and series are summed (`combining`) into a `Trace`, which `replay` fits to a run.
"""

from capsim.inputs.traces.formats import read_trace, read_whole
from capsim.inputs.traces.replay import curve_from_trace
from capsim.inputs.traces.trace import Trace

__all__ = ["Trace", "curve_from_trace", "read_trace", "read_whole"]
