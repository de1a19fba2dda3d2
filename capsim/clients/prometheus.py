"""Queries the Prometheus of a control loop, with a timeout on every call and errors that say what to do."""

import math
from contextlib import suppress
from typing import Any

import requests

from capsim.clients.prometheus_answers import why_partial
from capsim.errors import CapsimError


class PrometheusError(CapsimError):
    """Prometheus did not answer, answered in part, or refused the query."""


class Prometheus:
    def __init__(self, url: str, *, timeout: float = 3) -> None:
        self.url, self._timeout = url.rstrip("/"), timeout
        self._session = requests.Session()
        self._session.trust_env = False  # it is on loopback or in the cluster, where no proxy reaches

    def series(self, query: str, time: float | None = None) -> list[dict[str, Any]]:
        """The raw result of an instant query. A scalar comes as one series with no labels."""
        result = self._instant(query, time)
        return [{"metric": {}, "value": result}] if result and not isinstance(result[0], dict) else result

    def value(self, query: str, time: float | None = None) -> float | None:
        """The one number that `query` gives. An empty answer, NaN or infinity is unknown, not zero."""
        result = self.series(query, time)
        if len(result) > 1:
            raise PrometheusError(f"The query {query:.200} gives {len(result)} series. Make it one, as with sum().")
        try:
            value = float(result[0]["value"][1]) if result else math.nan
        except (KeyError, ValueError):
            raise PrometheusError(f"The query {query:.200} gives no number. Make it one, as with rate().") from None
        return value if math.isfinite(value) else None

    def version(self) -> str | None:
        """None for a server that only speaks its query API."""
        with suppress(CapsimError, requests.RequestException, KeyError, TypeError):
            return str(self._get("/api/v1/status/buildinfo")["data"]["version"])
        return None

    def _get(self, path: str, **query: Any) -> Any:
        return self._session.get(self.url + path, params=query, timeout=self._timeout).json()

    def _instant(self, query: str, time: float | None) -> list[Any]:
        moment = {} if time is None else {"time": time}
        try:
            answer = self._get("/api/v1/query", query=query, **moment)
            if answer["status"] != "success":
                raise PrometheusError(f"Prometheus at {self.url} refused the query: {answer['error']!s:.300}")
            if cause := why_partial(answer):  # a sum over some of the pods would pass for a lull
                raise PrometheusError(
                    f"Prometheus at {self.url} gave a partial answer ({cause:.300}). Check the stores behind it."
                )
            return list(answer["data"]["result"])
        except (requests.RequestException, KeyError, TypeError) as error:  # the last two, from JSON that is not its
            raise PrometheusError(
                f"Prometheus at {self.url} did not answer ({type(error).__name__}). Check that it is running there."
            ) from error
