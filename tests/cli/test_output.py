from io import StringIO

import pytest
from rich.console import Console

from capsim.cli import output


@pytest.mark.parametrize(("lines", "times"), [(3, 1), (6, 2)])
def test_an_answer_that_has_scrolled_off_the_terminal_is_repeated(monkeypatch, lines, times):
    monkeypatch.setattr(output, "out", Console(file=(screen := StringIO()), force_terminal=True, width=20, height=10))
    output.print_answer(["Tune your HPA."])
    for _ in range(lines):
        output.print_line("a command that takes two rows")
    output.repeat_answer_if_scrolled()
    assert screen.getvalue().count("Tune your HPA.") == times
