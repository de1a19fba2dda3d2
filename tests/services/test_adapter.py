"""The stand-in for KEDA, against servers that answer on cue. tests/live has it behind the real API server."""

import shutil
import threading

import pytest
import requests

from capsim.autoscalers.keda.spec import Fallback
from capsim.clients.kubernetes import Ref
from capsim.services.adapter import API, Adapter, AdapterConfig, api_server, own_certificate
from tests.services.stub_server import client, serving

METRIC = f"/apis/{API}/namespaces/capsim/s1-prometheus"
FALLBACK = Fallback.model_validate({"failureThreshold": 2, "replicas": 10, "behavior": "currentReplicasIfHigher"})
DOWN = (503, b"down", {})


def result(*values):
    data = {"result": [{"metric": {}, "value": [0, value]} for value in values]}
    return 200, {"status": "success", "data": data}, {}


def adapter_at(prometheus, kube, fallback=FALLBACK):
    deployment = Ref("apps/v1", "Deployment", "capsim", "echo")
    names = {"metric": "s1-prometheus", "query": "q", "host": "localhost", "client_ca": ""}
    config = AdapterConfig(
        prometheus=prometheus, polling_interval=15, fallback=fallback, deployment=deployment, **names
    )
    return Adapter(AdapterConfig.model_validate_json(config.model_dump_json()), client(kube))


@pytest.mark.parametrize(
    ("current", "fallback", "held"), [(3, FALLBACK, "10000m"), (12, FALLBACK, "12000m"), (3, None, 500)]
)
def test_it_falls_back_on_the_third_failure_in_a_row(current, fallback, held):
    answers = [result("2.5"), DOWN, result(), result("4"), DOWN, result("NaN"), result(), DOWN, result("1")]
    with (
        serving(lambda _: answers.pop(0)) as prometheus,
        serving(lambda _: (200, {"spec": {"replicas": current}}, {})) as kube,
    ):
        adapter = adapter_at(prometheus, kube, fallback)
        served = [adapter.answer(METRIC) for _ in range(len(answers))]
    values = [body["items"][0]["value"] if code == 200 else code for code, body in served]
    assert values == ["2500m", 500, 500, "4000m", 500, 500, held, held, "1000m"]


def test_it_never_falls_back_without_knowing_the_replicas():
    with serving(lambda _: DOWN) as url:
        adapter = adapter_at(url, url)
        assert ([adapter.read() for _ in range(4)], adapter.status.state) == ([None] * 4, "failing")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_it_serves_its_one_metric_and_only_to_the_api_server(tmp_path):
    for name in ("adapter", "proxy", "stranger"):
        (tmp_path / name).mkdir()
        own_certificate("localhost", tmp_path / name)
    first = (tmp_path / "adapter/tls.crt").read_text()
    assert own_certificate("localhost", tmp_path / "adapter").pem == first

    def get(path, who="proxy"):
        with requests.Session() as session:
            session.trust_env, session.verify = False, str(tmp_path / "adapter/tls.crt")
            session.cert = who and (str(tmp_path / who / "tls.crt"), str(tmp_path / who / "tls.key"))
            return session.get(f"https://localhost:{server.server_port}{path}", timeout=60)

    authority = (tmp_path / "proxy/tls.crt").read_text()
    with (
        serving(lambda _: result("3")) as url,
        api_server(adapter_at(url, url), authority, tmp_path / "adapter", ("127.0.0.1", 0)) as server,
    ):
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        assert get(f"{METRIC}?labelSelector=").json()["items"][0]["value"] == "3000m"
        assert [one["name"] for one in get(f"/apis/{API}").json()["resources"]] == ["s1-prometheus"]
        assert get(METRIC.replace("capsim", "shop")).status_code == 404
        for who in (None, "stranger"):
            with pytest.raises(requests.ConnectionError):
                get(METRIC, who)
        server.shutdown()
