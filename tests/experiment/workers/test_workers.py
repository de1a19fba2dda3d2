from dataclasses import replace
from pathlib import Path

import pytest

from capsim.errors import InputError
from capsim.experiment.workers import open_workers, tasks
from tests.experiment.arms import arm_of
from tests.experiment.workers.builders import JOURNAL, resumed, runs_of, write_policy


def test_a_run_is_done_once_whatever_it_is_called():
    seen = []
    with open_workers(progress=lambda *counts: seen.append(counts[:2])) as workers:
        first = workers.score(runs_of(arm_of(), seeds=(1, 2, 1)))
        renamed = workers.score(runs_of(arm_of("spike", "name=other"), seeds=(2, 3)))
    assert first[0] == first[2] != first[1] == renamed[0]
    assert seen == [(0, 2), (1, 2), (2, 2), (2, 3), (3, 3)]


def test_a_torn_or_damaged_line_costs_only_its_own_run():
    runs = runs_of(arm_of(), seeds=range(4))
    assert resumed(runs) == 0
    JOURNAL.write_bytes(b"\xff\x00\n" + JOURNAL.read_bytes().replace(b"[25200,", b"[25201,", 1)[:-9])
    assert resumed(runs) == 2
    assert resumed(runs) == 4


def test_a_journal_that_cannot_be_written_is_refused():
    Path("out").touch()
    with pytest.raises(InputError, match="Cannot write out/journal"):
        resumed([])


def test_anything_that_a_result_depends_on_is_in_its_key(monkeypatch):
    arm = arm_of()
    assert resumed(runs_of(arm)) == 0
    assert resumed(runs_of(arm_of())) == 2
    assert resumed(runs_of(arm, "predictive")) == 0
    assert resumed(runs_of(arm_of("spike", "workload.startup=10.0001s"))) == 0
    curve = arm.curve
    for other in (curve.scaled(0.5), replace(curve, epoch=60), replace(curve, history=curve)):
        assert resumed(runs_of(replace(arm, curve=other))) == 0
    monkeypatch.setattr(tasks, "installation", lambda: "a later capsim")
    assert resumed(runs_of(arm)) == 0


@pytest.mark.parametrize("edited", ["", "_floor"], ids=["the policy", "what it imports"])
def test_a_users_code_is_in_the_key(edited):
    module = f"keyed{len(edited)}"
    write_policy(module, 7)
    runs = runs_of(arm_of(), f"{module}:Fixed")
    assert [resumed(runs), resumed(runs)] == [0, 2]
    file = Path(f"{module}{edited}.py")
    file.write_text(file.read_text() + "# edited\n")
    assert resumed(runs) == 0
