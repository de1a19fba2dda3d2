"""Tells a whole answer of Prometheus' query API from a partial one, which has the same status and HTTP code."""

from collections.abc import Mapping
from typing import Any


def why_partial(answer: Mapping[str, Any]) -> str | None:
    """The store's own words, if it may have left series out.

    VictoriaMetrics sets `isPartial`. Prometheus, Thanos and Cortex add `warnings`. Prometheus 3 keeps remarks that
    leave the result whole in `infos`, and late versions of 2 put those among the warnings.

    >>> why_partial({"warnings": ["PromQL info: metric might not be a counter"]}), why_partial({"isPartial": True})
    (None, 'isPartial: true')
    """
    if answer.get("isPartial"):
        return "isPartial: true"
    for part in (answer, answer.get("data")):  # Thanos documents its warnings under `data`
        warnings = part.get("warnings") if isinstance(part, Mapping) else None
        for warning in warnings if isinstance(warnings, list) else [warnings]:
            if warning and "PromQL info" not in str(warning):
                return str(warning)
    return None
