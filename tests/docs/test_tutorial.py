"""The tutorial's commands run, and print what it shows."""

import shlex
import shutil
from pathlib import Path

import pytest
import yaml

from tests.docs.examples import SHELLS, commands_of
from tests.docs.pages import ROOT, TUTORIAL, blocks

SHOW, RUN, REPORT, TUNE = (
    shlex.split(command.text)[1:]
    for block in blocks(*SHELLS)
    if block.page == TUTORIAL
    for command in commands_of(block)
)
RUN_PRINTS, TUNE_PRINTS = (block.text.strip() for block in blocks("text") if block.page == TUTORIAL)


@pytest.fixture
def typed(cli):
    shutil.copytree(ROOT / "examples/tutorial", ".", dirs_exist_ok=True)
    return lambda *words: cli(
        *(one for word in words for one in (sorted(Path().glob(word)) if "*" in word else [word]))
    )


@pytest.mark.slow
def test_the_commands_run_on_less_input(typed):
    less = ("--repeats=2", "--set=load.duration=5m", "--json", "--no-plot")
    assert typed(*SHOW, "--json").json["peak_rps"] == 237
    assert len(typed(*RUN, *less).json["runs"]) == 2 * 2
    typed(*REPORT)
    assert "adaptive" in Path("team.html").read_text()
    assert "plain_hpa_is_enough" in typed(*TUNE, *less, "--budget=4").json


@pytest.mark.slow
@pytest.mark.full
@pytest.mark.full_search
def test_run_and_its_page_give_the_answer_that_is_shown(typed):
    assert typed(*RUN, "--no-plot").stdout.startswith(RUN_PRINTS)
    typed(*REPORT)
    assert RUN_PRINTS.splitlines()[0] in Path("team.html").read_text()


@pytest.mark.slow
@pytest.mark.full
@pytest.mark.full_search
def test_tune_gives_the_advice_that_is_shown(typed):
    assert TUNE_PRINTS in typed(*TUNE, "--no-plot").stdout
    (manifest,) = Path("tuned").glob("*-hpa.yaml")
    floor = yaml.safe_load(manifest.read_text())["spec"]["minReplicas"]
    assert f"`minReplicas: {floor}`" in (ROOT / TUTORIAL).read_text()
