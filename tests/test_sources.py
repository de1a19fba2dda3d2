import sys
from pathlib import Path

import pytest

from capsim.plugins import read_sources


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Makes files in a folder that is searched last, as the current one is."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path), str(tmp_path / "second")])

    def files(*names, text=""):
        for name in names:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)

    return files


def test_imported_neighbours_come_along_unless_they_lose_to_a_library(write):
    write("near.py", "unused.py", "near_tools/maths.py", "json/__init__.py", "time/notes.py", "wave.py")
    write("own.py", text="import json, time, wave, near, absent\nfrom near_tools import maths\n")
    assert list(read_sources("own")) == ["near.py", "near_tools/maths.py", "own.py"]


def test_a_package_wins_over_the_file_that_it_grew_from(write):
    write("own.py", "near.py", "near/__init__.py")
    write("own/__init__.py", text="import near\n")
    assert list(read_sources("own")) == ["near/__init__.py", "own/__init__.py"]


def test_a_namespace_package_comes_from_all_of_its_folders(write):
    write("own/one.py", text="first = 1")
    write("second/own/one.py", "second/own/two.py")
    assert read_sources("own") == {"own/one.py": b"first = 1", "own/two.py": b""}
