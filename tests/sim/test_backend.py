"""The policies in the closed loop."""

import re

import pytest

from tests.sim.runs import prepare, simulate, steady, steps

JUMP = 120
SPIKE = steps((10, JUMP), (120, 120), (10, 300))


def first_pod_after_the_jump(run):
    return min(pod.created for pod in run.outcome.pods if pod.created >= JUMP)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.slow
def test_a_direct_scale_up_skips_the_tick(seed):
    def delay(direct):
        plan = prepare(SPIKE, policies={"adaptive": {"direct": direct}})
        return first_pod_after_the_jump(simulate(plan, "adaptive", seed)) - JUMP

    assert delay(True) <= 5 + 5 + 1  # a scrape, a decision and a poll
    assert delay(True) < delay(False) <= delay(True) + 15


@pytest.mark.parametrize("mode", ["adaptive", "predictive", "rate"])
def test_no_policy_but_the_oracle_sees_the_future(mode):
    def rows_until_the_jump(name, then):
        return simulate(prepare(steps((10, JUMP), (then, 60))), name).rows[: JUMP // 5 - 1]

    assert rows_until_the_jump(mode, 10) == rows_until_the_jump(mode, 120)
    assert rows_until_the_jump("oracle", 10) != rows_until_the_jump("oracle", 120)


@pytest.mark.parametrize("startup", [10, 60])
def test_the_oracle_has_its_pods_ready_just_in_time_and_lowers_its_floor_at_once(startup):
    run = simulate(prepare(SPIKE, workload={"startup": f"{startup}s"}), "oracle")
    assert [run.at(time).ready_replicas for time in (JUMP - 15, JUMP, 240)] == [2, 12, 12]
    assert run.at(250).floor_replicas == 2
    assert run.total("slo_misses") < 0.005 * run.total("requests")


def test_static_holds_its_floor_and_by_default_the_maximum():
    assert {row.floor_replicas for row in simulate(prepare(steady(10, 60)), "static").rows} == {12}
    plan = prepare(steady(10, 60), policies={"static": {"replicas": 5}})
    assert simulate(plan, "static").rows[-1].ready_replicas == 5


@pytest.mark.parametrize("speedup", [1, 10])
@pytest.mark.parametrize(
    "sections",
    [{}, {"workload": {"startup": "90s"}}, {"workload": {"startup_cpu": "60s"}}, {"cluster": {"hpa_period": "1m"}}],
    ids=str,
)
def test_scheduled_has_its_pods_ready_when_a_window_opens_on_the_traffics_calendar(sections, speedup):
    window = {"start": f"{3 * speedup} 0 * * *", "end": f"{4 * speedup} 0 * * *", "replicas": 7}
    load = steady(10, 330 * speedup, speedup=speedup)
    plan = prepare(load, policies={"scheduled": {"windows": [window]}}, **sections)
    for seed in range(5):
        run = simulate(plan, "scheduled", seed)
        assert [run.at(time).ready_replicas for time in (60, 180)] == [2, 7]
        assert [run.at(time).floor_replicas for time in (295, 310)] == [7, 2]


def test_history_teaches_the_daily_cycle_under_a_speed_up(tmp_path):
    rows = (f"{1_700_006_400 + 300 * slot},{120 if 108 <= slot % 288 < 204 else 10}" for slot in range(4 * 288))
    (tmp_path / "office.csv").write_text("time,rps\n" + "\n".join(rows))
    load = {"trace": str(tmp_path / "office.csv"), "start": "79h", "duration": "3h", "speedup": 12}

    def pods_before_nine(**history):
        plan = prepare(load | history, workload={"startup": "60s"}, cluster={"scrape_interval": "5s"})
        return simulate(plan, "adaptive").at(570).floor_replicas

    assert (pods_before_nine(), pods_before_nine(history="3d")) == (2, 12)


@pytest.mark.parametrize("workload", [{"idle_cpu": "100m"}, {"overhead": "20ms", "service_time": "30ms"}], ids=str)
def test_pods_that_are_starting_do_not_make_requests_look_dearer(workload):
    plan = prepare(SPIKE, workload={"startup": "60s", **workload}, hpa={"minReplicas": 2, "maxReplicas": 1000})
    reasons = [row.policy_reason for row in simulate(plan, "adaptive").rows]
    assert max(float(re.search(r"([\d.]+) ms a request", reason)[1]) for reason in reasons) < 65


def test_the_oracle_allows_for_a_start_up_that_the_cpu_limit_slows():
    run = simulate(prepare(SPIKE, workload={"startup_cpu": "60s"}), "oracle")
    assert run.total("slo_misses") < 0.005 * run.total("requests")


def test_a_schedule_that_never_opens_is_remarked_on(cli):
    window = "policies.scheduled.windows=[{start: 0 8 * * *, end: 0 18 * * *, replicas: 8}]"
    answer = cli("run", "flash-crowd", "--mode=scheduled", "--set", window, "--repeats=1", "--no-plot")
    assert "scheduled never asked for more than minReplicas" in answer.stdout
