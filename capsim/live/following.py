"""Metric delivery for one service: what its predictor publishes, and the ScaledObject's spec that follows it."""

from dataclasses import dataclass
from functools import cached_property

from capsim.autoscalers.following.plan import Plan
from capsim.autoscalers.following.query import cadvisor_cpu, following_query, policy_query
from capsim.autoscalers.keda.spec import KedaSpec
from capsim.clients.kubernetes import Manifest, Ref
from capsim.clients.login import FILES, SecretLogin
from capsim.control.publishing import stale_after
from capsim.control.queries import Queries, pod_pattern
from capsim.errors import InputError
from capsim.live.target import Target
from capsim.scenario.arms import Arm

_KEDA_PARAMETERS = {part: part for part in FILES} | {"token": "bearerToken"}
_KEDA_MODES = {"token": "bearer", "username": "basic", "cert": "tls"}


@dataclass(frozen=True)
class Following:
    target: Target
    arm: Arm
    settled: float | None = None
    """In an experiment, when the last arm's pods were gone. The query looks minutes back, and must not see them."""

    @cached_property
    def plan(self) -> Plan:
        return self.arm.following()

    @property
    def label(self) -> str:
        """Of the predictor's series. Each run has its own."""
        return self.target.label + (f"/{self.settled:.0f}" if self.settled else "")

    @cached_property
    def policy_query(self) -> str:
        interval = self.arm.scenario.policy(self.arm.mode.policy).interval
        return policy_query(self.plan, self.label, stale_after(interval))

    @cached_property
    def spec(self) -> KedaSpec:
        replicas = f'kube_deployment_spec_replicas{{{self.target.scope},deployment="{self.target.name}"}}'
        query = following_query(self.plan, self._queries, self.policy_query, replicas, self._since)
        return self._plan_with_login.spec(query, self.target.prometheus_in_cluster)

    @property
    def authentication(self) -> list[Manifest]:
        """The TriggerAuthentication, if the trigger needs one of capsim's."""
        login = self.target.login
        keys = [(name, *key.split("/")) for part, name in _KEDA_PARAMETERS.items() if (key := getattr(login, part))]
        if self.plan.connection or not keys:
            return []
        refs = [{"parameter": parameter, "name": secret, "key": key} for parameter, secret, key in keys]
        ref = Ref("keda.sh/v1alpha1", "TriggerAuthentication", self.target.namespace, self.target.name_of("predictor"))
        return [ref.manifest(spec={"secretTargetRef": refs})]

    @property
    def _plan_with_login(self) -> Plan:
        """A trigger of the user's has a login that works, and it stays."""
        login = self.target.login
        if self.plan.connection or login == SecretLogin():
            return self.plan
        if login.secret_headers or (login.cert and not login.key) or set(",=") & set("".join(login.headers.values())):
            raise InputError(
                "KEDA's trigger takes no secret_headers, no header with a comma or an = in it, and no cert without "
                "its key. Give a ScaledObject whose prometheus trigger logs in, as --manifest, and capsim keeps that."
            )
        modes = ",".join(mode for part, mode in _KEDA_MODES.items() if getattr(login, part))
        headers = ",".join(f"{name}={value}" for name, value in login.headers.items())
        metadata = {key: value for key, value in (("authModes", modes), ("customHeaders", headers)) if value}
        named = {"authenticationRef": {"name": self.target.name_of("predictor")}} if login.keys else {}
        return self.plan._replace(connection={"metadata": metadata, **named})

    @property
    def _since(self) -> float | None:
        return None if self.settled is None else self.settled + self.plan.rate_window

    @property
    def _queries(self) -> Queries:
        target, queries = self.target, self.target.queries
        cpu = queries.cpu_by_pod or cadvisor_cpu(self.plan, target.namespace, pod_pattern(target.name))
        if self._since is None:
            return queries.changed(cpu_by_pod=cpu)
        since = f" and on () vector(time()) > {self._since:.3f}"
        return queries.changed(rate=queries.rate + since, cpu_by_pod=cpu + since)
