"""The PromQL that a ScaledObject follows: the policy's count, and the user's own rule when that is missing or wrong.

`capsim/sim/delivery.py` works out the same for the simulator, whose Prometheus has no outages.
"""

import json
import math
import re
from collections.abc import Iterator

from capsim.autoscalers.contract import Signal
from capsim.autoscalers.following.plan import MOST_HIDDEN, Plan, Rule
from capsim.autoscalers.keda import promql
from capsim.control.publishing import AGE, TARGET, WANTED
from capsim.control.queries import Queries
from capsim.errors import InputError

_STEP = 15
"""Seconds between the rule's earlier answers, as between an HPA's ticks."""
_CADVISOR_WINDOW = 36
"""Seconds. However often it is scraped, the kubelet takes a sample only every 10 to 15 s."""
_ONE_SUM = re.compile(r"""sum\((?:[^()"'`#]|"[^"\\]*"|\((?:[^()"'`#]|"[^"\\]*")*\))*\)""")
"""Only the plainest, such as sum(rate(...)). Any other is merely summed again."""


def following_query(plan: Plan, queries: Queries, policy: str, replicas: str, since: float | None) -> str:
    """`replicas` is the series of the Deployment's. `queries` must have `cpu_by_pod`, and begin at `since`."""
    if not plan.rules:
        return f"max({policy}) or vector(0)"
    assert queries.cpu_by_pod is not None
    cpu = _over(queries.cpu_by_pod, plan.rate_window)
    # PromQL has no greater of two that may be absent, so each gets a label of its own. `< Inf` drops NaN too.
    rules = [
        f'label_replace({proposal} < Inf, "rule", "{name}", "", "")'
        for name, proposal in _proposals(plan, queries, cpu)
    ]
    lines = [
        "# The policy's count while it is fresh, unless pods are saturated.",
        f"(max({policy})",
        f"  unless on () avg({cpu}) > {plan.saturated:.6g}",
        "# Otherwise the highest of that count and your own rule.",
        "or max(",
        f"  ({policy})",
        *(f"  or {rule}" for rule in rules),
    ]
    if plan.down_window > _STEP:
        lines += [
            "  # With no count, your rule has its scale-down window.",
            "  or max(max_over_time((",
            "    " + "\n    or ".join(rules),
            f"  )[{math.ceil(plan.down_window)}s:{_STEP}s])) unless on () ({policy})",
        ]
    lines += [
        "))",
        "# After a gap in the series it may only add pods, and KEDA's fallback goes on.",
        f"> on () (-sgn({_unbroken_past(plan, replicas, cpu, since)})",
        f"  or clamp_min(max({replicas}) or count({cpu}), {plan.fallback_replicas}))",
    ]
    return "\n".join(lines)


def policy_query(plan: Plan, target: str, stale_after: float) -> str:
    """The fresh count of each predictor whose series have the label `target`.

    It counts the age and then Prometheus does, so their clocks need not agree.
    """
    wanted, age = (f"{name}{{{TARGET}={json.dumps(target)}}}" for name in (WANTED, AGE))
    return f"{wanted} >= 0 and {age} + time() - timestamp({age}) <= {plan.oldest(stale_after):g}"


def cadvisor_cpu(plan: Plan, namespace: str, pod_pattern: str) -> str:
    """As an HPA does, it leaves out what a pod spends on starting, but not a pod that overload has made unready."""
    window = _range(_cluster_window(plan))
    containers = f"container={json.dumps(plan.container)}" if plan.container else 'container!~"|POD"'
    used = f'container_cpu_usage_seconds_total{{namespace="{namespace}",pod=~"{pod_pattern}",{containers}}}'
    ready = f'kube_pod_status_ready{{namespace="{namespace}",condition="true"}}'
    # Two of the kubelet's endpoints have this counter, and `max` counts it once.
    return (
        f"sum by (pod) (max by (pod, container) (rate({used}[{window}]))) "
        f"and on (pod) max_over_time({ready}[5m] offset {window}) == 1"
    )


def _cluster_window(plan: Plan) -> float:
    """Seconds that hold two samples of cAdvisor or kube-state-metrics."""
    return max(plan.rate_window, _CADVISOR_WINDOW)


def _unbroken_past(plan: Plan, replicas: str, cpu: str, since: float | None) -> str:
    """Nothing, while the scale-down window has a gap, or our rates reach into one and so read too low.

    Either series will do: in a rollout no pod's CPU may count for a minute, and kube-state-metrics may restart.
    """
    window = _cluster_window(plan)
    steps = math.ceil(max(plan.down_window, 2 * window) / _STEP)
    seen = f"count(count_over_time({replicas}[{_range(window)}]) > 1) or count({cpu})"
    if since is not None:
        seen += f" or vector(time()) <= {since:.3f}"
    return f"count_over_time(({seen})[{(steps + 1) * _STEP}s:{_STEP}s]) >= {steps}"


def _proposals(plan: Plan, queries: Queries, cpu: str) -> Iterator[tuple[str, str]]:
    for index, rule in enumerate(plan.rules):
        total = cpu if rule.signal is Signal.CPU else _total(rule, plan, queries, cpu)
        yield f"{rule.signal.name.lower()}-{index}", f"{_summed(total)} / {rule.per_pod:.6g}"
        if rule.signal is Signal.CPU and (rate := plan.rate_at(rule)):
            demand = f"{_summed(_over(queries.rate, plan.rate_window))} / {rate:.6g}"
            yield f"demand-{index}", f"clamp_max({demand}, scalar({_summed(cpu)}) * {MOST_HIDDEN / rule.per_pod:.6g})"


def _total(rule: Rule, plan: Plan, queries: Queries, cpu: str) -> str:
    if rule.query:
        own = _enclosed(rule.query)
        # A Prometheus that has lost its data would else say 0, with no past for the scale-down window to hold.
        return f"{_summed(own)} < Inf or 0 * count({cpu})" if rule.is_zero_if_absent else own
    if rule.signal is Signal.RATE:
        return _over(queries.rate, max(rule.window, plan.rate_window))
    if queries.backlog is None:
        raise InputError(
            "Your autoscaler follows requests in flight or a backlog, and the query that falls back on it needs that "
            "series. Give it as live.queries.backlog."
        )
    backlog, scrape = _over(queries.backlog, plan.rate_window), plan.target.cluster.scrape_interval
    if rule.window < scrape:
        return backlog
    return f"avg_over_time(({backlog})[{math.ceil(rule.window)}s:{math.ceil(scrape)}s])"


def _summed(query: str) -> str:
    return query if _ONE_SUM.fullmatch(query) else f"sum({query})"


def _over(query: str, window: float) -> str:
    return _enclosed(query.replace("$window", _range(window)))


def _range(seconds: float) -> str:
    return f"{milliseconds // 1000}s" if (milliseconds := round(seconds * 1000)) % 1000 == 0 else f"{milliseconds}ms"


def _enclosed(query: str) -> str:
    """A comment would swallow what follows on its line, and a stray bracket would take in what stands beside it."""
    if not promql.is_balanced(query):
        raise InputError(f"The brackets or quotes of this query do not match. Fix it: {query.strip()!r:.200}")
    return f"{query.strip()}\n" if "#" in query else query.strip()
