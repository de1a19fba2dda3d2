import doctest
from importlib import import_module

import pytest

from capsim.assets import PACKAGE

FILES = [path.relative_to(PACKAGE.parent) for path in sorted(PACKAGE.rglob("*.py")) if ">>> " in path.read_text()]


@pytest.mark.parametrize("file", FILES, ids=str)
def test_the_examples_in_a_modules_docstrings_hold(file):
    module = import_module(".".join(file.with_suffix("").parts).removesuffix(".__init__"))
    failed, attempted = doctest.testmod(module, optionflags=doctest.ELLIPSIS)
    assert (failed, attempted > 0) == (0, True)
