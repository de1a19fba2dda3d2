from capsim.inputs.layers import load_scenario
from capsim.scenario.changes import dotted_settings, parse_scenario, set_value


def test_set_reaches_lists_percentiles_and_policies_in_order():
    overrides = ["load.stages.1.rps=1e3", "slo.p99.9=1s", "policies.predictive.interval=9s", "name=a", "name=007"]
    scenario = load_scenario("spike", [*overrides, "hpa.metrics.0.resource.target.averageUtilization=40"])
    assert (scenario.load.stages[1].rps, scenario.slo.percentile, scenario.slo.latency) == (1000, 99.9, 1)
    assert (scenario.policy("predictive").interval, scenario.name) == (9, "007")
    assert scenario.hpa == load_scenario("spike", ["hpa.targetCPUUtilizationPercentage=40"]).hpa


def test_set_changes_one_use_of_an_alias(tmp_path):
    (path := tmp_path / "quiet.yaml").write_text("load: {stages: [&quiet {duration: 1m, rps: 10}, *quiet]}")
    assert [stage.rps for stage in load_scenario(path, ["load.stages.1.rps=99"]).load.stages] == [10, 99]


def test_settings_merge_by_key():
    data = load_scenario("spike").as_data()
    for key, value in dotted_settings({"workload": {"startup": "3s"}, "slo": {"p99": "1s"}}):
        set_value(data, key, value)
    assert parse_scenario(data, "merged") == load_scenario("spike", ["workload.startup=3s", "slo.p99=1s"])
