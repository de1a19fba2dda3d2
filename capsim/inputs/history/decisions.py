"""What a deployed policy decided while it was only observed, as Prometheus recorded it."""

from typing import NamedTuple, NoReturn

from capsim.clients.prometheus import Prometheus
from capsim.control.publishing import INFO, PREDICTED, PREDICTED_AGE, TARGET, stale_after
from capsim.control.queries import matchers
from capsim.errors import InputError, first_few
from capsim.inputs.history.promql import DeploymentRef
from capsim.inputs.history.store import SampledPeriod
from capsim.services.scaler_metrics import STATE
from capsim.units import format_duration

_SHORTEST = _LONGEST_GAP = 600
_LONGEST_STEP = 15
_ACTING_STEP = 60


class Facts(NamedTuple):
    """The labels of the predictor's info series."""

    policy: str
    delivery: str
    slo_latency: float
    slo_quantile: float
    startup: float | None
    concurrency: int
    interval: float
    down_delay: float
    direct: bool


class Decisions(NamedTuple):
    facts: Facts
    start: float
    end: float
    counts: list[tuple[float, int | None]]
    """From each time on. None where there was no fresh one."""
    known_share: float
    notes: list[str]


def read_decisions(prometheus: Prometheus, deployment: DeploymentRef, start: float, end: float) -> Decisions:
    """Of the longest time range in which one policy ran and nothing followed it."""
    own = matchers({**deployment.labels, TARGET: f"{deployment.namespace}/{deployment.name}"})
    facts, first, last = _longest_stretch(prometheus, own, start, end) or _refuse(prometheus, deployment, start, end)
    step, age = min(facts.interval, _LONGEST_STEP), f"{PREDICTED_AGE}{{{own}}}"
    made = f"(timestamp({age}) - {age})"
    fresh = f"{PREDICTED}{{{own}}} >= 0 and time() - {made} <= {stale_after(facts.interval) + _ACTING_STEP:g}"
    counts, times = (_by_step(prometheus, query, first, last, step) for query in (f"max({fresh})", f"max({made})"))
    decisions: list[tuple[float, int | None]] = []
    for index in range(steps := int((last - first) // step) + 1):
        # A count reaches Prometheus a scrape late, and the cluster at once.
        time = times.get(index) if index in counts else None
        time = max(time or first + index * step, decisions[-1][0] if decisions else first)
        decisions.append((time, round(counts[index]) if index in counts else None))
    if not counts:
        raise InputError(f"The policy of {deployment} never had a prediction. The predictor's log says why.")
    notes = []
    if last - first < 0.95 * (end - start):
        notes.append(
            f"Of the {in_words(end - start)} asked for, this takes the longest time range in which one "
            f"policy ran and was only observed: {in_words(last - first)}."
        )
    return Decisions(facts, first, last, decisions, len(counts) / steps, notes)


def in_words(seconds: float) -> str:
    """
    >>> in_words(3300), in_words(172_380)
    ('55 minutes', '47.9 hours')
    """
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:.1f} hours"


def _by_step(prometheus: Prometheus, query: str, start: float, end: float, step: float) -> dict[int, float]:
    found = prometheus.range(query, start, end, step)
    return {round((at - start) / step): value for one in found for at, value in zip(one.times, one.values, strict=True)}


def _longest_stretch(prometheus: Prometheus, own: str, start: float, end: float) -> tuple[Facts, float, float] | None:
    """A short gap, as of a restart, does not end one. Two policies at once do, since their counts look alike."""
    step, signs = _ACTING_STEP, (f'{INFO}{{{own},acts="true"}}', f'{STATE}{{{own},{STATE}="following"}}')
    acting = " or ".join(f"max_over_time({sign}[{step}s]) == 1" for sign in signs)
    seen: dict[float, Facts | None] = {}
    for one in prometheus.range(f"count by ({', '.join(Facts._fields)}) ({INFO}{{{own}}})", start, end, step):
        seen |= {time: None if time in seen else _facts(one.labels) for time in one.times}
    for one in prometheus.range(f"count({acting})", start, end, step):
        seen |= dict.fromkeys(one.times)
    stretches: list[tuple[Facts | None, float, float]] = []
    for time, facts in sorted(seen.items()):
        goes_on = stretches and stretches[-1][0] == facts and time - stretches[-1][2] <= _LONGEST_GAP
        stretches.append((facts, stretches.pop()[1] if goes_on else time, time))
    observed = [(facts, first, last) for facts, first, last in stretches if facts and last - first >= _SHORTEST]
    return max(observed, key=lambda one: one[2] - one[1], default=None)


def _facts(labels: dict[str, str]) -> Facts | None:
    try:
        return Facts(
            labels["policy"],
            labels["delivery"],
            float(labels["slo_latency"]),
            float(labels["slo_quantile"]),
            float(labels["startup"]) if "startup" in labels else None,
            int(labels["concurrency"]),
            float(labels["interval"]),
            float(labels["down_delay"]),
            labels["direct"] == "true",
        )
    except (KeyError, ValueError):
        return None


def _refuse(prometheus: Prometheus, deployment: DeploymentRef, start: float, end: float) -> NoReturn:
    found = SampledPeriod(prometheus, start, end).query(
        f"count by ({TARGET}) ({INFO}{{{matchers(deployment.labels)}}})"
    )
    targets = sorted(one.labels.get(TARGET, "") for one in found)
    if f"{deployment.namespace}/{deployment.name}" in targets:
        raise InputError(
            f"In that period the policy of {deployment} was not only observed for {format_duration(_SHORTEST)} on end, "
            "by one predictor or by two with the same policy. Choose another with --since and --until, or wait."
        )
    others = f"It has those of {first_few(targets, 5)}" if targets else "Check that it scrapes the predictor"
    raise InputError(f"Prometheus has no decisions for {deployment} in that period. {others}.")
