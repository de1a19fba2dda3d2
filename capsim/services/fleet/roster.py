"""The services that have opted in, and a thread for each, so that none waits for another."""

import json
import logging
import threading
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from pydantic import Field

from capsim.clients.kubernetes import KubeClient, Manifest, Ref, annotation
from capsim.clients.login import SecretLogin
from capsim.clients.mirror import Mirror
from capsim.services import daemon, hpa_marks
from capsim.services.fleet.policy import ANNOTATION, ServicePolicy, read_policy
from capsim.settings import Settings

HPAS = Ref("autoscaling/v2", "HorizontalPodAutoscaler")
_AFTER_A_FAULT = 30

log = logging.getLogger("roster")


class Store(Settings):
    url: str
    login: SecretLogin = SecretLogin()
    labels: dict[str, str] = Field(default_factory=dict)
    """What sets this cluster's series of kube-state-metrics apart."""


class FleetConfig(Settings):
    """What the chart writes."""

    namespace: str
    name: str
    """Of the Helm release."""
    namespaces: list[str] = Field(default_factory=list)
    """With none, all."""
    services: dict[str, Any] = Field(default_factory=dict)
    """By NAMESPACE/DEPLOYMENT. Each is checked on its own, so that one cannot stop the rest."""
    prometheus: Store | None = None
    predictor: str = ""

    @property
    def install(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def lease(self) -> Ref:
        """Not `capsim`, by which a command claims the namespace."""
        return Ref("coordination.k8s.io/v1", "Lease", self.namespace, f"{self.name}-scaler")


class Member(NamedTuple):
    hpa: Manifest | None
    policy: ServicePolicy | str | None
    """Or what is wrong with it. None if it has opted out, and its HPA is still to be handed back."""


def ref_of(hpa: Manifest) -> Ref:
    return HPAS._replace(namespace=hpa["metadata"]["namespace"], name=hpa["metadata"]["name"])


def own_scaler_of(kube: KubeClient, hpa: Ref) -> str | None:
    """The Deployment that `capsim deploy` or an experiment runs for this HPA alone. It knows of no Lease or claim."""
    name = daemon.daemon_name(hpa.name or "", "scaler")
    scale = kube.get(Ref("apps/v1", "Deployment", hpa.namespace, f"{name}/scale"))
    return name if scale and (scale["spec"].get("replicas") or scale["status"].get("replicas")) else None


def _target_of(hpa: Manifest) -> str:
    return f"{hpa['metadata']['namespace']}/{hpa['spec']['scaleTargetRef']['name']}"


class Roster:
    def __init__(self, config: FleetConfig, kube: KubeClient) -> None:
        self._install = config.install
        self._listed = {target: json.dumps(policy) for target, policy in config.services.items()}
        scopes = [HPAS._replace(namespace=name) for name in config.namespaces] or [HPAS]
        self.mirrors = {scope.namespace: Mirror(kube, scope, self._concerns_us) for scope in scopes}
        self.members: dict[str, Member] = {}
        """By NAMESPACE/DEPLOYMENT, as of the last `refresh`."""

    def follow(self) -> None:
        for mirror in self.mirrors.values():
            daemon.in_background(mirror.follow)

    @property
    def has_tried(self) -> bool:
        """A namespace that may not be read holds up no other."""
        mirrors = self.mirrors.values()
        return any(one.was_listed for one in mirrors) and all(one.was_listed or one.failure for one in mirrors)

    def refresh(self) -> None:
        hpas: dict[str, list[Manifest]] = {}
        for hpa in (one for mirror in self.mirrors.values() for one in mirror.objects.values()):
            hpas.setdefault(_target_of(hpa), []).append(hpa)
        absent = {target: Member(None, self._why_absent(target)) for target in self._listed.keys() - hpas.keys()}
        self.members = absent | {target: self._member(target, found) for target, found in hpas.items()}

    def latest(self, hpa: Manifest) -> Manifest | None:
        mirror = self.mirrors.get(hpa["metadata"]["namespace"]) or self.mirrors[None]
        return mirror.objects.get(hpa["metadata"]["uid"])

    def _concerns_us(self, hpa: Manifest) -> bool:
        return self._has_opted_in(hpa) or self._is_claimed(hpa)

    def _has_opted_in(self, hpa: Manifest) -> bool:
        return annotation(hpa, ANNOTATION) is not None or _target_of(hpa) in self._listed

    def _is_claimed(self, hpa: Manifest) -> bool:
        return hpa_marks.mark(hpa, hpa_marks.CLAIM) == self._install

    def _why_absent(self, target: str) -> str:
        mirror = self.mirrors.get(target.partition("/")[0]) or self.mirrors.get(None)
        if mirror is None:
            return f"The values have a policy for {target}, outside `namespaces`. Add its namespace there."
        return mirror.failure or f"No HPA scales the Deployment {target}. Make one, or correct the name in the values."

    def _member(self, target: str, hpas: list[Manifest]) -> Member:
        hpa = min(hpas, key=lambda one: (not self._is_claimed(one), one["metadata"]["name"]))
        own, kind = annotation(hpa, ANNOTATION), hpa["spec"]["scaleTargetRef"]["kind"]
        if not self._has_opted_in(hpa):
            return Member(hpa, None)
        if hpas[1:]:
            return Member(hpa, f"{len(hpas)} HPAs scale something named {target}. Keep one.")
        if kind != "Deployment":
            return Member(hpa, f"The HPA scales a {kind}, and capsim serves only Deployments. Remove its policy.")
        if own is not None and not hpa_marks.owner_of(hpa):
            return Member(hpa, read_policy(own, f"The annotation {ANNOTATION}"))
        if target not in self._listed:
            return Member(hpa, f"KEDA does not pass an edit of {ANNOTATION} on. Move it to the chart's `services`.")
        return Member(hpa, read_policy(self._listed[target], f"The policy for {target} in the chart's values"))


class Worker(Protocol):
    def step(self) -> float:
        """Returns the seconds until the next."""


Key = TypeVar("Key")
Hand = TypeVar("Hand", bound=Worker)


class Crew(Generic[Key, Hand]):
    def __init__(self, hire: Callable[[Key], Hand]) -> None:
        self._hire = hire
        self._hired: dict[Key, tuple[Hand, threading.Event]] = {}

    def __iter__(self) -> Iterator[Hand]:
        return iter([worker for worker, _ in self._hired.values()])

    def keep(self, keys: Collection[Key]) -> None:
        """The others end after the step that they are in."""
        for key in self._hired.keys() - keys:
            self._hired[key][1].set()
        self._hired = {key: self._hired.get(key) or self._start(key) for key in keys}

    def _start(self, key: Key) -> tuple[Hand, threading.Event]:
        worker, is_dismissed = self._hire(key), threading.Event()
        daemon.in_background(partial(_work, key, worker, is_dismissed))
        return worker, is_dismissed


def _work(key: object, worker: Worker, is_dismissed: threading.Event) -> None:
    pause = 0.0
    while not is_dismissed.wait(pause):
        try:
            pause = worker.step()
        except (Exception, SystemExit):
            log.exception("a pass for %s failed", key)
            pause = _AFTER_A_FAULT
