"""The least time that a pod's probes, hooks and init containers let it take to start and to stop."""

import re

from capsim.kube.pod import ContainerSpec, PodSpec, Probe
from capsim.scenario.changes import get_value

_DEFAULT_PROBE_PERIOD = 10
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_TIME = re.compile(r" +([0-9]{1,6}(?:\.[0-9]{1,6})?)([smhd]?)")
_SLEEP = re.compile(rf"(?:exec +)?(?:[\w/]*/)?sleep(?:{_TIME.pattern})+")
_SHELL = re.compile(r"^[\w/]*sh +-[a-z]*c +")
_BRANCH = re.compile(r"^\s*(?:(?:while|until|for|if|case)\b|\(|\w* *(?:\(\) *)?\{)")


def start_delay(pod: PodSpec) -> float:
    """Seconds from the first container's start until the pod is Ready, if every container could answer at once."""
    start = ready = 0.0
    for container in pod.init_containers:  # each must end, or pass its startup probe, before the next one starts
        if container.is_native_sidecar:
            ready = max(ready, start + _until_ready(container))
            start += max(_until_passed(container.startup_probe), hook_sleep(container, "postStart") or 0)
        else:
            start += init_sleep(container) or 0
    for container in pod.containers:  # the kubelet waits for a postStart hook before it starts the next
        ready = max(ready, start + _until_ready(container))
        start += hook_sleep(container, "postStart") or 0
    return max(ready, start)


def init_sleep(container: ContainerSpec) -> float | None:
    """Seconds that an init container sleeps, or None if the manifest does not show how long it runs."""
    words = [word for part in (container.command, container.args) if isinstance(part, list) for word in part]
    return _sleep_time(" ".join(map(str, words)).removeprefix("-c "))


def hook_sleep(container: ContainerSpec, name: str) -> float | None:
    """Seconds that a hook sleeps: 0 with no hook, and None if the manifest does not show how long it runs."""
    hook = container.lifecycle.get(name)
    if not hook:
        return 0
    command = get_value(hook, "exec.command")
    script = " ".join(map(str, command)) if isinstance(command, list) else f"sleep {get_value(hook, 'sleep.seconds')}"
    return _sleep_time(script)


def _sleep_time(script: str) -> float | None:
    """Only a sleep that is a whole command counts, in a script that runs straight through."""
    commands = re.split(r";|&&|\n", _SHELL.sub("", re.sub(r"(?m)(?<!\S)#.*", "", script)))
    sleeps = [command for command in map(str.strip, commands) if _SLEEP.fullmatch(command)]
    if not sleeps or any(map(_BRANCH.search, commands)):
        return None
    return sum(float(number) * _SECONDS[unit] for sleep in sleeps for number, unit in _TIME.findall(sleep))


def _until_ready(container: ContainerSpec) -> float:
    # Both initial delays count from the container's start, so they overlap (pkg/kubelet/prober/worker.go).
    return max(_until_passed(container.startup_probe), _until_passed(container.readiness_probe))


def _until_passed(probe: Probe | None) -> float:
    """The kubelet's ticker runs during the delay, so the first try comes half a period late on average."""
    if probe is None:
        return 0
    periods = 0.5 + max(probe.success_threshold, 1) - 1
    return probe.initial_delay_seconds + periods * (probe.period_seconds or _DEFAULT_PROBE_PERIOD)
