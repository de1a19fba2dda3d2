import io
from types import SimpleNamespace

import pytest

from capsim.autoscalers.hpa.spec import cpu_metric
from capsim.cli import asking
from capsim.errors import InputError, Unanswered
from capsim.inputs.layers import Layers
from tests.inputs.manifests.builders import (
    BARE,
    container,
    container_metric,
    custom_metric,
    deployment,
    hpa,
    limit_range,
    memory_metric,
)

ISTIO = {"sidecar.istio.io/inject": "true"}


@pytest.fixture
def offered(load):
    """The settings that the refusal offers, in a list for each question."""

    def offered(*objects, **options):
        with pytest.raises(Unanswered) as refusal:
            load(*objects, **options)[0].service.new_autoscaler().check()
        return [[answer.words[1] for answer in question.answers] for question in refusal.value.questions]

    return offered


def test_one_message_asks_everything_and_its_first_answers_settle_it(load, offered):
    metrics = [cpu_metric(60), custom_metric("hits"), custom_metric("lag", "External"), memory_metric()]
    objects = deployment(container(), container("logs")), hpa(metrics=metrics), quota(pods=8)
    answers = [flags[0] for flags in offered(*objects)]
    assert answers == [
        *("workload.container=app", "hpa.maxReplicas=8"),
        *("workload.memory=300Mi", "workload.memory_request=512Mi", "workload.sidecars.0.memory_request=512Mi"),
        *("signals.hits=rate", "signals.lag=rate"),
    ]
    load(*objects, overrides=answers)[0].service.new_autoscaler().check()


def test_a_missing_hpa_is_asked_for_with_the_rest(offered):
    asked = offered(deployment(container(), container("logs")), as_is=True)
    assert [flags[0] for flags in asked] == ["hpa.minReplicas=2", "workload.container=app"]


def service(name, affinity, **more):
    spec = {"selector": {"app": "web"}, "sessionAffinity": affinity, **more}
    return {"kind": "Service", "metadata": {"name": name}, "spec": spec}


def quota(**hard):
    return {"kind": "ResourceQuota", "spec": {"hard": hard}}


LABELLED = deployment()
LABELLED["spec"]["template"]["metadata"]["labels"] = {"app": "web"}


@pytest.mark.parametrize(
    ("objects", "answers"),
    [
        (
            [deployment(), hpa(metrics=[custom_metric("a b")])],
            [f"signals.a b={one}" for one in ("rate", "in_flight", "backlog", "ignore")],
        ),
        ([deployment(container(limit=None, request=1)), hpa(metrics=[cpu_metric(200)])], ["workload.cpu_available=3"]),
        (
            [deployment(container(), container("envoy")), hpa(metrics=[container_metric("envoy")])],
            ["workload.sidecars.0.idle_cpu=20m", "workload.container=envoy"],
        ),
        (
            [LABELLED, hpa(), service("web", "ClientIP"), service("metrics", None)],
            ["workload.routing=sticky", "workload.routing=random"],
        ),
        ([deployment(), hpa(), quota(pods="8")], ["hpa.maxReplicas=8", "hpa.maxReplicas=20"]),
        ([deployment(), hpa(), quota(pods=8, cpu="2200m")], ["hpa.maxReplicas=4", "hpa.maxReplicas=20"]),
        ([deployment(), hpa(minReplicas=3), quota(pods=2)], ["hpa.maxReplicas=20"]),
    ],
)
def test_each_answer_settles_its_question(load, offered, objects, answers):
    assert offered(*objects) == [answers]
    for answer in answers:
        load(*objects, overrides=[answer])


@pytest.mark.parametrize(
    "objects",
    [
        [deployment(container(**BARE)), hpa()],
        [deployment(annotations=ISTIO), hpa()],
        [deployment(annotations={"sidecar.istio.io/proxyCPU": "300m"}), hpa()],
        [deployment(), hpa(metrics=[container_metric("ap")])],
        [hpa(metrics=[container_metric("ap")])],
        [deployment(), hpa(metrics=[custom_metric("http_requests_per_second", "External")])],
        [deployment(), hpa(), quota(pods=20, cpu=10)],
    ],
)
def test_what_the_manifests_state_is_not_asked(load, objects):
    load(*objects)[0].service.new_autoscaler().check()


@pytest.mark.parametrize(("own", "headless", "routing"), [("ClientIP", None, "sticky"), (None, "ClientIP", "random")])
def test_a_headless_service_has_no_say_in_the_routing(load, own, headless, routing):
    services = service("web", own), service("peers", headless, clusterIP="None")
    assert load(LABELLED, hpa(), *services)[0].workload.routing == routing


def priority(operator, *values):
    required = {"scopeName": "PriorityClass", "operator": operator, "values": list(values)}
    return {"scopeSelector": {"matchExpressions": [required]}}


UNSIZED = container(**BARE)
DEFAULT_CLASS = {"kind": "PriorityClass", "metadata": {"name": "high"}, "globalDefault": True}
APART = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"namespaceSelector": {}}]}}


@pytest.mark.parametrize(
    ("scope", "objects", "applies"),
    [
        ({"scopes": ["BestEffort"]}, [deployment()], False),
        ({"scopes": ["BestEffort"]}, [deployment(UNSIZED)], True),
        ({"scopes": ["BestEffort"]}, [deployment(UNSIZED, initContainers=[container("setup")])], False),
        ({"scopes": ["BestEffort"]}, [deployment(UNSIZED), limit_range(default=1)], False),
        ({"scopes": ["BestEffort"]}, [], True),
        ({"scopes": ["NotBestEffort", "NotTerminating"]}, [deployment()], True),
        ({"scopes": ["NotBestEffort", "Terminating"]}, [deployment()], False),
        ({"scopes": ["CrossNamespacePodAffinity"]}, [deployment()], False),
        ({"scopes": ["CrossNamespacePodAffinity"]}, [deployment(affinity=APART)], True),
        (priority("In", "high"), [deployment()], False),
        (priority("In", "high"), [deployment(priorityClassName="high")], True),
        (priority("In", "high"), [deployment(), DEFAULT_CLASS], True),
        (priority("In", "high"), [deployment(priorityClassName="low"), DEFAULT_CLASS], False),
        (priority("NotIn", "high"), [deployment()], True),
    ],
)
def test_a_quota_counts_if_its_scopes_take_in_the_pod(load, offered, scope, objects, applies):
    objects = [*objects, hpa(), {"kind": "ResourceQuota", "spec": {"hard": {"pods": 8}, **scope}}]
    if applies:
        assert offered(*objects) == [["hpa.maxReplicas=8", "hpa.maxReplicas=20"]]
    else:
        assert load(*objects)[0].hpa.max_replicas == 20


def test_a_terminal_takes_a_choice_and_an_amount(load, monkeypatch):
    objects = deployment(container(), container("logs")), hpa(metrics=[memory_metric(averageValue="1Gi")])
    monkeypatch.setattr(asking, "_has_a_terminal", lambda: True)
    monkeypatch.setattr("sys.stdin", io.StringIO("2\n700Mi\n"))

    def command(words):
        scenario, _ = load(*objects, overrides=words[1::2])
        scenario.service.new_autoscaler().check()
        return scenario.workload

    workload = asking.answering(command, [])
    assert (workload.container, workload.memory) == ("logs", 700 * 2**20)


@pytest.mark.parametrize("command", ["run", "deploy"])
def test_a_command_that_holds_a_cluster_is_not_run_again(tmp_path, monkeypatch, command):
    from capsim.experiment.running import plan_experiment, run_experiment
    from capsim.live import backend, deploying

    standing = [deployment(container(), container("logs")), hpa()]
    live = {
        "deployment": "web",
        "url": "http://localhost",
        "queries": {"rate": "sum(rate(hits[1m]))", "service_time": "0.05"},
    }
    loaded = Layers(settings={"live": live}).load("spike", "reactive")
    monkeypatch.setattr(backend, "open_backend", lambda *_: SimpleNamespace(read_workload=lambda: standing))
    monkeypatch.setattr(deploying, "read_workload", lambda _: standing)
    acts = {
        "run": lambda: run_experiment(plan_experiment(loaded, object(), 0, 1, False), tmp_path, "", None),
        "deploy": lambda: deploying.arm_as_it_stands(loaded, loaded.arms[0], None),
    }
    with pytest.raises(InputError, match=r"--set workload\.container=logs") as refusal:
        acts[command]()
    assert not isinstance(refusal.value, Unanswered)
