"""Every command in the Markdown is one that exists, and runs if it needs no cluster. tests/live runs the others."""

import importlib.util
import re
import tomllib
from contextlib import suppress

import pytest

from tests.docs import rules
from tests.docs.examples import EXAMPLES, PLACEHOLDER, SHELLS, SPANS, examples_for
from tests.docs.pages import PAGES, ROOT, TUTORIAL
from tests.docs.parsing import IncompleteError, calls, parse

TARGETS = set(re.findall(r"^([\w-]+):.*## ", (ROOT / "Makefile").read_text(), re.MULTILINE))
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


def check_names(text):
    for program, *arguments in calls(text):
        if program in ("capsim", "./bin/capsim"):
            parse(arguments)
        elif program == "make":
            assert {word for word in arguments if re.fullmatch(r"[a-z][\w-]*", word)} <= TARGETS
        elif [program, *arguments[:1]] == ["python", "-m"]:
            assert importlib.util.find_spec(arguments[1]), arguments[1]
        elif "install" in arguments:
            assert set(re.findall(r"(?<=[\[,])\w+", text)) <= set(EXTRAS)
        for path in re.findall(r"^(?:tests|\.ci)/[\w./-]+", "\n".join([program, *arguments]), re.MULTILINE):
            assert (ROOT / path).exists(), path


@pytest.mark.parametrize("example", EXAMPLES, ids=str)
def test_a_command_names_only_what_exists(example):
    for command in example.commands:
        check_names(command.text)
        unknown = {program for program, *_ in calls(command.text)} - rules.PROGRAMS
        assert not (unknown and command.is_run), f"Add {unknown} to PROGRAMS or NOT_RUN in tests/docs/rules.py."


@pytest.mark.parametrize("page", sorted({span.page for span, _ in SPANS}))
def test_a_mention_names_only_what_exists(page):
    for text in (text for span, text in SPANS if span.page == page):
        with suppress(IncompleteError):
            check_names(PLACEHOLDER.sub("1", text))


def test_a_target_that_is_named_without_make_exists():
    spans = {span.text for page in PAGES for span in page.spans}
    assert {
        text for text in spans if re.fullmatch(r"(bench|cluster|deploy|mode|test)-(?!autoscaler)[a-z-]+", text)
    } <= TARGETS


def test_parsing_runs_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert parse(["--install-completion"]) == 0
    assert parse(["run", "spike", "--dry-run"])["dry_run"]
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    "text",
    ["capsim run spike --equal", "capsim run --backend real", "capsim maint chek", "make tset", "pytest tests/no"],
)
def test_a_wrong_command_is_noticed(text):
    with pytest.raises(Exception, match=r"--equal|real|chek|tset|tests/no") as refusal:
        check_names(text)
    assert refusal.type is not IncompleteError


def test_no_command_hides_in_a_block_of_another_kind():
    others = [block for page in PAGES for block in page.blocks if block.language not in (*SHELLS, "python")]
    hiding = [str(block) for block in others if re.search(r"^(\$ |capsim |make )", block.text, re.MULTILINE)]
    assert not hiding, "Mark these blocks as sh or console."


def test_every_exception_is_still_needed():
    commands = [command.text for example in EXAMPLES for command in example.commands]
    unused = [rule for rule in (*rules.NOT_RUN, *rules.SHRINK) if not any(re.search(rule, text) for text in commands)]
    assert not unused, "Remove these from tests/docs/rules.py."


def _by_cost(example):
    is_quick = any(command.output for command in example.commands) and not example.has(r"(run|sweep|tune)\b")
    return example if is_quick else pytest.param(example, marks=pytest.mark.slow)


# test_tutorial.py runs the tutorial's blocks, and checks its figures too.
OFFLINE = [one for one in examples_for(cluster=None) if one.source.page != TUTORIAL or one.source.language == "span"]


@pytest.mark.parametrize("example", [_by_cost(example) for example in OFFLINE], ids=str)
def test_an_example_does_as_it_says(shell, example):
    shell.follow(example)
