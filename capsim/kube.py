"""The Kubernetes API as plain JSON, with a timeout on every call and the server's own explanation in every error."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import urlsplit

from kubernetes import client, config, dynamic
from kubernetes.client.rest import ApiException
from urllib3.exceptions import HTTPError

from capsim.errors import CapsimError

Manifest = dict[str, Any]
_LOOPBACK = ("127.0.0.1", "::1", "localhost")
_TIMEOUT = (3, 15)  # connect and read; some client versions ignore a lone float


class KubeError(CapsimError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        """The HTTP status, or None if the server did not answer."""


class Ref(NamedTuple):
    """An object, or with no name a collection."""

    api_version: str
    kind: str
    namespace: str | None = None
    name: str | None = None

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        metadata = manifest["metadata"]
        return cls(manifest["apiVersion"], manifest["kind"], metadata.get("namespace"), metadata["name"])

    @property
    def path(self) -> str:
        group = "apis" if "/" in self.api_version else "api"
        scope = f"/namespaces/{self.namespace}" if self.namespace else ""
        # Every kind that capsim touches has a regular plural, which spares it API discovery.
        return f"/{group}/{self.api_version}{scope}/{self.kind.lower()}s" + (f"/{self.name}" if self.name else "")


class Kube:
    def __init__(self, configuration: Any) -> None:
        configuration.retries = 0
        self._host = configuration.host
        if urlsplit(self._host).hostname in _LOOPBACK:
            configuration.proxy = None  # the client takes one from the environment, and unlike kubectl uses it here too
        self._client = dynamic.DynamicClient(client.ApiClient(configuration), discoverer=lambda *_: None)

    @classmethod
    def from_kubeconfig(cls, path: Path, context: str) -> Self:
        configuration = client.Configuration()
        try:
            config.load_kube_config(str(path), context, configuration, persist_config=False)
        except Exception as error:  # a damaged file surfaces as any of a dozen types
            raise KubeError(f"Cannot use context {context} of {path}: {error}") from error
        return cls(configuration)

    @classmethod
    def in_cluster(cls) -> Self:
        configuration = client.Configuration()
        config.load_incluster_config(configuration)
        return cls(configuration)

    def text(self, path: str, **query: object) -> str:
        with self._explained("get", path):
            return str(self._request("get", path, query).data.decode(errors="replace"))

    def get(self, ref: Ref) -> Manifest | None:
        """The object, or None if there is none."""
        try:
            return dict(json.loads(self.text(ref.path)))
        except KubeError as error:
            if error.status != 404:
                raise
            return None

    def items(self, ref: Ref, **query: object) -> list[Manifest]:
        return list(json.loads(self.text(ref.path, **query))["items"])

    def apply(self, manifest: Manifest) -> None:
        """Server-side apply, taking over fields such as `minReplicas` that others have patched."""
        query = {"fieldManager": "capsim", "force": "true", "fieldValidation": "Strict"}
        self._write("patch", Ref.of(manifest), query, manifest, "application/apply-patch+yaml")

    def patch(self, ref: Ref, changes: Manifest, manager: str = "capsim") -> None:
        self._write("patch", ref, {"fieldManager": manager}, changes, "application/merge-patch+json")

    def delete(self, ref: Ref) -> None:
        try:
            self._write("delete", ref, {"propagationPolicy": "Background"})
        except KubeError as error:
            if error.status != 404:
                raise

    def watch(self, ref: Ref, seconds: int, **query: object) -> Iterator[tuple[str, Manifest]]:
        """Each change in a collection for `seconds`, as its type and the object."""
        with self._explained("watch", ref.path):
            query |= {"watch": "true", "timeoutSeconds": seconds}
            for line in _lines(self._request("get", ref.path, query, timeout=(3, seconds + 15)).stream()):
                event = json.loads(line)
                yield event["type"], event["object"]

    def _write(
        self, verb: str, ref: Ref, query: dict[str, Any], body: Manifest | None = None, content_type: str | None = None
    ) -> None:
        with self._explained(verb, ref.path):
            self._request(verb, ref.path, query, body, content_type).read()

    def _request(
        self,
        verb: str,
        path: str,
        query: dict[str, Any],
        body: Manifest | None = None,
        content_type: str | None = None,
        timeout: tuple[int, int] = _TIMEOUT,
    ) -> Any:
        return self._client.request(
            verb,
            path,
            body,
            query_params=list(query.items()),
            content_type=content_type,
            serialize=False,
            _request_timeout=timeout,
        )

    @contextmanager
    def _explained(self, verb: str, path: str) -> Iterator[None]:
        try:
            yield
        except ApiException as error:
            explanation = error.body or error.reason
            with suppress(ValueError, KeyError, TypeError):
                explanation = json.loads(explanation)["message"]
            raise KubeError(f"Kubernetes refused to {verb} {path}: {explanation!s:.500}", error.status) from error
        except HTTPError as error:
            raise KubeError(f"The Kubernetes API at {self._host} did not answer ({type(error).__name__}).") from error


def _lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *whole, rest = (rest + chunk).split(b"\n")
        yield from whole
