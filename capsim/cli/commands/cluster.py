"""The commands that set a cluster up, look at it and switch it."""

import shlex
import sys
from collections.abc import Generator
from contextlib import closing
from enum import StrEnum, auto
from typing import Annotated, cast

import typer
from rich.text import Text

from capsim.cli import output
from capsim.cli.options.cluster import (
    BaseImage,
    ClusterFlags,
    Context,
    Home,
    Images,
    Namespace,
    NodeImage,
    Registry,
    Yes,
    environment,
)
from capsim.cli.options.common import Json, grouped
from capsim.cli.options.scenario import LayerFlags, Policy, ScenarioOption
from capsim.cli.options.values import whole_number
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
    observe: Annotated[
        bool, typer.Option("--observe", help="Start the scaler in observe mode, or render no ScaledObject.")
    ] = False,
    render: Annotated[
        bool, typer.Option("--render", help="Print your workload's predictor, and its scaler or ScaledObject, as YAML.")
    ] = False,
    values: Annotated[bool, typer.Option("--values", help="Print the policy as values of the Helm chart.")] = False,
    scaled_object: Annotated[
        bool, typer.Option("--scaled-object", help="Print the ScaledObject that follows the chart's predictor.")
    ] = False,
    *,
    changes: LayerFlags,
    cluster: ClusterFlags,
) -> None:
    """Deploy echo, monitoring, the predictor, the scaler or Maint's scheduler, creating capsim's cluster if need be.

    Example: capsim deploy --policy adaptive

    Example: capsim deploy --scenario checkout.yaml --policy adaptive --render --registry registry.example.com/team
    """
    from capsim.experiment.running import load_arms
    from capsim.live import deploying
    from capsim.live.rendering import render_for_git

    loaded, site = load_arms(changes.layers(), scenario, policy), cluster.site()
    printing = {"--render": render, "--values": values, "--scaled-object": scaled_object}
    if not (flags := [flag for flag, is_given in printing.items() if is_given]):
        print_steps(deploying.deploy(site, loaded, parts or (), observe))
    elif flags[1:] or (observe and scaled_object):
        raise InputError(f"{flags[0]} and {[*flags, '--observe'][1]} ask for different files. Drop one.")
    elif parts:
        raise InputError(f"{flags[0]} prints all that your workload needs. Name no part.")
    else:
        sys.stdout.write(render_for_git(site, loaded, observe, flags[0]))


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


app = typer.Typer(help="Create, inspect or delete capsim's own kind cluster.", no_args_is_help=True)


@app.command()
def up(
    workers: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            parser=whole_number("--workers", 0, 8),
            help="How many worker nodes to create; `capsim maint check` needs 2.",
        ),
    ] = None,
    home: Home = None,
    node_image: NodeImage = None,
    images: Images = None,
) -> None:
    """Create the cluster and install metrics-server, unless they are there already.

    Example: capsim cluster up --workers 2
    """
    from capsim.live.kind import KindCluster

    with KindCluster(environment(home, node_image, images=images), workers).claimed(create=True):
        output.print_line("The cluster is up. `capsim run spike` now runs live.")


@app.command()
def status(context: Context = None, namespace: Namespace = None, home: Home = None, as_json: Json = False) -> None:
    """Show what of capsim's runs on the cluster, and a kubectl line that reaches it.

    Example: capsim cluster status --context staging
    """
    from capsim.live.deploying import what_is_deployed

    if (deployed := what_is_deployed(ClusterFlags(context, namespace, home=home).site())) is None:
        if as_json:
            output.print_json({"exists": False, "parts": {}, "command": None})
        else:
            output.print_line("No cluster. `capsim cluster up` creates one.")
        return
    target, lines = deployed
    reach = ["--kubeconfig", str(target.kubeconfig)] if target.is_own else ["--context", target.context]
    command = shlex.join(["kubectl", *reach, "-n", target.namespace, "get", "pods,hpa"])
    if as_json:
        output.print_json({"exists": True, "parts": dict(lines), "command": command})
        return
    for label, state in lines:
        output.print_line(f"{label:<{max(len(label) for label, _ in lines)}}  {state}")
    output.print_line(f"\n{command}")


@app.command()
def down(home: Home = None) -> None:
    """Delete the cluster. Reports are kept.

    Example: capsim cluster down
    """
    from capsim.live.kind import KindCluster

    existed = KindCluster(environment(home)).down()
    output.print_line("The cluster is deleted." if existed else "There was no cluster to delete.")


def doctor(as_json: Json = False, home: Home = None) -> None:
    """Check what a live run needs, and say how to get what is missing.

    Example: capsim doctor
    """
    from capsim.live.kind import check_prerequisites

    checks = check_prerequisites(environment(home))
    ready = all(check.ok for check in checks)
    if as_json:
        output.print_json({"ready": ready, "checks": [check._asdict() for check in checks]})
    else:
        for check in checks:
            verdict = ("ok     ", "green") if check.ok else ("missing", "bold red")
            output.out.print(Text.assemble(verdict, f" {check.name:<9} {check.detail}"), soft_wrap=True)
        output.print_line(
            "\nReady for live runs: `capsim run spike --backend cluster`."
            if ready
            else "\nLive runs need the above. The simulator does not: `capsim run spike --backend sim`."
        )
    raise typer.Exit(0 if ready else 1)


def image(
    scenario: ScenarioOption = "spike",
    policy: Policy = "predictive",
    registry: Registry = None,
    base_image: BaseImage = None,
) -> None:
    """Build the image of capsim's pods, push it if a registry is given, and print its name.

    The policies and forecasters of yours that --scenario and --policy name go in.

    Example: capsim image --registry registry.example.com/team
    """
    from capsim.inputs.layers import Layers
    from capsim.live.image import build_image, published_image

    place = environment(None, base_image=base_image, registry=registry)
    Layers().by_mode(scenario, policy)  # loading a user's class is what puts it in the image
    output.print_line(published_image(place) if registry else build_image(place.base_image))


class ModeChoice(StrEnum):
    reactive = auto()
    predictive = auto()
    observe = auto()


def mode(
    choice: Annotated[ModeChoice, typer.Argument(metavar="MODE", help="What the scaler does from now on.")],
    hpa: Annotated[str | None, typer.Option(metavar="NAME", help="Your own HPA, in place of echo's.")] = None,
    context: Context = None,
    namespace: Namespace = None,
    yes: Yes = False,
    home: Home = None,
) -> None:
    """Switch the scaler: reactive restores your minReplicas, predictive follows the predictor, observe only reports.

    Example: capsim mode observe --context staging -n shop --hpa checkout
    """
    from capsim.live.deploying import switch_mode
    from capsim.services.hpa_marks import ScalerMode

    print_steps(switch_mode(ClusterFlags(context, namespace, yes, home).site(), cast("ScalerMode", choice.value), hpa))
