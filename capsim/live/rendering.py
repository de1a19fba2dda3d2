"""A user's workload as YAML for Git: its own predictor and scaler, its values for the chart, or its ScaledObject."""

import yaml

from capsim import __version__
from capsim.clients.kubernetes import Manifest
from capsim.errors import InputError
from capsim.inputs.layers import Loaded
from capsim.inputs.manifests.selection import Selection, select
from capsim.live import daemons, gitops, rendering_metric
from capsim.live.chart_values import users_scrape, values_of
from capsim.live.clusters import existing_cluster, namespace_of
from capsim.live.deploying import arm_as_it_stands, arm_to_deploy
from capsim.live.environment import Site
from capsim.live.following import Following
from capsim.live.image import published_image
from capsim.live.target import Target
from capsim.scenario.live import Live
from capsim.scenario.model import Scenario
from capsim.scenario.remarks import Remarks, announce
from capsim.units import format_duration

_LIVE = """  live:
    deployment: web
    namespace: shop
    prometheus: monitoring/prometheus-operated:9090
    queries:
      rate: PROMQL           # requests a second, over [$window]
      service_time: PROMQL   # CPU seconds a request"""


class _BlockDumper(yaml.SafeDumper):
    """Writes text of several lines as a block, which a diff shows line by line."""


_BlockDumper.add_representer(
    str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)
)


def render_for_git(site: Site, loaded: Loaded, observe: bool = False, flag: str = "--render") -> str:
    """The objects are Git's, so they do not carry the label by which `capsim undeploy` knows its own."""
    arm, layers = arm_to_deploy(loaded, from_cluster=site.context is not None), loaded.layers
    if (live := arm.scenario.live) is None:
        raise InputError(f"{flag} is for a workload of yours. Give a --scenario with a `live` section:\n{_LIVE}")
    chosen = select(layers.objects, layers.target, []) if layers.manifests else None
    if chosen:
        _check_manifests(live, chosen, arm.is_followed)
    if site.context is not None:
        arm = arm_as_it_stands(loaded, arm, existing_cluster(site, None, live).connect())
    _check_stated(arm.scenario)
    target = Target("", "", namespace_of(site, live), False, live, site.environment)
    for found in (chosen.workload, chosen.autoscaler) if chosen else ():
        if found and found.namespace not in (None, target.namespace):
            raise InputError(
                f"The predictor would be in the namespace {target.namespace}, but {found.label} is in "
                f"{found.namespace}. Correct live.namespace."
            )
    scenario, policy = arm.scenario, arm.mode.policy
    following = Following(target, arm) if scenario.scaler.delivery == "metric" else None
    if following:
        rendering_metric.check_can_follow(following, loaded)
    elif flag == "--scaled-object":
        raise InputError("A floor needs no ScaledObject. Drop --scaled-object, or --set scaler.delivery=metric.")
    if flag == "--values" and not arm.mode.acts:
        raise InputError(f"{arm.mode.name} is your autoscaler alone, and needs no values. Name another --policy.")
    scrape = format_duration(users_scrape(scenario) if flag == "--values" else scenario.cluster.scrape_interval)
    comment = [f"Written by `capsim deploy {flag}` {__version__}, for a Prometheus that scrapes every {scrape}."]
    if not following:
        comment += [*gitops.instructions(target.hpa, scenario.hpa.min_replicas)][:-1]
    if flag == "--values":
        if following:
            comment.append("Nothing follows it until you apply what `capsim deploy --scaled-object` prints.")
        return _as_yaml(comment, [values_of(scenario, policy, target.label)])
    if following:
        is_charts = flag == "--scaled-object"
        comment += rendering_metric.instructions(following, chosen, observe, is_charts)
        scaled = [] if observe else rendering_metric.following_objects(following, chosen, is_charts)
        own = (
            []
            if is_charts
            else rendering_metric.predictor_objects(following, published_image(site.environment), observe)
        )
        return _as_yaml(comment, [*own, *scaled])
    if not live.prometheus:
        unnamed = "With no live.prometheus the predictor asks capsim's own, which `capsim deploy monitoring` makes."
        announce(Remarks(warnings=[unnamed]))
    parts = target, published_image(site.environment), scenario, policy
    return _as_yaml(comment, [*daemons.predictor_objects(*parts), *daemons.scaler_objects(*parts)])


def _check_manifests(live: Live, chosen: Selection, is_followed: bool) -> None:
    """The scaler is aimed by the names in `live`, so they must be those of the workload that it was set up for."""
    hpa, workload = chosen
    if hpa and hpa.section != "hpa" and not (is_followed and hpa.section == "keda"):
        raise InputError(f"The scaler looks after an HPA, and the manifests hold {hpa.origin}. Use a plain HPA.")
    for key, name, found in (("deployment", live.deployment, workload), ("hpa", live.hpa_name, hpa)):
        if found and found.name != name:
            raise InputError(f"live.{key} is {name}, but the manifests hold {found.origin}. Correct one, or --target.")
    if workload and workload.kind != "Deployment":
        raise InputError(f"The scaler looks after a Deployment, and the manifests hold {workload.origin}.")
    if hpa and (owner := hpa.owner):
        undone = "change. Give its ScaledObject, or a plain HPA" if is_followed else "floor. Use a plain HPA"
        raise InputError(f"{hpa.origin} belongs to {owner}, which would undo any {undone}.")


def _check_stated(scenario: Scenario) -> None:
    """A guessed minReplicas would become the floor that the scaler returns to, however high the real one is."""
    has_hpa = not scenario.is_on_hpa or ("hpa" in scenario.model_fields_set and not scenario.origin.default_bounds)
    if not (has_hpa and scenario.workload.model_fields_set >= {"cpu_request", "cpu_limit"}):
        raise InputError(
            "The scaler needs your HPA's bounds and your pod's CPU, and capsim will not guess them. Give the "
            "Deployment and its HPA as --manifest, read them with --context, or state hpa.minReplicas, "
            "hpa.maxReplicas, workload.cpu_request and workload.cpu_limit."
        )


def _as_yaml(lines: list[str], objects: list[Manifest]) -> str:
    comment = "".join(f"# {line}".rstrip() + "\n" for line in lines)
    return comment + yaml.dump_all(
        objects, Dumper=_BlockDumper, sort_keys=False, explicit_start=True, allow_unicode=True
    )
