"""What holds for every built-in policy, so that a new one is held to it by being registered."""

from pathlib import Path

import pytest

from capsim.control.policy import Observation, checked_decision
from capsim.control.registry import POLICIES, policy_settings
from tests.sim.runs import prepare, simulate, steps

pytestmark = pytest.mark.parametrize("name", POLICIES.names())
NEEDED_SETTINGS = {"scheduled": {"windows": [{"start": "1 0 * * *", "end": "2 0 * * *", "replicas": 30}]}}
JUMP = 60


def plan_with(name, then=120):
    return prepare(steps((10, JUMP), (then, 90)), policies={name: NEEDED_SETTINGS.get(name, {})})


def test_a_seed_gives_the_same_rows_twice_with_a_floor_within_the_hpas_bounds_and_a_reason(name):
    plan = plan_with(name)
    rows, hpa = simulate(plan, name).rows, plan.scenario.hpa
    assert rows == simulate(plan, name).rows
    assert all(hpa.min_replicas <= row.floor_replicas <= hpa.max_replicas for row in rows)
    assert rows[-1].policy_reason


def test_it_declares_all_that_its_decisions_do(name, monkeypatch):
    monkeypatch.setattr("capsim.sim.backend.decide", checked_decision)
    checked = simulate(plan_with(name), name).rows
    monkeypatch.undo()
    assert checked == simulate(plan_with(name), name).rows


def test_none_but_the_oracle_sees_the_future(name):
    calm, spike = (simulate(plan_with(name, then), name).rows[: JUMP // 5 - 1] for then in (10, 120))
    assert (calm != spike) == (name == "oracle")


def test_it_answers_when_monitoring_shows_nothing(name):
    policy = plan_with(name).scenario.policy(name)
    decision = policy.decide(Observation(0, dict.fromkeys(policy.rate_windows), None, None, None, None, None))
    assert decision.reason


def test_every_value_that_tune_may_try_is_a_valid_setting(name):
    for key, values in POLICIES.find(name).search_space.items():
        parsed = {policy_settings(name, NEEDED_SETTINGS.get(name, {}) | {key: value}) for value in values}
        assert len(parsed) == len(values)


def test_it_is_in_the_help_and_its_settings_are_in_the_docs(cli, name):
    reference = Path(__file__).parents[2] / "docs/reference"
    assert name in cli("run", "--help").stdout
    assert f"`{name}`" in (reference / "policies.md").read_text()
    settings = (reference / "settings.md").read_text()
    for word in POLICIES.find(name).settings_model.model_fields:
        assert any(form in settings for form in (f"`{word}`", f".{word}`")), word
