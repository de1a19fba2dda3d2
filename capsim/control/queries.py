"""The PromQL behind a policy's observation."""

import json
from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from capsim.settings import Settings

PromQL = Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]
_SCRAPES_A_WINDOW = 2.4
"""A rate needs two scrapes. The rest allows for one that is still on its way."""
_LONGEST_PREFIX = 58
"""The API server cuts a generated name here before it adds five random characters."""
HASH = "[bcdfghjklmnpqrstvwxz2456789]"
"""Kubernetes' alphabet for hashes has no vowels, which keeps `web` from matching the pods of `web-api`."""


class Queries(Settings):
    """Each gives one number, unless it says otherwise. `$window` stands for a range."""

    rate: PromQL
    """Requests a second. Count arrivals if you can: under overload, completions only show capacity."""
    service_time: PromQL
    """CPU seconds per completed request."""
    latency: PromQL | None = None
    """Mean latency in seconds."""
    backlog: PromQL | None = None
    """Requests waiting or in progress."""
    ready_replicas: PromQL | None = None
    """`adaptive` learns the start-up time from it. By default kube-state-metrics'."""
    cpu_per_pod: PromQL | None = None
    """Mean cores a pod, for reports only."""
    cpu_by_pod: PromQL | None = None
    """Cores, a series for each Ready pod, for the fallback of metric delivery. By default cAdvisor's."""
    rate_by_pod: PromQL | None = None
    """A series for each `pod`, to report imbalance and pods without traffic."""


def readable_window(window: float, scrape_interval: float) -> float:
    """`window`, widened if `rate()` over it could come back empty.

    >>> readable_window(30, scrape_interval=5), readable_window(30, scrape_interval=30)
    (30, 72.0)
    """
    return max(window, _SCRAPES_A_WINDOW * scrape_interval)


def over_window(query: str, seconds: float) -> str:
    return query.replace("$window", f"{round(seconds * 1000)}ms")


def matchers(labels: Mapping[str, str]) -> str:
    return ",".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in labels.items())


def pod_pattern(deployment: str) -> str:
    """The names of its pods, of every revision."""
    prefix = f"{deployment}-"[:_LONGEST_PREFIX]
    is_whole = len(prefix) + 11 <= _LONGEST_PREFIX
    revision = f"{HASH}{{5,10}}-" if is_whole else f"{HASH}{{0,10}}-?"
    return f"{prefix.replace('.', '[.]')}{revision}{HASH}{{5}}"


def ready_replicas_query(scope: str, deployment: str) -> str:
    """`scope` is the matchers of its namespace."""
    return f'max(kube_deployment_status_replicas_ready{{{scope},deployment="{deployment}"}})'
