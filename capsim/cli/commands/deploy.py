"""`capsim deploy` and `undeploy`."""

import sys
from collections.abc import Generator
from contextlib import closing
from enum import StrEnum, auto
from typing import Annotated

import typer

from capsim.cli import output
from capsim.cli.options.cluster import ClusterFlags, Context, Home, Namespace, Yes
from capsim.cli.options.common import grouped
from capsim.cli.options.scenario import LayerFlags, Policy, ScenarioOption
from capsim.errors import InputError


class DeployPart(StrEnum):
    monitoring = auto()
    echo = auto()
    predictor = auto()
    scaler = auto()
    maint = auto()


@grouped
def deploy(
    parts: Annotated[
        list[DeployPart] | None, typer.Argument(metavar="[PART]...", help="What to deploy; by default all but maint.")
    ] = None,
    scenario: ScenarioOption = "spike",
    policy: Policy = "predictive",
    observe: Annotated[bool, typer.Option("--observe", help="Start the scaler in observe mode.")] = False,
    render: Annotated[
        bool, typer.Option("--render", help="Print the predictor and scaler of your workload as YAML instead.")
    ] = False,
    *,
    changes: LayerFlags,
    cluster: ClusterFlags,
) -> None:
    """Deploy echo, monitoring, the predictor, the scaler or Maint's scheduler, creating capsim's cluster if need be.

    Example: capsim deploy --policy adaptive

    Example: capsim deploy --scenario checkout.yaml --policy adaptive --render --registry registry.example.com/team
    """
    from capsim.experiment.planning import load_arms
    from capsim.live import deploying
    from capsim.live.rendering import render_for_git

    loaded, site = load_arms(changes.layers(), scenario, policy), cluster.site()
    if not render:
        print_steps(deploying.deploy(site, loaded, parts or (), observe))
    elif parts:
        raise InputError("--render prints the predictor and the scaler together. Name no part.")
    else:
        sys.stdout.write(render_for_git(site, loaded))


def undeploy(context: Context = None, namespace: Namespace = None, yes: Yes = False, home: Home = None) -> None:
    """Remove what capsim made in a namespace, and give your HPAs their own floor back.

    Example: capsim undeploy --context staging
    """
    from capsim.live import deploying

    print_steps(deploying.undeploy(ClusterFlags(context, namespace, yes, home).site()))


def print_steps(steps: Generator[str, None, None]) -> None:
    """The cluster is released at once, also if printing fails."""
    with closing(steps):
        for line in steps:
            output.print_line(line)
