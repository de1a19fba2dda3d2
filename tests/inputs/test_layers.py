import json

import pytest

from capsim.errors import InputError
from capsim.inputs.layers import load_scenario
from capsim.scenario.load import builtin_scenarios


@pytest.fixture
def write(tmp_path):
    def write(text, name="checkout.yaml"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", builtin_scenarios())
def test_a_scenario_survives_being_written_and_read(name, write):
    scenario = load_scenario(name)
    assert load_scenario(write(json.dumps(scenario.as_written()))) == scenario


def test_a_file_gives_its_name_and_the_folder_of_its_trace(write):
    path = write("load: {trace: traffic.csv, start: 2015-03-31, column: 200}")
    scenario = load_scenario(path)
    assert (scenario.name, scenario.load.trace) == ("checkout", str(path.parent / "traffic.csv"))
    assert (scenario.load.start, scenario.load.column) == ("2015-03-31", "200")


def test_any_other_file_is_a_trace(write):
    scenario = load_scenario(write("", "monday.csv.gz"), ["load.column=[a]: #1", "hpa.maxReplicas=30"])
    assert (scenario.name, scenario.load.column) == ("monday", "[a]: #1")
    assert (scenario.hpa.min_replicas, scenario.hpa.max_replicas) == (2, 30)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["workload"], "not KEY=VALUE"),
        (["workload..startup=1s"], "not KEY=VALUE"),
        (["workload.servicetime=1s"], "Did you mean 'service_time'"),
        (["workload.service_time=50"], "not a duration"),
        (["workload.concurrency=true"], "expected a number"),
        (["load.start_rps.x=1"], "single value"),
        (["load.stages.9.rps=1"], "a list of 5"),
        (["load.start_rps=1e999"], "load.start_rps"),
        (["load.trace=a.csv"], "both stages and a trace"),
        (["slo.median=1s"], "not a percentile"),
        (["slo.p95=6s"], "raise the timeout"),
        (["policies.predictve.horizon=1s"], "Did you mean 'predictive'"),
        (["hpa.metrics.0.resource.target.averageValue=1"], "both averageUtilization and averageValue"),
        (["workload.startup=soon", "hpa.minReplicas=0"], "workload.startup: .*\n.*hpa.minReplicas"),
    ],
)
def test_a_bad_setting_is_refused_by_name(overrides, message):
    with pytest.raises(InputError, match=message):
        load_scenario("spike", overrides)


def test_a_bad_source_is_refused_with_the_fix(write, tmp_path):
    for source, message in [
        ("spiek", "Did you mean 'spike'"),
        ("absent.yaml", "There is no file"),
        (tmp_path, "is a folder"),
        (write("", "empty.yaml"), "holds no scenario"),
        (write("{apiVersion: apps/v1, kind: Deployment}"), "--manifest"),
    ]:
        with pytest.raises(InputError, match=message):
            load_scenario(source)
    with pytest.raises(InputError, match="Give a manifest"):
        load_scenario("spike", target="web")
