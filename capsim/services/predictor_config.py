"""All that a predictor is told of one service."""

from typing import Any

from pydantic import BaseModel, field_serializer, model_validator

from capsim.clients.login import SecretLogin
from capsim.control.forecasting.record import KEPT, SLOT
from capsim.control.policy import Briefing, Service
from capsim.control.queries import Queries
from capsim.services.observing import Pods


class Publishing(BaseModel, frozen=True):
    target: str
    """The label by which the autoscaler's query finds the count."""
    down_delay: float


class PredictorConfig(BaseModel, frozen=True):
    policy: str
    settings: dict[str, Any]
    service: Service
    startup: float | None
    prometheus: str
    queries: Queries
    observe_from: float = 0
    """The epoch second of the first observation. In an experiment, what came before belongs to another arm."""
    clock_offset: float = 0
    """Added to the time that the policy sees, so that an experiment runs on its scenario's calendar."""
    briefing: Briefing = Briefing()
    publishing: Publishing | None = None
    """Under metric delivery."""
    target: str = ""
    """NAMESPACE/DEPLOYMENT, the label of its series."""
    down_delay: float = 0
    """The scaler's, with a floor."""
    login: SecretLogin = SecretLogin()
    history: float = KEPT * SLOT
    """Seconds of the past to take from Prometheus. In an experiment none, since that past is another arm's."""
    pods: Pods | None = None
    """To notice a change of their CPU."""
    is_cpu_stated: bool = True
    is_concurrency_stated: bool = True
    acts: bool | None = None
    """Whether an autoscaler follows it, where that is known beforehand."""

    @model_validator(mode="before")
    @classmethod
    def _without_retired_fields(cls, data: dict[str, Any]) -> dict[str, Any]:
        """A ConfigMap in Git outlives the image that it was rendered for."""
        retired = {
            "service": ("saturated_cpu",),
            "settings": ("backstop", "stand_back") if data.get("policy") == "adaptive" else (),
        }
        return data | {
            part: {key: value for key, value in data[part].items() if key not in keys}
            for part, keys in retired.items()
            if isinstance(data.get(part), dict)
        }

    @field_serializer("service", "briefing")
    def _with_names(self, value: Service | Briefing) -> dict[str, Any]:
        """People review this in Git, and a named tuple would be written as a bare list."""
        return value._asdict() | ({"work": value.work._asdict()} if isinstance(value, Service) else {})
