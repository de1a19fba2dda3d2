"""What becomes of a user's autoscaler when it follows a policy. docs/reference/scaler.md gives the reasons."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from capsim.autoscalers.contract import Autoscaler, ScaleTarget, Signal
from capsim.autoscalers.hpa.metrics import HpaMetrics
from capsim.autoscalers.hpa.spec import Behavior, HpaSpec, Metric, ScalingRules
from capsim.autoscalers.keda.metrics import KedaMetrics, Source
from capsim.autoscalers.keda.spec import MOST_TRIGGERS, KedaSpec
from capsim.autoscalers.keda.triggers import Query, Trigger
from capsim.control.floor import ScalerSettings
from capsim.control.queries import readable_window
from capsim.errors import InputError
from capsim.units import millicores

TRIGGER = "capsim"
MOST_HIDDEN = 4
"""The demand counts for at most this many times the CPU in use, since the stated cost of a request may be wrong."""
_LEAST_GUARD = 0.6
"""Of a pod's capacity. A stricter target of the user's would leave a policy nothing to save."""
_SATURATED = 0.8
_POLL = 15
_FAILURES = 2
"""With the HPA's reads between the polls, KEDA falls back within 30 s, and not on one slow answer."""
_USUAL_SCRAPE = ScalerSettings().scrape_interval
_CLEAR_OF_TOLERANCE = 0.03
_USE_THE_FLOOR = "scaler.delivery=floor has no such limit."
_ANY_TRIGGER = {"type": "cpu", "metricType": "Utilization", "metadata": {"value": "1"}}


class Rule(NamedTuple):
    """One of the user's metrics, as the query has it: a total over what one pod is to have."""

    signal: Signal
    per_pod: float
    window: float
    query: str | None = None
    """That of the user's trigger."""
    is_at_ingress: bool = False
    is_zero_if_absent: bool = False
    """As with `ignoreNullValues`."""


class Plan(NamedTuple):
    own: KedaSpec
    """The bounds, the `behavior` and the triggers that stay."""
    target: ScaleTarget
    rules: tuple[Rule, ...]
    """With none the autoscaler stays whole, and the policy can only add to what it asks for."""
    container: str | None
    """Whose CPU is measured, if not the whole pod's."""
    guard: float
    """The target of the `cpu` trigger, in cores. It adds pods whatever the policy says."""
    fallback_replicas: int
    connection: Mapping[str, Any]
    """What the user's Prometheus triggers have besides their query, if they moved."""
    scrape_interval: float
    """Of the predictor."""

    def oldest(self, stale_after: float) -> float:
        """The age up to which a count is followed. One that waits for a slow scrape is not stale."""
        return stale_after + max(0, self.scrape_interval - _USUAL_SCRAPE)

    @property
    def down_window(self) -> float:
        stated = _rules_of(self.own.behavior, "scale_down").stabilization_window_seconds
        return self.target.cluster.hpa_downscale_stabilization if stated is None else stated

    @property
    def tolerance(self) -> float:
        return following_tolerance(self.own.behavior, self.target.cluster.hpa_tolerance)

    @property
    def rate_window(self) -> float:
        return readable_window(0, self.target.cluster.scrape_interval)

    @property
    def saturated(self) -> float:
        """The cores of a pod above which the rule counts beside the policy, since it finds the demand sooner."""
        workload = self.target.workload
        return max(workload.cpu_when_idle(self.container) + _SATURATED * workload.serving_cores, self.guard)

    def rate_at(self, rule: Rule) -> float:
        """The requests a second that hold a pod at a CPU rule's target. 0 if none do.

        A saturated pod's CPU hides the demand, and through Prometheus each round of finding it would take a minute.
        """
        workload = self.target.workload
        room = rule.per_pod - workload.cpu_when_idle(self.container)
        return room / workload.cpu_per_request if 0 < room < workload.serving_cores else 0

    def spec(self, query: str, server: str) -> KedaSpec:
        """The policy's trigger is the last."""
        metadata = {"serverAddress": server, **self.connection.get("metadata", {})}
        metadata |= {"query": query, "threshold": "1", "ignoreNullValues": "false"}
        policy = {"type": "prometheus", "name": TRIGGER, **self.connection, "metadata": metadata}
        data = self.own.as_stated()
        if not self.rules:
            return KedaSpec.model_validate(data | {"triggers": [*data["triggers"], policy]})
        fallback = {"failureThreshold": _FAILURES, "replicas": self.fallback_replicas}
        advanced = data.get("advanced", {})
        config = advanced.get("horizontalPodAutoscalerConfig", {}) | {"behavior": self._behavior()}
        data |= {
            "pollingInterval": _POLL,
            "fallback": fallback | {"behavior": "currentReplicasIfHigher"},
            "advanced": advanced | {"horizontalPodAutoscalerConfig": config},
            "triggers": [*data["triggers"], self._guard(), policy],
        }
        return KedaSpec.model_validate(data)

    def _guard(self) -> dict[str, Any]:
        """A share of the request, where there is one, so that it follows a pod that is resized."""
        kind, value = "AverageValue", f"{millicores(round(self.guard, 3))}m"
        if requested := self.target.workload.cpu_requested(self.container):
            kind, value = "Utilization", str(max(1, math.floor(round(100 * self.guard / requested, 6))))
        named = {"containerName": self.container} if self.container else {}
        return {"type": "cpu", "metricType": kind, "metadata": {"value": value, **named}}

    def _behavior(self) -> dict[str, Any]:
        """The scale-down window is in the query. What else the user wrote protects something, and stays."""
        up, down = (
            _rules_of(self.own.behavior, way).model_dump(mode="json", exclude_none=True)
            for way in ("scale_up", "scale_down")
        )
        up["policies"] = up.get("policies") or [{"type": "Pods", "value": self.own.max_replicas, "periodSeconds": 15}]
        return {"scaleUp": up, "scaleDown": down | {"stabilizationWindowSeconds": 0}}


def plan_following(own: Autoscaler, settings: ScalerSettings, peak_rps: float) -> Plan:
    spec, target = own.spec, own.target
    if not isinstance(spec, HpaSpec | KedaSpec):
        raise InputError(f"Only an HPA or a ScaledObject can follow a metric, and this is neither. {_USE_THE_FLOOR}")
    if isinstance(spec, KedaSpec) and any(trigger.name == TRIGGER for trigger in spec.triggers):
        raise InputError(f"The ScaledObject has a trigger named {TRIGGER} already. Give it as it was without capsim.")
    container = _measured_container(spec if isinstance(spec, HpaSpec) else spec.hpa, target)
    connection: dict[str, Any] = {}
    if isinstance(spec, HpaSpec):
        stays, rules = _of_hpa(HpaMetrics(spec, target), container)
    else:
        stays, rules, connection = _of_scaled_object(KedaMetrics(spec, target), container)
    if len(stays.triggers) + 1 + bool(rules) > MOST_TRIGGERS:
        raise InputError(f"With capsim's there would be over {MOST_TRIGGERS} triggers. {_USE_THE_FLOOR}")
    at_peak = max(own.opening_replicas(peak_rps), stays.fallback.replicas if stays.fallback else 1)
    fallback = min(settings.fallback_replicas or at_peak, spec.max_replicas)
    plan = Plan(stays, target, rules, container, math.inf, fallback, connection, settings.scrape_interval)
    return plan._replace(guard=_guard(plan, settings.max_utilization)) if rules else plan


def _of_hpa(hpa: HpaMetrics, container: str | None) -> tuple[KedaSpec, tuple[Rule, ...]]:
    cluster, rules, triggers = hpa.target.cluster, [], []
    for metric in hpa.spec.metrics:
        signal = hpa.signal(metric)
        window = cluster.hpa_rate_window if signal is Signal.RATE else cluster.hpa_in_flight_window
        if rule := _rule(metric, signal, window, hpa.target, container):
            rules.append(rule)
        elif metric.is_resource:
            triggers.append(_usage_trigger(metric))
        else:
            raise InputError(
                f"With scaler.delivery=metric a ScaledObject takes the HPA's place, and it cannot carry the metric "
                f"{metric.description}. Write that as a KEDA trigger. {_USE_THE_FLOOR}"
            )
    if any(one["type"] == "cpu" for one in triggers) and all(one.is_resource for one in hpa.spec.metrics):
        rules, triggers = [], list(map(_usage_trigger, hpa.spec.metrics))  # or that one would lose its window
    data: dict[str, Any] = {"minReplicaCount": hpa.spec.min_replicas, "maxReplicaCount": hpa.spec.max_replicas}
    if hpa.spec.behavior is not None:
        data["advanced"] = {"horizontalPodAutoscalerConfig": {"behavior": hpa.spec.behavior}}
    stay = tuple(map(Trigger.model_validate, triggers))
    # A ScaledObject is refused without a trigger, and this one has yet to get capsim's.
    return KedaSpec.model_validate(data | {"triggers": [_ANY_TRIGGER]}).changed(triggers=stay), tuple(rules)


def _of_scaled_object(keda: KedaMetrics, container: str | None) -> tuple[KedaSpec, tuple[Rule, ...], dict[str, Any]]:
    """All that follows the load moves into the query, or nothing does: a trigger that stayed would lose its window."""
    moving = [one for one in keda.sources if one.trigger.type not in ("cron", "memory")]
    rules = [rule for one in moving if (rule := _rule_of_trigger(one, keda.target, container))]
    connections = [_connection(one) for one in moving if isinstance(one.trigger.rule, Query)]
    if keda.spec.advanced and keda.spec.advanced.scaling_modifiers:
        raise InputError(f"scalingModifiers hides every trigger behind its formula, capsim's too. {_USE_THE_FLOOR}")
    is_one_prometheus = all(one == connections[0] for one in connections)
    if keda.spec.allows_zero or len(rules) < len(moving) or not is_one_prometheus:
        return keda.spec, (), {}
    stay = tuple(one.trigger for one in keda.sources if one not in moving)
    return keda.spec.changed(triggers=stay), tuple(rules), next(iter(connections), {})


def _rule_of_trigger(source: Source, target: ScaleTarget, container: str | None) -> Rule | None:
    rule, asked = _rule(source.metric, source.signal, source.window, target, container), source.trigger.rule
    if not isinstance(asked, Query):
        return rule if source.metric.is_resource else None
    return rule and rule._replace(
        query=asked.query, is_at_ingress=source.is_at_ingress, is_zero_if_absent=asked.ignore_null_values
    )


def _rule(
    metric: Metric, signal: Signal | None, window: float, target: ScaleTarget, container: str | None
) -> Rule | None:
    aim = metric.target
    if signal is None or signal is Signal.MEMORY or aim.type == "Value":
        return None
    if signal is not Signal.CPU:
        return Rule(signal, aim.average_value or 0, window)
    cores = aim.average_value or (target.workload.cpu_requested(container) or 0) * (aim.average_utilization or 0) / 100
    return Rule(signal, cores, 0) if cores and metric.container == container else None


def _connection(source: Source) -> dict[str, Any]:
    trigger = source.trigger
    metadata = dict(sorted(trigger.metadata.items() - trigger.as_reported().metadata.items()))
    return {"metadata": metadata} | ({"authenticationRef": login} if (login := trigger.authentication_ref) else {})


def _usage_trigger(metric: Metric) -> dict[str, Any]:
    value = metric.target.average_utilization or metric.target.average_value
    named = {"containerName": metric.container} if metric.container else {}
    return {"type": metric.name, "metricType": metric.target.type, "metadata": {"value": value, **named}}


def _measured_container(hpa: HpaSpec, target: ScaleTarget) -> str | None:
    """The whole pod, unless the user watches the serving container alone, or a sidecar has no request."""
    workload = target.workload
    is_watched = any(one.signal is Signal.CPU and one.container == workload.container for one in hpa.metrics)
    return workload.container if is_watched or (workload.sidecars and not workload.cpu_requested()) else None


def _guard(plan: Plan, share: float | None) -> float:
    """By default the user's own CPU target, which then scales up as it always did, and without Prometheus."""
    workload = plan.target.workload
    idle = workload.cpu_when_idle(plan.container)
    own = min((rule.per_pod for rule in plan.rules if rule.signal is Signal.CPU), default=0)
    cores = max(idle + (share or _LEAST_GUARD) * workload.serving_cores, 0 if share else own)
    # A pod that does all that it can must pass it by more than the tolerance, and an idle one must not reach it.
    cores = min(cores, (idle + workload.serving_cores) / (1 + plan.tolerance + _CLEAR_OF_TOLERANCE))
    if cores * (1 - plan.target.cluster.hpa_tolerance) <= idle:
        raise InputError(
            "An idle pod uses nearly as much CPU as a saturated one, so nothing would catch a policy that asks for too "
            f"few. Check idle_cpu and the sidecars. {_USE_THE_FLOOR}"
        )
    return cores


def following_tolerance(behavior: Behavior | None, default: float) -> float:
    """The wider of the two directions'."""
    stated = (_rules_of(behavior, way).tolerance for way in ("scale_up", "scale_down"))
    return max(default if one is None else one for one in stated)


def scale_up_window(behavior: Behavior | None) -> float:
    return _rules_of(behavior, "scale_up").stabilization_window_seconds or 0


def _rules_of(behavior: Behavior | None, way: str) -> ScalingRules:
    return getattr(behavior, way, None) or ScalingRules()
