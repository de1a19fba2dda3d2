"""One trigger of a ScaledObject, and the metric that KEDA gives its HPA for it."""

import re
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from capsim.autoscalers.hpa.spec import Metric, text_values
from capsim.autoscalers.keda import promql
from capsim.autoscalers.keda.brokers import Broker, Kafka, Metadata, RabbitMq, Sqs
from capsim.control.scheduled import Cron, Zone
from capsim.errors import InputError
from capsim.settings import Count, ManifestPart, Name, Number, Quantity

_OF_THE_PODS = re.compile(r"""\b(?:pod|container|destination_workload)\s*=|\breporter\s*=~?\s*["']destination""")
_OF_A_PROXY = re.compile(r"""\b(?:nginx_ingress|traefik|haproxy|kong|envoy)_|\breporter\s*=~?\s*["']source""")


class Query(Metadata):
    query: Annotated[str, Field(min_length=1)]
    threshold: Annotated[Number, Field(ge=0.001, le=1e15)]
    activation_threshold: Number = 0
    ignore_null_values: bool = True

    @property
    def window(self) -> float | None:
        """Its longest range. A recording rule hides its own."""
        return promql.longest_range(self.query)

    @property
    def is_instant(self) -> bool:
        """Whether it takes only the last two scrapes of its range."""
        return "irate" in promql.calls(self.query)

    @property
    def names_the_pods(self) -> bool:
        """Whether it selects series that exist only while there are pods."""
        return bool(_OF_THE_PODS.search(self.query))

    @property
    def names_a_proxy(self) -> bool:
        return bool(_OF_A_PROXY.search(self.query))


class Schedule(Metadata):
    timezone: Zone
    start: Cron
    end: Cron
    desired_replicas: Annotated[Count, Field(ge=1, le=2**31 - 1)]

    @model_validator(mode="after")
    def _closes(self) -> Self:
        if self.start == self.end:
            raise ValueError('start and end are the same; write them like "0 8 * * *" and "0 18 * * *"')
        return self


class Usage(Metadata):
    value: Annotated[Quantity, Field(gt=0)]
    container_name: str = ""
    type: Literal["Utilization", "AverageValue"] | None = None
    """What `metricType` was called before KEDA 2.18."""


Rule = Query | Broker | Schedule | Usage
SIMULATED: dict[str, type[Rule]] = {
    "prometheus": Query,
    "kafka": Kafka,
    "rabbitmq": RabbitMq,
    "aws-sqs-queue": Sqs,
    "cron": Schedule,
    "cpu": Usage,
    "memory": Usage,
}


def reported_keys(kind: str | None) -> set[str | None]:
    """Of the metadata of a type of trigger, or of any type. The others may hold a password."""
    models = [model for name, model in SIMULATED.items() if kind in (name, None)]
    return {field.alias for model in models for field in model.model_fields.values()}


def _as_text(metadata: object) -> object:
    if not isinstance(metadata, dict) or any(isinstance(value, dict | list) for value in metadata.values()):
        return metadata
    given = {key: value for key, value in metadata.items() if value is not None}
    return text_values({key: f"{value:.12g}" if isinstance(value, float) else value for key, value in given.items()})


class Trigger(ManifestPart):
    type: Name
    name: Name | None = None
    metric_type: Literal["AverageValue", "Value", "Utilization"] | None = None
    use_cached_metrics: bool = False
    authentication_ref: dict[str, str] | None = None
    metadata: Annotated[dict[str, str], BeforeValidator(_as_text)]

    @cached_property
    def rule(self) -> Rule | None:
        """None for a type that is not simulated."""
        model = SIMULATED.get(self.type)
        return model.parse(self.metadata, f"this {self.type} trigger", ("metadata",)) if model else None

    def name_at(self, index: int) -> str:
        """That of its metric in the HPA, which for most types goes on after this."""
        if isinstance(self.rule, Usage):
            return self.type
        return f"s{index}-{'aws-sqs' if isinstance(self.rule, Sqs) else self.type}"

    def metric_at(self, index: int) -> Metric:
        rule, kind = self.rule, self.metric_type
        if not isinstance(rule, Usage):
            amount = rule.threshold if isinstance(rule, Query) else rule.aim[1] if isinstance(rule, Broker) else 1
            target: dict[str, Any] = {
                "type": kind or "AverageValue",
                "value" if kind == "Value" else "averageValue": amount,
            }
            source = {"metric": {"name": self.name_at(index)}, "target": target}
            return Metric.model_validate({"type": "External", "external": source})
        kind = kind or rule.type
        target = {"type": kind, "averageUtilization" if kind == "Utilization" else "averageValue": rule.value}
        resource: dict[str, Any] = {"name": self.type, "target": target}
        if rule.container_name:
            resource["container"] = rule.container_name
            return Metric.model_validate({"type": "ContainerResource", "containerResource": resource})
        return Metric.model_validate({"type": "Resource", "resource": resource})

    def description_at(self, index: int) -> str:
        if isinstance(rule := self.rule, Schedule):
            return f"{rule.desired_replicas} pods from '{rule.start}' to '{rule.end}' in {rule.timezone}"
        return self.metric_at(index).description if rule else self.name_at(index)

    def as_reported(self) -> Self:
        """Without how it connects, which may hold a password."""
        read = reported_keys(self.type)
        kept = {key: value for key, value in self.metadata.items() if key in read}
        if isinstance(rule := self.rule, RabbitMq) and rule.protocol != "auto":  # which the host may have told
            kept["protocol"] = rule.protocol
        return self.changed(metadata=kept)

    def lacking(self) -> list[str]:
        """The keys without which KEDA cannot reach its broker."""
        needed = self.rule.connection if isinstance(self.rule, Broker) else ()
        return [key for key in needed if not (self.metadata.get(key) or self.metadata.get(f"{key}FromEnv"))]

    @model_validator(mode="after")
    def _is_one_that_keda_takes(self) -> Self:
        try:
            rule = self.rule
        except InputError as error:
            raise ValueError(str(error).replace("\n", "\n  ")) from None
        if isinstance(rule, Usage):
            if (kind := self.metric_type or rule.type) not in ("Utilization", "AverageValue"):
                raise ValueError(f"a {self.type} trigger needs a metricType of Utilization or AverageValue")
            if kind == "Utilization" and not rule.value.is_integer():
                raise ValueError('a Utilization is a whole percentage; write metadata.value like "60"')
        elif self.metric_type == "Utilization":
            raise ValueError("only cpu and memory have a Utilization; make the metricType AverageValue")
        if self.use_cached_metrics and isinstance(rule, Usage | Schedule):
            raise ValueError(f"KEDA refuses useCachedMetrics for a {self.type} trigger; remove it")
        return self
