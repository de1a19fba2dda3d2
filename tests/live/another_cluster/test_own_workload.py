"""A user's Deployment, HPA, URL and Prometheus, with an account that is confined to their namespace."""

import json
from pathlib import Path

import pandas as pd
import pytest
import yaml

from capsim.clients.kubernetes import Ref
from capsim.clients.port_forward import behind, forwarding
from capsim.live.waiting import wait_for_rollout, wait_until
from capsim.services import hpa_marks
from tests.live.commands import own_problems, running

pytestmark = [pytest.mark.live, pytest.mark.full]

SCENARIO = Path(__file__).parent / "checkout.yaml"
HPA = Ref("autoscaling/v2", "HorizontalPodAutoscaler", "shop", "checkout.v2")
DEPLOYMENT = Ref("apps/v1", "Deployment", "shop", "checkout")
TEAM = ("--context=team", "--yes")
RBAC = "rbac.authorization.k8s.io/v1"
KINDS = [("apps/v1", "Deployment"), ("batch/v1", "Job"), ("coordination.k8s.io/v1", "Lease"), (RBAC, "Role")]
KINDS += [(RBAC, "RoleBinding"), ("v1", "Service"), ("v1", "ConfigMap"), ("v1", "ServiceAccount")]


def state_of(shop):
    hpa, deployment = shop.kube.get(HPA), shop.kube.get(DEPLOYMENT)
    objects = {
        (kind, one["metadata"]["name"], one["metadata"]["uid"])
        for version, kind in KINDS
        for one in shop.kube.items(Ref(version, kind, "shop"))
    }
    return hpa["metadata"]["uid"], hpa["metadata"]["annotations"], hpa["spec"], deployment["spec"]["template"], objects


@pytest.fixture(autouse=True)
def nothing_is_left_changed(shop):
    before = state_of(shop)
    yield
    assert state_of(shop) == before


def floor(shop):
    return shop.kube.get(HPA)["spec"]["minReplicas"]


def test_a_policy_and_another_hpa_are_compared_on_the_workload_as_it_is(capsim, tmp_path):
    result = capsim("run", SCENARIO, "--mode=adaptive,proposed", *TEAM, "--json", "--out", tmp_path)
    adaptive, proposed = json.loads(result.stdout)["runs"]
    for run in (adaptive, proposed):
        assert own_problems(run) == []
        assert run["requests"] == pytest.approx(60 + 1800, abs=5)
        assert run["error_ratio"] < 0.2
        record = json.loads(Path(run["json"]).read_text())
        assert record["scenario"]["workload"]["cpu_request"] == 0.08
        assert 0.003 < record["cpu_per_request_s"] < 0.012
    first, second = (pd.read_csv(run["csv"]) for run in (adaptive, proposed))
    assert (first.ready_replicas[0], second.ready_replicas[0]) == (2, 3)
    assert first.floor_replicas.max() >= 4
    assert (set(second.floor_replicas), set(second.cpu_target_percent)) == ({3}, {50})
    assert "cannot read the nodes' CPU" in result.stderr
    assert not any(b"sesame" in file.read_bytes() for file in tmp_path.iterdir())


def test_an_arm_starts_with_the_pods_that_the_opening_rate_needs(capsim, tmp_path):
    load = ("--set=load.start_rps=45", "--set=load.stages=[{duration: 15s, rps: 45}]", "--set=load.warmup=60s")
    (run,) = json.loads(capsim("run", SCENARIO, "--mode=reactive", *load, *TEAM, "--json", "--out", tmp_path).stdout)[
        "runs"
    ]
    rows = pd.read_csv(run["csv"])
    assert own_problems(run) == []
    cores = 45 * json.loads(Path(run["json"]).read_text())["cpu_per_request_s"]
    assert set(rows.floor_replicas) == {2}
    assert rows.ready_replicas.min() >= cores / (1.1 * 0.7 * 0.08) > 2  # the HPA's tolerance, target and request


@pytest.mark.parametrize(
    ("setting", "code", "cause"),
    [
        ("workload.cpu_request=50m", 2, "workload.cpu_request: your Deployment runs as it is"),
        ("live.deployment=chekout", 2, "has no Deployment chekout; it has checkout"),
        ("live.queries.rate=sum(", 2, "live.queries.rate does not work"),
        ("live.queries.rate=orders_total", 2, "series. Make it one"),
        ("live.prometheus=platform/absent:9090", 1, "Check live.prometheus"),
        ("live.body=other", 1, "of the warm-up failed, most with status 400"),
        ("live.secret_headers.Authorization=absent/token", 1, 'secret "absent" not found'),
    ],
)
def test_a_mistake_is_named_before_the_load_proper(capsim, tmp_path, setting, code, cause):
    flags = ("--mode=reactive", f"--set={setting}", "--out", tmp_path)
    assert cause in capsim("run", SCENARIO, *TEAM, *flags, expect=code).stderr


def test_after_kill_9_the_job_ends_by_itself_and_the_next_command_restores_the_hpa(capsim, shop, tmp_path):
    long = ("--set=load.stages.2.duration=1h", "--set=arms.proposed.policy=adaptive", "--mode=proposed")
    with running("run", SCENARIO, *TEAM, *long, out=tmp_path) as run:
        run.wait_for_rows(3)
        elsewhere = ("--context=admin", "--namespace=default", "--yes")
        assert "in the namespace shop" in capsim("undeploy", *elsewhere, expect=1).stderr
        assert "in the namespace shop" not in capsim("mode", "observe", "--hpa=absent", *elsewhere, expect=1).stderr
        run.process.kill()
    k6 = {"labelSelector": "app=capsim-k6", "fieldSelector": "status.phase=Running"}
    wait_until(lambda: not shop.kube.items(shop.pods, **k6), 90, "k6 runs on")
    assert floor(shop) >= 3
    assert "Restoring the cluster" in capsim("undeploy", *TEAM, "-n", "shop").stderr


def test_deploy_acts_until_undeploy(capsim, shop, image, tmp_path):
    fixed = ("--scenario", SCENARIO, "--policy=static", "--set=policies.static.replicas=4", f"--image=capsim={image}")
    capsim("deploy", *fixed, "--observe", *TEAM)
    assert floor(shop) == 2
    assert "already looks after" in capsim("run", SCENARIO, *TEAM, "--out", tmp_path, expect=1).stderr
    assert "warning" not in capsim("mode", "predictive", "--hpa=checkout.v2", "-n", "shop", *TEAM).stderr
    wait_until(lambda: floor(shop) == 4, 60, "the floor did not rise")
    shop.kube.patch(HPA, {"spec": {"minReplicas": 2}}, "on-call")
    assert "leaves the HPA to on-call" in capsim("deploy", *fixed, *TEAM).stderr
    assert floor(shop) == 2
    assert "the base floor is 2" in capsim("mode", "predictive", "--hpa=checkout.v2", "-n", "shop", *TEAM).stdout
    wait_until(lambda: floor(shop) == 4, 60, "the floor did not rise again")
    assert "Restored the HPA checkout.v2" in capsim("undeploy", "-n", "shop", *TEAM).stdout


def test_what_is_rendered_runs_observes_at_first_and_is_gits_to_remove(capsim, shop, image):
    fixed = ("--scenario", SCENARIO, "--policy=static", "--set=policies.static.replicas=4", f"--image=capsim={image}")
    objects = list(yaml.safe_load_all(capsim("deploy", "--render", *fixed, "--context=team").stdout))
    try:
        for manifest in objects:
            shop.kube.apply(manifest)
        for manifest in (one for one in objects if one["kind"] == "Deployment"):
            wait_for_rollout(shop.kube, Ref.of(manifest))
        scaler = forwarding(shop.kube, lambda: behind(shop.kube, Ref.of(objects[-1]), "http"))
        wait_until(lambda: scaler.get("http://scaler/status").json()["floor"] == 4, 60, "it publishes no floor")
        assert floor(shop) == 2
        assert "Nothing in the namespace shop is capsim's" in capsim("undeploy", "-n", "shop", *TEAM).stdout
        assert "that capsim did not make" in capsim("deploy", *fixed, *TEAM, expect=1).stderr
        for mode, expected in (("predictive", 4), ("observe", 2)):
            shop.kube.patch(HPA, {"metadata": {"annotations": {"capsim/mode": mode}}}, "argocd-controller")
            wait_until(lambda expected=expected: floor(shop) == expected, 60, f"the floor did not follow {mode}")
    finally:
        for manifest in objects:
            shop.kube.delete(Ref.of(manifest))
        shop.kube.patch(HPA, {"metadata": {"annotations": dict.fromkeys(hpa_marks.ALL)}})
