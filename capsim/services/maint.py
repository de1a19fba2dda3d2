"""Maint as kube-scheduler's HTTP extender. It shares the scheduler's pod, and answers it on loopback alone."""

import logging
import time
from collections.abc import Callable
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, Counter
from pydantic import BaseModel, JsonValue, TypeAdapter, ValidationError
from waitress.server import create_server

from capsim.control import maintenance
from capsim.services import daemon

PORT = 8888

log = logging.getLogger("maint")
_to_json = TypeAdapter[JsonValue](JsonValue).dump_json


class _NodeOrPodMetadata(BaseModel, extra="allow"):
    name: str
    uid: str = ""
    annotations: dict[str, str] = {}


class _NodeOrPod(BaseModel, extra="allow"):
    metadata: _NodeOrPodMetadata

    def judged(self, now: float) -> maintenance.Judgement:
        return maintenance.judge(self.metadata.annotations.get(maintenance.ANNOTATION), now)


class _Nodes(BaseModel):
    items: list[_NodeOrPod]


class _Attempt(BaseModel):
    Pod: _NodeOrPod
    Nodes: _Nodes


class MaintExtender:
    """A WSGI application. kube-scheduler places one pod at a time."""

    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock
        self._filtered_at: dict[str, float] = {}  # by the pod's uid, so that its filter and score share one "now"
        self.registry = CollectorRegistry()
        self._nodes = Counter("capsim_maint_nodes", "Nodes filtered, by outcome.", ["outcome"], registry=self.registry)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
        status, answer = self._answer(environ)
        start_response(status, [("Content-Type", "application/json")])
        return [_to_json(answer)]

    def _answer(self, environ: WSGIEnvironment) -> tuple[str, Any]:
        verb = {"/filter": self._filter, "/prioritize": self._prioritize}.get(environ["PATH_INFO"])
        if verb is None or environ["REQUEST_METHOD"] != "POST":
            return "404 Not Found", {"Error": "POST to /filter or /prioritize."}
        try:
            attempt = _Attempt.model_validate_json(environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0)))
        except ValidationError:
            return "400 Bad Request", {"Error": "Send a Pod and whole Nodes: set nodeCacheCapable to false."}
        return "200 OK", verb(attempt)

    def _filter(self, attempt: _Attempt) -> dict[str, Any]:
        now, nodes = self._clock(), attempt.Nodes.items
        self._filtered_at = {attempt.Pod.metadata.uid: now}
        refused = {node.metadata.name: refusal for node in nodes if (refusal := node.judged(now).refusal)}
        kept = [node.model_dump(exclude_unset=True) for node in nodes if node.metadata.name not in refused]
        self._nodes.labels("passed").inc(len(kept))
        self._nodes.labels("refused").inc(len(refused))
        fields = {"pod": attempt.Pod.metadata.name, "refused": refused}
        log.info("%d of %d nodes pass", len(kept), len(nodes), extra={"fields": fields})
        return {"Nodes": {"items": kept}, "FailedAndUnresolvableNodes": refused}  # no preemption would help there

    def _prioritize(self, attempt: _Attempt) -> list[dict[str, Any]]:
        """Extenders are meant to score to 10. The scheduler does not clamp, and has no other score to outweigh."""
        now = self._filtered_at.get(attempt.Pod.metadata.uid, self._clock())
        return [{"Host": node.metadata.name, "Score": node.judged(now).score} for node in attempt.Nodes.items]


def main() -> None:
    daemon.set_up_process()
    extender = MaintExtender()
    server = create_server(extender, host="127.0.0.1", port=PORT, threads=1)
    daemon.serve_in_background(extender.registry, {})  # Ready only once the scheduler can connect
    server.run()


if __name__ == "__main__":
    main()
