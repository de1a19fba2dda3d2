"""The conventions of docs/reference/cli.md, held over every command."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml

from capsim.cli.app import command_tree

CHECKOUT = Path(__file__).parents[2]


def leaves(command, path=()):
    if not hasattr(command, "commands"):
        yield " ".join(path), command
    for name, below in getattr(command, "commands", {}).items():
        yield from leaves(below, (*path, name))


COMMANDS = dict(leaves(command_tree()))
FLAGS = defaultdict(dict)
for path, command in COMMANDS.items():
    for parameter in command.params:
        if parameter.param_type_name == "option":
            FLAGS[parameter.opts[0]][path] = parameter


@pytest.mark.parametrize("path", COMMANDS)
def test_help_gives_an_example_that_parses_and_explains_every_flag(cli, path):
    command = COMMANDS[path]
    examples = re.findall(rf"Example: capsim {path}\b(.*)", command.help)
    assert examples
    for example in examples:
        command.make_context(path, shlex.split(example))
    assert all(parameter.help for parameter in command.params)
    shown = cli(*path.split(), "-h").stdout
    assert "Example: capsim" in shown
    assert "<bool>" not in shown


def test_the_first_help_groups_every_command_and_gives_examples(cli):
    assert all(command.rich_help_panel for command in command_tree().commands.values())
    shown = cli("--help").stdout
    assert all(text in shown for text in ("Start here", "capsim run timer-bursts", "--install-completion"))


@pytest.mark.parametrize("flag", [flag for flag, uses in FLAGS.items() if len(uses) > 1])
def test_a_flag_takes_the_same_kind_of_value_in_every_command(flag):
    assert len({(tuple(use.opts), use.metavar, use.is_flag) for use in FLAGS[flag].values()}) == 1
    assert len({use.multiple for path, use in FLAGS[flag].items() if path != "scan"}) == 1  # it takes one a service


def test_flags_that_belong_together_come_together():
    assert FLAGS["--out"].keys() - {"scan"} == FLAGS["--no-plot"].keys() == FLAGS["--plot-format"].keys()
    assert not FLAGS["--out"].keys() & FLAGS["--output"].keys()
    assert FLAGS["--manifest"].keys() - FLAGS["--target"].keys() == {"calibrate", "observed", "scan"}  # none has to ask


def test_only_the_commands_that_change_a_cluster_or_print_json_anyway_lack_json():
    changing = {"deploy", "undeploy", "mode", "image", "cluster up", "cluster down", "maint set", "maint clear"}
    assert COMMANDS.keys() - FLAGS["--json"].keys() == changing | {"hpa replay"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("rnu", "Did you mean 'run'?"),
        ("run", "Missing argument 'SCENARIO'. See `capsim run --help`."),
        ("run spike --repeat 3", "--repeats"),
        ("run spike --seeds 3", "`capsim run` has no --seeds. Use --repeats."),
        ("run a.csv --time-column t", "--set load.time_column=VALUE"),
        ("deploy --mode adaptive", "Use --policy."),
        ("report a.csv --out a.html", "Use --output."),
        ("sweep spike --backend sim", "It always simulates"),
        ("run spike --backend live", "'live' is not one of 'auto', 'sim', 'cluster'"),
        ("run spike --seed", "requires an argument"),
        ("run spike --seed 1.5", "--seed is '1.5'. Give a whole number from 0 to 4,294,967,295."),
        ("gym bench --seed -1", "--seed is '-1'. Give a whole number from 0 to 4,294,967,295."),
        ("tune spike --hold-out 25", "--hold-out is '25'. Give a share from 0 to 0.9, such as 0.75 or 75%."),
        ("compare a.csv --price $1", "--price is '$1'. Give a number above 0"),
        ("compare a.csv", "There is no file a.csv"),
    ],
)
def test_bad_input_is_one_line_on_stderr_and_exit_2_whoever_finds_it(cli, arguments, message):
    answer = cli(*arguments.split(), expect=2)
    assert answer.stdout == ""
    assert re.fullmatch(r"error: .*\n", answer.stderr)
    assert message in answer.stderr


def test_a_share_may_be_written_as_a_percentage(cli):
    size = ("size", "--rps", 10, "--service-time", "50ms", "--slo", "1s", "--json", "--max-utilization")
    assert cli(*size, "50%").json == cli(*size, "0.5").json


def test_the_version_is_the_packages_and_the_citations(cli):
    cited = yaml.safe_load((CHECKOUT / "CITATION.cff").read_text())["version"]
    assert cli("--version").stdout == f"capsim {version('capsim')}\n" == f"capsim {cited}\n"


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("sw", ["sweep"]),
        ("trace f", ["fetch"]),
        ("run spike --equ", ["--equal-cost"]),
        ("run s", ["spike", "steady", "shop.csv"]),
        ("run traffic", []),
        ("run spike --backend s", ["sim"]),
        ("run spike --mode reactive,ad", ["reactive,adaptive"]),
        ("deploy --policy ad", ["adaptive"]),
    ],
)
def test_completion(cli, monkeypatch, line, offered):
    Path("shop.csv").touch()
    monkeypatch.setenv("_CAPSIM_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"capsim {line}")
    monkeypatch.setenv("COMP_CWORD", str(len(line.split())))
    assert cli().stdout.split() == offered


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.slow
def test_installed_completion_works_in_a_new_bash(tmp_path):
    environment = os.environ | {"HOME": str(tmp_path), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    script = """capsim --install-completion >/dev/null; . ~/.bashrc
        COMP_WORDS=(capsim run spike --mode ad) COMP_CWORD=4; _capsim_completion capsim; echo "${COMPREPLY[@]}" """
    assert subprocess.check_output(["bash", "-c", script], env=environment, text=True) == "adaptive\n"


def test_completing_a_scenario_loads_no_numerical_library():
    program = "import sys, capsim.cli.app, capsim.cli.options.values as v; v.scenario_names(''); print(*sys.modules)"
    assert "numpy" not in subprocess.check_output([sys.executable, "-c", program], text=True).split()
