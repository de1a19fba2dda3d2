"""`capsim observed`, on a real Prometheus that holds a service and what a predictor published of it."""

import json
from pathlib import Path

import numpy as np
import pytest

from capsim.clients.kubernetes import Ref
from capsim.control.queries import Queries
from capsim.inputs.layers import load_scenario
from capsim.records.reading import read_run
from capsim.services.predictor import Predictor
from capsim.services.predictor_config import PredictorConfig
from tests.autoscalers.keda import triggers
from tests.experiment.fidelity.shop import START
from tests.experiment.fidelity.stores import LENGTH

pytestmark = pytest.mark.slow


def publish(web, counts, alive=slice(None), **facts):
    """With the labels that a real predictor gives its policy."""
    service, queries = load_scenario("spike").known_to_policy, Queries(rate="1", service_time="1")
    config = PredictorConfig(
        policy="adaptive", settings={}, service=service, startup=10, prometheus="", queries=queries
    )
    labels = Predictor(config).shown().facts | {"acts": "false"} | facts
    for pod in "ab":
        own = {"capsim_target": f"{web.namespace}/web", "pod": pod, "policy_run": str(sorted(facts.items()))}
        web.store("capsim_policy_info", 1, alive, **own, **labels)
        web.store("capsim_predicted_replicas", counts, alive, **own)
        web.store("capsim_prediction_age_seconds", 2, alive, **own)


@pytest.fixture
def observed(cli, web):
    def run(*flags, expect=0, matchers=""):
        query = f'sum(rate(http_requests_total{{namespace="{web.namespace}",{matchers}}}[1m]))'
        service = ("--prometheus", web.server.url, "--deployment", f"{web.namespace}/web", "--query", query)
        period = ("--since", START + 300, "--until", START + LENGTH)
        return cli("observed", *service, *period, "--repeats=2", "--no-plot", *flags, expect=expect)

    return run


def test_a_floor_of_eight_costs_what_eight_pods_cost_and_acts_when_it_was_decided(web, observed):
    publish(web.record(), np.where(web.elapsed >= 600, 8, np.nan))
    answer = observed("--json", "--price=0.1").json
    found, alone, policy = (
        answer["observed"][key] for key in ("known_share", "simulated_alone", "simulated_with_policy")
    )
    assert found == pytest.approx(3000 / 3300, abs=0.01)
    assert answer["observed"]["real_ready_replicas"] == pytest.approx(web.replicas[20:].mean(), rel=0.01)
    assert alone["ready_replicas"] == pytest.approx(web.replicas[20:].mean(), rel=0.15)
    assert policy["cost_a_month"] == pytest.approx((2 * 300 + 8 * 3000) / 3300 * 0.1 * 730, rel=0.01)
    run = read_run(Path(next(one["csv"] for one in answer["runs"] if one["mode"] == "observed")))
    assert run.column("elapsed_s")[run.column("ready_replicas") == 8][0] == pytest.approx(300 + 10, abs=15)
    assert (answer["backend"], "would have cost" in " ".join(observed().stdout.split())) == ("sim", True)


def test_as_a_metric_fewer_pods_are_a_saving(web, observed):
    publish(web.record(), 2, delivery="metric")
    said = " ".join(observed().stdout.split())
    assert "Simulated on that traffic, its decisions as a metric would have saved" in said


def test_the_cluster_that_the_query_picks_has_its_own_decisions(web, observed):
    for cluster, count in (("staging", 6), ("prod", 9)):
        publish(web.but(labels={"cluster": cluster}, seed=count).record(), count)
    found = observed("--json", "--set=keda=null", matchers='cluster="staging"').json["observed"]
    assert found["simulated_with_policy"]["ready_replicas"] == pytest.approx(6, rel=0.02)


def test_it_leaves_out_the_time_in_which_the_policy_acted(web, observed):
    publish(web.record(), 8, web.elapsed < 2400)
    publish(web, 8, web.elapsed >= 2400, acts="true")
    answer = observed("--json")
    assert answer.json["observed"]["end"] == pytest.approx(START + 2400, abs=90)
    assert "the longest time range" in " ".join(answer.stderr.split())


def test_a_model_that_is_not_the_service_gives_no_figure(web, observed):
    publish(web.record(), 8)
    found = observed("--json", wrong := "--set=hpa.targetCPUUtilizationPercentage=25", expect=3).json
    assert (found["observed"]["trusted"], "verdict" in found, "simulated_alone" in found["observed"]) == (False,) * 3
    assert "would have" not in observed(wrong, expect=3).stdout


def test_two_policies_at_once_or_a_few_minutes_far_apart_are_not_one_stretch(web, observed):
    publish(web.record(), 8, web.elapsed >= 3200, policy="rate")
    publish(web, 8, web.elapsed <= 330, policy="rate", direct="false")
    assert "was not only observed" in " ".join(observed(expect=2).stderr.split())
    for policy in ("adaptive", "static"):
        publish(web, 8, policy=policy)
    assert "two with the same policy" in " ".join(observed(expect=2).stderr.split())


def test_no_file_holds_a_triggers_login_and_the_traffic_cannot_be_changed(web, observed):
    publish(web.record(), 8, delivery="metric")
    trigger = triggers.prometheus(
        triggers.OF_THE_PODS, 30, serverAddress="http://me:s3cret@store", customHeaders="X-Key=s3cret"
    )
    spec = {"scaleTargetRef": {"name": "web"}, "minReplicaCount": 2, "triggers": [trigger]}
    manifest = Ref("keda.sh/v1alpha1", "ScaledObject", web.namespace, "web").manifest(spec=spec)
    Path("keda.yaml").write_text(json.dumps(manifest))
    observed("--manifest=keda.yaml", "--set=signals.s0-prometheus=rate")
    assert [path for path in Path("reports").iterdir() if "s3cret" in path.read_text()] == []
    assert "--since and --until" in observed("--set=load.duration=10m", expect=2).stderr


def test_with_nothing_observed_it_says_why(web, observed):
    assert "has no decisions for" in observed(expect=2).stderr
    publish(web, 8, acts="true")
    assert "was not only observed" in " ".join(observed(expect=2).stderr.split())
