"""The traces that ship with capsim. They go by name, so a scenario or a record that uses one works on any install."""

from pathlib import Path

from capsim.errors import InputError, suggest
from capsim.scenario.load import BUILTIN_FOLDER, BUILTIN_PREFIX


def locate(trace: str) -> Path:
    """The file for a path, or for a name such as `builtin:azure-conv`."""
    if not trace.startswith(BUILTIN_PREFIX):
        return Path(trace)
    excerpts = {BUILTIN_PREFIX + path.stem: path for path in sorted(BUILTIN_FOLDER.glob("*.csv"))}
    if trace not in excerpts:
        raise InputError(f"no such trace is built in. {suggest(trace, excerpts)}")
    return excerpts[trace]
