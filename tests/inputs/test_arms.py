import shutil
from pathlib import Path

import pytest
import yaml

from capsim.errors import InputError, Unanswered
from capsim.inputs.layers import Layers
from tests.inputs.manifests.builders import container, container_metric, deployment, hpa

APP = Path(__file__).parents[2] / "examples/tutorial/app.yaml"
LOAD = {"start_rps": 10, "arrivals": "poisson", "stages": [{"duration": "2m", "rps": 100}]}


def scenario_file(folder, **arms):
    folder.mkdir(exist_ok=True)
    (folder / "s.yaml").write_text(yaml.safe_dump({"load": LOAD, "arms": arms}))
    return folder / "s.yaml"


def test_both_is_a_watching_arm_and_an_acting_one():
    modes = [arm.mode for arm in Layers().load("spike", "both").arms]
    assert [(mode.name, mode.acts) for mode in modes] == [("reactive", False), ("predictive", True)]


@pytest.mark.parametrize(
    ("text", "message"),
    [("reactve", "Did you mean 'reactive'"), ("rate,rate", "twice"), ("rate,", "Unknown"), ("scheduled", "one window")],
)
def test_bad_modes_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        Layers().load("spike", text)


def test_an_arm_lays_its_manifest_and_then_its_settings_over_the_scenario(tmp_path):
    proposed = {
        "policy": "adaptive",
        "manifest": "app.yaml",
        "set": {"hpa.minReplicas": 5, "workload": {"startup": "1s"}},
    }
    path = scenario_file(tmp_path / "elsewhere", current={"manifest": "app.yaml"}, proposed=proposed)
    shutil.copy(APP, path.parent)
    current, proposed, plain = Layers().load(path, "current,proposed,reactive").arms
    assert [arm.scenario.hpa.cpu_target for arm in (current, proposed, plain)] == [70, 70, 60]
    assert (proposed.scenario.hpa.min_replicas, proposed.scenario.workload.startup) == (5, 1)
    assert (current.mode.name, current.mode.acts, proposed.mode) == ("current", False, ("proposed", "adaptive", True))


def arms_over_shop(folder, *objects, **layers):
    """The base and an arm with these objects."""
    shop = (Path(__file__).parent / "manifests/cases/shop.yaml").read_text()
    (folder / "shop.yaml").write_text(shop.replace("{cpu: 500m}", "{cpu: 500m, memory: 1Gi}"))
    (folder / "own.yaml").write_text(yaml.safe_dump_all(objects))
    path = scenario_file(folder, own={"manifest": "own.yaml"})
    return [arm.scenario for arm in Layers([str(folder / "shop.yaml")], **layers).load(path, "reactive,own").arms]


def of_the_pod(scenario):
    pod = scenario.workload
    return pod.startup, pod.shutdown, pod.routing, scenario.cluster.scrape_interval, pod.memory_request


def test_an_arm_with_its_own_workload_takes_only_the_hpa_from_the_base_manifest(tmp_path):
    base, own = arms_over_shop(tmp_path, deployment())
    assert of_the_pod(base) == (43, 20, "sticky", 10, 2**30)
    assert of_the_pod(own) == (10, 2, "random", 30, None)
    assert own.hpa == base.hpa


def test_it_still_gets_the_settings_and_the_overrides(tmp_path):
    settings = {"workload": {"startup": "25s", "memory_request": "2Gi"}, "cluster": {"scrape_interval": "15s"}}
    overrides = ["workload.routing=round-robin", "workload.service_time=7ms"]
    _, own = arms_over_shop(tmp_path, deployment(), settings=settings, overrides=overrides)
    assert (*of_the_pod(own), own.workload.service_time) == (25, 2, "round-robin", 15, 2**31, 0.007)


def test_an_arm_with_only_an_hpa_keeps_the_pod(tmp_path):
    base, own = arms_over_shop(tmp_path, hpa())
    assert (own.workload, own.cluster, own.hpa.max_replicas) == (base.workload, base.cluster, 20)


@pytest.mark.parametrize(
    ("objects", "answer"),
    [
        ([deployment(container("a"), container("c")), hpa()], "workload.container: c"),
        (
            [deployment(container(), container("envoy")), hpa(metrics=[container_metric("envoy")])],
            "workload.container: envoy",
        ),
    ],
)
def test_an_arms_question_is_answered_in_its_own_set(tmp_path, objects, answer):
    (tmp_path / "own.yaml").write_text(yaml.safe_dump_all(objects))
    with pytest.raises(InputError, match=rf"(?s)Arm 'own': .* that arm's `set.*\n  {answer}") as refusal:
        Layers().load(scenario_file(tmp_path, own={"manifest": "own.yaml"}), "reactive,own")
    assert not isinstance(refusal.value, Unanswered)
    path = scenario_file(tmp_path, own={"manifest": "own.yaml", "set": yaml.safe_load(answer)})
    plain, own = (arm.scenario.workload.container for arm in Layers().load(path, "reactive,own").arms)
    assert plain != own == answer.split()[-1]


def test_two_hpas_get_the_same_requests(cli, tmp_path):
    path = scenario_file(tmp_path, current={}, proposed={"set": {"hpa": {"minReplicas": 8}}})
    current, proposed = cli("run", path, "--mode", "current,proposed", "--repeats", 1, "--json", "--no-plot").json[
        "runs"
    ]
    assert (current["mode"], proposed["mode"]) == ("current", "proposed")
    assert current["requests"] == proposed["requests"]
    assert current["replica_seconds"] < 8 * 120 <= proposed["replica_seconds"]


@pytest.mark.parametrize(
    ("arms", "message"),
    [
        ({"a": {"set": {"load.peak_rps": 5}}}, "share their load"),
        ({"a": {"set": {"slo": {"p99": "1s"}}}}, "share their load"),
        ({"a": {"set": {"workload": {"service_time": "1ms"}}}}, "the same requests"),
        ({"a": {"set": {"workload": {}}}}, "the same requests"),
        ({"a": {"set": {"policies.adaptive.hold": "1m"}}}, "the HPA alone"),
        ({"a": {"set": {"hpa.minReplicas": 50}}}, "Arm 'a' is not valid"),
        ({"a": {"policy": "adaptve"}}, "Did you mean 'adaptive'"),
        ({"a": {"manifest": "absent.yaml"}}, "absent.yaml"),
        ({"a": {"polcy": "rate"}}, "Did you mean 'policy'"),
        ({"a": {}, "adaptive": {}}, "already a mode"),
        ({"a": {}, "b,c": {}}, "no comma"),
    ],
)
def test_a_faulty_arm_is_named(tmp_path, arms, message):
    with pytest.raises(InputError, match=message):
        Layers().load(scenario_file(tmp_path, **arms), "a")


@pytest.mark.parametrize("name", ["autopilot", "phpa", "crane"])
def test_an_arm_with_the_name_of_a_published_method_wins(tmp_path, name):
    (arm,) = Layers().load(scenario_file(tmp_path, **{name: {"policy": "rate"}}), name).arms
    assert (arm.mode.name, arm.mode.policy, arm.mode.caveats()) == (name, "rate", [])
