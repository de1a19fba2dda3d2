"""`capsim size`: the pods that a constant load needs, without a run."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich import box
from rich.table import Table

from capsim.cli import output
from capsim.cli.options.common import Json
from capsim.cli.options.values import duration, positive_number, share, whole_number
from capsim.errors import InputError
from capsim.units import format_duration

if TYPE_CHECKING:
    from capsim.experiment.sizing.advice import Advice, Sizing
    from capsim.experiment.sizing.demand import Demand


_METHODS = {
    "formula": "the exact M/M/c formula",
    "numerical": "Lindley's equation, solved numerically",
    "sampling": "Lindley's recursion on sampled requests",
    "simulation": "the simulator at a fixed number of pods",
}
_NEAR_BEST = 0.05


def size(
    rps: Annotated[float, typer.Option(metavar="N", parser=positive_number("--rps", "120"), help="Requests a second.")],
    service_time: Annotated[str, typer.Option(metavar="DURATION", help="Mean CPU time of a request, such as 50ms.")],
    slo: Annotated[str, typer.Option(metavar="DURATION", help="The p95 latency to meet, such as 250ms.")],
    routing: Annotated[
        str, typer.Option(metavar="NAME", help="random, round-robin, least-request, shared-queue or sticky.")
    ] = "random",
    distribution: Annotated[
        str, typer.Option(metavar="NAME", help="Of the work a request: fixed, exponential or lognormal.")
    ] = "fixed",
    variation: Annotated[
        float | None,
        typer.Option(
            metavar="N",
            parser=positive_number("--variation", "1.5"),
            help="Standard deviation over mean, for lognormal.",
            show_default="1",
        ),
    ] = None,
    arrivals: Annotated[str, typer.Option(metavar="NAME", help="poisson, or even as k6 sends them.")] = "poisson",
    connections: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            parser=whole_number("--connections", 1, 1_000_000),
            help="Kept-alive client connections, for sticky.",
            show_default="100",
        ),
    ] = None,
    max_utilization: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE",
            parser=share("--max-utilization", 0.01, 0.9),
            help="How busy pods may be, up to 0.9.",
            show_default="0.75",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Print the pods and the CPU target that a constant load needs, by the textbook and for your routing.

    Example: capsim size --rps 120 --service-time 50ms --slo 250ms
    """
    from capsim.experiment.sizing.advice import advise
    from capsim.experiment.sizing.demand import DemandFlags

    flags = {
        "--rps": rps,
        "--service-time": duration("--service-time", service_time),
        "--slo": duration("--slo", slo),
        "--routing": routing.lower(),
        "--distribution": distribution.lower(),
        "--variation": variation,
        "--arrivals": arrivals.lower(),
        "--connections": connections,
        "--max-utilization": max_utilization,
    }
    demand = DemandFlags.parse({flag: value for flag, value in flags.items() if value is not None}, "The command")
    if variation is not None and demand.distribution != "lognormal":
        raise InputError("--variation shapes lognormal work only. Add --distribution lognormal, or leave it out.")
    if connections is not None and demand.routing != "sticky":
        raise InputError("--connections matters to sticky routing only. Add --routing sticky, or leave it out.")

    advice = advise(demand)
    if as_json:
        output.print_json(_as_json(demand, advice))
    else:
        _print(demand, advice)


def _as_json(demand: "Demand", advice: "Advice") -> dict[str, Any]:
    return {
        **_figures(advice.routed),
        "method": advice.method,
        "p95_relative_error": advice.standard_error,
        "best_p95_ms": _milliseconds(advice.best_p95),
        "textbook": {**_figures(advice.textbook), "routed_p95_ms": _milliseconds(advice.p95_at_textbook_size)},
        "rps": demand.rps,
        "service_time_ms": _milliseconds(demand.service_time),
        "slo_ms": _milliseconds(demand.slo),
        "routing": demand.routing,
        "distribution": demand.distribution,
        "variation": demand.variation if demand.distribution == "lognormal" else None,
        "arrivals": demand.arrivals,
        "connections": demand.connections if demand.routing == "sticky" else None,
        "max_utilization": demand.max_utilization,
    }


def _figures(sizing: "Sizing") -> dict[str, Any]:
    return {
        "replicas": sizing.replicas,
        "p95_ms": _milliseconds(sizing.p95),
        "cpu_utilization": sizing.utilization,
        "cpu_target_percent": sizing.cpu_target,
        "set_by": sizing.set_by,
    }


def _milliseconds(seconds: float) -> float | None:
    return float(f"{seconds * 1000:.6g}") if math.isfinite(seconds) else None


def _print(demand: "Demand", advice: "Advice") -> None:
    from capsim.experiment.sizing.advice import format_ms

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
    for remark in _remarks(demand, advice):
        output.print_line(remark)


def _remarks(demand: "Demand", advice: "Advice") -> Iterator[str]:
    from capsim.experiment.sizing.advice import MOST_OVERLOADED, format_ms

    routed, textbook = advice.routed, advice.textbook
    if textbook.replicas != routed.replicas:
        p95 = advice.p95_at_textbook_size
        result = f"a p95 of {format_ms(p95)}" if math.isfinite(p95) else "no finite p95: some pods are overloaded"
        yield f"With {demand.routing} routing, the textbook's count gives {result}."
    if routed.set_by == "utilization":
        yield f"Pods are held to {demand.max_utilization * 100:g} % busy (--max-utilization); fewer may meet the SLO."
    elif routed.set_by == "overload":
        yield f"Fewer pods would leave over {MOST_OVERLOADED * 100:g} % of requests on pods that cannot keep up."
    elif routed.replicas > 1 and demand.slo < advice.best_p95 * (1 + _NEAR_BEST):
        yield (
            f"The SLO is close to the best possible p95, {format_ms(advice.best_p95)}, "
            "so a small error in either can change the number of pods a lot."
        )
    if demand.routing == "sticky":
        yield f"The p95 is over all placements of {demand.connections:,} connections; one may be far better or worse."

    yield "textbook: Erlang C wait plus mean service time, as the predictive policy sizes."
    error = "" if advice.standard_error is None else f", with a standard error of {advice.standard_error * 100:.1f} %"
    yield f"{demand.routing}: {_METHODS[advice.method]}{error}."
    yield "Each pod has one full core, as its request and its limit, and serves one request at a time."
