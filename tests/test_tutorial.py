"""The tutorial's commands run, and its table and verdict are what they give."""

import re
import shlex
import shutil
from pathlib import Path
from statistics import fmean

import pytest

CHECKOUT = Path(__file__).parents[1]


def test_the_commands_give_the_table(cli):
    text = (CHECKOUT / "docs/tutorial.md").read_text()
    shutil.copytree(CHECKOUT / "examples/tutorial", ".", dirs_exist_ok=True)
    show, *runs = (shlex.split(line) for line in re.findall(r"^capsim (.*)", text, re.MULTILINE))
    assert cli(*show, "--json").json["peak_rps"] == 237

    arms = []
    for command in runs:
        results = cli(*command, "--json", "--no-plot").json["runs"]
        for mode in dict.fromkeys(run["mode"] for run in results):
            own = [run for run in results if run["mode"] == mode]
            arms.append([fmean(run[key] for run in own) for key in ("slo_miss_ratio", "replica_seconds")])
    printed = re.findall(r"\| ([\d.]+) % \| ([\d,]+) \|", text)
    for (misses, cost), (printed_misses, printed_cost) in zip(arms, printed, strict=True):
        assert misses * 100 == pytest.approx(float(printed_misses), abs=0.5)
        assert cost == pytest.approx(int(printed_cost.replace(",", "")), rel=0.02)
