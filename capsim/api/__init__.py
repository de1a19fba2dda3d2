"""What `import capsim` offers: the commands' own library calls, with DataFrames out."""

from capsim.api.experiments import run, sweep
from capsim.api.runs import Runs, read_runs
from capsim.api.traces import read_trace

__all__ = ["Runs", "read_runs", "read_trace", "run", "sweep"]
