"""From a site to its cluster: capsim's own, or with the user's consent, one of theirs."""

from capsim.errors import InputError
from capsim.live.cluster import Cluster
from capsim.live.environment import Site
from capsim.live.existing import ExistingCluster
from capsim.live.kind import KindCluster
from capsim.progress import log
from capsim.scenario.live import Live, check_namespace


def cluster_at(site: Site, intent: str | None, live: Live | None = None) -> Cluster:
    """`intent` completes "capsim will", and is None for a command that changes nothing."""
    if site.context is not None:
        return existing_cluster(site, intent, live)
    if live:
        raise InputError("The scenario's `live` section names a workload of yours. Name its cluster with --context.")
    if site.namespace is not None:
        raise InputError("--namespace is for a cluster of yours. Name that with --context, or leave it out.")
    return KindCluster(site.environment)


def existing_cluster(site: Site, intent: str | None, live: Live | None = None) -> ExistingCluster:
    if not site.context:  # an unset shell variable must not come to mean the current context
        raise InputError("--context is empty. Name one; `kubectl config get-contexts` lists them.")
    cluster = ExistingCluster(site.environment, site.context, namespace_of(site, live), live)
    within = f", namespace {namespace_of(site, live)}" if site.is_namespaced else ""
    log.info(f"Target: {cluster.description}{within}.")
    if intent:
        log.info(f"capsim will {intent}.")
        site.confirm()
    return cluster


def namespace_of(site: Site, live: Live | None) -> str:
    namespace = site.namespace if site.namespace is not None else live.namespace if live else "capsim"
    if namespace is None:
        raise InputError("Say where your workload runs, with --namespace or the scenario's live.namespace.")
    try:
        return check_namespace(namespace)
    except ValueError as error:
        raise InputError(f"--namespace: {error}.") from None
