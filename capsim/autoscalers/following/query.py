"""The PromQL that a ScaledObject follows: the policy's count, and the user's own rule when that is missing or wrong.

`capsim/sim/delivery.py` works out the same for the simulator.
"""

import json
import math
import textwrap
from collections.abc import Iterator, Mapping

from capsim.autoscalers.contract import Signal
from capsim.autoscalers.following.plan import DISTRUST, Plan, Rule
from capsim.control.publishing import AGE, TARGET, WANTED
from capsim.control.queries import Queries, over_window
from capsim.errors import InputError

_STEP = 15
"""Seconds between the rule's earlier answers, as between an HPA's ticks."""


def following_query(plan: Plan, queries: Queries, target: str, stale_after: float) -> str:
    """`target` is the label of the predictor's series. `queries` must have `cpu_by_pod`."""
    labels = f"{{{TARGET}={json.dumps(target)}}}"
    # The age is counted by the predictor and then by Prometheus, so their clocks need not agree.
    age = f"{AGE}{labels} + time() - timestamp({AGE}{labels})"
    wanted = f"max({WANTED}{labels} >= 0 and {age} <= {stale_after:g})"
    if not plan.rules:
        return f"{wanted} or vector(0)"
    assert queries.cpu_by_pod is not None
    rule = _highest("rule", dict(_proposals(plan, queries, queries.cpu_by_pod)))
    busy = f"avg({_over(queries.cpu_by_pod, plan.rate_window)})"
    saturated = f"max_over_time({busy}[{DISTRUST}s:{_STEP}s]) > {plan.saturated:.6g}"
    sources = {"policy": wanted, "rule": f"{rule}\nunless on () (\n  {wanted}\n  unless on () {saturated}\n)"}
    if plan.down_window > _STEP:
        sources["window"] = f"max_over_time({rule}[{math.ceil(plan.down_window)}s:{_STEP}s])\nunless on () {wanted}"
    return _highest("source", sources)


def cadvisor_cpu(namespace: str, deployment: str, container: str | None) -> str:
    """Of pods that were Ready for the whole window. As an HPA does, it leaves out what a pod spends on starting."""
    name = deployment.replace(".", "[.]")
    pods = f'namespace="{namespace}",pod=~"{name}-[a-z0-9]{{1,10}}-[a-z0-9]{{5}}"'
    containers = f"container={json.dumps(container)}" if container else 'container!="",container!="POD"'
    return (
        f"sum by (pod) (rate(container_cpu_usage_seconds_total{{{pods},{containers}}}[$window])) "
        f'and on (pod) min_over_time(kube_pod_status_ready{{{pods},condition="true"}}[$window]) == 1'
    )


def _proposals(plan: Plan, queries: Queries, cpu_by_pod: str) -> Iterator[tuple[str, str]]:
    for index, rule in enumerate(plan.rules):
        name = f"{rule.signal.name.lower()}-{index}"
        if rule.signal is not Signal.CPU:
            yield name, f"sum({_total(rule, plan, queries)}) / {rule.per_pod:.6g}"
            continue
        yield name, f"sum({_over(cpu_by_pod, plan.rate_window)}) / {rule.per_pod:.6g}"
        if rate := plan.rate_at(rule):
            yield f"demand-{index}", f"sum({_over(queries.rate, plan.rate_window)}) / {rate:.6g}"


def _total(rule: Rule, plan: Plan, queries: Queries) -> str:
    if rule.query:
        return _enclosed(rule.query)
    if rule.signal is Signal.RATE:
        return _over(queries.rate, rule.window)
    if queries.backlog is None:
        raise InputError(
            "Your autoscaler follows requests in flight or a backlog, and the query that falls back on it needs that "
            "series. Give it as live.queries.backlog."
        )
    backlog, scrape = _over(queries.backlog, plan.rate_window), plan.target.cluster.scrape_interval
    if rule.window < scrape:
        return backlog
    return f"avg_over_time(({backlog})[{math.ceil(rule.window)}s:{math.ceil(scrape)}s])"


def _over(query: str, window: float) -> str:
    return _enclosed(over_window(query, window))


def _enclosed(query: str) -> str:
    """A comment would swallow what follows on its line."""
    return f"{query.strip()}\n" if "#" in query else query.strip()


def _highest(label: str, queries: Mapping[str, str]) -> str:
    """PromQL has no greater of two that may be absent, so each gets a label of its own. NaN is absent too."""
    parts = (
        f'label_replace((\n{textwrap.indent(query, "  ")}\n) < +Inf, "{label}", "{name}", "", "")'
        for name, query in queries.items()
    )
    return "max(\n" + textwrap.indent("\nor ".join(parts), "  ") + "\n)"
