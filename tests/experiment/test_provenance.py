"""A record says what made it."""

import json
import logging
import sys
from pathlib import Path
from types import ModuleType

import pytest

import capsim
from capsim.experiment.provenance import code_of
from capsim.inputs.layers import Layers
from capsim.live.image import pod_code

POLICY = """
from capsim.control.policy import Decision, Policy
class Fixed(Policy):
    def decide(self, observation):
        return Decision({floor}, "fixed")
"""
QUICK = ("spike", "--set", "load.duration=20s", "--no-plot", "--json")


def records(answer):
    return [json.loads(Path(run["json"]).read_text()) for run in answer.json["runs"]]


def test_a_record_has_the_order_of_its_arms_and_its_seeds(cli):
    answer = cli("run", *QUICK, "--mode", "static,rate", "--seed", 3, "--repeats", 2)
    assert {(*record["arms"], *record["seeds"]) for record in records(answer)} == {("static", "rate", 3, 4)}
    for run, record in zip(answer.json["runs"], records(answer), strict=True):
        Path(run["json"]).write_text(json.dumps(record | {"command": None}))
    assert cli("compare", *sorted(Path("reports").glob("*.csv")), "--json").json["verdict"]["baseline"] == "static"


def test_runs_of_a_policy_that_was_edited_between_them_are_not_pooled(cli):
    made = []
    for seed, floor in ((1, 3), (2, 10)):
        Path("edited.py").write_text(POLICY.format(floor=floor))
        sys.modules.pop("edited", None)
        made += records(cli("run", *QUICK, "--mode", "reactive,edited:Fixed", "--seed", seed, "--repeats", 1))
    plain, first, _, second = (record["code"] for record in made)
    assert (list(plain), list(first)) == (["capsim"], ["capsim", "edited"])
    assert (first["capsim"], first["edited"] == second["edited"]) == (second["capsim"], False)
    verdict = cli("compare", *Path("reports").glob("*.csv"), "--json").json["verdict"]
    assert [len(mode["seeds"]) for mode in verdict["modes"]] == [2, 1, 1]
    assert any("code.edited=" in caveat for caveat in verdict["caveats"])


def test_a_policy_in_the_running_script_is_hashed_with_that_file(monkeypatch, tmp_path):
    def code(floor):
        script = ModuleType("__main__")
        script.__file__ = tmp_path / "script.py"
        script.__file__.write_text(source := POLICY.format(floor=floor))
        exec(source, vars(script))
        monkeypatch.setitem(sys.modules, "__main__", script)
        return code_of(*Layers().load("spike", "__main__:Fixed").arms)["__main__"]

    assert code(3) == code(3) != code(4)


def test_a_policy_that_sets_up_logging_silences_no_warning(cli, monkeypatch):
    for logger in logging.root.manager.loggerDict.values():  # so that they are enabled again afterwards
        monkeypatch.setattr(logger, "disabled", getattr(logger, "disabled", False), raising=False)
    Path("quiet.py").write_text(
        f"import logging.config\nlogging.config.dictConfig(dict(version=1))\n{POLICY.format(floor=2)}"
    )
    said = cli("run", "spike", "--mode=quiet:Fixed", "--set", "hpa.maxReplicas=3", "--repeats=1", "--no-plot").stderr
    assert "warning: The peak of" in said


def test_a_live_run_from_python_takes_only_its_own_code_into_the_image(cli, monkeypatch):
    Path("earlier.py").write_text(POLICY.format(floor=2))
    capsim.run("spike", "earlier:Fixed", repeats=1, set={"load.duration": "10s"})

    def stop(*_):
        raise capsim.CapsimError(f"earlier.py: {'earlier.py' in pod_code()}")

    monkeypatch.setattr("capsim.live.backend.cluster_at", stop)
    with pytest.raises(capsim.CapsimError, match="False"):
        capsim.run("spike", backend="cluster")
