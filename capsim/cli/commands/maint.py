"""`capsim maint set|clear|status|check`."""

import shlex
import time
from typing import TYPE_CHECKING, Annotated

import typer

from capsim.cli import output
from capsim.cli.options.cluster import BaseImage, ClusterFlags, Context, Home, Images, Yes, environment
from capsim.cli.options.common import Json
from capsim.control import maintenance
from capsim.units import format_duration

if TYPE_CHECKING:
    from capsim.live.maint import NodeOutlook


app = typer.Typer(help="Announce a node's maintenance, so that maint-scheduler avoids it.", no_args_is_help=True)

Node = Annotated[str, typer.Argument(metavar="NODE", help="The node's name.")]


@app.command("set")
def set_(
    node: Node,
    when: Annotated[str, typer.Argument(metavar="TIME", help="An RFC 3339 time, or how long from now, such as 90m.")],
    context: Context = None,
    yes: Yes = False,
    home: Home = None,
) -> None:
    """Announce when a node's maintenance starts. Its running pods are left alone.

    Example: capsim maint set capsim-worker 90m
    """
    from capsim.live.maint import announce, connect_for_nodes, outlook, parse_start

    start, site = parse_start(when, time.time()), ClusterFlags(context, yes=yes, home=home).site()
    announce(connect_for_nodes(site, f"announce maintenance of the node {node} at {start}"), node, start)
    output.print_line(f"{node}: maintenance at {start}; {_effect(outlook(node, start, time.time()))}.")


@app.command()
def clear(node: Node, context: Context = None, yes: Yes = False, home: Home = None) -> None:
    """Withdraw a node's announcement. One whose time has passed keeps pods away until then.

    Example: capsim maint clear capsim-worker
    """
    from capsim.live.maint import announce, connect_for_nodes

    site = ClusterFlags(context, yes=yes, home=home).site()
    announce(connect_for_nodes(site, f"withdraw the maintenance of the node {node}"), node, None)
    output.print_line(f"{node}: no maintenance.")


@app.command()
def status(as_json: Json = False, context: Context = None, home: Home = None) -> None:
    """Show each node's maintenance, and what Maint makes of it now.

    Example: capsim maint status
    """
    from capsim.live.maint import announced, connect_for_nodes, outlook

    kube = connect_for_nodes(ClusterFlags(context, home=home).site(), intent=None)
    nodes = [outlook(node, start, time.time()) for node, start in sorted(announced(kube).items())]
    if as_json:
        output.print_json({"nodes": [node._asdict() for node in nodes]})
    else:
        lines = ((node.node, _printable(node.maintenance_start), _left(node), _effect(node)) for node in nodes)
        output.print_table(("Node", "Maintenance", "Starts in", "Maint"), lines)


@app.command()
def check(as_json: Json = False, home: Home = None, base_image: BaseImage = None, images: Images = None) -> None:
    """Run Maint's six checks on capsim's own cluster, deploying its scheduler if need be.

    Example: capsim maint check
    """
    from capsim.live.maint import cluster_bench, run_checks

    place, results = environment(home, base_image=base_image, images=images), []
    with cluster_bench(place) as bench:
        for result in run_checks(bench):
            results.append(result)
            line = f"{'pass' if result.passed else 'FAIL'}  {result.number}. {result.name}: {result.detail}"
            (output.say if as_json else output.print_line)(line)
    kubectl = shlex.join(["kubectl", "--kubeconfig", str(place.kubeconfig), "-n", bench.namespace])
    output.say(f"The pods stay for inspection: {kubectl} get pods -o wide")
    if as_json:
        output.print_json({"namespace": bench.namespace, "checks": [result._asdict() for result in results]})
    if not results[-1].passed:
        raise typer.Exit(3)


def _printable(start: str | None) -> str:
    return "none" if start is None else start if start.isprintable() else repr(start)


def _left(node: "NodeOutlook") -> str:
    if node.left_s is None:
        return ""
    return format_duration(round(node.left_s / 60) * 60 or node.left_s) if node.left_s > 0 else "started"


def _effect(node: "NodeOutlook") -> str:
    if node.takes_pods:
        return f"scores {node.score} of {maintenance.TOP_SCORE}"
    return "takes no new pods" + (", as that is no RFC 3339 time" if node.left_s is None else "")
