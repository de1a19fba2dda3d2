"""Istio's VirtualServices and DestinationRules, as a scenario's `client`, timeout and routing."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal, NamedTuple, get_args

from pydantic import AfterValidator, Field

from capsim.autoscalers.hpa.spec import text_values
from capsim.errors import first_few, suggest
from capsim.inputs.manifests.keys import check_keys, is_read
from capsim.inputs.manifests.monitors import services_of
from capsim.inputs.manifests.objects import KubeObject
from capsim.inputs.manifests.questions import Questions
from capsim.inputs.manifests.selection import Selection
from capsim.kube.client import LEAST_RETRIES_AT_ONCE, MOST_BUDGET, Failure
from capsim.kube.labels import Partial
from capsim.kube.pod import PodTemplate
from capsim.kube.workload import LONGEST_TIMEOUT, Workload
from capsim.scenario.changes import get_value, inline_yaml, set_value
from capsim.settings import Count, Duration, Number
from capsim.units import format_duration, parse_duration

_DEFAULT_RETRY_ON = "connect-failure,refused-stream,unavailable,cancelled"
_RETRIED_BY: dict[Failure, set[str]] = {
    # Envoy handles a try that times out as a reset (router.cc), so `504` and `deadline-exceeded` do not retry it.
    "timeout": {"5xx", "gateway-error", "reset"},
    "error": {"5xx", "gateway-error", "503"},
    "connect": {"5xx", "gateway-error", "reset", "reset-before-request", "connect-failure"},
}
_GRPC_ERRORS = {"unavailable", "resource-exhausted"}
_CONDITIONS = sorted(
    _GRPC_ERRORS.union(*_RETRIED_BY.values())
    | {"refused-stream", "retriable-4xx", "retriable-status-codes", "retriable-headers", "envoy-ratelimited"}
    | {"http3-post-connect-failure", "cancelled", "deadline-exceeded", "internal"}
)
_ROUTINGS = {"RANDOM": "random", "ROUND_ROBIN": "round-robin"}
_ROUTINGS |= dict.fromkeys(("LEAST_REQUEST", "LEAST_CONN"), "least-request")
_MOST_LISTED = 5


def _conditions(text: str) -> set[str]:
    return set(filter(None, map(str.strip, text.split(","))))


def _known_conditions(text: str) -> str:
    for word in sorted(_conditions(text)):
        if word not in _CONDITIONS and not (len(word) == 3 and word.isdecimal()):
            raise ValueError(f"Envoy has no condition {word!r:.60}. {suggest(word[:100], _CONDITIONS)}")
    return text


_Timeout = Annotated[Duration, AfterValidator(lambda seconds: min(seconds, LONGEST_TIMEOUT))]
"""Zero is none."""


class _Retries(Partial):
    attempts: Annotated[Count, Field(ge=0, le=100)] = 0
    per_try_timeout: _Timeout = 0
    retry_on: Annotated[str, AfterValidator(_known_conditions)] = ""
    backoff: _Timeout = 0


class _Route(Partial):
    timeout: _Timeout = 0
    retries: _Retries | None = None


class _Budget(Partial):
    percent: Annotated[Number, Field(ge=0, le=100)] = 20
    min_retry_concurrency: Annotated[Count, Field(ge=0)] = 0


class _Balancer(Partial):
    simple: Literal["UNSPECIFIED", "LEAST_CONN", "RANDOM", "PASSTHROUGH", "ROUND_ROBIN", "LEAST_REQUEST"] | None = None
    consistent_hash: Any = None
    warmup: Any = None
    warmup_duration_secs: Any = None


class _Policy(Partial):
    load_balancer: _Balancer = Field(default_factory=_Balancer)
    retry_budget: _Budget | None = None
    outlier_detection: Any = None
    connection_pool: Any = None
    port_level_settings: Any = None


class _Destination(NamedTuple):
    """The workload, as a mesh names it."""

    services: Sequence[str]
    namespace: str | None
    labels: Mapping[str, str] | None
    """Of its pods, if their template is among the manifests."""
    is_grpc: bool

    def is_at(self, host: object, item: KubeObject) -> bool:
        """A short name is in the namespace of the object that has it."""
        name, namespace, *rest = str(host).split(".") if "." in str(host) else (str(host), item.namespace or "")
        is_here = not namespace or self.namespace in (None, namespace)
        return name in self.services and is_here and rest[:1] in ([], ["svc"])

    def is_under(self, host: object) -> bool:
        full = (f"{name}.{self.namespace}.svc.cluster.local" for name in self.services)
        return str(host).startswith("*") and any(name.endswith(str(host)[1:]) for name in full)

    def is_in(self, subset: object) -> bool:
        return self.labels is None or text_values(get_value(subset, "labels")).items() <= self.labels.items()


def apply_mesh(
    data: dict[str, Any],
    chosen: Selection,
    template: PodTemplate | None,
    objects: Sequence[KubeObject],
    questions: Questions,
    notes: list[str],
    *,
    has_routing: bool,
) -> None:
    """`objects` are those of every namespace. A scenario that `has_routing` of its own keeps it."""
    virtual, rules = (
        [item for item in objects if item.kind == kind and is_read(item)]
        for kind in ("VirtualService", "DestinationRule")
    )
    if not virtual and not rules:
        return
    destination = _destination(chosen, template, objects)
    rule = _rule_for(destination, rules)
    subsets = _listed(rule.get("spec.subsets")) if rule else []
    foreign = {str(get_value(one, "name")) for one in subsets if not destination.is_in(one)}
    if found := list(_routes_to(destination, virtual, foreign)):
        _apply_route(data, found, destination.is_grpc, questions, notes)
    elif virtual:
        notes.append(
            f"Left out: {first_few([item.label for item in virtual], _MOST_LISTED)}, with no HTTP route to Service "
            f"{first_few(destination.services, _MOST_LISTED) or 'of these pods'}"
            f"{f' in namespace {destination.namespace}' * bool(destination.namespace)}. If yours has another name, add "
            "it and its workload to the manifests."
        )
    if rule:
        _apply_rule(data, rule, _policy(rule, destination), questions, notes, has_routing)


def _destination(chosen: Selection, template: PodTemplate | None, objects: Sequence[KubeObject]) -> _Destination:
    """Where the manifests do not show its Service, that is taken to have the workload's name."""
    own, workload = chosen
    near = [item for item in objects if item.kind == "Service"]
    near = [item for item in near if chosen.namespace is None or item.namespace in (None, chosen.namespace)]
    services = services_of(template, near) if template else []
    name = workload.name if workload else str(own and own.get("spec.scaleTargetRef.name"))
    is_anothers = template is not None and any(item.name == name for item in near)
    names = [item.name for item in services] or ([] if is_anothers else [name])
    ports = [port for item in services for port in _listed(item.get("spec.ports"))]
    is_grpc = any(str(get_value(port, "appProtocol") or get_value(port, "name")).startswith("grpc") for port in ports)
    namespace = chosen.namespace or next((item.namespace for item in services if item.namespace), None)
    return _Destination(names, namespace, text_values(template.metadata.labels) if template else None, is_grpc)


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


class _Found(NamedTuple):
    route: _Route
    label: str
    host: str
    has_match: bool


def _routes_to(destination: _Destination, virtual: Sequence[KubeObject], foreign: set[str]) -> Iterator[_Found]:
    """`foreign` are the subsets of other pods."""
    for item in virtual:
        routes = _listed(item.get("spec.http"))
        for index, route in enumerate(routes):
            ends = (get_value(one, "destination") for one in _listed(get_value(route, "route")))
            hosts = (get_value(end, "host") for end in ends if str(get_value(end, "subset")) not in foreign)
            if host := next((str(one) for one in hosts if destination.is_at(one, item)), None):
                check_keys([item])
                label = f"route {route.get('name') or index + 1!s:.60} of {item.label}" if routes[1:] else item.label
                parsed = _Route.parse(route, item.origin, ("spec", "http", str(index)))
                yield _Found(parsed, label, host, bool(route.get("match")))


def _apply_route(
    data: dict[str, Any], found: Sequence[_Found], is_grpc: bool, questions: Questions, notes: list[str]
) -> None:
    route, label, host, _ = min(found, key=lambda one: one.has_match)
    retries = route.retries or _Retries(attempts=2)
    overall = route.timeout or None
    # Istio drops the whole policy with no attempts, and Envoy a try's timeout that is not below the route's.
    per_try = retries.per_try_timeout if retries.attempts else 0
    per_try = per_try if per_try < (overall or LONGEST_TIMEOUT) else 0
    conditions = _conditions(retries.retry_on or _DEFAULT_RETRY_ON)
    conditions |= {"503"} if is_grpc and conditions & _GRPC_ERRORS else set()
    retry_on = [one for one in get_args(Failure) if conditions & _RETRIED_BY[one] and (per_try or one != "timeout")]

    settings: dict[str, Any] = {"client.retries": retries.attempts if retry_on else 0}
    if settings["client.retries"]:
        settings["client.retry_on"] = retry_on
        settings |= {"client.backoff": format_duration(retries.backoff)} if retries.backoff else {}
    if not per_try:  # one try may then take all the time that there is
        overall = _seconds(questions.overrides.get("client.timeout")) or overall or _own_timeout(data, questions)
    if per_try or route.timeout or settings["client.retries"]:
        settings["workload.timeout"] = format_duration(per_try or overall or 0)
    if overall and settings["client.retries"]:
        settings["client.timeout"] = format_duration(overall)

    if isinstance(client := data.get("client"), dict):
        data["client"] = {key: value for key, value in client.items() if key not in ("retry_on", "backoff")}
    for key, value in settings.items():
        set_value(data, key, value)
    taken = [key for key in settings if per_try or route.timeout or not key.endswith(".timeout")]
    if said := [f"{key}={inline_yaml(settings[key])}" for key in taken if not questions.is_answered(key)]:
        notes.append(f"From {label}: {', '.join(said)}.{_explained(route, retry_on)}")
    if not route.timeout and not questions.is_answered("client.timeout") and settings["client.retries"]:
        wait = get_value(data, "client.timeout")
        notes.append(
            f"The route has no timeout, so your clients are assumed to wait {wait or 'for every attempt'}; "
            "--set client.timeout gives theirs."
        )
    if "." in host and ".svc." not in host:
        notes.append(
            f"The host {host:.200} is taken to be your Service. Istio completes only a name with no dot, so write it "
            "in full, as NAME.NAMESPACE.svc.cluster.local."
        )
    if others := [one.label for one in found if one.route != route]:
        notes.append(
            f"Left out, with other retries or timeouts: {first_few(others, _MOST_LISTED)}. All requests are taken to "
            f"follow {label}; --set client.KEY and workload.timeout give another's."
        )


def _explained(route: _Route, retry_on: Sequence[Failure]) -> str:
    if route.retries is None:
        return " These retries are Istio's default, and slowness causes none."
    if not route.retries.attempts:
        return " With no `attempts`, Istio neither retries nor times a try."
    if not retry_on:
        return " Its retryOn names no failure that overload causes."
    if "timeout" in retry_on:
        return ""
    return " Slowness causes no retries: that takes a perTryTimeout, and 5xx, gateway-error or reset in retryOn."


def _own_timeout(data: dict[str, Any], questions: Questions) -> float:
    """Of the user's clients, who wait through all of the mesh's attempts as through one."""
    stated = (_seconds(questions.final(data, key)) for key in ("client.timeout", "workload.timeout"))
    return next(filter(None, stated), Workload().timeout)


def _seconds(value: object) -> float | None:
    with suppress(ValueError):  # the scenario's validation says what is wrong with it
        return min(parse_duration(value), LONGEST_TIMEOUT)
    return None


def _rule_for(destination: _Destination, rules: Sequence[KubeObject]) -> KubeObject | None:
    """That with the most specific host, and of several the one in the workload's namespace."""
    exact = [item for item in rules if destination.is_at(item.get("spec.host"), item)]
    wild = [item for item in rules if destination.is_under(item.get("spec.host"))]
    wild.sort(key=lambda item: -len(item.get("spec.host")))
    return min(exact or wild, key=lambda item: item.namespace not in (None, destination.namespace), default=None)


def _policy(rule: KubeObject, destination: _Destination) -> _Policy:
    """With what the pods' own subset replaces of it."""
    check_keys([rule])
    policy = _Policy.parse(rule.mapping("spec.trafficPolicy"), rule.origin, ("spec", "trafficPolicy"))
    for index, subset in enumerate(_listed(rule.get("spec.subsets"))):
        if destination.labels is not None and destination.is_in(subset) and get_value(subset, "trafficPolicy"):
            own = _Policy.parse(subset["trafficPolicy"], rule.origin, ("spec", f"subsets.{index}", "trafficPolicy"))
            return policy.changed(**{name: getattr(own, name) for name in own.model_fields_set})
    return policy


def _apply_rule(
    data: dict[str, Any], rule: KubeObject, policy: _Policy, questions: Questions, notes: list[str], has_routing: bool
) -> None:
    balancer, budget = policy.load_balancer, policy.retry_budget
    settings: dict[str, Any] = {}
    if balancer.simple in _ROUTINGS and not has_routing:
        settings["workload.routing"] = _ROUTINGS[balancer.simple]
    has_retries = questions.final(data, "client.retries")
    if budget and has_retries and budget.percent < 100 and not questions.is_answered("client.budget"):
        # Envoy's share is of all the attempts under way, and a scenario's of the first ones.
        settings["client.budget"] = min(round(budget.percent / (100 - budget.percent), 6), MOST_BUDGET)
    for key, value in settings.items():
        set_value(data, key, value)
    if settings:
        notes.append(f"From {rule.label}: {', '.join(f'{key}={value}' for key, value in settings.items())}.")
    unread = {
        "consistentHash": balancer.consistent_hash,
        "PASSTHROUGH": balancer.simple == "PASSTHROUGH",
        "warmup": balancer.warmup or balancer.warmup_duration_secs,
        "minRetryConcurrency": budget and budget.min_retry_concurrency not in (0, LEAST_RETRIES_AT_ONCE),
        "outlierDetection": policy.outlier_detection,
        "connectionPool": policy.connection_pool,
        "portLevelSettings": policy.port_level_settings,
    }
    if names := [name for name, value in unread.items() if value]:
        notes.append(f"Not simulated, of {rule.label}: {', '.join(names)}.")
