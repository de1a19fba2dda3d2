import pickle
from pathlib import Path

import pytest
import yaml

from capsim.inputs.layers import Layers, load_scenario, with_manifests
from capsim.scenario.arms import arms_on_cluster
from capsim.scenario.changes import change_scenario, parse_scenario
from capsim.scenario.defaults import assumed
from capsim.scenario.load import builtin_scenarios

HPA = {
    "apiVersion": "autoscaling/v2",
    "kind": "HorizontalPodAutoscaler",
    "metadata": {"name": "web"},
    "spec": {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "minReplicas": 3, "maxReplicas": 9},
}
STAGES = {"stages": [{"duration": "1m", "rps": 10}]}
LIVE = {"deployment": "web", "queries": {"rate": "r", "service_time": "s"}}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hpa.yaml").write_text(yaml.safe_dump(HPA))
    (tmp_path / "day.csv").write_text("time_s,rps\n0,5\n60,5\n")


def from_file(*overrides, settings=None, **sections):
    Path("own.yaml").write_text(yaml.safe_dump({"load": STAGES} | sections))
    return load_scenario("own.yaml", overrides, settings=settings)


def arms_of(modes, *overrides, settings=None, **sections):
    from_file(**sections)
    return Layers(settings=settings, overrides=overrides).load("own.yaml", modes).arms


def scenarios_of(*arguments, **sections):
    return [arm.scenario for arm in arms_of(*arguments, **sections)]


def timing(scenario):
    return scenario.cluster.scrape_interval, scenario.cluster.hpa_rate_window, scenario.load.warmup


@pytest.mark.parametrize("name", builtin_scenarios())
def test_a_built_in_is_scraped_as_on_capsims_cluster_and_is_what_its_file_says(name):
    scenario = load_scenario(name)
    assert timing(scenario) == (5, 60, 60)
    assert scenario == parse_scenario(yaml.safe_load(builtin_scenarios()[name].read_text()), name)
    assert not list(assumed(scenario))


@pytest.mark.parametrize(
    "load",
    [
        lambda: load_scenario("day.csv"),
        lambda: load_scenario("spike", manifests=["hpa.yaml"]),
        lambda: load_scenario("azure-code", ["load.trace=day.csv"]),
        lambda: from_file(load={"trace": "day.csv"}),
        lambda: from_file(arms={"theirs": {"manifest": "hpa.yaml"}}),
        lambda: from_file(live=LIVE | {"prometheus": "monitoring/prometheus:9090"}),
        lambda: with_manifests(load_scenario("spike"), ["hpa.yaml"]),
    ],
)
def test_a_users_input_is_scraped_every_30_s_through_every_change(load):
    first = load()
    for scenario in (first, change_scenario(pickle.loads(pickle.dumps(first)), {"hpa.minReplicas": 4})):
        assert timing(scenario) == (30, 72, 120)
        assert "scrape_interval" not in scenario.cluster.model_fields_set
        assert any("every 30s" in sentence for sentence in assumed(scenario))
        assert timing(parse_scenario(scenario.as_written(), "saved")) == (30, 72, 120)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"cluster.scrape_interval": "5s"}, (5, 60, 60)),
        ({"cluster.scrape_interval": "1m"}, (60, 144, 240)),
        ({"cluster.hpa_rate_window": "5m"}, (30, 300, 300)),
        ({"cluster.hpa_rate_window": "1m", "load.warmup": "10s"}, (30, 60, 10)),
    ],
)
def test_defaults_follow_what_is_stated_and_never_replace_it(settings, expected):
    assert timing(change_scenario(load_scenario("day.csv"), settings)) == expected
    assert timing(load_scenario("day.csv", settings=settings)) == expected


def test_an_arm_states_only_what_it_sets():
    arms = {"slow": {"set": {"workload.startup": "1m"}}}
    plain, slow = scenarios_of("reactive,slow", load={"trace": "day.csv"}, arms=arms)
    assert timing(plain) == timing(slow) == (30, 72, 120)
    assert slow.workload.model_fields_set == {"startup"}
    assert slow.model_fields_set.isdisjoint({"hpa", "slo", "cluster"})
    (settled,) = set(assumed(plain)) - set(assumed(slow))
    assert "workload.startup" in settled


def test_a_built_ins_service_time_is_a_guess_beside_a_manifest():
    scenario = load_scenario("maintenance", manifests=["hpa.yaml"])
    said = " ".join(assumed(scenario))
    assert ("workload.service_time" in said, "workload.startup" in said, "an HPA" in said) == (True, False, False)


def test_what_is_left_of_the_default_hpa_is_said():
    scenario = load_scenario("day.csv", ["hpa.minReplicas=3"])
    assert "an HPA with maxReplicas 12 and cpu at 60 %" in " ".join(assumed(scenario))
    assert "an HPA with cpu at 60 %" in " ".join(assumed(change_scenario(scenario, {"hpa.maxReplicas": 5})))
    assert "an HPA" not in " ".join(assumed(with_manifests(scenario, ["hpa.yaml"])))


def test_concurrency_follows_the_cpu_of_every_mode_beside_a_manifest():
    arms = {"theirs": {"manifest": "hpa.yaml"}, "large": {"set": {"workload.cpu_limit": 4}}}
    scenarios = scenarios_of("reactive,theirs,large", workload={"cpu_limit": 2}, arms=arms)
    assert [own.workload.concurrency for own in scenarios] == [2, 2, 4]
    assert scenarios_of("large", "workload.concurrency=1", arms=arms)[0].workload.concurrency == 1


def test_a_metrics_name_keeps_its_dots():
    assert load_scenario("spike", ["signals.lb.example.com|count=rate"]).signals == {"lb.example.com|count": "rate"}


def test_arms_warm_up_alike_whatever_their_scrapes():
    scenarios = scenarios_of("reactive,slow", arms={"slow": {"set": {"cluster.scrape_interval": "1m"}}})
    assert [timing(own) for own in scenarios] == [(5, 60, 240), (60, 144, 240)]


def test_a_live_run_is_scraped_by_the_prometheus_that_it_has():
    own = arms_on_cluster(Layers().load("day.csv", "adaptive").arms)[0].scenario
    assert timing(own) == timing(with_manifests(own, ["hpa.yaml"])) == (5, 60, 60)
    assert not any("scrape" in sentence for sentence in assumed(own))
    theirs = arms_of("adaptive", live=LIVE | {"prometheus": "monitoring/prometheus:9090"})
    assert timing(arms_on_cluster(theirs)[0].scenario) == (30, 72, 120)


def test_set_wins_over_settings_and_over_an_arms_manifest_and_set():
    arms = {"theirs": {"manifest": "hpa.yaml", "set": {"workload": {"startup": "1m", "shutdown": "9s"}}}}
    settings = {"hpa": {"maxReplicas": 30}, "workload": {"startup": "2m", "shutdown": "3s"}}
    (own,) = scenarios_of("theirs", "hpa.maxReplicas=20", "workload.startup=7s", settings=settings, arms=arms)
    assert (own.hpa.min_replicas, own.hpa.max_replicas, own.workload.startup, own.workload.shutdown) == (3, 20, 7, 9)
    assert "The arm's own workload.startup gives way to --set or --vary." in own.origin.notes


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"workload": {"service_time": "0.02s"}, "hpa": {"maxReplicas": 5}}, None),
        ({"workload": {"startup": "1m"}}, None),  # --set has the last word
        ({"workload": {"service_time": "80ms"}}, "workload.service_time from 20ms to 80ms"),
        ({"workload": {"cpu_limit": None}}, "workload.cpu_limit from 1 to null"),
        ({"workload": {}}, "workload.service_time from 20ms to 50ms"),
        ({"load": {"peak_rps": 7}}, "load.peak_rps from null to 7"),
        ({"load": {"stages.0.rps": 7}}, "load.stages from [{duration: 1m, rps: 10}] to [{duration: 1m, rps: 7}]"),
        ({"slo": {"p99": "1s"}}, "slo from {p95: 250ms} to {p99: 1s}"),
        ({"cluster": {"scrape_interval": "5s"}}, "cluster.scrape_interval to 5s"),
    ],
)
def test_what_settings_change_of_the_workload_is_said(settings, said):
    scenario = from_file("workload.startup=7s", settings=settings, workload={"service_time": "20ms"})
    assert scenario.origin.notes == ((f"The settings change {said}.",) if said else ())


def test_settings_may_bring_a_section_whose_keys_have_no_defaults():
    assert from_file(settings={"live": LIVE}).origin.notes[0].startswith("The settings change live.deployment to web;")
