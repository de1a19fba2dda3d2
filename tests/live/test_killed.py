"""capsim dies at the worst moment, and a spike follows. Run it on an idle machine, with -s to see the figures.

Both arms have the same seed, which puts the HPA's tick at the same phase, and neither has a capsim process during the
spike. The kubelet's phases cannot be set, and move either arm by up to one round of the HPA. The pods that the policy
added for the bump save that round, unless it has done the HPA harm.
"""

import subprocess
import time
from pathlib import Path

import pytest

from capsim.autoscalers.hpa.spec import cpu_metric
from tests.live.commands import own_problems, running

pytestmark = [pytest.mark.live, pytest.mark.full]

SCENARIO = Path(__file__).parent / "bump_then_spike.yaml"
RAISED, SPIKE_AT, SPIKE_SECONDS = 4, 45, 165
DAEMONS = ("scaler", "predictor")


def kill_for_good(target, names=DAEMONS):
    """Frozen first, so that neither gets to act on the SIGTERM that comes with having no replicas."""
    pods = target.kube.items(target.pods, labelSelector=f"app in ({','.join(names)})")
    assert len(pods) == len(names)

    def send(signal):
        for pod in pods:
            container = pod["status"]["containerStatuses"][0]["containerID"].partition("://")[2]
            ctr = ["ctr", "--namespace=k8s.io", "tasks", "kill", f"--signal={signal}", container]
            subprocess.run(["docker", "exec", pod["spec"]["nodeName"], *ctr], check=True)

    send("SIGSTOP")
    for name in names:
        target.kube.patch(target.deployment(name), {"spec": {"replicas": 0}})
    send("SIGKILL")


def versions_of_the_hpa(target, seconds):
    """Each is held to the scenario's metrics and behavior."""
    for _, hpa in target.kube.watch(target.hpa._replace(name=None), seconds, fieldSelector="metadata.name=echo"):
        assert (hpa["spec"]["metrics"], hpa["spec"].get("behavior")) == ([cpu_metric(60)], None)
        yield hpa


def misses_in_the_spike(mode, connect, out):
    with running("run", SCENARIO, f"--mode={mode}", "--seed=1", "--no-plot", "--json", out=out) as run:
        run.wait_for_rows(1)
        target = connect()
        if mode == "adaptive":
            floors = (hpa["spec"]["minReplicas"] for hpa in versions_of_the_hpa(target, SPIKE_AT))
            assert any(floor >= RAISED for floor in floors), "the policy did not scale up for the bump"
            time.sleep(0.2)  # the direct scale-up follows the floor
        kill_for_good(target)
        assert run.rows.elapsed_s.max() < SPIKE_AT, "they were killed too late"
        assert list(versions_of_the_hpa(target, SPIKE_SECONDS))
        assert not target.kube.items(target.pods, labelSelector=f"app in ({','.join(DAEMONS)})")
        run.process.wait(timeout=400)
        return outcome_of(run, mode)


def outcome_of(run, label):
    (result,) = run.finish(expect=3 if not run.record["valid"] else 0)["runs"]
    spike = run.rows[run.rows.elapsed_s > SPIKE_AT]
    ratio = spike.slo_misses.sum() / spike.requests.sum()
    print(f"\n{label}: {ratio:.1%} of the spike's requests missed the SLO; {result['problems']}")
    print(f"Ready pods by row: {run.rows.ready_replicas.dropna().astype(int).tolist()}")
    print({key: value for key, value in run.record["measurements"].items() if "host" in key})
    assert set(run.rows.cpu_target_percent.dropna()) == {60}
    return ratio, [problem for problem in result["problems"] if not problem.startswith(("the scaler", "the predictor"))]


@pytest.fixture(scope="module")
def alone(capsim, connect, tmp_path_factory):
    ratio, doubts = misses_in_the_spike("reactive", connect, tmp_path_factory.mktemp("reactive"))
    assert own_problems({"problems": doubts}) == []
    assert ratio < 0.9, "the HPA alone never caught up, so this compares nothing"
    return ratio


def test_killed_just_after_a_scale_up_it_leaves_the_service_no_worse_off_than_the_hpa_alone(alone, connect, tmp_path):
    killed, doubts = misses_in_the_spike("adaptive", connect, tmp_path)
    assert own_problems({"problems": doubts}) == []
    assert killed <= alone + 0.02


@pytest.mark.parametrize("part", ["predictor", "prometheus"])
def test_nor_does_a_metric_that_is_lost_as_the_spike_begins(part, alone, connect, tmp_path):
    """The policy would buy pods for the bump, so here is none. It is lost with no more in hand than the HPA has."""
    no_bump = (f"--set=load.stages.{stage}.rps=10" for stage in (1, 2))
    settings = ("--mode=adaptive", "--set=scaler.delivery=metric", "--set=policies={}", *no_bump)
    with running("run", SCENARIO, *settings, "--seed=1", "--no-plot", "--json", out=tmp_path) as run:
        run.wait_for_rows(SPIKE_AT // 5 - 1)
        target = connect()
        time.sleep(3)
        try:
            kill_for_good(target, [part])
            assert run.rows.elapsed_s.max() <= SPIKE_AT, "it was killed too late"
            run.process.wait(timeout=600)
        finally:
            target.kube.patch(target.deployment(part), {"spec": {"replicas": 1}})
        ratio, doubts = outcome_of(run, f"without the {part}")
    assert run.rows[run.rows.elapsed_s <= SPIKE_AT].ready_replicas.max() == 2
    assert run.rows.reason.str.contains("on its fallback").any() == (part == "prometheus")
    expected = ("Prometheus", "the adapter could not evaluate") if part == "prometheus" else ()
    assert own_problems({"problems": [doubt for doubt in doubts if not doubt.startswith(expected)]}) == []
    assert ratio <= alone + 0.02
