"""Every name and flag that release 0.1 documented still works, unless the changelog says that it is gone."""

import sys
from functools import cache, reduce
from importlib import import_module
from inspect import ismodule
from pathlib import Path

import pytest
import typer
import yaml

from capsim.cli.app import app

HERE = Path(__file__).parent
NAMES = yaml.safe_load((HERE / "names-0.1.yaml").read_text())
# For each entry-point group, a class to register in it and a command that takes its name.
PLUGINS = {
    "capsim.policies": ("headroom:Headroom", ["run", "steady", "--backend", "sim", "--dry-run", "--mode"]),
    "capsim.forecasters": ("recent_peak:RecentPeak", ["backtest", "flash-crowd", "--forecaster"]),
}


@cache
def command_tree():
    return typer.main.get_command(app)


@pytest.mark.parametrize("path", NAMES["imports"])
def test_an_import_path_resolves(path):
    module_name, _, name = path.partition(":")
    module = import_module(module_name)
    if name:
        assert not ismodule(getattr(module, name))  # a new submodule of that name would hide it


@pytest.mark.parametrize(("words", "flags"), NAMES["commands"].items(), ids=list(NAMES["commands"]))
def test_a_command_takes_its_flags(words, flags):
    command = reduce(lambda group, name: group.commands[name], words.split()[1:], command_tree())
    taken = {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
    assert set(flags) - taken == set()


def test_the_environments_that_are_gone_are_those_listed_as_removed():
    import_module("capsim.gym")
    gone = set(NAMES["environments"]) - import_module("gymnasium").registry.keys()
    assert gone == set(NAMES["environments"]) & NAMES["removed"].keys()


@pytest.mark.parametrize("group", NAMES["entry_point_groups"])
def test_a_package_names_its_class_in_an_entry_point_group(group, cli, tmp_path, monkeypatch):
    reference, command = PLUGINS[group]
    module, name = reference.split(":")[0], f"released-{group.removeprefix('capsim.')}"
    package = tmp_path / "site" / "mine-1.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1\n")
    (package / "entry_points.txt").write_text(f"[{group}]\n{name} = {reference}\n")
    monkeypatch.syspath_prepend(package.parent)
    monkeypatch.syspath_prepend(HERE.parents[1] / "examples" / "plugins")
    monkeypatch.delitem(sys.modules, module, raising=False)
    try:
        answer = cli(*command, name, "--json")
    finally:
        sys.modules.pop(module, None)
    assert name in answer.stdout


@pytest.mark.parametrize("name", NAMES["removed"])
def test_the_changelog_names_what_was_removed(name):
    assert NAMES["removed"][name] in (HERE.parents[1] / "CHANGELOG.md").read_text()
