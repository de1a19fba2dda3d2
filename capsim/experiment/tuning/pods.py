"""What a tuning may count on a pod to do. Its answer goes into a real cluster, so it takes nothing on trust."""

from capsim.errors import InputError
from capsim.scenario.changes import change_scenario
from capsim.scenario.model import Scenario
from capsim.units import millicores

_AVAILABLE = "workload.cpu_available"


def check_service_time(scenario: Scenario) -> None:
    """The default, which the built-in scenarios share, is that of capsim's own echo service."""
    if (scenario.origin.is_users or scenario.live) and "service_time" not in scenario.workload.model_fields_set:
        raise InputError(
            "tune writes an HPA for a real service, so it needs workload.service_time, the CPU time of one request, "
            "which no trace or manifest gives. State it, as in --set workload.service_time=20ms, or fit it to your "
            "Prometheus with `capsim calibrate`."
        )


def with_assured_cpu(scenario: Scenario) -> Scenario:
    """A pod with no limit is sure of its request, and gets more only while its node has some to spare."""
    workload = scenario.workload
    if scenario.origin.has_manifest and scenario.hpa.cpu_metric and "cpu_request" not in workload.model_fields_set:
        raise InputError(
            "The HPA's target counts against the pod's CPU request, and the manifests hold no pod. Add its Deployment "
            "with another --manifest, or --set workload.cpu_request and workload.cpu_limit."
        )
    if workload.cpu_limit or (workload.cpu_available and "cpu_available" in workload.model_fields_set):
        return scenario
    if (request := workload.cpu_request) is None or request <= workload.idle_cpu:
        lack = "request or limit" if request is None else "limit, and uses all its request when idle"
        raise InputError(
            f"Container {workload.container} has no CPU {lack}, so on a busy node it is sure of no CPU to serve with. "
            f"Give it a request that covers its work, or say how many cores it may count on: --set {_AVAILABLE}=1"
        )
    held = change_scenario(scenario, {_AVAILABLE: request})
    note = (
        f"Container {workload.container} has no CPU limit, so tune holds it to the {millicores(request)}m that it "
        f"requests, which is all that it is sure to get. --set {_AVAILABLE}=CORES counts on more."
    )
    return held.with_notes(note)
