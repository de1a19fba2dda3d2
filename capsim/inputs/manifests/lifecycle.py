"""The least time that init containers, probes and hooks let a pod take to start and to stop."""

import re

from capsim.inputs.manifests.pod import Container, PodSpec, Probe
from capsim.scenario.changes import get_value

_DEFAULT_PERIOD = 10
_SLEEP = re.compile(r"\bsleep +([0-9]{1,6}(?:\.[0-9]{1,6})?)([sm]?)\b")


def start_delay(pod: PodSpec) -> float:
    """Seconds from the first container's start until the pod is Ready, if every container could answer at once."""
    start = ready = 0.0
    for container in pod.init_containers:  # each must end, or pass its startup probe, before the next one starts
        if container in pod.run_once:
            start += init_sleep(container) or 0
        else:
            ready = max(ready, start + _until_ready(container))
            start += _until_passed(container.startup_probe)
    return max(ready, *(start + _until_ready(container) for container in pod.containers))


def init_sleep(container: Container) -> float | None:
    """Seconds that an init container sleeps, or None if the manifest does not show how long it runs."""
    words = [word for part in (container.command, container.args) if isinstance(part, list) for word in part]
    return _sleep_time(" ".join(map(str, words)))


def pre_stop_sleep(container: Container) -> float | None:
    """Seconds that the preStop hook sleeps: 0 with no hook, and None if the manifest does not show how long it runs."""
    hook = container.lifecycle.get("preStop")
    if not hook:
        return 0
    command = get_value(hook, "exec.command")
    script = " ".join(map(str, command)) if isinstance(command, list) else f"sleep {get_value(hook, 'sleep.seconds')}"
    return _sleep_time(script)


def _sleep_time(script: str) -> float | None:
    sleeps = [float(number) * (60 if unit == "m" else 1) for number, unit in _SLEEP.findall(script)]
    return sum(sleeps) if sleeps and not re.search(r"\b(?:while|until|for)\b", script) else None


def _until_ready(container: Container) -> float:
    # Both initial delays count from the container's start, so they overlap (pkg/kubelet/prober/worker.go).
    return max(_until_passed(container.startup_probe), _until_passed(container.readiness_probe))


def _until_passed(probe: Probe | None) -> float:
    """The kubelet's ticker runs during the delay, so the first try comes half a period late on average."""
    if probe is None:
        return 0
    periods = 0.5 + max(probe.success_threshold, 1) - 1
    return probe.initial_delay_seconds + periods * (probe.period_seconds or _DEFAULT_PERIOD)
