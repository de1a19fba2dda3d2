"""The rule on rows and pods that are written by hand, as a live run would give them."""

import numpy as np
import pytest

from capsim.analysis import causes
from capsim.analysis.causes import MissLog
from capsim.analysis.verdict import judge
from capsim.inputs.layers import load_scenario
from capsim.records.cost import PodTiming
from capsim.records.rows import Row
from capsim.report.tables import verdict_table
from tests.report.records import COST, runs, words

OPENING = [PodTiming(f"old-{number}", -100, -99, -90) for number in range(2)]


def blamed(misses, pods, *overrides, is_led=False, asked=None, **columns):
    """Two pods' demand for 20 s, then eight pods', which keeps six busy. CPU shows it 30 s later."""
    log, rates = (
        MissLog(load_scenario("spike", overrides), is_led=is_led),
        np.r_[[10.0] * 4, [120.0] * (len(misses) - 4)],
    )
    for place, count in enumerate(misses):
        row = Row(5.0 * (place + 1), rates[place], *[None] * 10, 600, 0, count, 0, "", **columns)
        log.add(row._replace(predicted_replicas=asked))
    blame = log.blame(5.0 * len(misses), rates, np.where(rates > 10, 8.0, 2.0), pods, has_policy=is_led)
    return {cause: count for cause, count in blame.causes.items() if count}


def added(created, ready):
    return [*OPENING, *(PodTiming(f"new-{number}", created, created, ready) for number in range(8))]


@pytest.mark.parametrize("rows_at_once", [3, 20_000])
def test_a_backlog_is_shared_by_how_long_each_cause_lasted_and_ends_with_a_calm(monkeypatch, rows_at_once):
    monkeypatch.setattr(causes, "_ROWS_AT_ONCE", rows_at_once)
    misses = [0] * 4 + [600] * 12 + [600, 600] + [0, 100]
    # The metric takes 30 s, the autoscaler 10 s and the start 20 s.
    expected = {"metric": 3600 + 600, "autoscaler": 1200 + 200, "startup": 2400 + 400, "queueing": 100}
    assert blamed(misses, added(60, 80)) == expected


def test_with_a_long_slo_misses_come_after_their_cause_has_gone():
    misses, patient = [0] * 20 + [601], ["slo={p95: 30s}", "workload.timeout=1m"]
    found = blamed(misses, added(60, 80), *patient)
    assert found == pytest.approx({"metric": 300, "autoscaler": 100, "startup": 200}, abs=1)
    assert sum(found.values()) == 601


def test_retries_are_the_cause_only_once_the_pods_are_enough_for_the_requests():
    found = blamed([0] * 4 + [600] * 20, added(50, 60), attempts=1800)
    assert found == {"metric": 3600, "startup": 1200, "retries": 7200}


def test_the_verdict_gives_the_shares_and_advises_each_change_once():
    summary = {"miss_causes": {"ceiling": 750, "metric": 250}, "time_out_of_slo_s": 60}
    records = [*runs("reactive", [0.1] * 3, COST, summary=summary), *runs("mine", [0.1] * 3, COST, summary=summary)]
    said = words(records)
    assert (
        "of reactive come from the replica limit (75 %) and waiting for the metric (25 %). "
        "Raise maxReplicas from 12." in said
    )
    assert said.count("Raise") == 1
    assert ["  the replica limit", "75%", "75%"] in verdict_table(judge(records)).rows


@pytest.mark.parametrize(("ratio", "known"), [(0.0005, {"queueing": 5}), (0.1, None)])
def test_a_handful_of_misses_and_a_run_of_0_1_are_not_explained(ratio, known):
    table = verdict_table(judge(runs("reactive", [ratio] * 3, COST, summary={"miss_causes": known})))
    assert "cause" not in str(table.rows)
    assert "come from" not in str(table.sentences)


def test_a_followed_policy_has_its_own_delay_and_its_count_in_place_of_the_target():
    misses, pods = [0] * 4 + [600] * 12, added(60, 80)
    # Its metric takes 15 s, and not CPU's 30 s.
    assert blamed(misses, pods, is_led=True, asked=8) == {"metric": 1800, "autoscaler": 3000, "startup": 2400}
    lax = ["hpa.targetCPUUtilizationPercentage=100"]
    assert blamed(misses, pods, *lax, is_led=True, asked=8) == blamed(misses, pods, is_led=True, asked=8)
    assert blamed(misses, OPENING, is_led=True, asked=2) == {"metric": 1800, "target": 5400}


def test_a_followed_policy_is_not_told_to_lower_a_target_that_it_does_not_use():
    summary, followed = {"miss_causes": {"target": 1000}, "time_out_of_slo_s": 60}, ["scaler.delivery=metric"]
    said = [
        words(runs(mode, [0.1] * 3, COST, summary=summary, overrides=followed)) for mode in ("reactive", "adaptive")
    ]
    assert ["Lower the target" in one for one in said] == [True, False]
    assert "with a higher miss_penalty" in said[1]
