"""The triggers that ask a broker for its backlog: upstream's kafka, rabbitmq and aws_sqs_queue scalers."""

from abc import abstractmethod
from difflib import get_close_matches
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from capsim.settings import Count, ManifestPart, Number

_Positive = Annotated[Count, Field(ge=1, le=10**15)]
_Amount = Annotated[Number, Field(ge=0.001, le=1e15)]


class Metadata(ManifestPart):
    """The keys of a trigger that bear on scaling. The rest say how to connect."""

    model_config = ConfigDict(extra="ignore")

    @model_validator(mode="before")
    @classmethod
    def _has_no_misspelt_key(cls, data: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in (key for key in data if key not in known) if isinstance(data, dict) else ():
            if meant := get_close_matches(str(key)[:100], [one for one in known if one not in data], n=1, cutoff=0.9):
                raise ValueError(f"KEDA would ignore the key {key}; did you mean {meant[0]}?")
        return data


class Broker(Metadata):
    has_whole_threshold: ClassVar[bool] = True
    connection: ClassVar[tuple[str, ...]]
    """The keys that KEDA demands, and will not take from a TriggerAuthentication."""

    activation_threshold: Number

    @property
    @abstractmethod
    def aim(self) -> tuple[str, float]:
        """The key of its threshold, and the value."""

    @property
    def counts_taken(self) -> bool:
        """Whether it counts the messages that pods are working on."""
        return True

    @property
    def unsimulated_part(self) -> str | None:
        return None


class Kafka(Broker):
    connection = ("bootstrapServers", "consumerGroup")

    lag_threshold: _Positive = 10
    activation_threshold: Annotated[Count, Field(ge=0, alias="activationLagThreshold")] = 0
    allow_idle_consumers: bool = False
    exclude_persistent_lag: bool = False
    limit_to_partitions_with_lag: bool = False
    ensure_even_distribution_of_partitions: bool = False
    partition_limitation: str = ""

    @property
    def aim(self) -> tuple[str, float]:
        return "lagThreshold", self.lag_threshold

    @property
    def is_capped(self) -> bool:
        return not self.allow_idle_consumers or self.ensure_even_distribution_of_partitions

    @property
    def unsimulated_part(self) -> str | None:
        return "a partitionLimitation" if self.partition_limitation.strip() else None

    def reported(self, lag: float, partitions: int) -> float:
        """Upstream divides whole numbers, so a lag just past the cap asks for one pod more than the partitions."""
        each = self.lag_threshold
        if self.ensure_even_distribution_of_partitions:
            divisors = (pods for pods in range(1, partitions) if partitions % pods == 0 and pods * each >= lag)
            return each * next(divisors, partitions)
        return partitions * each if self.is_capped and lag // each > partitions else lag

    @model_validator(mode="after")
    def _has_one_limit(self) -> Self:
        if self.limit_to_partitions_with_lag and (
            self.allow_idle_consumers or self.ensure_even_distribution_of_partitions
        ):
            raise ValueError(
                "KEDA refuses limitToPartitionsWithLag beside allowIdleConsumers or "
                "ensureEvenDistributionOfPartitions; keep one"
            )
        return self


class RabbitMq(Broker):
    has_whole_threshold = False
    connection = ("queueName",)

    mode: (
        Literal[
            "QueueLength", "MessageRate", "DeliverGetRate", "PublishedToDeliveredRatio", "ExpectedQueueConsumptionTime"
        ]
        | None
    ) = None
    value: _Amount | None = None
    queue_length: _Amount | None = None
    """The older way to give both."""
    activation_threshold: Annotated[Number, Field(alias="activationValue")] = 0
    protocol: Literal["auto", "amqp", "http"] = "auto"
    """It stays `auto` only if the host is not in the metadata."""
    exclude_unacknowledged: bool = False
    use_regex: bool = False
    operation: str = "sum"

    @property
    def aim(self) -> tuple[str, float]:
        return ("value", self.value) if self.value else ("queueLength", self.queue_length or 20)

    @property
    def counts_taken(self) -> bool:
        """AMQP tells only of the messages that are ready, and KEDA takes a regex only over HTTP."""
        return (self.protocol == "http" or self.use_regex) and not self.exclude_unacknowledged

    @property
    def unsimulated_part(self) -> str | None:
        if self.mode not in (None, "QueueLength"):
            return f"the mode {self.mode}"
        return "an operation other than sum" if self.use_regex and self.operation != "sum" else None

    @model_validator(mode="before")
    @classmethod
    def _with_the_protocol_of_its_host(cls, data: Any) -> Any:
        scheme = str(data.get("host", "")).partition("://")[0].removesuffix("s") if isinstance(data, dict) else ""
        is_told = scheme in ("amqp", "http") and data.get("protocol", "auto") == "auto"
        return data | {"protocol": scheme} if is_told else data

    @model_validator(mode="after")
    def _has_one_threshold(self) -> Self:
        if (self.mode is None) != (self.value is None) or (self.mode and self.queue_length):
            raise ValueError('KEDA takes mode and value together, and no queueLength; write QueueLength and "20"')
        return self


class Sqs(Broker):
    connection = ("queueURL",)

    queue_length: _Positive = 5
    activation_threshold: Annotated[Count, Field(alias="activationQueueLength")] = 0
    scale_on_in_flight: bool = True

    @property
    def aim(self) -> tuple[str, float]:
        return "queueLength", self.queue_length

    @property
    def counts_taken(self) -> bool:
        return self.scale_on_in_flight
