"""KEDA on the ScaledObject of a plan, with whatever answers its query."""

from collections.abc import Callable
from functools import cached_property

from capsim.autoscalers.contract import Monitoring, StatedSignal
from capsim.autoscalers.following.plan import Plan
from capsim.autoscalers.keda.controller import Keda
from capsim.autoscalers.keda.metrics import Source
from capsim.autoscalers.keda.readings import Backlog, Calendar, Prometheus
from capsim.autoscalers.keda.spec import Fallback
from capsim.autoscalers.keda.triggers import Query

Answer = Callable[[float], float | None]
"""The query's result at a time. None is an error, or no result."""


class Follower(Keda):
    def __init__(self, plan: Plan, answer: Answer) -> None:
        spec = plan.spec("answered", "answered")
        own: dict[str, StatedSignal] = {**plan.target.signals} if not plan.rules else {}
        own |= {name: stated for name, stated in plan.target.signals.items() if name in ("cpu", "memory")}
        own[spec.triggers[-1].name_at(len(spec.triggers) - 1)] = "rate"
        super().__init__(spec, plan.target._replace(signals=own))
        self._answer = answer

    @cached_property
    def _readers(self) -> dict[str, Backlog | Calendar | Prometheus]:
        source = self._metrics.sources[-1]
        assert isinstance(source.trigger.rule, Query)
        return super()._readers | {
            source.name: _Answered(source.trigger.rule, source, self.spec.fallback, self._answer)
        }


class _Answered(Prometheus):
    def __init__(self, rule: Query, source: Source, fallback: Fallback | None, answer: Answer) -> None:
        super().__init__(rule, source, fallback)
        self._answer = answer

    def value(self, now: float, monitoring: Monitoring) -> float | None:
        return self._answer(now)
