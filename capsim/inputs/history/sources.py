"""Finds a workload's requests among the usual series. One source is read, since each of them counts the same requests.

docs/method/scanning.md lists them, with the documents that their names and labels come from.
"""

import re
from collections.abc import Iterator, Sequence
from string import Template
from typing import NamedTuple

from capsim.control.queries import matchers
from capsim.errors import InputError
from capsim.inputs.history.promql import DeploymentRef, selectors
from capsim.inputs.history.store import Store

_POINTS = 48
_MOST_OF_THEM = 0.8
"""A source that counts less than this share of another's requests sees only some callers, or only some days."""
_IN_FRONT = 0.3
"""The weight of a count that goes by Service. It also has what a cache, a canary or the proxy itself answered."""
_SAME_REQUESTS = 0.15
_PROBE = '"/(actuator|metrics|health|healthz|live|livez|ready|readyz)(/.*)?"'


class _Place(NamedTuple):
    """Where a workload's series may be."""

    matchers: str
    reporter: str = "pod"
    """The label of the process that counts. Without it, `instance` is taken."""


class _Usual(NamedTuple):
    title: str
    counter: str
    histogram: str
    places: Sequence[_Place]
    only: str = ""


_PODS = (
    _Place('namespace="$namespace",pod=~"$pods"'),
    _Place('kubernetes_namespace="$namespace",kubernetes_pod_name=~"$pods"', "kubernetes_pod_name"),
)
_APP = (
    *_PODS,
    _Place('namespace="$namespace",pod="",service=~"$services"'),
    _Place('namespace="$namespace",pod="",job="$name"'),
    _Place('namespace="$namespace",pod="",app="$name"'),
)
_OTEL = (
    *_APP,
    _Place('k8s_namespace_name="$namespace",k8s_pod_name=~"$pods"', "k8s_pod_name"),
    _Place('job="$namespace/$name"', "instance"),
    _Place('exported_job="$namespace/$name"'),
)
_ISTIO = 'destination_workload_namespace="$namespace",destination_workload="$name"'
_NGINX = (
    _Place('exported_namespace="$namespace",exported_service=~"$services"'),
    _Place('exported_namespace="$namespace",exported_service="",service=~"$services"'),
    _Place('exported_namespace="",namespace="$namespace",service=~"$services"', "controller_pod"),
)
_UPSTREAM = _Place('envoy_cluster_name=~"${namespace}_($services)_[0-9]+|httproute/$namespace/($services)/rule/.*"')
_NO_PROBES = ",".join(f"{label}!~{_PROBE}" for label in ("handler", "path", "route"))


def _timed(title: str, histogram: str, places: Sequence[_Place], only: str = "") -> _Usual:
    return _Usual(title, f"{histogram}_count", histogram, places, only)


def _istio(reporter: str) -> _Usual:
    names = "istio_requests_total", "istio_request_duration_milliseconds"
    return _Usual(f"Istio, at the {reporter}", *names, [_Place(_ISTIO)], f'reporter="{reporter}"')


_USUAL = (  # those at the pod first: they see every caller
    _istio("destination"),
    _Usual(
        "Linkerd",
        "request_total",
        "response_latency_ms",
        _PODS,
        'direction="inbound",target_port!="4191",target_addr!~".*:4191",route_name!="probe",authz_name!="probe"',
    ),
    _timed("OpenTelemetry", "http_server_request_duration_seconds", _OTEL, f"http_route!~{_PROBE}"),
    _timed("OpenTelemetry", "http_server_duration_milliseconds", _OTEL, f"http_route!~{_PROBE}"),
    _timed("OpenTelemetry", "rpc_server_call_duration_seconds", _OTEL, 'rpc_method!~"grpc.health.*"'),
    _timed("OpenTelemetry", "rpc_server_duration_milliseconds", _OTEL, 'rpc_service!~"grpc.health.*"'),
    _timed("Micrometer", "http_server_requests_seconds", _APP, f"uri!~{_PROBE}"),
    _Usual("http_requests_total", "http_requests_total", "http_request_duration_seconds", _APP, _NO_PROBES),
    _timed("http_request_duration_seconds", "http_request_duration_seconds", _APP, _NO_PROBES),
    _Usual(
        "Envoy, as a sidecar",
        "envoy_http_downstream_rq_total",
        "envoy_http_downstream_rq_time",
        _PODS,
        'envoy_http_conn_manager_prefix=~"(ingress|inbound).*"',
    ),
    _istio("waypoint"),
    _istio("source"),
    _Usual(
        "ingress-nginx",
        "nginx_ingress_controller_requests",
        "nginx_ingress_controller_request_duration_seconds",
        _NGINX,
        'canary=""',
    ),
    _Usual("Envoy, in front", "envoy_cluster_upstream_rq_total", "envoy_cluster_upstream_rq_time", [_UPSTREAM]),
)
_BY_SERVICE = [usual.title for usual in _USUAL[-2:]]


class Source(NamedTuple):
    """Its queries have `$window` for their range."""

    title: str
    counter: str
    histogram: str
    """Without `_bucket`."""
    matchers: str
    reporter: str
    copies: Sequence[str]
    """The labels under which one reporter may be there twice."""

    @property
    def rate(self) -> str:
        return self.summed(self.counter)

    @property
    def unit(self) -> float:
        """Of the histogram, in seconds."""
        return 1e-3 if self.histogram.endswith(("_milliseconds", "_ms", "_rq_time")) else 1

    def summed(self, metric: str, by: str = "") -> str:
        """Each reporter counts once, by its fullest scrape, so one copy also fills the gaps of another."""
        once, each = (", ".join(dict.fromkeys(filter(None, [by, self.reporter, *more]))) for more in ((), self.copies))
        rates = f"rate({metric}{{{self.matchers}}}[$window])"
        return f"sum by ({by}) (max by ({once}) (sum by ({each}) ({rates})))".replace(" by () ", "")


class Found(NamedTuple):
    requests: Source | None
    latency: Source | None


def filled(template: str, deployment: DeploymentRef, services: Sequence[str]) -> str:
    """`services` select its pods. Anything else after a `$` stays, such as `$window` or a regex's `$1`."""
    names = "|".join(re.sub(r"[^-a-z0-9]", "", name) for name in services) or "_"  # which no Service is called
    words = {"namespace": deployment.namespace, "name": deployment.name, "pods": deployment.pod_pattern}
    return Template(template).safe_substitute(words, services=names)


def find_sources(store: Store, services: Sequence[str], rate: str | None, histogram: str | None) -> Found:
    """With a `rate` of the user's, only a histogram of the same requests is looked for."""

    def total(query: str) -> float:
        answer = store.period.query(query.replace("$window", f"{max(round(store.window), 300)}s"), _POINTS)
        return sum(value for series in answer for value in series.values if value > 0)

    def has_the_latency(source: Source, requests: float) -> bool:
        everything = source._replace(matchers=f'le="+Inf",{source.matchers}').summed(f"{source.histogram}_bucket")
        return abs(total(everything) - requests) <= _SAME_REQUESTS * requests

    usual = [] if rate and histogram else list(_present(store, services))
    requests = None
    if not rate:
        totals = [total(one.rate) * (_IN_FRONT if one.title in _BY_SERVICE else 1) for one in usual]
        if not any(totals):
            return Found(None, None)
        requests = next(one for one, own in zip(usual, totals, strict=True) if own >= _MOST_OF_THEM * max(totals))
    counted = total(requests.rate if requests else rate or "")
    if histogram:
        if not has_the_latency(stated := _stated(store, histogram), counted):
            raise InputError(
                f"--histogram has no data for {store.deployment}, or counts other requests than its rate does. "
                f"Try {histogram:.300} in Prometheus."
            )
        return Found(requests, stated)
    likely = [requests] if requests else list(_beside(store, rate or ""))
    return Found(requests, next((one for one in (*likely, *usual) if has_the_latency(one, counted)), None))


def _present(store: Store, services: Sequence[str]) -> Iterator[Source]:
    """Each place is asked once, for all the counters that may be there."""
    deployment, seen = store.deployment, {}
    for usual in _USUAL:
        for place in usual.places:
            where = _joined(matchers(deployment.labels), filled(place.matchers, deployment, services))
            if place not in seen:
                names = "|".join(sorted({one.counter for one in _USUAL if place in one.places}))
                query = f'count by (__name__, endpoint, {place.reporter}) ({{__name__=~"{names}",{where}}})'
                seen[place] = [series.labels for series in store.period.query(query, _POINTS // 2)]
            if own := [labels for labels in seen[place] if labels.get("__name__") == usual.counter]:
                reporter = place.reporter if all(place.reporter in labels for labels in own) else "instance"
                # The Prometheus Operator names the Service that led it to a pod. Elsewhere the label is the metric's.
                by_operator = "service=" not in where.replace("exported_service=", "") and "endpoint" in own[0]
                copies = ["job", "instance", *["service"] * by_operator, *store.copy_labels]
                yield Source(*usual[:3], _joined(where, usual.only), reporter, copies)
                break


def _stated(store: Store, histogram: str) -> Source:
    name, _, rest = histogram.strip().partition("{")
    if not re.fullmatch(r"[a-zA-Z_:][\w:]*", name := name.strip(), re.ASCII) or rest[-1:] not in ("", "}"):
        raise InputError(
            f"--histogram {histogram!r:.200} is not a metric with its labels. "
            """Write it like 'request_duration_seconds_bucket{namespace="$namespace",pod=~"$pods"}'."""
        )
    name = re.sub("_(bucket|count|sum)$", "", name)
    where = _joined(matchers(store.deployment.labels), rest.removesuffix("}").strip())
    return Source("--histogram", f"{name}_count", name, where, "instance", ["job", *store.copy_labels])


def _beside(store: Store, rate: str) -> Iterator[Source]:
    """The histogram that goes with the counter of a user's query, by its name."""
    for selector in selectors(rate)[:1]:
        name, brace, rest = selector.text.partition("{")
        if name := re.sub("requests_total$", "request_duration_seconds", name.strip()):
            yield _stated(store, name + brace + rest)._replace(title="--query")


def _joined(*parts: str) -> str:
    return ",".join(filter(None, parts))
