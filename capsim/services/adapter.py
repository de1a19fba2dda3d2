"""The adapter pod: on capsim's own cluster it stands in for KEDA, and serves one query as an external metric."""

import json
import logging
import ssl
import subprocess
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Literal

from prometheus_client import CollectorRegistry
from pydantic import BaseModel

from capsim.autoscalers.keda.spec import Fallback
from capsim.clients.kubernetes import KubeClient, Manifest, Ref
from capsim.clients.prometheus import Prometheus, PrometheusError
from capsim.errors import CapsimError
from capsim.services import daemon

log = logging.getLogger("adapter")

API = "external.metrics.k8s.io/v1beta1"
_PORT = 8443
_KEYS = Path("/keys")


class AdapterConfig(BaseModel, frozen=True):
    metric: str
    prometheus: str
    query: str
    polling_interval: float
    fallback: Fallback | None
    deployment: Ref
    host: str
    """The name by which the API server calls it."""
    client_ca: str
    """That of the API server as a proxy. It has authorised the request, and no other client is let in."""


class AdapterStatus(BaseModel, frozen=True):
    state: Literal["answering", "failing", "falling_back"] = "answering"
    detail: str = ""


class Certificate(BaseModel, frozen=True):
    pem: str


class Adapter:
    def __init__(self, config: AdapterConfig, kube: KubeClient) -> None:
        self._config, self._kube, self._prometheus = config, kube, Prometheus(config.prometheus)
        self._failures, self._lock = 0, threading.Lock()
        self.status = AdapterStatus()

    def read(self) -> float | None:
        """As in KEDA, its own polls and the HPA's reads count failures together."""
        with self._lock:
            try:
                if (value := self._prometheus.value(self._config.query)) is None:
                    raise PrometheusError("The query has no result.")
            except PrometheusError as error:
                log.warning("%s", error)
                return self._after_failure(str(error))
            self._failures, self.status = 0, AdapterStatus()
            return value

    def _after_failure(self, cause: str) -> float | None:
        self._failures += 1
        fallback = self._config.fallback
        if fallback and self._failures > fallback.failure_threshold:
            try:
                current = self._kube.data(f"{self._config.deployment.path}/scale")["spec"].get("replicas", 0)
                self.status = AdapterStatus(state="falling_back", detail=cause)
                return fallback.wanted(current)
            except CapsimError as error:
                cause = str(error)
        self.status = AdapterStatus(state="failing", detail=cause)
        return None

    def answer(self, path: str) -> tuple[int, Manifest]:
        metric, namespace = self._config.metric, self._config.deployment.namespace
        if path == f"/apis/{API}":
            resource = {"name": metric, "namespaced": True, "kind": "ExternalMetricValueList", "verbs": ["get"]}
            return 200, {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": API, "resources": [resource]}
        if path != f"/apis/{API}/namespaces/{namespace}/{metric}":
            return _refusal(404, f"capsim serves only {metric}, in the namespace {namespace}")
        if (value := self.read()) is None:
            return _refusal(500, self.status.detail)
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        item = {"metricName": metric, "timestamp": now, "value": f"{round(value * 1000)}m"}
        return 200, {"kind": "ExternalMetricValueList", "apiVersion": API, "metadata": {}, "items": [item]}


def _refusal(code: int, message: str) -> tuple[int, Manifest]:
    return code, {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "message": message}


def own_certificate(host: str, folder: Path) -> Certificate:
    """The key never leaves the pod, and outlasts a restart of its container."""
    if not (path := folder / "tls.crt").exists():
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", str(folder / "tls.key")]
        names = ["-subj", f"/CN={host}", "-addext", f"subjectAltName=DNS:{host}"]
        subprocess.run(["openssl", "req", "-x509", *key, *names, "-out", path], check=True, capture_output=True)
    return Certificate(pem=path.read_text())


def api_server(adapter: Adapter, client_ca: str, folder: Path, address: tuple[str, int]) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            code, body = adapter.answer(self.path.partition("?")[0])
            self.send_response(code)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data := json.dumps(body).encode())))
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *_: object, **__: object) -> None:
            pass

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "tls.crt", folder / "tls.key")
    tls.load_verify_locations(cadata=client_ca)
    tls.verify_mode = ssl.CERT_REQUIRED
    server = ThreadingHTTPServer(address, Handler)
    # Each handshake is in its own thread, so that a silent client holds up no other.
    server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    return server


def main() -> None:
    config = daemon.start_up(AdapterConfig)
    adapter, certificate = Adapter(config, KubeClient.in_cluster()), own_certificate(config.host, _KEYS)
    server = api_server(adapter, config.client_ca, _KEYS, ("", _PORT))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    pages: daemon.Pages = {"/status": lambda: adapter.status, "/certificate": lambda: certificate}
    watchdog = daemon.serve_in_background(CollectorRegistry(), pages)
    for _ in daemon.ticks(config.polling_interval, 0):
        with watchdog.working():
            adapter.read()


if __name__ == "__main__":
    main()
