"""The flags that find a service's history in a user's Prometheus."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from capsim.cli.options.common import FlagGroup
from capsim.cli.options.scenario import Manifests, Overrides
from capsim.cli.options.traffic import Since, Until, time_range
from capsim.cli.options.values import duration
from capsim.errors import InputError

if TYPE_CHECKING:
    from capsim.clients.prometheus import Prometheus
    from capsim.inputs.history import ServiceHistory

_STEPS = (5, 15, 30, 60, 300)
_MOST_POINTS = 11_000
Labels = Annotated[
    list[str] | None,
    typer.Option(
        "--label", metavar="NAME=VALUE", help="Add this label to every query, to pick one cluster of several."
    ),
]


@dataclass(frozen=True)
class ServiceFlags(FlagGroup):
    prometheus: Annotated[str | None, typer.Option(metavar="URL", help="The Prometheus of your service.")] = None
    deployment: Annotated[str | None, typer.Option(metavar="NS/NAME", help="The service's Deployment.")] = None
    query: Annotated[
        str | None,
        typer.Option(
            metavar="PROMQL", help="PromQL for the service's requests a second, if the usual metrics lack them."
        ),
    ] = None
    histogram: Annotated[
        str | None,
        typer.Option(
            metavar="METRIC{...}", help="The histogram of request latency, if it is not one of the usual metrics."
        ),
    ] = None
    labels: Labels = None
    since: Since = "1d"
    until: Until = "now"
    step: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION", help="The time between samples. By default 5s to 5m, as the time range needs."
        ),
    ] = None
    cpu_query: Annotated[
        str | None, typer.Option(metavar="PROMQL", help="PromQL for the cores that all the service's pods use.")
    ] = None
    replicas_query: Annotated[
        str | None, typer.Option(metavar="PROMQL", help="PromQL for the service's ready replicas.")
    ] = None
    manifests: Manifests = None
    overrides: Overrides = None

    @property
    def are_given(self) -> bool:
        return any(value for name, value in asdict(self).items() if name not in ("since", "until"))

    def period(self) -> tuple[float, float, float]:
        """The start, the end and the step."""
        if self.step:
            step = duration("--step", self.step)
        else:
            start, end = time_range(self.since, self.until)
            step = next((one for one in _STEPS if (end - start) / one <= _MOST_POINTS), _STEPS[-1])
        if step < 1:
            raise InputError("--step is under 1s, finer than any scrape. Use the scrape interval, or more.")
        return *time_range(self.since, self.until, step), step

    def history(self, prometheus: "Prometheus") -> "ServiceHistory":
        from capsim.inputs.history import read_history
        from capsim.inputs.history.promql import DeploymentRef
        from capsim.inputs.history.usage import UserQueries

        deployment = DeploymentRef.parse(self.deployment or "", self.labels or ())
        queries = UserQueries(self.query, self.cpu_query, self.replicas_query, self.histogram)
        return read_history(prometheus, deployment, queries, *self.period())
