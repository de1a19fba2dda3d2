"""The Kubernetes API as plain JSON, with a timeout on every call and the server's own explanation in every error."""

import json
import random
import re
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies

from kubernetes import client, config, dynamic
from kubernetes.client.rest import ApiException
from urllib3.exceptions import HTTPError
from websocket import WebSocket, WebSocketBadStatusException, WebSocketException

from capsim.errors import CapsimError, root_cause

Manifest = dict[str, Any]
UNNAMED = "an unnamed writer"
_LOOPBACK = ("127.0.0.1", "::1", "localhost")
_TIMEOUT = (3, 15)  # connect and read; some client versions ignore a lone float
_ATTEMPTS = 5
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30


class KubeError(CapsimError):
    def __init__(self, message: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status = status
        """The HTTP status, or None if the server did not answer."""
        self.retry_after = retry_after

    @property
    def may_pass(self) -> bool:
        return self.status is None or self.status in (409, 429) or self.status >= 500


@contextmanager
def tolerating(status: int) -> Iterator[None]:
    """As `suppress`, for a refusal with that HTTP status alone."""
    try:
        yield
    except KubeError as error:
        if error.status != status:
            raise


def back_off(failures: int, error: KubeError | None = None) -> float:
    """Seconds to wait after that many failures in a row: doubling, with jitter, and as long as the server asks."""
    pause = min(_FIRST_PAUSE * 2.0 ** min(failures - 1, 10), _LONGEST_PAUSE) * random.uniform(0.75, 1)
    return max(pause, min(error.retry_after, _LONGEST_PAUSE) if error else 0)


def plural(kind: str) -> str:
    """By the rule that names Kubernetes' own resources, which spares capsim API discovery.

    >>> plural("NetworkPolicy"), plural("PriorityClass"), plural("Gateway"), plural("Endpoints")
    ('networkpolicies', 'priorityclasses', 'gateways', 'endpoints')
    """
    if re.search("[^aeiou]y$", name := kind.lower()):
        return f"{name[:-1]}ies"
    return name if name == "endpoints" else name + ("es" if name.endswith(("s", "x", "ch", "sh")) else "s")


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
        return f"/{group}/{self.api_version}{scope}/{plural(self.kind)}" + (f"/{self.name}" if self.name else "")

    def manifest(self, metadata: Manifest | None = None, **parts: object) -> Manifest:
        """The object that this names, with further `metadata` and parts such as `spec`."""
        identity = {"name": self.name} | ({"namespace": self.namespace} if self.namespace else {})
        return {"apiVersion": self.api_version, "kind": self.kind, "metadata": identity | (metadata or {}), **parts}


def annotation(manifest: Manifest, name: str) -> str | None:
    value: str | None = manifest["metadata"].get("annotations", {}).get(name)
    return value


def managers(manifest: Manifest, *path: str) -> Iterator[str]:
    """The field managers that own a field, or something under it. Whoever changes a value becomes its only owner."""
    for entry in manifest["metadata"].get("managedFields", []):
        fields = entry.get("fieldsV1", {})
        for key in path[:-1]:
            fields = fields.get(f"f:{key}", {})
        if f"f:{path[-1]}" in fields:
            yield entry.get("manager") or UNNAMED


def is_leaving(pod: Manifest) -> bool:
    return "deletionTimestamp" in pod["metadata"]


def is_ready(pod: Manifest) -> bool:
    """A node's status says it in the same way."""
    return bool(_condition(pod, "Ready", "True")) and not is_leaving(pod)


def is_evicted(pod: Manifest) -> bool:
    """By a drain, a preemption or a taint. A scale-down sets no such condition."""
    return bool(_condition(pod, "DisruptionTarget", "True"))


def why_unscheduled(pod: Manifest) -> str:
    return str(_condition(pod, "PodScheduled", "False").get("message", ""))


def restarts(pod: Manifest) -> int:
    containers = (*pod["status"].get("initContainerStatuses", []), *pod["status"].get("containerStatuses", []))
    return sum(container["restartCount"] for container in containers)


def _condition(pod: Manifest, kind: str, status: str) -> Manifest:
    conditions: list[Manifest] = pod["status"].get("conditions", [])
    return next((one for one in conditions if (one["type"], one["status"]) == (kind, status)), {})


class KubeClient:
    def __init__(self, configuration: Any) -> None:
        configuration.retries = 0
        self.host: str = configuration.host
        if self.is_local:
            configuration.proxy = None  # the client takes one from the environment, and unlike kubectl uses it here too
        configuration.no_proxy = getproxies().get("no")  # version 34.1 reads NO_PROXY, and then forgets it
        self._configuration = configuration
        self._client = dynamic.DynamicClient(client.ApiClient(configuration), discoverer=lambda *_: None)

    @property
    def is_local(self) -> bool:
        return urlsplit(self.host).hostname in _LOOPBACK

    @classmethod
    def from_kubeconfig(cls, path: Path | str, context: str) -> Self:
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

    def text(self, path: str, /, *, patience: int = _TIMEOUT[1], **query: object) -> str:
        with self._explained("get", path):
            response = self._request("get", path, query, timeout=(_TIMEOUT[0], patience))
            return str(response.data.decode(errors="replace"))

    def data(self, path: str, /, *, patience: int = _TIMEOUT[1], **query: object) -> Manifest:
        try:
            return dict(json.loads(self.text(path, patience=patience, **query)))
        except (ValueError, TypeError):  # a proxy's login page, say
            raise KubeError(f"{self.host}{path} did not answer in JSON. Check that it is the right address.") from None

    def get(self, ref: Ref, patience: int = _TIMEOUT[1]) -> Manifest | None:
        """The object, or None if there is none."""
        with tolerating(404):
            return self.data(ref.path, patience=patience)
        return None

    def version(self) -> str:
        return str(self.data("/version")["gitVersion"])

    def items(self, ref: Ref, **query: object) -> list[Manifest]:
        return list(self.data(ref.path, patience=_TIMEOUT[1], **query)["items"])

    def items_if_allowed(self, ref: Ref, **query: object) -> list[Manifest]:
        """Empty for a context that may not list them."""
        with tolerating(403):
            return self.items(ref, **query)
        return []

    def create(self, manifest: Manifest) -> None:
        """Fails with 409 if it exists."""
        self._write("post", Ref.of(manifest)._replace(name=None), {"fieldManager": "capsim"}, manifest)

    def apply(self, manifest: Manifest) -> None:
        """Server-side apply, taking over fields such as `minReplicas` that others have patched."""
        query = {"fieldManager": "capsim", "force": "true", "fieldValidation": "Strict"}
        self._write("patch", Ref.of(manifest), query, manifest, "application/apply-patch+yaml")

    def patch(self, ref: Ref, changes: Manifest, manager: str = "capsim") -> None:
        self._write("patch", ref, {"fieldManager": manager}, changes, "application/merge-patch+json")

    def patch_as_read(self, ref: Ref, read: Manifest, changes: Manifest, manager: str = "capsim") -> None:
        """Fails with 409 if the object has changed since it was `read`, and so never undoes another's write."""
        metadata = changes.get("metadata", {}) | {"resourceVersion": read["metadata"]["resourceVersion"]}
        self.patch(ref, changes | {"metadata": metadata}, manager)

    def update(self, ref: Ref, changes_for: Callable[[Manifest], Manifest], manager: str = "capsim") -> bool:
        """Read and patch, again after a fault that may pass. Returns whether the object exists."""
        failures = 0
        while True:
            try:
                if (read := self.get(ref)) and (changes := changes_for(read)):
                    self.patch_as_read(ref, read, changes, manager)
                return read is not None
            except KubeError as error:
                if (failures := failures + 1) == _ATTEMPTS or not error.may_pass:
                    raise
                time.sleep(back_off(failures, error))

    def delete(self, ref: Ref) -> None:
        with tolerating(404):
            self._write("delete", ref, {"propagationPolicy": "Background"})

    def watch(self, ref: Ref, seconds: int, **query: object) -> Iterator[tuple[str, Manifest]]:
        """Each change in a collection for `seconds`, as its type and the object."""
        for line in self.lines(ref.path, seconds + 15, **query, watch="true", timeoutSeconds=seconds):
            try:
                event = json.loads(line)
            except ValueError:
                raise KubeError(f"{self.host}{ref.path} did not answer in JSON. Check the address.") from None
            yield event["type"], event["object"]

    def lines(self, path: str, patience: int, /, **query: object) -> Iterator[str]:
        """The whole lines of a stream, as they come."""
        with self._explained("follow", path):
            rest = b""
            for chunk in self._request("get", path, query, timeout=(_TIMEOUT[0], patience)).stream():
                *whole, rest = (rest + chunk).split(b"\n")
                yield from (line.decode(errors="replace") for line in whole)

    def websocket(self, path: str, protocol: str, patience: float) -> WebSocket:
        """Not by the library's own, which has no timeout and drops the server's explanation."""
        given, proxy = self._configuration, urlsplit(self._configuration.proxy or "")
        tls = {"ca_certs": given.ssl_ca_cert, "certfile": given.cert_file, "keyfile": given.key_file}
        tls |= {"server_hostname": given.tls_server_name, "cert_reqs": None if given.verify_ssl else ssl.CERT_NONE}
        opened = WebSocket(sslopt={key: value for key, value in tls.items() if value is not None})
        try:
            opened.connect(  # type: ignore[no-untyped-call]
                "ws" + self.host.removeprefix("http") + path,
                header={one["key"]: one["value"] for one in given.auth_settings().values() if one["value"]},
                subprotocols=[protocol],
                timeout=patience,
                http_proxy_host=proxy.hostname or "none",  # with no host it would ask the environment
                http_proxy_port=proxy.port or 80,
                http_proxy_auth=proxy.username and (unquote(proxy.username), unquote(proxy.password or "")),
                http_no_proxy=None if proxy.hostname else ["*"],
            )
        except WebSocketBadStatusException as error:
            raise _refusal("open", path, error.status_code, error.resp_body or "no reason given") from error
        except (OSError, WebSocketException) as error:
            raise self._silence(error) from error
        return opened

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
            retry_after = str((error.headers or {}).get("Retry-After", ""))
            raise _refusal(verb, path, error.status, error.body or error.reason, retry_after) from error
        except HTTPError as error:
            raise self._silence(error) from error

    def _silence(self, error: Exception) -> KubeError:
        return KubeError(f"The Kubernetes API at {self.host} did not answer ({root_cause(error)}).")


def _refusal(verb: str, path: str, status: int | None, body: object, retry_after: str = "") -> KubeError:
    explanation = str(body.decode(errors="replace") if isinstance(body, bytes) else body).strip()
    with suppress(ValueError, KeyError, TypeError):
        explanation = json.loads(explanation)["message"]
    message = f"Kubernetes refused to {verb} {path}: {explanation:.500}"
    if status == 401 or '"system:anonymous"' in explanation:  # a login plugin that fails leaves no credentials
        message += ". The credentials are missing, wrong or expired; log in again."
    elif status == 403 and (missing := re.search(r'cannot (\w+) resource "(.+?)"', explanation)):
        message += f". Grant the verb {missing[1]} on {missing[2]} in a Role or ClusterRole."
    return KubeError(message, status or None, float(retry_after) if retry_after.isdecimal() else 0)
