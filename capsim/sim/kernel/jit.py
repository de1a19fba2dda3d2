"""How the kernel is compiled, and where the result is kept."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from capsim.assets import PACKAGE
from capsim.progress import log

Function = TypeVar("Function", bound=Callable[..., Any])

# The kernel allocates nothing, so it needs no runtime, whose atomic reference counts would cost more than a request.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_KERNEL = Path(__file__).parent
_BORROWED_SOURCES = (PACKAGE / "kube/client.py", PACKAGE / "kube/cluster.py", PACKAGE / "records/histogram.py")

_ONCE = "Compiling the {}. This happens once and takes under a minute."
_EVERY_TIME = (
    "Compiling the {}, which takes under a minute. No cache folder is writable, so every run will do this. "
    "Set NUMBA_CACHE_DIR to a folder that you can write in."
)


def compiled(function: Function) -> Function:
    """Lets kernel code call `function`."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Like `compiled`, for a function that runs for every request."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


class Compiler:
    """Turns kernel functions into ones that Python can call, from the cache if it has them."""

    def __init__(self, what: str = "simulator") -> None:
        self._folder = _cache_folder()
        self._listener = _FirstCompilation(lambda: log.info((_ONCE if self._folder else _EVERY_TIME).format(what)))

    def entry_point(self, function: Function, *examples: object) -> Function:
        """`function` for arguments of the same types as `examples`. Calls do not check the types again."""
        dispatcher = numba.njit(**_OPTIONS)(function)
        if self._folder is not None:
            users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(self._folder)
            try:
                dispatcher.enable_caching()
            finally:
                numba.config.CACHE_DIR = users_folder
        with event.install_listener("numba:compile", self._listener):
            entry = dispatcher.compile(tuple(numba.typeof(example) for example in examples))
        _DISPATCHERS.append(dispatcher)
        return cast(Function, entry)


_DISPATCHERS: list[object] = []
"""Kept for good, because each owns the machine code of its entry point."""


class _FirstCompilation(event.Listener):  # type: ignore[misc]
    def __init__(self, callback: Callable[[], None]) -> None:
        self._pending = [callback]

    def on_start(self, _: object) -> None:
        if self._pending:
            self._pending.pop()()

    def on_end(self, _: object) -> None:
        pass


def _cache_folder() -> Path | None:
    """The first writable place, or None. Numba notices a change only in an entry point's own file, so the folder is
    named after every source that the kernel is compiled from."""
    sources = b"".join(path.read_bytes() for path in (*sorted(_KERNEL.glob("*.py")), *_BORROWED_SOURCES))
    name = f"kernel-{hashlib.sha256(sources).hexdigest()[:16]}"
    if numba.config.CACHE_DIR and _is_writable(chosen := Path(numba.config.CACHE_DIR, name)):
        return chosen
    if _is_writable(beside_sources := _KERNEL / "__pycache__" / name):
        for stale in set(beside_sources.parent.glob("kernel-*")) - {beside_sources}:
            shutil.rmtree(stale, ignore_errors=True)
        return beside_sources
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111 (never raises)
    return folder if user_cache.is_absolute() and _is_writable(folder := user_cache / "capsim" / name) else None


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True
