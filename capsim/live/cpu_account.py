"""Where echo's CPU went in a run, from the raw samples that Prometheus holds of each pod."""

import math
from collections import defaultdict

import numpy as np

from capsim.live.target import Target

_COUNTERS = (
    "process_cpu_seconds_total",
    "echo_work_cpu_seconds_total",
    "echo_requests_arrived_total",
    "echo_requests_completed_total",
)


def account_for_cpu(target: Target, pods: set[str], start: float, zero: float, end: float) -> dict[str, float]:
    """Seconds, or cores for `idle_cpu`. Totals begin at `zero`; earlier samples help tell idle CPU from overhead."""
    selector = f'{{__name__=~"{"|".join(_COUNTERS)}",app="{target.name}"}}[{math.ceil(end - start)}s]'
    samples: defaultdict[str, dict[str, dict[float, str]]] = defaultdict(dict)
    for series in target.prometheus.series(selector, end):
        if series["metric"]["pod"] in pods:
            samples[series["metric"]["pod"]][series["metric"]["__name__"]] = dict(series["values"])

    scrapes = [
        np.array([[time, *(float(counters[name][time]) for name in _COUNTERS)] for time in times])
        for counters in samples.values()
        if len(times := sorted(set.intersection(*(set(counters.get(name, ())) for name in _COUNTERS)))) > 1
    ]
    if not scrapes:
        return {}
    seconds, cpu, work, arrived, completed = np.concatenate([np.diff(pod, axis=0) for pod in scrapes]).T
    in_run = np.concatenate([pod[1:, 0] for pod in scrapes]) > zero
    if not (requests := completed[in_run].sum()) or (cpu < 0).any():  # a counter that fell is a restarted pod
        return {}
    (overhead, idle), *_ = np.linalg.lstsq(np.column_stack([arrived, seconds]), cpu - work)
    untouched = [first_cpu for _, first_cpu, _, first_arrived, _ in (pod[0] for pod in scrapes) if not first_arrived]
    account = {
        "cpu_per_request": cpu[in_run].sum() / requests,
        "service_time": work[in_run].sum() / requests,
        "overhead": max(0, overhead),
        "idle_cpu": max(0, idle),
        **({"startup_cpu": np.median(untouched)} if untouched else {}),
    }
    return {name: round(float(value), 7) for name, value in account.items()}
