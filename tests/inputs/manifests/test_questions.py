import re
import shlex

import pytest

from capsim.autoscalers.hpa.spec import cpu_metric
from capsim.errors import InputError
from capsim.inputs.layers import load_scenario
from tests.inputs.manifests.builders import (
    APP_SERVES,
    BARE,
    container,
    container_metric,
    custom_metric,
    deployment,
    hpa,
    memory_metric,
)

ISTIO = {"sidecar.istio.io/inject": "true"}


@pytest.fixture
def offered(load):
    """The settings that the refusal offers, in a list for each question."""

    def offered(*objects, **options):
        with pytest.raises(InputError) as refusal:
            load(*objects, **options)
        questions = re.split(r"\n\d+\. ", str(refusal.value))
        flags = [re.findall(r"--set ('[^']*'|\S*[^\s.;,])", question) for question in questions]
        return [[shlex.split(flag)[0] for flag in found] for found in flags if found]

    return offered


def test_one_message_asks_everything_and_its_first_answers_settle_it(load, offered):
    metrics = [cpu_metric(60), custom_metric("hits"), custom_metric("lag", "External"), memory_metric()]
    pod = deployment(container(**BARE), container("logs", **BARE), annotations=ISTIO)
    objects = pod, hpa(metrics=[*metrics, container_metric("logs")])
    answers = [flags[0] for flags in offered(*objects)]
    assert sorted(answers) == [
        *("signals.hits=rate", "signals.lag=rate", "workload.container=app", "workload.cpu_request=500m"),
        *("workload.memory=300Mi", "workload.memory_request=512Mi", "workload.sidecars.0.cpu_request=500m"),
        *("workload.sidecars.0.idle_cpu=20m", "workload.sidecars.0.memory_request=512Mi"),
        *("workload.sidecars.1.cpu_request=100m", "workload.sidecars.1.memory_request=128Mi"),
    ]
    scenario, notes = load(*objects, overrides=answers)
    scenario.service.new_autoscaler().check()
    assert scenario.workload.cpu_requested() == pytest.approx(1.1)
    assert "assumed to request" not in notes


def test_a_missing_hpa_is_asked_for_with_the_rest(offered):
    assert [flags[0] for flags in offered(deployment(container(**BARE)), as_is=True)] == [
        "hpa.minReplicas=2",
        "workload.cpu_request=500m",
    ]


def service(name, affinity):
    spec = {"selector": {"app": "web"}, "sessionAffinity": affinity}
    return {"kind": "Service", "metadata": {"name": name}, "spec": spec}


def quota(**hard):
    return {"kind": "ResourceQuota", "spec": {"hard": hard}}


LABELLED = deployment()
LABELLED["spec"]["template"]["metadata"]["labels"] = {"app": "web"}
SLOW_SET = deployment(kind="StatefulSet")
SLOW_SET["spec"]["minReadySeconds"] = 60
AS_SIDECAR = 'workload.sidecars=[{"name": "ap", "cpu_request": "100m"}]'


@pytest.mark.parametrize(
    ("objects", "answers"),
    [
        ([deployment(container(**BARE)), hpa()], ["workload.cpu_request=500m", "workload.cpu_request=null"]),
        ([deployment(annotations=ISTIO), hpa()], ["workload.sidecars.0.cpu_request=100m"]),
        (
            [deployment(annotations={"sidecar.istio.io/proxyCPU": "300m"}), hpa()],
            ["workload.sidecars.0.cpu_request=300m", "workload.sidecars.0.cpu_request=0"],
        ),
        ([hpa(metrics=[container_metric("ap")])], ["workload.container=ap", AS_SIDECAR]),
        ([deployment(), hpa(metrics=[container_metric("ap")])], [AS_SIDECAR]),
        (
            [LABELLED, hpa(), service("web", "ClientIP"), service("metrics", None)],
            ["workload.routing=sticky", "workload.routing=random"],
        ),
        ([deployment(), hpa(), quota(pods="8")], ["hpa.maxReplicas=8", "hpa.maxReplicas=20"]),
        ([deployment(), hpa(), quota(pods=8, cpu="2200m")], ["hpa.maxReplicas=4", "hpa.maxReplicas=20"]),
        ([SLOW_SET, hpa(kind="StatefulSet")], ["workload.ordered_start=true"]),
    ],
)
def test_each_answer_settles_its_question(load, offered, objects, answers):
    assert offered(*objects) == [answers]
    for answer in answers:
        load(*objects, overrides=[answer])


@pytest.mark.parametrize(
    ("objects", "overrides"),
    [
        ([deployment(container(**BARE), annotations=ISTIO), hpa(metrics=[custom_metric("rps")])], []),
        ([deployment(container(), container("logs", **BARE)), hpa(metrics=[container_metric("app")])], APP_SERVES),
        ([deployment(annotations=ISTIO), hpa(metrics=[cpu_metric(60), custom_metric("rps")])], ["signals.cpu=ignore"]),
        ([deployment(annotations=ISTIO), hpa()], ["workload.sidecars=[]"]),
        ([deployment(), hpa(), quota(pods=20, cpu=10)], []),
    ],
)
def test_what_cannot_change_the_result_is_not_asked(load, objects, overrides):
    load(*objects, overrides=overrides)[0].service.new_autoscaler().check()


def test_a_cluster_is_not_asked_what_its_own_hpa_sees():
    scenario = load_scenario("spike", manifests=[deployment(annotations=ISTIO), hpa()])
    assert any("assumed to request 100m" in note for note in scenario.origin.notes)
