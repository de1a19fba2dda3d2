"""How work reaches a service: the `client` section, with its retries, and the `queue` section."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from capsim.kube.workload import LONGEST_TIMEOUT
from capsim.settings import Count, Duration, Number, PositiveDuration, Settings

Failure = Literal["timeout", "error", "connect"]
"""No answer in time; an answer that says no; and no pod to connect to, or one that was killed."""
BACKOFF_CAP = 10
"""No wait is longer than this many times `backoff`, as in Envoy."""
LEAST_RETRIES_AT_ONCE = 3
"""What a budget always allows, as in Envoy."""
MOST_BUDGET = 4


def _is_a_share(budget: object) -> object:
    if str(budget).endswith("%") or (isinstance(budget, int | float) and budget > MOST_BUDGET):
        raise ValueError(f"{budget} is not a share of at most {MOST_BUDGET}; write 20 % as 0.2")
    return budget


class Client(Settings):
    retries: Annotated[Count, Field(ge=0, le=100)] = 0
    """Further attempts after a failed one."""
    backoff: Annotated[Duration, Field(le=LONGEST_TIMEOUT)] = 0.025
    """Retry k waits a uniform time of up to this × 2^(k − 1), and at most ten times this."""
    budget: Annotated[Number, Field(ge=0), BeforeValidator(_is_a_share)] | None = None
    """The most retries in flight, as a share (up to 4) of first attempts in flight. Three are always allowed."""
    retry_on: Annotated[tuple[Failure, ...], Field(min_length=1)] = ("timeout", "error", "connect")
    """`timeout`; `error`, for a full queue or a failed call; `connect`, for no pod or a killed one."""
    timeout: Annotated[PositiveDuration, Field(le=LONGEST_TIMEOUT)] | None = None
    """The limit over all attempts and waits."""

    def longest_wait(self, per_attempt: float) -> float:
        waits = sum(self.backoff * min(2**retry, BACKOFF_CAP) for retry in range(self.retries))
        return round(min((1 + self.retries) * per_attempt + waits, self.timeout or LONGEST_TIMEOUT), 9)


class Queue(Settings):
    """The load is messages, which pods pull."""

    partitions: Annotated[Count, Field(ge=1, le=10_000)] | None = None
    """Each is read by one pod, as in Kafka. With none, any pod takes any message, as in SQS."""
