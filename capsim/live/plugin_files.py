"""The code of users' own policies and forecasters, as files for the pod image."""

from collections.abc import Iterable

from capsim.errors import InputError
from capsim.plugins import Plugin, Sources, read_sources

_ENTRY_POINTS = "capsim_plugins-0.dist-info"


def plugin_files(plugins: Iterable[Plugin]) -> dict[str, bytes]:
    """Each plugin's source, with what it imports from beside it, and the entry points that name it."""
    files: dict[str, bytes] = {}
    named: dict[str, list[str]] = {}
    for plugin in sorted(plugins):
        files |= _sources(plugin.reference)
        if plugin.name != plugin.reference:
            named.setdefault(plugin.group, []).append(f"{plugin.name} = {plugin.reference}\n")
    if named:
        sections = "".join(f"[{group}]\n{''.join(lines)}" for group, lines in named.items())
        files[f"{_ENTRY_POINTS}/entry_points.txt"] = sections.encode()
        files[f"{_ENTRY_POINTS}/METADATA"] = b"Metadata-Version: 2.1\nName: capsim-plugins\nVersion: 0\n"
    return files


def _sources(reference: str) -> Sources:
    if (top := reference.partition(":")[0].partition(".")[0]) == "capsim":
        return {}
    if not (sources := read_sources(top)):
        raise InputError(f"{reference} has no Python source to put in the pod image. Use --backend sim.")
    return sources
