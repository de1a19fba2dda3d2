"""`capsim size`: the pods that a constant load needs, without a run."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer
from rich import box
from rich.table import Table

from capsim.cli import output
from capsim.cli.options.common import FlagGroup, Json, grouped
from capsim.cli.options.values import duration, positive_number, share, whole_number
from capsim.errors import InputError
from capsim.units import format_duration

if TYPE_CHECKING:
    from capsim.experiment.sizing.advice import Advice
    from capsim.experiment.sizing.demand import Demand


@dataclass(frozen=True)
class DemandFlags(FlagGroup):
    rps: Annotated[float, typer.Option(metavar="N", parser=positive_number("--rps", "120"), help="Requests a second.")]
    service_time: Annotated[str, typer.Option(metavar="DURATION", help="Mean CPU time of a request, such as 50ms.")]
    slo: Annotated[str, typer.Option(metavar="DURATION", help="The p95 latency to meet, such as 250ms.")]
    routing: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="Load balancing: random, round-robin, least-request, shared-queue or sticky."
        ),
    ] = "random"
    distribution: Annotated[
        str, typer.Option(metavar="NAME", help="How the CPU time of a request varies: fixed, exponential or lognormal.")
    ] = "fixed"
    variation: Annotated[
        float | None,
        typer.Option(
            metavar="N",
            parser=positive_number("--variation", "1.5"),
            help="Standard deviation over mean, for lognormal.",
            show_default="1",
        ),
    ] = None
    arrivals: Annotated[
        str, typer.Option(metavar="NAME", help="How requests arrive: poisson, or even, as k6 sends them.")
    ] = "poisson"
    connections: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            parser=whole_number("--connections", 1, 1_000_000),
            help="Kept-alive client connections, for sticky.",
            show_default="100",
        ),
    ] = None
    max_utilization: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE",
            parser=share("--max-utilization", 0.01, 0.9),
            help="How busy pods may be, up to 0.9.",
            show_default="0.75",
        ),
    ] = None

    def demand(self) -> "Demand":
        from pydantic import ConfigDict

        from capsim.experiment.sizing.demand import Demand

        class KeyedByFlag(Demand):
            """So that a fault names the flag."""

            model_config = ConfigDict(alias_generator=lambda name: "--" + name.replace("_", "-"))

        flags = {
            "--rps": self.rps,
            "--service-time": duration("--service-time", self.service_time),
            "--slo": duration("--slo", self.slo),
            "--routing": self.routing.lower(),
            "--distribution": self.distribution.lower(),
            "--variation": self.variation,
            "--arrivals": self.arrivals.lower(),
            "--connections": self.connections,
            "--max-utilization": self.max_utilization,
        }
        demand = KeyedByFlag.parse({flag: value for flag, value in flags.items() if value is not None}, "The command")
        if self.variation is not None and demand.distribution != "lognormal":
            raise InputError(
                "--variation applies to lognormal work only. Add --distribution lognormal, or leave it out."
            )
        if self.connections is not None and demand.routing != "sticky":
            raise InputError("--connections matters to sticky routing only. Add --routing sticky, or leave it out.")
        return demand


@grouped
def size(flags: DemandFlags, as_json: Json = False) -> None:
    """Print the pods and the CPU target that a constant load needs, by the textbook and for your routing.

    Example: capsim size --rps 120 --service-time 50ms --slo 250ms
    """
    from capsim.experiment.sizing.advice import advise

    advice = advise(flags.demand())
    if as_json:
        output.print_json(advice.as_data())
    else:
        _print(advice)


def _print(advice: "Advice") -> None:
    from capsim.experiment.sizing.advice import format_ms

    demand = advice.demand
    output.print_line(
        f"{demand.rps:,.10g} req/s with {demand.arrivals} arrivals, {format_duration(demand.service_time)} of "
        f"{demand.distribution} work each, for a p95 within {format_duration(demand.slo)}"
    )
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column()
    table.add_column("textbook shared queue", justify="right")
    table.add_column(f"{demand.routing} routing", justify="right", style="bold")
    both = (advice.textbook, advice.routed)
    table.add_row("pods", *(f"{sizing.replicas:,}" for sizing in both))
    table.add_row("CPU target", *(f"{sizing.cpu_target} %" for sizing in both))
    table.add_row("p95", *(format_ms(sizing.p95) for sizing in both))
    output.out.print(table)
    for note in advice.notes():
        output.print_line(note)
