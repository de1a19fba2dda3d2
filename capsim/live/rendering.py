"""The predictor and the scaler of a user's workload as YAML, for Git, with what a GitOps tool must be told."""

import textwrap
from collections.abc import Iterator

import yaml

from capsim import __version__
from capsim.clients.kubernetes import Manifest
from capsim.errors import InputError
from capsim.inputs.layers import Loaded
from capsim.inputs.manifests.selection import Selection, select
from capsim.live import daemons, rendering_metric
from capsim.live.clusters import existing_cluster, namespace_of
from capsim.live.deploying import arm_as_it_stands, arm_to_deploy
from capsim.live.environment import Site
from capsim.live.following import Following
from capsim.live.image import published_image
from capsim.live.target import Target
from capsim.scenario.live import Live
from capsim.scenario.model import Scenario
from capsim.scenario.remarks import Remarks, announce
from capsim.services import hpa_marks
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


def render_for_git(site: Site, loaded: Loaded, observe: bool = False) -> str:
    """The objects are Git's, so they do not carry the label by which `capsim undeploy` knows its own."""
    arm, layers = arm_to_deploy(loaded, from_cluster=site.context is not None), loaded.layers
    if (live := arm.scenario.live) is None:
        raise InputError(f"--render is for a workload of yours. Give a --scenario with a `live` section:\n{_LIVE}")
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
    if arm.scenario.scaler.delivery == "metric":
        rendering_metric.check_can_follow(following := Following(target, arm), loaded)
        scaled = [] if observe else [rendering_metric.following_object(following, chosen)]
        comment = [_written_by(arm.scenario), *rendering_metric.instructions(following, chosen, observe)]
        predictor = rendering_metric.predictor_objects(following, published_image(site.environment))
        return _as_yaml(comment, [*predictor, *scaled])
    if not live.prometheus:
        own = "With no live.prometheus the predictor asks capsim's own, which `capsim deploy monitoring` makes."
        announce(Remarks(warnings=[own]))
    return _with_scaler(target, published_image(site.environment), arm.scenario, arm.mode.policy)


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


def _with_scaler(target: Target, image: str, scenario: Scenario, policy: str) -> str:
    objects = [
        *daemons.predictor_objects(target, image, scenario, policy),
        *daemons.scaler_objects(target, image, scenario, policy),
    ]
    advice = "\n".join(
        f"{heading}\n{textwrap.indent(lines, '  ')}" for heading, lines in _advice(target, scenario).items()
    )
    return _as_yaml([_written_by(scenario), *_preamble(target), "", *advice.splitlines()], objects)


def _as_yaml(lines: list[str], objects: list[Manifest]) -> str:
    comment = "".join(f"# {line}".rstrip() + "\n" for line in lines)
    return comment + yaml.dump_all(
        objects, Dumper=_BlockDumper, sort_keys=False, explicit_start=True, allow_unicode=True
    )


def _written_by(scenario: Scenario) -> str:
    scrape = format_duration(scenario.cluster.scrape_interval)
    return f"Written by `capsim deploy --render` {__version__}, for a Prometheus that scrapes every {scrape}."


def _preamble(target: Target) -> Iterator[str]:
    yield "The scaler only observes until you switch it on, after the steps below. `observe` switches it off again:"
    yield f"  capsim mode predictive --context CONTEXT -n {target.namespace} --hpa {target.hpa.name}"
    yield f"Keep the annotation {hpa_marks.MODE} out of Git, which would fight that command."


def _advice(target: Target, scenario: Scenario) -> dict[str, str]:
    marks = (name.replace("/", "~1") for name in (hpa_marks.MODE, hpa_marks.WRITTEN))
    paths = ["/spec/minReplicas", *(f"/metadata/annotations/{name}" for name in marks)]
    hpa = {"group": "autoscaling", "kind": target.hpa.kind, "name": target.hpa.name, "namespace": target.namespace}
    argo = {
        "ignoreDifferences": [hpa | {"jsonPointers": paths}],
        "syncPolicy": {"syncOptions": ["RespectIgnoreDifferences=true"]},
    }
    flux = [{"paths": paths, "target": hpa}]
    base = scenario.hpa.min_replicas
    live = f'lookup "{target.hpa.api_version}" "{target.hpa.kind}" "{target.namespace}" "{target.hpa.name}"'
    advice = {
        "Give the HPA its lowest floor, in Git:": {"metadata": {"annotations": {hpa_marks.BASE: str(base)}}},
        "Tell your GitOps tool what to leave alone. Argo CD, in the Application:": {"spec": argo},
        "Flux 2.9 or later, in the Kustomization. With an older one, drop minReplicas from Git:": {
            "spec": {"ignore": flux}
        },
        "Flux, in the HelmRelease:": {"spec": {"driftDetection": {"ignore": flux}}},
    }
    return {heading: yaml.safe_dump(lines, sort_keys=False) for heading, lines in advice.items()} | {
        "A Helm upgrade writes the chart's minReplicas in spite of that, so have the chart keep the live one:": (
            f'minReplicas: {{{{ dig "spec" "minReplicas" {base} ({live}) }}}}\n'
        )
    }
