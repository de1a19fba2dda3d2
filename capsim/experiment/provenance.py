"""What made a run: the versions of the tools, and a hash of capsim's code and of the user's."""

import hashlib
import platform
import re
import sys
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

from capsim import __version__, plugins
from capsim.assets import PACKAGE
from capsim.plugins import read_sources
from capsim.scenario.arms import Arm
from capsim.sim.backend import nodes_of

_SHORT = 12


def tool_versions() -> dict[str, str]:
    return {"capsim": __version__, "python": platform.python_version(), "numpy": version("numpy")}


@cache
def installation() -> str:
    """This capsim, down to its code. NumPy counts too, because its random streams may change between versions."""
    return f"capsim {__version__} (code {_own_code()}) with NumPy {version('numpy')}"


def code_of(*arms: Arm) -> dict[str, str]:
    """By top-level module. One that has no source file, as in a notebook, has no hash."""
    unlike = {named_classes(arm): arm for arm in arms}.values()
    sources = {module: _sources_of(module) for arm in unlike for module in users_modules(arm)}
    return {"capsim": _own_code()} | {module: digest(files)[:_SHORT] for module, files in sources.items() if files}


def _sources_of(module: str) -> list[bytes]:
    if module != "__main__":
        return list(read_sources(module).values())
    script = Path(getattr(sys.modules[module], "__file__", ""))
    return [script.read_bytes()] if script.is_file() else []


def named_classes(arm: Arm) -> str:
    """All the text in which the arm can name a class of the user's."""
    scenario = arm.scenario
    return repr(
        (arm.mode.policy, scenario.policies.get(arm.mode.policy), scenario.scheduler, scenario.custom_autoscaler)
    )


def users_modules(arm: Arm) -> list[str]:
    """The top-level modules of the policy, forecaster, scheduler and autoscaler of the user's that the arm runs."""
    arm.scenario.policy(arm.mode.policy)  # these two find whatever it names
    nodes_of(arm.scenario, 0)
    references = [plugin.reference for plugin in plugins.loaded if repr(plugin.name) in named_classes(arm)]
    return sorted({re.split("[.:]", reference)[0] for reference in references} - {"capsim"})


@cache
def _own_code() -> str:
    return digest(path.read_bytes() for path in sorted(PACKAGE.rglob("*.py")))[:_SHORT]


def digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[:32]
