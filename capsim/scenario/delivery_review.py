"""What a reviewer would say of how a policy's count reaches the cluster."""

from collections.abc import Iterator

from capsim.control.floor import ScalerSettings
from capsim.errors import InputError
from capsim.scenario.arms import Arm
from capsim.units import format_duration

ONLY_UNDER = {
    "floor": ("unknown_hold", "poll_interval"),
    "metric": ("scrape_interval", "max_utilization", "fallback_replicas"),
}
"""The settings of `scaler` that only one delivery reads."""
STAYS_WHOLE = (
    "Not all of your autoscaler's rule can move into the query, so it stays, and the policy only adds pods, as a floor "
    "would. While Prometheus is down it then removes no pods, or runs its own fallback."
)


def is_led(arm: Arm) -> bool:
    """Whether its policy decides the replicas, downwards too, and the user's rule is only the fallback."""
    try:
        return arm.is_followed and bool(arm.following().rules)
    except InputError:  # the backend says why
        return False


def metric_need(arm: Arm) -> str:
    """What following a metric asks of a cluster, besides KEDA."""
    scrape = format_duration(arm.scenario.scaler.scrape_interval)
    of_pods = ", cAdvisor and kube-state-metrics" * is_led(arm)
    return f"capsim's predictor, scraped every {scrape} by a Prometheus that has the service's requests{of_pods}"


def notes_on_delivery(arm: Arm) -> Iterator[str]:
    if arm.is_followed and not arm.mode.is_bound:
        yield f"As a metric, a policy needs KEDA and {metric_need(arm)} (scaler.delivery, scaler.scrape_interval)."


def on_delivery(arm: Arm) -> Iterator[str]:
    if not arm.mode.acts:
        return
    scaler, usual = arm.scenario.scaler, ScalerSettings()
    other = "floor" if arm.is_followed else "metric"
    if keys := [f"scaler.{name}" for name in ONLY_UNDER[other] if getattr(scaler, name) != getattr(usual, name)]:
        yield (
            f"With scaler.delivery={scaler.delivery} nothing follows from {' or '.join(keys)}. "
            f"Remove {'them' if keys[1:] else 'it'}, or set scaler.delivery={other}."
        )
    if not arm.is_followed:
        return
    try:
        stays_whole = not arm.following().rules
    except InputError:  # the backend says why
        return
    if stays_whole:
        yield STAYS_WHOLE
    elif arm.mode.policy == "scheduled":
        yield (
            f"As a metric, a timetable asks for {arm.scenario.autoscaler.floor_key} outside its windows, so pods are "
            "added there only once they pass scaler.max_utilization. Set scaler.delivery=floor to keep your autoscaler "
            "at work."
        )
