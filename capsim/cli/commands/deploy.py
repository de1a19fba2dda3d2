"""`capsim deploy` and `undeploy`."""

import sys
from collections.abc import Sequence
from enum import StrEnum, auto
from typing import TYPE_CHECKING, Annotated

import typer

from capsim.cli import output
from capsim.cli.options.cluster import ClusterFlags, Context, Home, Namespace, Yes
from capsim.cli.options.common import grouped
from capsim.cli.options.scenario import LayerFlags, Policy, ScenarioOption
from capsim.errors import InputError

if TYPE_CHECKING:
    from capsim.inputs.layers import Loaded
    from capsim.inputs.manifests.selection import Selection
    from capsim.live.environment import Site
    from capsim.scenario.arms import Arm

_LIVE = """  live:
    deployment: web
    namespace: shop
    prometheus: monitoring/prometheus-operated:9090
    queries:
      rate: PROMQL           # requests a second, over [$window]
      service_time: PROMQL   # CPU seconds a request"""


class Part(StrEnum):
    monitoring = auto()
    echo = auto()
    predictor = auto()
    scaler = auto()
    maint = auto()


@grouped
def deploy(
    parts: Annotated[
        list[Part] | None, typer.Argument(metavar="[PART]...", help="What to deploy; by default all but maint.")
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
    from capsim.inputs.manifests.selection import select
    from capsim.live.rendering import check_manifests

    layers = changes.layers()
    loaded = load_arms(layers, scenario, policy)
    arm = _only_arm(loaded)
    live = arm.scenario.live
    chosen = select(layers.objects, layers.target, []) if render and layers.manifests and live else None
    if chosen and live:
        check_manifests(live, chosen)
    if live and layers.manifests and cluster.context is not None:
        raise InputError("With --context your workload is read from the cluster. Drop --manifest, or --context.")
    site = cluster.site()
    if not render:
        _deploy(site, loaded, arm, parts or (), observe)
    elif parts:
        raise InputError("--render prints the predictor and the scaler together. Name no part.")
    else:
        _render(site, loaded, arm, chosen)


def _only_arm(loaded: "Loaded", said: "Arm | None" = None) -> "Arm":
    """Says what is assumed of its scrapes, and with an earlier arm that was `said`, whatever else is new."""
    from capsim.scenario.arms import arms_on_cluster
    from capsim.scenario.defaults import assumed_scrape

    arm, *others = arms_on_cluster(loaded.arms)
    if others:
        raise InputError(f"--policy {loaded.modes} names several, and one predictor runs one. Choose one.")
    if arm.mode.is_bound:
        raise InputError("The oracle knows the load only in an experiment. Deploy another, such as adaptive.")
    arm = arm.with_notes(*arm.scenario.origin.notes, *assumed_scrape(arm.scenario))
    earlier = said.remarks.notes if said else arm.scenario.origin.notes
    for note in arm.remarks.notes:
        if note not in earlier:
            output.say(note)
    return arm


def _deploy(site: "Site", loaded: "Loaded", arm: "Arm", parts: Sequence[Part], observe: bool) -> None:
    from capsim.live import preflight
    from capsim.live.daemons import set_mode
    from capsim.live.deploying import Deployer
    from capsim.live.image import check_image_source
    from capsim.live.own_workload import read_workload
    from capsim.live.sites import cluster_at
    from capsim.live.support import refuse_undeployable
    from capsim.services.cpu_target import own_target_back
    from capsim.services.hpa_marks import mode_of, other_writer

    live = arm.scenario.live
    if live and Part.echo in parts:
        raise InputError("The scenario's `live` section takes echo's place. Deploy the predictor and the scaler.")
    if not live:
        refuse_undeployable(arm.scenario, on_own_cluster=site.context is None)
    unneeded = [Part.echo, *([Part.monitoring] if live.prometheus else [])] if live else []
    chosen = [part for part in Part if (part in parts if parts else part not in (*unneeded, Part.maint))]
    if site.context is not None and chosen != [Part.monitoring]:
        check_image_source(site.environment)
    intent = f"deploy {', '.join(chosen)}"
    if live and Part.scaler in chosen and not observe:
        intent += f", and set the floor of the HPA {live.hpa_name} from now on"
    if Part.maint in chosen:
        intent += ", and give its scheduler the rights of kube-scheduler in the whole cluster"
    cluster = cluster_at(site, intent, live)
    with cluster.claimed(create=True) as claim:
        target = claim.target
        arm = _only_arm(loaded.with_manifests(read_workload(target)), said=arm) if live else arm
        deployer = Deployer(cluster, target, [arm])
        for part in chosen:
            if live and part is Part.predictor:
                preflight.check_prometheus(target)
            getattr(deployer, part)()
            output.print_line(f"Deployed {part}.")
        if Part.echo in chosen:
            output.say(deployer.fitted[0][1])
        target.kube.update(target.hpa, own_target_back)
        if Part.scaler not in chosen or (hpa := target.kube.get(target.hpa)) is None:
            return
        if not observe and mode_of(hpa) != "observe" and (writer := other_writer(hpa)):
            output.warn(f"The scaler leaves the HPA to {writer}, which changed it. `capsim mode predictive` ends that.")
        else:
            set_mode(target, "observe" if observe else "predictive" if arm.mode.acts else "reactive")


def _render(site: "Site", loaded: "Loaded", arm: "Arm", chosen: "Selection | None") -> None:
    from capsim.live.image import published_image
    from capsim.live.own_workload import read_workload
    from capsim.live.rendering import check_stated, render_for_git
    from capsim.live.sites import existing_cluster, namespace_of
    from capsim.live.target import Target as LiveTarget

    if (live := arm.scenario.live) is None:
        raise InputError(f"--render is for a workload of yours. Give a --scenario with a `live` section:\n{_LIVE}")
    if site.context is not None:
        arm = _only_arm(loaded.with_manifests(read_workload(existing_cluster(site, None, live).connect())), said=arm)
    check_stated(arm.scenario)
    if not live.prometheus:
        output.warn("With no live.prometheus the predictor asks capsim's own, which `capsim deploy monitoring` makes.")
    target = LiveTarget("", "", namespace_of(site, live), False, live, site.environment)
    for found in (chosen.workload, chosen.hpa) if chosen else ():
        if found and found.namespace not in (None, target.namespace):
            raise InputError(
                f"The scaler would be in the namespace {target.namespace}, but {found.label} is in {found.namespace}. "
                "Correct live.namespace."
            )
    image = published_image(site.environment)
    sys.stdout.write(render_for_git(target, image, arm.scenario, arm.mode.policy))


def undeploy(context: Context = None, namespace: Namespace = None, yes: Yes = False, home: Home = None) -> None:
    """Remove what capsim made in a namespace, and give your HPAs their own floor back.

    Example: capsim undeploy --context staging
    """
    from capsim.live import undeploying
    from capsim.live.existing import ExistingCluster
    from capsim.live.removal import remove_namespace
    from capsim.live.sites import cluster_at

    cluster = cluster_at(
        ClusterFlags(context, namespace, yes, home).site(), "remove what it made there, and nothing else"
    )
    target = cluster.connect()
    if isinstance(cluster, ExistingCluster) and not cluster.has_namespace():
        output.print_line(f"There is no namespace {target.namespace}, so there is nothing to remove.")
        return
    with cluster.claimed():
        for line in undeploying.undeploy(target):
            output.print_line(line)
    if not cluster.is_own:
        why = remove_namespace(target)
        output.print_line(f"The namespace {target.namespace} stays: {why}." if why else "Removed the namespace.")
