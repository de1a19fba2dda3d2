"""`capsim cluster up|status|down`."""

import typer

from capsim.cli import output
from capsim.cli.cluster_options import Home, NodeImage, environment

app = typer.Typer(help="Create, inspect or delete capsim's own kind cluster.", no_args_is_help=True)


@app.command()
def up(home: Home = None, node_image: NodeImage = None) -> None:
    """Create the cluster and install metrics-server, unless they are there already."""
    from capsim.live.kind import KindCluster

    cluster = KindCluster(environment(home, node_image), output.say)
    with cluster.exclusive():
        cluster.up()
    output.print_line("The cluster is up. `capsim run spike` now runs live.")


@app.command()
def status(home: Home = None) -> None:
    """Show what runs on the cluster, and a kubectl line that reaches it."""
    from capsim.live.kind import KindCluster
    from capsim.live.status import describe

    cluster = KindCluster(environment(home))
    if not cluster.environment.cluster_was_set_up:
        output.print_line("No cluster. `capsim cluster up` creates one.")
        return
    for label, state in describe(cluster.connect()):
        output.print_line(f"{label:<19} {state}")
    output.print_line(f"\n{cluster.kubectl} get pods,hpa")


@app.command()
def down(home: Home = None) -> None:
    """Delete the cluster. Reports are kept."""
    from capsim.live.kind import KindCluster

    cluster = KindCluster(environment(home))
    with cluster.exclusive():
        output.print_line("The cluster is deleted." if cluster.down() else "There was no cluster to delete.")
