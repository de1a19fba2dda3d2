"""What the built-in policies make of monitoring: readings within bounds, and a forecast that learns no wrong one."""

import math
from collections import deque
from statistics import median_low

from capsim.control.forecasting import create_forecaster
from capsim.control.policy import Observation, Service, Traffic

HIGHEST_RATE = 1e9
_SHORTEST_REQUEST, _LONGEST_REQUEST = 1e-9, 3600
_UNSTATED_STARTUP, _LONGEST_STARTUP = 30, 86_400
_LONGEST_STEP = 300
"""Seconds. A longer one between two readings is a clock that jumped, or the end of an outage."""
_MOST_UNCONFIRMED = 2


def count(reading: float | None) -> float | None:
    """A rate, or a number of requests or pods. NaN and negative numbers are unknown."""
    return min(reading, HIGHEST_RATE) if reading is not None and reading >= 0 else None


def request_time(reading: float | None) -> float | None:
    """No request takes no time, so zero is unknown too."""
    return min(max(reading, _SHORTEST_REQUEST), _LONGEST_REQUEST) if reading is not None and reading > 0 else None


def startup(observation: Observation) -> float:
    stated = observation.startup
    return min(stated, _LONGEST_STARTUP) if stated is not None and stated >= 0 else _UNSTATED_STARTUP


class Outlook:
    """A forecaster may remember for weeks, so it hears of a jump only when a second reading shows it too."""

    def __init__(self, name: str, service: Service, interval: float) -> None:
        self._forecaster, self._service = create_forecaster(name), service
        self._longest_step = max(_LONGEST_STEP, 2 * interval)
        self._time = -math.inf
        self._readings: deque[float] = deque(maxlen=3)

    def learn(self, history: Traffic) -> None:
        for time, rate in history:
            self._forecaster.add(self._service.calendar_time(time), rate)

    def see(self, time: float, reading: float, estimate: float) -> float:
        """Takes the rate as the policy estimates it, and returns as much of that as the readings confirm."""
        step, self._time = time - self._time, time
        self._readings.append(reading)
        confirmed = median_low(self._readings)
        rate = min(max(estimate, confirmed / _MOST_UNCONFIRMED), confirmed * _MOST_UNCONFIRMED)
        if 0 < step <= self._longest_step:
            self._forecaster.add(self._service.calendar_time(time), rate)
        return rate

    def forecast(self, horizon: float) -> float:
        return self._forecaster.forecast(horizon * self._service.speedup)
