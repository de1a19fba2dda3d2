import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from capsim import plugins
from capsim.control.registry import POLICIES
from capsim.live.image import plugin_files
from tests.sim.runs import prepare, simulate, steady

EXAMPLE = Path(__file__).parents[2] / "examples/plugins/headroom.py"
QUICK = ("--repeats", 1, "--no-plot", "--json")


@pytest.fixture(autouse=True)
def forgetting(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(plugins, "loaded", set())
    monkeypatch.setattr(POLICIES, "_found", dict(POLICIES._found))
    yield
    for name in ("headroom", "mine", "ours", "ours.headroom"):
        sys.modules.pop(name, None)


def floors(answer):
    return set(pd.read_csv(answer.json["runs"][0]["csv"]).floor_replicas[1:])


def install_as_entry_point():
    Path("ours").mkdir()
    shutil.copy(EXAMPLE, "ours")
    Path("ours-1.dist-info").mkdir()
    Path("ours-1.dist-info/METADATA").write_text("Name: ours\nVersion: 1\n")
    Path("ours-1.dist-info/entry_points.txt").write_text("[capsim.policies]\nspare = ours.headroom:Headroom\n")
    sys.path.append(str(Path.cwd()))


def test_the_example_is_short_and_runs_by_its_class(cli):
    assert len(EXAMPLE.read_text().splitlines()) < 30
    shutil.copy(EXAMPLE, ".")
    answer = cli("run", "steady", "--mode", "headroom:Headroom", "--set", "load.peak_rps=70", *QUICK)
    assert floors(answer) <= {6, 7}  # 3.5 busy pods, rounded up, and 2 spare


@pytest.mark.parametrize("name", ["spare", "ours.headroom:Headroom"])
def test_an_installed_policy_takes_settings(cli, name):
    install_as_entry_point()
    settings = ("--set", "load.peak_rps=70", "--set", f"policies.{name}.spare_pods=7")
    assert floors(cli("run", "steady", "--mode", name, *settings, *QUICK)) <= {11, 12}


def test_the_pod_image_gets_the_code_and_its_entry_point(cli, tmp_path):
    install_as_entry_point()
    POLICIES.find("spare")
    for name, content in plugin_files(plugins.loaded).items():
        (tmp_path / "app" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "app" / name).write_bytes(content)
    program = "from capsim.control.registry import POLICIES; print(POLICIES.find('spare').__name__)"
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path / "app", text=True) == "Headroom\n"


@pytest.mark.parametrize(
    ("body", "code", "message"),
    [
        ("pass", 2, "lacks decide"),
        ("def decide(self, o): return 1 / 0", 1, "ZeroDivisionError: division by zero. Fix it at"),
        ("def decide(self, o): return 4", 1, "Return a Decision"),
        ("def decide(self, o): return Decision(2.5, '')", 1, "Decision.floor to 2.5"),
        ("def decide(self, o): return Decision(2, '', replicas=5)", 1, "scales_directly"),
        ("sets_cpu_target = True\n    def decide(self, o): pass", 2, "a policy can only add pods"),
        ("def decide(self, o): import statistics; statistics.mean([])", 1, "mine.py, line 3"),
        ("rate_windows = (15)\n    def decide(self, o): pass", 2, "Write rate_windows = (30,)"),
        ("interval = '5s'\n    def decide(self, o): pass", 2, "Write interval = 5"),
        ("interval = 0\n    def decide(self, o): pass", 2, "an interval of 1 s or more"),
        ("interval = float('inf')\n    def decide(self, o): pass", 2, "an interval of 1 s or more"),
        ("settings_model = dict\n    def decide(self, o): pass", 2, "Derive it from that"),
        ("def __init__(self): pass\n    def decide(self, o): pass", 1, "to match its base class"),
        ("def decide(self, o): raise SystemExit(0)", 1, "raised SystemExit"),
        ("def decide(", 2, "SyntaxError"),
    ],
)
def test_a_broken_policy_is_named_without_a_traceback(cli, body, code, message):
    Path("mine.py").write_text(f"from capsim.control.policy import *\nclass Mine(Policy):\n    {body}\n")
    assert message in cli("run", "steady", "--mode", "mine:Mine", *QUICK, expect=code).stderr


def test_a_policys_prints_do_not_spoil_the_json(cli):
    body = "print('loaded')\nclass Mine(Policy):\n    def decide(self, o): print('hello'); return Decision(3, '')\n"
    Path("mine.py").write_text(f"from capsim.control.policy import *\n{body}")
    answer = cli("run", "steady", "--mode", "mine:Mine", *QUICK)
    assert floors(answer) == {3}
    assert "hello" in answer.stderr


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent:Mine", "No module named"),
        ("json:JSONDecoder", "json/__init__.py has no class"),
        ("mine.py:Mine", "write mine:Mine"),
        ("headroom", "your own is module:Class"),
        ("headroom:headroom", "Did you mean 'Headroom'?"),
    ],
)
def test_a_wrong_name_says_what_to_write(cli, name, message):
    shutil.copy(EXAMPLE, ".")
    assert message in cli("run", "steady", "--mode", name, expect=2).stderr


def test_a_window_too_short_for_the_scrapes_is_widened(cli):
    shutil.copy(EXAMPLE, ".")
    answer = cli("run", "steady", "--mode", "headroom:Headroom", "--set", "cluster.scrape_interval=30s", *QUICK)
    with Path(json.loads(answer.stdout)["runs"][0]["csv"]).open() as file:
        rows = list(csv.DictReader(file))
    assert all(row["predicted_replicas"] and row["rps"] for row in rows)


@pytest.mark.parametrize(
    "draw", ["random.randint(2, 12)", "numpy.random.randint(2, 13)", "self.own.randint(2, 12)"], ids=str
)
def test_a_policy_that_draws_random_numbers_repeats_with_the_seed(draw, monkeypatch, tmp_path):
    module = f"dice_{draw.split('.')[0]}"
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / f"{module}.py").write_text(
        "import random, numpy\nfrom capsim.control.policy import Decision, Policy\n"
        "class Dice(Policy):\n"
        "    def __init__(self, service, settings):\n"
        "        super().__init__(service, settings)\n"
        "        self.own = random.Random(service.seed)\n"
        f"    def decide(self, observation): return Decision({draw}, 'by chance')\n"
    )
    plan = prepare(steady(10, 120))
    first, other, again = (
        [row.predicted_replicas for row in simulate(plan, f"{module}:Dice", seed).rows] for seed in (1, 2, 1)
    )
    assert first == again != other
