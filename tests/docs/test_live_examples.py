"""What can be known without a cluster of the commands that tests/live runs."""

import re

import pytest

from capsim.inputs.layers import Layers
from capsim.live.support import refuse_unsupported
from tests.docs import rules, stand_ins
from tests.docs.examples import EXAMPLES, examples_for
from tests.docs.pages import ROOT
from tests.docs.parsing import calls, parse

COMMANDS = [command for example in EXAMPLES for command in example.commands if command.cluster]
RUNS = sorted({command.text for command in COMMANDS if command.text.startswith("capsim run ")})
LIVE = [example for cluster in rules.CLUSTERS.values() if cluster for example in examples_for(cluster)]
FILE = r"([\w./-]+\.(?:yaml|csv|json))\b"


@pytest.mark.parametrize("text", RUNS)
def test_the_cluster_backend_takes_a_run_as_written_and_as_shortened(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stand_ins.provide(text, tmp_path)
    for command in (text, f"{text} {rules.look_up(rules.SHRINK, text)}"):
        options = parse(calls(command)[0][1:])
        layers = Layers(options["manifests"] or (), overrides=options["overrides"] or ())
        for arm in layers.load(options["scenario"], options["mode"]).arms:
            refuse_unsupported(arm.scenario, curve := arm.curve, on_own_cluster=options["context"] is None)
    assert curve.duration <= 30


@pytest.mark.parametrize("example", LIVE, ids=str)
def test_every_file_that_an_example_reads_is_provided_or_written_by_it(example, tmp_path):
    text = "\n".join(command.text for command in example.commands)
    stand_ins.provide(text, tmp_path)
    read = set(re.findall(f" {FILE}", text)) - set(re.findall(f" (?:>|-o) {FILE}", text))
    assert [name for name in read if not (tmp_path / name).exists() and not (ROOT / name).exists()] == []
