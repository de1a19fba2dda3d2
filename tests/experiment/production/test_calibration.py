from pathlib import Path

import pandas as pd
import pytest
import yaml

from capsim.experiment.production.containers import restore_recorded
from capsim.experiment.production.recorded_pod import Container
from capsim.experiment.tuning.pods import with_assured_cpu
from capsim.inputs.layers import load_scenario
from tests.experiment.production.service import IDLE, PER_REQUEST, REQUEST, START, TARGET


def test_the_fit_finds_the_true_costs_and_the_scenario_has_the_recorded_settings(calibrate):
    fit = calibrate("--json").json
    assert fit["cpu_per_request_s"] == pytest.approx(PER_REQUEST, rel=0.03)
    assert fit["idle_cpu"] == pytest.approx(IDLE, abs=0.01)
    assert fit["r_squared"] > 0.99
    assert fit["warnings"] == []
    scenario = yaml.safe_load(Path("web.yaml").read_text())
    assert [scenario["workload"][key] for key in ("cpu_request", "cpu_limit")] == [REQUEST, 2]
    assert load_scenario("web.yaml", ["workload.cpu_limit=4"]).workload.serving_cores > 3
    assert (scenario["hpa"]["minReplicas"], scenario["hpa"]["maxReplicas"]) == (2, 20)
    assert scenario["hpa"]["metrics"][0]["resource"]["target"]["averageUtilization"] == TARGET
    history = pd.read_csv("web-history.csv")
    assert (history.rps.max(), history.ready_replicas.max()) == (pytest.approx(140, rel=0.01), 9)


def test_tune_does_not_count_on_the_spare_cpu_that_a_pod_once_found(calibrate):
    calibrate("--set=workload.cpu_limit=null")
    scenario = load_scenario("web.yaml")
    assert scenario.workload.cpu_ceiling > REQUEST
    assert with_assured_cpu(scenario).workload.cpu_ceiling == REQUEST


def test_what_ran_fills_in_what_a_manifest_lacks_or_guesses():
    workload = {"container": "app", "cpu_request": "2", "cpu_limit": None}
    workload["sidecars"] = [{"name": "istio-proxy", "cpu_request": "100m"}]
    ran = [Container("app", False, 1, 4, None, None), Container("istio-proxy", True, 0.5, 2, None, None)]
    restore_recorded(workload, ran)
    assert (workload["cpu_request"], workload["cpu_limit"], workload["sidecars"][0]["cpu_request"]) == ("2", 4, 0.5)


def test_it_never_overwrites(calibrate):
    Path("web.yaml").write_text("mine")
    assert "never overwrites" in calibrate(expect=2).stderr
    assert Path("web.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--deployment", 'shop/web"}'], "is not NAMESPACE/NAME"),
        (["--deployment", "shop/cart"], "no replica count for shop/cart"),
        (["--deployment", "shop/web-api"], "some pods of shop/web-api have no rate"),
        (["--query", "sum(rate(nothing[1m]))"], "has no data in that period"),
        (["--query", "http_requests_total"], "Give a rate of the counter"),
        (["--query", "sum(increase(http_requests_total[5m]))"], "counts the requests of a whole window"),
        (["--query", "sum(rate(x[1m]"], "Prometheus refused the query"),
        (["--cpu-query", "nothing"], "no CPU use"),
        (["--until", START + 500], "a fit needs 12"),
    ],
)
def test_what_cannot_be_fitted_is_explained_and_writes_nothing(calibrate, arguments, said):
    assert said in calibrate(*arguments, expect=2).stderr
    assert not list(Path().glob("web*"))
