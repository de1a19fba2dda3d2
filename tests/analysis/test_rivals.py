import json
import shlex

import pytest

from capsim.analysis.doubts import Doubt
from capsim.analysis.statements import measures, verdict_data
from capsim.analysis.verdict import judge
from capsim.inputs.layers import parse_override
from tests.autoscalers.keda.triggers import cron
from tests.report.records import COST, FEW, LOSES, MANY, SAVES, UNSURE, runs, saving_on_own, with_hpa, with_rival, words


@pytest.mark.parametrize(
    ("own", "theirs", "savings", "winner", "doubt"),
    [
        (FEW, MANY, SAVES, "mine", None),
        (MANY, FEW, LOSES, "best_rival", None),
        (FEW, MANY, UNSURE, None, Doubt.SAVING_SPANS_ZERO),
        (FEW, MANY, LOSES, None, Doubt.SAVING_DISAGREES),
        (MANY, FEW, SAVES, None, Doubt.SAVING_DISAGREES),
        ([0.1, 0.21, 0.3], MANY, SAVES, None, Doubt.SPANS_ZERO),
        ([0, 0, 0], [0.0008, 0.0009, 0.0008], SAVES, None, Doubt.FEW_MISSES),
        (FEW, MANY, None, "mine", None),
        ([0.01, 0.02, 0.06], None, SAVES, "mine", None),
        (FEW, None, SAVES, None, Doubt.CHEAP_FAILURE),
        (FEW, None, LOSES, "best_rival", None),
        (FEW, None, UNSURE, None, Doubt.SAVING_SPANS_ZERO),
        (FEW, None, [0.1] * 3, None, Doubt.NO_SPREAD),
        (FEW, None, None, None, Doubt.NO_RIVAL),
    ],
)
def test_the_misses_and_the_saving_must_agree_where_both_are_known(own, theirs, savings, winner, doubt):
    records = with_rival(runs("mine", own, COST), theirs, savings)
    (data,) = verdict_data(judge(records))["best_rival"]
    assert (data["winner"], data["why_no_winner"]) == (winner, doubt)
    assert (data["saving"] is None, data["miss_factor"] is None) == (savings is None, theirs is None)
    assert ("wins" in words(records)) == bool(winner)


def test_a_mode_that_fails_the_slo_wins_by_its_saving_if_a_rival_misses_as_much():
    records = with_rival(runs("mine", FEW, COST), None, SAVES)
    for record in records:
        safer, _ = record.best_rival.saving_between
        ends = (safer, safer.model_copy(update={"slo_miss_ratio": 0.5}))
        record.best_rival = record.best_rival.model_copy(update={"saving_between": ends})
    assert "mine wins" in words(records)


def test_a_service_that_never_leaves_zero_does_not_win_by_costing_nothing(cli, tmp_path):
    query = "sum(rate(nginx_ingress_controller_requests[1m]))"
    trigger = {"type": "prometheus", "metadata": {"query": query, "threshold": "10", "activationThreshold": "100"}}
    scenario = {
        "load": {"start_rps": 5, "stages": [{"duration": "1m", "rps": 5}]},
        "keda": {"maxReplicaCount": 5, "triggers": [trigger]},
        "signals": {"s0-prometheus": "rate"},
    }
    (tmp_path / "zero.yaml").write_text(json.dumps(scenario))
    flags = ["--mode=reactive", "--equal-cost", "--repeats=6", "--jobs=1", "--no-plot", "--json", f"--out={tmp_path}"]
    (data,) = cli("run", str(tmp_path / "zero.yaml"), *flags).json["verdict"]["best_rival"]
    assert (data["saving"], data["winner"], data["why_no_winner"]) == (1, None, Doubt.CHEAP_FAILURE)


@pytest.mark.parametrize(
    ("fields", "doubt"),
    [
        ({"backend": "cluster"}, Doubt.SIMULATED_RIVAL),
        ({"is_bound": True}, Doubt.CLAIRVOYANT),
        ({"valid": False}, Doubt.INVALID),
    ],
)
def test_some_runs_cannot_win(fields, doubt):
    records = with_rival(with_hpa(runs("mine", FEW, COST, **fields), MANY), MANY, SAVES)
    data = verdict_data(judge(records))
    assert [(one["winner"], one["why_no_winner"]) for one in data["best_rival"] + data["equal_cost"]] == [
        (None, doubt)
    ] * 2
    assert doubt in words(records)


@pytest.mark.parametrize(
    ("best", "savings", "winner"), [(MANY, SAVES, "mine"), ([0.01, 0, 0.1], LOSES, None), (FEW, UNSURE, None)]
)
def test_a_mode_beats_the_cpu_hpa_only_if_it_beats_the_best_rival(best, savings, winner):
    records = with_rival(with_hpa(runs("mine", FEW, COST), [0.5, 0.4, 0.62]), best, savings)
    (data,) = verdict_data(judge(records))["equal_cost"]
    assert (data["winner"], data["slo_miss_ratio"]) == (winner, pytest.approx(1.52 / 3))
    assert measures(records[0])["miss_factor"] == pytest.approx(best[0] / FEW[0])


def test_a_run_saved_with_only_the_cpu_hpa_can_lose_to_it_and_never_wins():
    ahead, behind = with_hpa(runs("mine", FEW, COST), MANY), with_hpa(runs("mine", MANY, COST), FEW)
    assert [judge(records).cpu_hpas[0][1].winner for records in (ahead, behind)] == [None, "equal_cost_hpa"]
    assert "CPU-only HPA with its own behavior (CPU 70 %, minReplicas 2) misses 30.00 %" in words(ahead)
    assert "--equal-cost searches anew" in words(ahead)


@pytest.mark.parametrize("kind", ["best_rival", "equal_cost_hpa"])
def test_a_rival_matched_to_the_mean_of_other_seeds_is_dropped(kind):
    records = runs("mine", FEW, COST)
    for record in with_rival(records, MANY, SAVES) if kind == "best_rival" else with_hpa(records, MANY):
        setattr(record, kind, getattr(record, kind).model_copy(update={"cost": records[1].summary.cost}))
    assert getattr(judge(records).as_judged(records[0]), kind)
    assert getattr(judge(records[:2]).as_judged(records[0]), kind) is None
    assert words(records[:2]).endswith("The rival saved with mine is for other seeds. --equal-cost searches anew.")


def test_rivals_from_separate_searches_are_not_pooled():
    first, later = with_rival(runs("mine", FEW, COST), None, SAVES), runs("mine", FEW, COST, first_seed=4)
    assert not judge(first + later).contests
    assert judge(first + with_rival(later, None, SAVES)).contests
    assert not judge(first + with_rival(later, None, SAVES, floor=3)).contests


def test_the_flags_give_back_the_settings():
    settings = {"hpa.metrics": [{"type": "Pods", "value": "12"}], "hpa.behavior": None, "signals.a b": "rate"}
    records = with_rival(runs("mine", [0.1], [9]), [0.2], [0.1])
    records[0].best_rival = records[0].best_rival.model_copy(update={"settings": settings})
    typed = shlex.split(verdict_data(judge(records))["best_rival"][0]["flags"])
    assert (set(typed[::2]), dict(map(parse_override, typed[1::2]))) == ({"--set"}, settings)


@pytest.mark.parametrize("key", ["hpa.minReplicas", "keda.minReplicaCount", "knative.min-scale"])
@pytest.mark.parametrize("floor", [1, 2])
def test_the_rival_behind_the_saving_has_its_own_flags_and_a_floor_of_one_is_no_hindsight(key, floor):
    from_zero = runs("mine", FEW, COST, overrides=[f"keda={json.dumps({'triggers': [cron()]})}"])
    records = saving_on_own(with_rival(with_hpa(from_zero, MANY, min_replicas=1), MANY, SAVES, floor=1), {key: floor})
    data = verdict_data(judge(records))
    (best,), (on_cpu,) = data["best_rival"], data["equal_cost"]
    assert (best["saving_family"], best["saving_flags"]) == ("own", f"--set {key}={floor}")
    assert (best["family"], best["flags"]) == ("rate", "--set hpa.minReplicas=1")
    assert (best["is_hindsight_floor"], on_cpu["is_hindsight_floor"]) == (False, False)
    assert best["is_saving_hindsight_floor"] == ("chosen knowing this traffic" in words(records)) == (floor == 2)
