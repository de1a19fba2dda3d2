"""ScaledObjects and Knative Services, and which autoscaler is in force when several are stated."""

import json

import pytest
import yaml

from capsim.control.registry import mode_named
from capsim.errors import InputError
from capsim.experiment.recording import caveats_of
from capsim.experiment.tuning.planning import identify
from capsim.inputs.layers import Layers, load_scenario
from capsim.inputs.manifests import read_objects
from capsim.records.record import Record
from tests.autoscalers.keda.triggers import cron, prometheus, usage
from tests.inputs.manifests.builders import container, deployment, hpa

RATE = "signals.s0-prometheus=rate"
LOAD = {"start_rps": 0, "stages": [{"duration": "1m", "rps": 0}, {"duration": "2m", "rps": 20}]}


def scaled_object(*triggers, annotations=None, **spec):
    spec = {"scaleTargetRef": {"name": "web"}, "triggers": list(triggers) or [prometheus()], **spec}
    metadata = {"name": "web", "annotations": annotations}
    return {"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "metadata": metadata, "spec": spec}


def knative(annotations, **pod):
    prefixed = {f"autoscaling.knative.dev/{key}": value for key, value in annotations.items()}
    template = {"metadata": {"annotations": prefixed}, "spec": {"containers": [container()], **pod}}
    metadata = {"name": "web"}
    return {
        "apiVersion": "serving.knative.dev/v1",
        "kind": "Service",
        "metadata": metadata,
        "spec": {"template": template},
    }


def written(path, *documents):
    path.write_text(yaml.dump_all(documents))
    return str(path)


def test_a_scaled_object_is_read_with_its_deployment_and_set_changes_it(load):
    objects = deployment(), scaled_object(prometheus(), cron(), maxReplicaCount=40)
    scenario, notes = load(*objects, overrides=["keda.triggers.0.metadata.threshold=25"], as_is=True)
    assert (scenario.autoscaler.min_replicas, scenario.autoscaler.max_replicas) == (0, 40)
    assert (scenario.keda.triggers[0].rule.threshold, scenario.workload.cpu_request) == (25, 0.5)
    assert "From ScaledObject web: 0 to 40 replicas on s0-prometheus at 10 a pod, 5 pods from" in notes


def test_a_knative_service_is_its_own_workload(load):
    service = knative({"minScale": "2", "target": "8", "window": "2m"}, containerConcurrency=4)
    scenario, _ = load(service, overrides=["knative.max-scale=9"], as_is=True)
    spec, workload = scenario.knative, scenario.workload
    assert (spec.min_replicas, spec.max_replicas, spec.total, spec.window) == (2, 9, 4, 120)
    assert (workload.cpu_request, workload.concurrency, workload.queue_limit) == (0.5, 4, 40)


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ([scaled_object(annotations={"autoscaling.keda.sh/paused": "true"})], "annotation autoscaling.keda.sh/paused,"),
        ([scaled_object(annotations={"autoscaling.keda.sh/paused-replicas": "0"})], "paused-replicas"),
        ([scaled_object(cooldownPeriode=5)], "Did you mean 'cooldownPeriod'"),
        ([scaled_object(scaleTargetRef={})], "has no spec.scaleTargetRef.name"),
        ([deployment(name="db"), scaled_object()], "scales Deployment web, but the manifests hold only Deployment db"),
        ([deployment(), scaled_object(), hpa()], "ScaledObject web .* scales the same workload as HPA web"),
        ([knative({"class": "hpa.autoscaling.knative.dev", "metric": "cpu"})], "has the class hpa.autoscaling"),
        ([knative({"targett": "5"})], "Did you mean 'target'"),
        ([knative({}) | {"metadata": {"annotations": {"autoscaling.knative.dev/target": "5"}}}], "Move it under"),
    ],
)
def test_what_would_mislead_is_refused(load, objects, message):
    with pytest.raises(InputError, match=message):
        load(*objects, as_is=True)


@pytest.mark.parametrize("name", ["keda-hpa-web", "own"])
def test_a_scaled_object_stands_for_the_hpa_that_keda_made_of_it(load, name):
    advanced = {"horizontalPodAutoscalerConfig": {"name": "own" if name == "own" else None}}
    scenario, notes = load(deployment(), hpa(name, scales="web"), scaled_object(advanced=advanced))
    assert scenario.autoscaler_section == "keda"
    assert "Left out" not in notes


def test_a_scaled_object_of_a_workload_that_is_not_there_is_left_out(load):
    scenario, notes = load(deployment(name="db"), hpa("db"), scaled_object())
    assert scenario.is_on_hpa
    assert "Left out: ScaledObject web" in notes


@pytest.mark.parametrize(("item", "kind"), [(scaled_object(), "Deployment"), (knative({}), "Service")])
def test_tune_can_name_what_it_scales(tmp_path, item, kind):
    scenario = load_scenario("spike", manifests=(manifests := [written(tmp_path / "app.yaml", item)]))
    identity = identify(scenario, read_objects(manifests), None)
    assert (identity.metadata["name"], identity.scale_target["kind"]) == ("web", kind)


KEDA, KNATIVE = {"minReplicaCount": 1, "triggers": [usage()]}, {"min-scale": 1}


@pytest.mark.parametrize(
    ("stated", "manifest", "overrides", "section", "said"),
    [
        ({"hpa": {"maxReplicas": 5}}, scaled_object(), [], "keda", "keda takes the place of the HPA"),
        ({"hpa": {"maxReplicas": 5}}, None, ["knative.min-scale=1"], "knative", "takes the place of the HPA"),
        ({"keda": KEDA}, hpa(), [], "hpa", "The `hpa` of the manifests takes the place of `keda`"),
        ({"keda": KEDA}, knative({}), [], "knative", "of the manifests takes the place of `keda`"),
        ({"knative": KNATIVE}, None, ["hpa.maxReplicas=7"], "hpa", "The `hpa` of --set takes the place of `knative`"),
        ({}, scaled_object(), ["hpa.maxReplicas=7"], "hpa", "in place of ScaledObject web's own scaling"),
        ({}, hpa(), ["knative.min-scale=1"], "knative", "takes the place of the HPA"),
    ],
)
def test_the_highest_layer_chooses_the_autoscaler_and_says_so(tmp_path, stated, manifest, overrides, section, said):
    manifests = [written(tmp_path / "app.yaml", manifest)] if manifest else []
    scenario = load_scenario(written(tmp_path / "own.yaml", {"load": LOAD, **stated}), overrides, manifests)
    assert scenario.autoscaler_section == section
    assert said in " ".join(scenario.origin.notes)


@pytest.mark.parametrize(
    ("stated", "overrides"),
    [
        ({"hpa": {"maxReplicas": 5}, "keda": KEDA}, []),
        ({"keda": KEDA, "knative": KNATIVE}, []),
        ({}, ["hpa.maxReplicas=5", "knative.min-scale=1"]),
    ],
)
def test_one_layer_cannot_state_two(tmp_path, stated, overrides):
    with pytest.raises(InputError, match=r"states both .* and a service has one autoscaler"):
        load_scenario(written(tmp_path / "own.yaml", {"load": LOAD, **stated}), overrides)


@pytest.mark.parametrize("own", [{"hpa": {"maxReplicas": 5}}, {"keda": KEDA}, {"knative": KNATIVE}])
def test_an_arm_runs_on_its_own_autoscaler_whatever_is_set_of_the_scenarios(tmp_path, own):
    arms = {
        "so": {"manifest": written(tmp_path / "so.yaml", scaled_object(cron()))},
        "ksvc": {"manifest": written(tmp_path / "ksvc.yaml", knative({"min-scale": "2"}))},
        "plain": {"set": {"hpa.maxReplicas": 6}},
        "kpa": {"set": {"knative": KNATIVE}},
    }
    (section,) = own
    key = {"hpa": "minReplicas", "keda": "minReplicaCount", "knative": "min-scale"}[section]
    source = written(tmp_path / "own.yaml", {"load": LOAD, "arms": arms, **own})
    loaded = Layers(overrides=[f"{section}.{key}=3"]).load(source, "reactive,so,ksvc,plain,kpa")
    sections = [arm.scenario.autoscaler_section for arm in loaded.arms]
    assert sections == [section, "keda", "knative", "hpa", "knative"]
    assert [arm.scenario.autoscaler.min_replicas == 3 for arm in loaded.arms] == [one == section for one in sections]


def test_an_arms_open_trigger_is_left_to_its_set(tmp_path):
    arms = {"so": {"manifest": written(tmp_path / "so.yaml", scaled_object())}}
    with pytest.raises(InputError, match=r"(?s)that arm's `set.*signals.s0-prometheus: rate"):
        Layers().load(written(tmp_path / "own.yaml", {"load": LOAD, "arms": arms}), "so")


@pytest.mark.slow
def test_runs_from_zero_are_stored_without_passwords_and_drawn(cli, tmp_path):
    manifest = written(tmp_path / "app.yaml", deployment(), scaled_object(prometheus(customHeaders="Key=hunter2")))
    source = written(tmp_path / "own.yaml", {"load": LOAD, "arms": {"kpa": {"set": {"knative": KNATIVE}}}})
    flags = ["--manifest", manifest, "--set", RATE, "--repeats", 1, "--out", "runs"]
    cli("run", source, *flags, "--mode", "reactive,adaptive,kpa")
    csvs = sorted((tmp_path / "runs").glob("*.csv"))
    records = [Record.read(csv.with_suffix(".json")) for csv in csvs]
    assert [record.scenario.autoscaler_section for record in records] == ["keda", "knative", "keda"]
    assert [record.summary.error_ratio > 0 for record in records] == [True, False, True]
    assert "hunter2" not in json.dumps([json.loads(csv.with_suffix(".json").read_text()) for csv in csvs])
    cli("report", *csvs, "--output", "page.html")
    assert "KEDA" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(("section", "spec"), [("keda", KEDA), ("knative", KNATIVE)])
def test_a_live_run_is_refused(cli, section, spec):
    answer = cli("run", "spike", "--set", f"{section}={json.dumps(spec)}", "--backend", "cluster", expect=2)
    assert f"{section}: a cluster runs its own" in answer.stderr


@pytest.mark.parametrize(
    ("item", "earlier"),
    [(knative({}), "knative.min-scale=1"), (scaled_object(), "keda.triggers.0.metadata.threshold=5")],
)
def test_a_later_null_cancels_the_keys_of_its_section(tmp_path, item, earlier):
    overrides = [earlier, f"{earlier.partition('.')[0]}=null", "hpa.maxReplicas=7"]
    scenario = load_scenario("spike", overrides, [written(tmp_path / "app.yaml", item)])
    assert (scenario.autoscaler_section, scenario.autoscaler.max_replicas) == ("hpa", 7)


@pytest.mark.parametrize("limit", [0, 1])
@pytest.mark.parametrize("more", [[], ["workload.queue_limit=3"], ["knative=null", "hpa.maxReplicas=7"]])
def test_a_container_concurrency_that_is_set_limits_the_pod_as_the_manifests_does(tmp_path, limit, more):
    def pod(in_manifest, *overrides):
        manifest = written(tmp_path / "app.yaml", knative({}, containerConcurrency=in_manifest))
        return load_scenario("spike", [*overrides, *more], [manifest]).workload

    assert pod(10, f"knative.container-concurrency={limit}") == pod(limit) != pod(10)


def test_the_container_concurrency_of_a_scenario_or_an_arm_limits_the_pod(tmp_path):
    arms = {"narrow": {"set": {"knative.container-concurrency": 2}}}
    source = written(tmp_path / "own.yaml", {"load": LOAD, "knative": {"container-concurrency": 5}, "arms": arms})
    pods = [arm.scenario.workload for arm in Layers().load(source, "reactive,narrow").arms]
    assert [(pod.concurrency, pod.queue_limit) for pod in pods] == [(5, 50), (2, 20)]


def test_the_container_concurrency_of_a_called_service_limits_its_pod(tmp_path):
    source = written(
        tmp_path / "own.yaml", {"load": LOAD, "services": {"db": {"knative": {"container-concurrency": 5}}}}
    )
    pods = [
        load_scenario(source, more).services["db"].workload
        for more in ([], ["services.db.knative.container-concurrency=2"])
    ]
    assert [(pod.concurrency, pod.queue_limit) for pod in pods] == [(5, 50), (2, 20)]


def test_an_idle_policy_is_remarked_on_in_its_autoscalers_words():
    scenario = load_scenario("spike", ["knative.min-scale=1"])
    assert caveats_of(mode_named("adaptive"), idle_in=scenario) == [
        "adaptive never asked for more than min-scale, so it ran as the Knative autoscaler alone."
    ]
