"""Metric delivery for Git: the predictor, its PodMonitor and the ScaledObject, and how to switch them on and off."""

from collections.abc import Iterator

from capsim.autoscalers.contract import Identity
from capsim.autoscalers.keda.spec import KedaSpec, scaled_object
from capsim.clients.kubernetes import Manifest
from capsim.control.publishing import FOLLOWS, THE_CHARTS
from capsim.errors import InputError
from capsim.inputs.layers import Loaded
from capsim.inputs.manifests.identity import identity_of
from capsim.inputs.manifests.selection import Selection
from capsim.live import daemons, manifests
from capsim.live.following import Following
from capsim.scenario.changes import set_value
from capsim.scenario.delivery_review import STAYS_WHOLE
from capsim.scenario.load import BUILTIN_PREFIX, builtin_scenarios
from capsim.scenario.model import Scenario
from capsim.scenario.remarks import Remarks, announce
from capsim.units import format_cpu

_TRANSFER = "scaledobject.keda.sh/transfer-hpa-ownership"
_LONGEST_NAME = 63


def check_can_follow(following: Following, loaded: Loaded) -> None:
    """What the fallback rests on is never guessed."""
    scenario, workload = following.arm.scenario, following.arm.scenario.workload
    if not following.arm.mode.acts:
        raise InputError("`reactive` is your autoscaler alone, and publishes no metric. Choose another --policy.")
    if following.target.has_own_monitoring:
        raise InputError(
            "With scaler.delivery=metric the fallback must need nothing of capsim's. Name your own Prometheus in "
            "live.prometheus."
        )
    plan = following.plan
    scenario.service.new_autoscaler().check()
    if not plan.rules:
        announce(Remarks(warnings=[STAYS_WHOLE]))
        return
    if loaded.source in builtin_scenarios():
        raise InputError(f"The work and the peak of `{loaded.source}` are not your service's. Give a scenario file.")
    if "service_time" not in workload.model_fields_set:
        raise InputError(
            "The fallback needs the CPU time of one request, and capsim will not guess it. State "
            "workload.service_time, or fit it with `capsim calibrate`."
        )
    if not _knows_the_peak(scenario):
        raise InputError(
            "While Prometheus is down, KEDA runs the replicas of your peak, and capsim will not guess that. Give your "
            "traffic as load.trace, or state load.peak_rps or scaler.fallback_replicas."
        )
    if not workload.cpu_requested(plan.container):
        raise InputError("KEDA refuses a cpu trigger on a container with no CPU request. Give yours one.")
    if len(following.target.hpa.name or "") > _LONGEST_NAME:
        raise InputError(f"KEDA takes no name of over {_LONGEST_NAME} characters. Rename the HPA, and live.hpa.")


def _knows_the_peak(scenario: Scenario) -> bool:
    load = scenario.load
    is_own_trace = load.trace and not load.trace.startswith(BUILTIN_PREFIX)
    return bool(scenario.scaler.fallback_replicas or load.peak_rps or is_own_trace)


def predictor_objects(following: Following, image: str, observe: bool) -> list[Manifest]:
    target, arm = following.target, following.arm
    monitor = manifests.render(target, "pod-monitor", name=target.name_of("predictor"), interval=_interval(following))
    return [
        *daemons.predictor_objects(
            target, image, arm.scenario, arm.mode.policy, label=following.label, acts=not observe
        ),
        *monitor,
    ]


def following_objects(following: Following, chosen: Selection | None, is_charts: bool) -> list[Manifest]:
    """The user's ScaledObject amended, or one that takes their HPA over."""
    target, spec = following.target, following.spec
    identity = Identity({"name": target.hpa.name}, {"apiVersion": "apps/v1", "kind": "Deployment", "name": target.name})
    if chosen and chosen.autoscaler and chosen.autoscaler.section in ("hpa", "keda"):
        identity = identity_of(*chosen)  # KEDA copies the labels and annotations to its HPA
    predictor = THE_CHARTS if is_charts else target.name_of("predictor")
    annotations = identity.metadata.get("annotations", {}) | {FOLLOWS: predictor}
    if _takes_over(following, chosen):
        annotations[_TRANSFER] = "true"
        set_value(data := spec.as_stated(), "advanced.horizontalPodAutoscalerConfig.name", target.hpa.name)
        spec = KedaSpec.model_validate(data)
    metadata = identity.metadata | {"namespace": target.namespace, "annotations": annotations}
    return [*following.authentication, scaled_object(spec, identity._replace(metadata=metadata))]


def _takes_over(following: Following, chosen: Selection | None) -> bool:
    """Whether the cluster has an HPA of the user's, whatever `--set` has made of it."""
    own = chosen and chosen.autoscaler
    return own.section == "hpa" if own else following.arm.scenario.is_on_hpa


def instructions(following: Following, chosen: Selection | None, observe: bool, is_charts: bool) -> Iterator[str]:
    target, plan = following.target, following.plan
    predictor, name, kubectl = target.name_of("predictor"), target.hpa.name, f"kubectl -n {target.namespace}"
    yield f"The Prometheus that the ScaledObject asks must scrape the predictor every {_interval(following)}."
    if not is_charts:
        yield "Give the PodMonitor the labels that its podMonitorSelector asks for, such as kube-prometheus-stack's"
        yield "`release`. Without the operator, drop the PodMonitor, and add a job with that scrape_interval and"
        yield f"  static_configs: [{{targets: [{predictor}.{target.namespace}.svc:80]}}]"
    if target.login.ca and not (plan.connection or target.login.token or target.login.username or target.login.cert):
        yield "KEDA uses a trigger's CA only along with a login, so add yours to those that its operator trusts."
    yield ""
    if observe:
        yield "Nothing follows the predictor. Render without --observe for the ScaledObject that does."
        return
    if plan.rules and not target.queries.cpu_by_pod:
        yield "The query also reads cAdvisor and kube-state-metrics, which must be scraped as often as your pods."
    before = "before the chart has this policy" if is_charts else "with no predictor running"
    yield f"It needs KEDA, and acts once applied. First, {before}, check that the ScaledObject's"
    yield "query gives about the replicas that you run: that is the fallback." if plan.rules else "query gives 0."
    if _takes_over(following, chosen):
        yield f"KEDA takes over the HPA {name}. Take that out of Git in the same commit, and keep a copy."
        back = f"delete the ScaledObject, which deletes the HPA {name} with it, and apply your copy"
    else:
        yield f"This ScaledObject replaces your {name}. Keep a copy of that, to render again or to go back."
        back = "apply your copy of the ScaledObject"
    if plan.rules:
        yield f"While Prometheus is down, KEDA runs at least {plan.fallback_replicas} replicas."
        yield f"Pods that use over {format_cpu(round(plan.guard, 3))} of CPU each get more, whatever the policy says."
    yield ""
    if is_charts:
        yield "To switch the policy off, so that your own rule decides, name the HPA that KEDA keeps:"
        yield f"  capsim mode observe --context CONTEXT -n {target.namespace} --hpa NAME"
    else:
        yield "To switch the policy off, scale the predictor to zero, in Git or as below. Your own rule then decides."
        yield f"  {kubectl} scale deployment {predictor} --replicas=0"
    yield f"To remove it, {back}."
    yield "Then delete the other objects."


def _interval(following: Following) -> str:
    """Prometheus takes no fractions."""
    seconds = following.arm.scenario.scaler.scrape_interval
    return f"{seconds:.0f}s" if seconds == round(seconds) else f"{seconds * 1000:.0f}ms"
