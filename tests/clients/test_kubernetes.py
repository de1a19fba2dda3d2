"""The client, as each supported version of `kubernetes` carries it, against a server on loopback."""

import json
import socket

import pytest

from capsim.clients import kubernetes
from capsim.clients.kubernetes import KubeClient, KubeError, Ref, is_evicted, is_ready, restarts, why_unscheduled
from tests.services.hpas import REF
from tests.services.stub_server import client, serving


def from_kubeconfig(folder, server):
    kubeconfig = {
        "clusters": [{"name": "test", "cluster": {"server": server}}],
        "users": [{"name": "test", "user": {"token": "made-up"}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    }
    (path := folder / "kubeconfig").write_text(json.dumps(kubeconfig))
    return KubeClient.from_kubeconfig(path, "test")


@pytest.mark.parametrize(("status", "attempts"), [(429, 5), (502, 5), (403, 1), (422, 1)])
def test_a_command_retries_only_what_may_pass_and_waits_as_long_as_it_is_asked(monkeypatch, status, attempts):
    pauses = []
    monkeypatch.setattr(kubernetes.time, "sleep", pauses.append)
    with serving(lambda _: (status, {"message": "no"}, {"Retry-After": "7"})) as url, pytest.raises(KubeError):
        client(url).update(REF, lambda _: {"spec": {}})
    assert pauses == [7] * (attempts - 1)


def test_a_server_that_never_answers_is_given_up_on():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(KubeError, match="did not answer"):
        client(f"http://127.0.0.1:{silent.getsockname()[1]}").get(REF, patience=0.05)


def test_a_caller_without_credentials_is_told_to_log_in_and_not_to_grant_them_rights():
    refusal = {"message": 'User "system:anonymous" cannot get resource "horizontalpodautoscalers"'}
    with serving(lambda _: (403, refusal, {})) as url, pytest.raises(KubeError, match=r"log in again\.$"):
        client(url).get(REF)


def test_each_write_goes_out_as_the_api_takes_it():
    sent, made = [], REF.manifest({"labels": {"a": "b"}}, spec={"maxReplicas": 3})
    with serving(lambda _: (200, {}, {}), sent.append) as url:
        client(url).create(made)
        client(url).apply(made)
        client(url).patch_as_read(REF, {"metadata": {"resourceVersion": "7"}}, {"spec": {"behavior": None}})
        client(url).delete(REF)
    hpas = "/apis/autoscaling/v2/namespaces/shop/horizontalpodautoscalers"
    whole = {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": "web", "namespace": "shop", "labels": {"a": "b"}},
        "spec": {"maxReplicas": 3},
    }
    assert [(one.method, one.path) for one in sent] == [
        ("POST", f"{hpas}?fieldManager=capsim"),
        ("PATCH", f"{hpas}/web?fieldManager=capsim&force=true&fieldValidation=Strict"),
        ("PATCH", f"{hpas}/web?fieldManager=capsim"),
        ("DELETE", f"{hpas}/web?propagationPolicy=Background"),
    ]
    assert [(one.headers["Content-Type"], one.body) for one in sent[:3]] == [
        ("application/json", whole),
        ("application/apply-patch+yaml", whole),
        ("application/merge-patch+json", {"spec": {"behavior": None}, "metadata": {"resourceVersion": "7"}}),
    ]


def test_an_object_outside_any_namespace_names_none():
    manifest = Ref("v1", "Namespace", name="shop").manifest()
    assert manifest == {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}}


def test_a_watch_gives_whole_events_only():
    events = b'{"type": "ADDED", "object": {"a": 1}}\n{"type": "DELETED", "object": {}}\n{"type": "ADD'
    with serving(lambda _: (200, events, {}), (sent := []).append) as url:
        seen = list(client(url).watch(Ref("v1", "Pod", "shop"), 30, labelSelector="app=web"))
    assert seen == [("ADDED", {"a": 1}), ("DELETED", {})]
    assert sent[0].path == "/api/v1/namespaces/shop/pods?labelSelector=app%3Dweb&watch=true&timeoutSeconds=30"


@pytest.mark.parametrize(
    ("call", "passed_over", "raised", "result"),
    [
        (KubeClient.get, 404, 403, None),
        (KubeClient.delete, 404, 403, None),
        (KubeClient.items_if_allowed, 403, 404, []),
    ],
)
def test_only_the_expected_refusal_is_passed_over(call, passed_over, raised, result):
    statuses = iter([passed_over, raised])
    with serving(lambda _: (next(statuses), {"message": "no"}, {})) as url:
        assert call(client(url), REF) == result
        with pytest.raises(KubeError, match="refused"):
            call(client(url), REF)


@pytest.mark.parametrize(
    ("host", "no_proxy", "answered_by"),
    [("127.0.0.1", "", "cluster"), ("127.1", "", "proxy"), ("127.1", "127.1", "cluster")],
    ids=["loopback", "elsewhere", "exempt"],
)
def test_a_proxy_in_the_environment_is_used_as_kubectl_uses_it(monkeypatch, tmp_path, host, no_proxy, answered_by):
    """127.1 is 127.0.0.1 too, under a name that capsim does not take for loopback."""
    with (
        serving(lambda _: (200, {"gitVersion": "cluster"}, {})) as url,
        serving(lambda _: (200, {"gitVersion": "proxy"}, {})) as proxy,
    ):
        monkeypatch.setenv("http_proxy", proxy)
        monkeypatch.setenv("no_proxy", no_proxy)
        assert from_kubeconfig(tmp_path, url.replace("127.0.0.1", host)).version() == answered_by


def test_the_kubeconfig_s_token_is_sent(tmp_path):
    with serving(lambda _: (200, {}, {}), (sent := []).append) as url:
        from_kubeconfig(tmp_path, url).get(REF)
    assert sent[0].headers["Authorization"] == "Bearer made-up"


def pod(metadata=(), **conditions):
    listed = [{"type": kind, "status": status, "message": f"{kind} is {status}"} for kind, status in conditions.items()]
    return {"metadata": dict(metadata), "status": {"conditions": listed}}


def test_a_pod_is_ready_by_its_condition_until_it_is_deleted():
    assert is_ready(pod(PodScheduled="True", Ready="True"))
    assert not is_ready(pod(PodScheduled="True", Ready="False"))
    assert not is_ready(pod({"deletionTimestamp": "2030-03-01T08:00:00Z"}, Ready="True"))


def test_a_condition_counts_only_with_its_status():
    assert [is_evicted(pod(DisruptionTarget=status)) for status in ("True", "False")] == [True, False]
    assert [why_unscheduled(pod(PodScheduled=status)) for status in ("True", "False")] == ["", "PodScheduled is False"]


def test_a_new_pod_has_nothing_to_tell():
    new = {"metadata": {}, "status": {"phase": "Pending"}}
    assert (is_ready(new), is_evicted(new), why_unscheduled(new), restarts(new)) == (False, False, "", 0)


def test_a_sidecar_s_restarts_count_too():
    status = {"initContainerStatuses": [{"restartCount": 2}], "containerStatuses": [{"restartCount": 1}]}
    assert restarts({"status": status}) == 3
