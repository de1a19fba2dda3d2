"""A Deployment's name, and the PromQL that finds its pods."""

import re
from typing import NamedTuple, Self

from capsim.errors import InputError

_NAME = re.compile(r"([a-z0-9][-a-z0-9]{0,62})/([a-z0-9][-a-z0-9.]{0,252})")
_LONGEST_PREFIX = 58
"""The API server cuts a generated name here before it adds five random characters."""
_HASH = "[bcdfghjklmnpqrstvwxz2456789]"
"""Kubernetes' alphabet for hashes has no vowels, which keeps `web` from matching the pods of `web-api`."""


class Deployment(NamedTuple):
    namespace: str
    name: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """Only a valid Kubernetes name gets through, so neither part needs quoting in a query."""
        if not (match := _NAME.fullmatch(text)):
            raise InputError(f"--deployment {text[:80]!r} is not NAMESPACE/NAME. Write it like shop/checkout.")
        return cls(*match.groups())

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def pods(self) -> str:
        """Label matchers for its pods, of every revision."""
        prefix = f"{self.name}-"[:_LONGEST_PREFIX]
        dash = "-" if len(prefix) + 11 <= _LONGEST_PREFIX else "-?"
        return f'namespace="{self.namespace}",pod=~"{prefix.replace(".", "[.]")}{_HASH}{{0,10}}{dash}{_HASH}{{5}}"'

    @property
    def ready_replicas_query(self) -> str:
        return f'max(kube_deployment_status_replicas_ready{{namespace="{self.namespace}",deployment="{self.name}"}})'

    def cpu_by_pod_queries(self, window: str) -> dict[str, str]:
        """By metric, best first. cAdvisor's is what the HPA acts on; the other covers one process of each pod."""
        containers = f'container_cpu_usage_seconds_total{{{self.pods},container!="",container!="POD"}}'
        process = f"process_cpu_seconds_total{{{self.pods}}}"
        # The inner max counts a container once when two jobs scrape it.
        return {
            selector.partition("{")[0]: f"sum by (pod) (max by (pod, container) (rate({selector}[{window}])))"
            for selector in (containers, process)
        }
