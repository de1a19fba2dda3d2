"""Why the HPA moved replicas or left them, in the same words on a real cluster and in the simulator."""

from enum import StrEnum


class Reason(StrEnum):
    NOT_YET = "the HPA has not run yet"
    DISABLED = "autoscaling is off at zero replicas"
    NO_METRICS = "no metrics yet"
    NO_REQUEST = "a container has no CPU request"
    WITHIN_TOLERANCE = "within tolerance"
    ROUNDS_TO_CURRENT = "off target but rounds to the same replicas"
    AWAITING_PODS = "waiting for metrics of new pods"
    HELD_BY_WINDOW = "held by the window"
    RAISED_BY_WINDOW = "scaled up to an earlier proposal in the window"
    LIMITED_BY_POLICY = "limited by a policy"
    RAISED_TO_FLOOR = "raised to the floor"
    AT_FLOOR = "held at the floor"
    AT_MAXIMUM = "at maximum"
    SCALED_UP = "scaled up: above target"
    SCALED_DOWN = "scaled down: below target"
