"""The chart as real Helm renders it, and its alerts on a real Prometheus."""

import json
from pathlib import Path

import numpy as np
import pytest
import yaml

from capsim import __version__
from capsim.clients.prometheus import Prometheus
from capsim.inputs.layers import load_scenario
from capsim.services.fleet.policy import read_policy
from capsim.services.fleet.predictor import config_of
from capsim.services.fleet.roster import FleetConfig
from tests.helm import CHART, helm
from tests.live.chart.company import hpa
from tests.prometheus_server import running_prometheus

NEEDED = ("--set=image=capsim:1", "--set=prometheus.url=http://prometheus.ops.svc:9090")
QUERIES = {"rate": 'sum(rate(hits{path=~"\\\\d+ {{ $x }} é"}[$window]))', "service_time": "vector(1e-2)"}
SCENARIO = {
    "load": {"start_rps": 10, "stages": [{"duration": "60s", "rps": 20}], "peak_rps": 120},
    "slo": {"p99": "400ms"},
    "workload": {"cpu_request": "250m", "cpu_limit": None, "service_time": "5ms", "concurrency": 8, "idle_cpu": "10m"},
    "hpa": hpa("web")["spec"],
    "policies": {"adaptive": {"miss_penalty": 1000, "hold": "2m"}},
    "live": {"deployment": "web", "namespace": "shop", "prometheus": "ops/prometheus:9090", "queries": QUERIES},
}


def of_kind(objects, *kinds):
    return [one for one in objects if one["kind"] in kinds]


def predictors_config(objects):
    (found,) = (one for one in of_kind(objects, "ConfigMap") if one["metadata"]["name"] == "capsim-predictor")
    return FleetConfig.model_validate_json(found["data"]["config.json"])


def test_its_version_is_capsims():
    stated = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert stated["version"] == stated["appVersion"] == __version__


@pytest.mark.parametrize("delivery", ["floor", "metric"])
def test_through_values_and_helm_the_policy_is_told_what_the_simulator_tells_it(cli, delivery):
    Path("web.yaml").write_text(yaml.safe_dump(SCENARIO | {"scaler": {"delivery": delivery, "down_delay": "90s"}}))
    Path("values.yaml").write_text(cli("deploy", "--values", "--scenario=web.yaml", "--policy=adaptive").stdout)
    fleet, scenario = predictors_config(helm(*NEEDED, "--values=values.yaml")), load_scenario("web.yaml")
    policy = read_policy(json.dumps(fleet.services["shop/web"]), "The values")
    deployed = config_of("shop/web", policy, hpa("web"), fleet.prometheus)
    assert (deployed.service, deployed.startup) == (scenario.known_to_policy, scenario.time_to_ready)
    assert (deployed.queries.rate, deployed.settings, deployed.down_delay) == (
        QUERIES["rate"],
        {"miss_penalty": 1000, "hold": "2m"},
        90,
    )


def test_the_autoscaler_alone_has_no_values(cli):
    Path("web.yaml").write_text(yaml.safe_dump(SCENARIO))
    assert "needs no values" in cli("deploy", "--values", "--scenario=web.yaml", "--policy=reactive", expect=2).stderr


@pytest.mark.slow
def test_tune_writes_values_that_the_chart_takes_once_they_have_queries(cli):
    tuned = cli("tune", "spike", "--mode=adaptive", "--budget=6", "--repeats=3", "--no-plot", "--json").json
    path = Path(next(filter(None, (step["values_yaml"] for step in tuned["steps"]))))
    assert "Write your own NAMESPACE/DEPLOYMENT" in helm(*NEEDED, "--values", path, fails=True)
    path.write_text(path.read_text().replace("NAMESPACE/DEPLOYMENT", "shop/web"))
    assert "Write your PromQL" in helm(*NEEDED, "--values", path, fails=True)
    path.write_text(path.read_text().replace('""', "up"))
    stated = predictors_config(helm(*NEEDED, "--values", path)).services["shop/web"]
    policy = read_policy(json.dumps(stated), "The values")
    assert (policy.policy, policy.scrape_interval) == ("adaptive", 30)  # not the 5 s of capsim's own Prometheus


def test_with_metric_delivery_alone_nothing_may_write():
    objects = helm(*NEEDED, "--set=scaler.enabled=false")
    verbs = {verb for one in of_kind(objects, "Role", "ClusterRole") for rule in one["rules"] for verb in rule["verbs"]}
    assert (verbs, of_kind(objects, "Job", "Lease")) == ({"list", "watch"}, [])


def test_with_namespaces_it_has_no_right_outside_them():
    objects = helm(*NEEDED, "--set=namespaces={shop,bank}")
    assert of_kind(objects, "ClusterRole", "ClusterRoleBinding") == []
    assert {one["metadata"]["namespace"] for one in of_kind(objects, "Role")} == {"shop", "bank", "capsim-system"}


def test_the_network_policy_reaches_prometheus_wherever_the_scraper_is():
    (policy,) = of_kind(helm(*NEEDED, "--set=networkPolicy.monitoringNamespaces={alloy}"), "NetworkPolicy")
    for peers in (policy["spec"]["ingress"][0]["from"], policy["spec"]["egress"][-1]["to"]):
        assert peers[-1]["namespaceSelector"]["matchExpressions"][0]["values"] == ["alloy", "ops"]


def test_the_api_servers_ports_can_be_kept_to_its_addresses():
    (policy,) = of_kind(helm(*NEEDED, "--set=networkPolicy.apiServerCIDRs={10.0.0.0/28}"), "NetworkPolicy")
    anywhere = [port["port"] for rule in policy["spec"]["egress"] if "to" not in rule for port in rule["ports"]]
    assert (anywhere, policy["spec"]["egress"][1]["to"]) == ([53, 53], [{"ipBlock": {"cidr": "10.0.0.0/28"}}])


def test_the_lease_is_the_one_that_the_scaler_takes_and_not_a_commands():
    objects = helm(*NEEDED)
    (lease,) = of_kind(objects, "Lease")
    assert lease["metadata"]["name"] == predictors_config(objects).lease.name != "capsim"


def test_only_the_predictor_has_the_login_and_each_file_is_where_it_looks():
    login = ("--set=prometheus.login.ca=tls/ca.crt", "--set=prometheus.login.secret_headers.X-Key=keys/key")
    objects = helm(*NEEDED, *login, "--set=prometheus.serviceAccountToken=true")
    predictor, scaler = (
        one["spec"]["template"]["spec"]["volumes"][1]["projected"]["sources"] for one in of_kind(objects, "Deployment")
    )
    paths = [
        one["secret"]["items"][0]["path"] if "secret" in one else one["serviceAccountToken"]["path"]
        for one in predictor
    ]
    assert (sorted(paths), scaler) == (predictors_config(objects).prometheus.login.keys, [])


def test_the_operators_kinds_are_made_only_where_it_runs():
    kinds = ("ServiceMonitor", "PrometheusRule")
    assert of_kind(helm(*NEEDED), *kinds) == []
    objects = helm(*NEEDED, "--api-versions=monitoring.coreos.com/v1")
    monitor, rule = (of_kind(objects, kind)[0]["spec"] for kind in kinds)
    assert rule == yaml.safe_load((CHART / "files/alerts.yaml").read_text())
    for service in of_kind(objects, "Service"):
        assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (NEEDED[1:], "Set image"),
        (NEEDED[:1], "Set prometheus.url"),
        ((NEEDED[0], "--set=prometheus.url=https://me:s3cret@host"), "A login goes in prometheus.login"),
        ((*NEEDED, "--set=prometheus.login.token=s3cret"), "/prometheus/login/token"),
        ((NEEDED[0], "--set=prometheus.url=http://prometheus.ops"), "NAME.NAMESPACE.svc"),
        ((*NEEDED, "--set=podLabels.app=mine"), "podLabels"),
        ((*NEEDED, "--set=scalar.enabled=false"), "scalar"),
    ],
)
def test_bad_values_are_refused(flags, cause):
    assert cause.replace("/", ".").lstrip(".") in helm(*flags, fails=True).replace("/", ".")


@pytest.mark.slow
def test_each_alert_names_the_service_that_has_its_trouble_and_no_other(tmp_path):
    (group,) = yaml.safe_load((CHART / "files/alerts.yaml").read_text())["groups"]
    now, times = 1_700_000_000, np.arange(-600, 1, 30)
    with running_prometheus(tmp_path) as server:

        def firing():
            client = Prometheus(server.url)
            found = ((rule["alert"], client.series(rule["expr"], now)) for rule in group["rules"])
            return {alert: [one["metric"].get("capsim_target") for one in series] for alert, series in found if series}

        def store(name, target, value, **labels):
            labels = {"__name__": f"capsim_{name}", "capsim_target": target, "pod": "a", **labels}
            server.backfill(labels, now + times, np.broadcast_to(value, times.shape))

        store("policy_info", "fine", 1, delivery="floor", acts="true")
        assert firing() == {"CapsimPredictorAbsent": [None], "CapsimNoLeader": [None]}
        for name in ("prediction_seconds_count", "scaler_leader", "pod_resized", "scaler_fights_total"):
            store(name, "fine", 1)
        for target, count, age in (("fine", 0, 3), ("blind", np.nan, 3), ("hung", 4, 900)):
            store("predicted_replicas", target, count)
            store("prediction_age_seconds", target, age)
        store("predicted_replicas", "fine", np.nan, pod="b")
        for target, state in (("fine", "following"), ("left", "yielded")):
            for one in ("following", "yielded"):
                store("scaler_state", target, one == state, capsim_scaler_state=one)
        store("scaler_fights_total", "fought", times > -200)
        store("scaler_kept_floor", "kept", 9)
        for name in ("pod_resized", "wanted_replicas"):
            store(name, "resized", 1)
        assert {alert: sorted(targets) for alert, targets in firing().items()} == {
            "CapsimNoPrediction": ["blind", "hung"],
            "CapsimScalerNotFollowing": ["left"],
            "CapsimGitOpsFight": ["fought"],
            "CapsimKeptFloor": ["kept"],
            "CapsimPodResized": ["resized"],
        }
