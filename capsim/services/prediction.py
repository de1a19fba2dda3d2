"""What the predictor serves at /predict, and the scaler reads."""

from pydantic import BaseModel


class Prediction(BaseModel, frozen=True):
    time: float
    """When it was made, in seconds since the epoch."""
    replicas: int | None
    """None when the policy cannot tell."""
    reason: str
