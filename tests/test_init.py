import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import pytest

import capsim


def test_importing_capsim_loads_no_numerical_library():
    code = "import sys, capsim; print({'numpy', 'pandas', 'matplotlib', 'numba'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("name", capsim.__all__)
def test_every_public_name_is_documented(name):
    assert name in dir(capsim)
    assert getattr(capsim, name).__doc__
    assert f"capsim.{name}" in (Path(__file__).parents[1] / "docs/reference/api.md").read_text()


def test_other_names_are_not_found():
    assert not hasattr(capsim, "simulate")


def test_types_are_shipped():
    assert files("capsim").joinpath("py.typed").is_file()
