"""A user's own code: finds the class behind a name, and the files that it is made of."""

import ast
import random
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import redirect_stdout
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import find_spec
from inspect import isabstract
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar, cast

from capsim.errors import InputError, suggest

Base = TypeVar("Base")
_REFERENCE = re.compile(r"\w+(\.\w+)*:\w+")
Sources = dict[str, bytes]
"""Python files, by their paths below the folder that they are imported from."""


class Plugin(NamedTuple):
    group: str
    name: str
    reference: str
    """`module:Class`."""


loaded: set[Plugin] = set()
"""Every user's class found so far. A live run puts their code in the pod image."""
only_from: list[Path] = []
"""The only folders whose modules a name may import, if any are given. A shared predictor takes names from anyone."""


class Catalogue(Generic[Base]):
    def __init__(self, noun: str, group: str, base: type, builtin: Mapping[str, type[Base]]) -> None:
        self._noun, self._group, self._base = noun, group, base
        self._builtin = builtin
        self._found: dict[str, type[Base]] = dict(builtin)
        self._references: dict[str, str] = {}

    def names(self) -> list[str]:
        return [*self._builtin, *sorted(entry_points(group=self._group).names - self._builtin.keys())]

    def __contains__(self, name: str) -> bool:
        return name in self._found or ":" in name or name in self.names()

    def find(self, name: str) -> type[Base]:
        if name not in self._found or ":" in name:  # a notebook may have defined the class anew
            self._references[name] = self._reference(name)
            self._found[name] = self._load(self._references[name])
        if name in self._references:
            loaded.add(Plugin(self._group, name, self._references[name]))
        return self._found[name]

    def _reference(self, name: str) -> str:
        if ":" in name:
            return name
        for entry in entry_points(group=self._group, name=name):
            return entry.value
        raise InputError(f"Unknown {self._noun} '{name}'. {suggest(name, self.names())} Your own is module:Class.")

    def _is_concrete(self, found: object) -> bool:
        return isinstance(found, type) and issubclass(found, self._base) and not isabstract(found)

    def _load(self, reference: str) -> type[Base]:
        module_name, _, class_name = reference.partition(":")
        if not _REFERENCE.fullmatch(reference) or module_name.endswith(".py"):
            raise InputError(f"'{reference}' is not module:Class. For class Mine in ./mine.py, write mine:Mine.")
        top = module_name.partition(".")[0]
        if only_from and (top == "capsim" or not any(place.parent in only_from for place in _places(top))):
            fix = "Build one that has: name it in the --policy or --scenario of `capsim image`."
            raise InputError(f"The image has no {self._noun} {reference}. {fix}")
        if (here := str(Path.cwd())) not in sys.path:
            sys.path.append(here)  # last, so that a file here never shadows an installed package
        try:
            with redirect_stdout(sys.stderr):
                module = import_module(module_name)
        except (Exception, SystemExit) as error:  # importing runs the user's code, which may raise anything
            raise InputError(
                f"Cannot import the {self._noun} {reference}: {type(error).__name__}: {error}. "
                "Its module must be installed or in the current folder, and import without error."
            ) from error
        found = getattr(module, class_name, None)
        base = f"{self._base.__module__}.{self._base.__name__}"
        if not (isinstance(found, type) and issubclass(found, self._base)):
            classes = [name for name, one in vars(module).items() if self._is_concrete(one)]
            raise InputError(
                f"{getattr(module, '__file__', None) or module_name} has no class {class_name} that derives from "
                f"{base}. {suggest(class_name, classes) if classes else 'Define one, in a file named like no library.'}"
            )
        for name, builtin in self._builtin.items():
            if found is builtin:
                raise InputError(f"{reference} is built in. Call it {name}.")
        if isabstract(found):
            missing = ", ".join(sorted(getattr(found, "__abstractmethods__", ())))
            raise InputError(f"The {self._noun} {reference} lacks {missing}. Define it as {base} declares.")
        return cast("type[Base]", found)


def seed_shared_generators(seed: int) -> None:
    """For a user's code that calls `random.random()` or `numpy.random.rand()`. capsim's own uses neither."""
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed % 2**32)


def read_sources(module: str) -> Sources:
    """A top-level module or package, with those beside it that it imports, unless they are installed libraries."""
    own = _places(module)
    folders = {place.parent for place in own if place.parent.name not in ("site-packages", "dist-packages")}
    sources: Sources = {}
    wanted, seen = [(module, place) for place in own], {module, "capsim"}
    for name, place in wanted:
        for relative, path in _files(name, place).items():
            source = sources.setdefault(relative, path.read_bytes())
            for imported in set(_imports(source)) - seen if folders else ():
                seen.add(imported)
                wanted += [(imported, found) for found in _places(imported) if found.parent in folders]
    return dict(sorted(sources.items()))


def _places(module: str) -> list[Path]:
    """Python is asked, since a file of the right name may lose to a package or a library."""
    spec = getattr(sys.modules[module], "__spec__", None) if module in sys.modules else find_spec(module)
    if spec is None:
        return []
    if spec.submodule_search_locations is not None:
        return [Path(folder) for folder in spec.submodule_search_locations]
    return [Path(spec.origin)] if spec.origin and spec.origin.endswith(".py") else []


def _files(module: str, place: Path) -> dict[str, Path]:
    if place.is_file():
        return {f"{module}.py": place}
    return {f"{module}/{path.relative_to(place).as_posix()}": path for path in place.rglob("*.py") if path.is_file()}


def _imports(source: bytes) -> Iterator[str]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # a file of the package that nothing imports
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.split(".")[0]
