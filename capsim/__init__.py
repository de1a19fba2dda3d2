"""Measure whether scaling ahead of load beats the Kubernetes HPA.

docs/reference/api.md is the manual of these names.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from capsim.errors import CapsimError, CapsimWarning, InputError

__version__ = "0.2.0"
__all__ = ["CapsimError", "CapsimWarning", "InputError", "Runs", "read_runs", "read_trace", "run", "sweep"]

if TYPE_CHECKING:
    from capsim.api import Runs, read_runs, read_trace, run, sweep
else:

    def __getattr__(name: str) -> object:
        """The API loads pandas and Numba, which the pods lack and `capsim --help` cannot wait for."""
        if name not in __all__:
            raise AttributeError(f"module 'capsim' has no attribute '{name}'")
        return getattr(import_module("capsim.api"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
