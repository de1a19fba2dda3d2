"""Range queries of any length against a user's own Prometheus. No error holds the token or a password."""

import json
import math
import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import requests

from capsim.clients.prometheus_answers import why_partial
from capsim.errors import CapsimError, InputError

POINTS_A_QUERY = 10_000
"""Prometheus refuses a range of more than 11,000 steps."""
SECONDS_OF_SAMPLES_A_QUERY = 86_400
MOST_POINTS = 5_000_000
MOST_ANSWER_BYTES = 64 << 20
CONNECT_TIMEOUT = 5
READ_TIMEOUT = 130
"""A little over Prometheus' own limit of two minutes, so that its explanation arrives first."""


@dataclass(frozen=True)
class Series:
    labels: dict[str, str]
    times: list[float] = field(default_factory=list)
    """Seconds since 1970, rising. A step at which the series had no value is left out."""
    values: list[float] = field(default_factory=list)
    """As Prometheus gave them, so NaN and infinity may occur."""


class History:
    def __init__(self, url: str, token: str | None = None) -> None:
        self._base = _base_url(url)
        self.url = re.sub(r"//[^/]*@", "//", self._base, count=1)
        """Safe to show."""
        if token and not re.fullmatch(r"[!-~]+", token):
            raise InputError("The bearer token holds spaces or characters outside ASCII. Give the token alone.")
        self._token = token

    def range(self, query: str, start: float, end: float, step: float) -> list[Series]:
        """`query` at `start` and at every `step` after it, up to and including `end`."""
        # Whole milliseconds, as Prometheus counts, so that the chunks meet exactly.
        first, last, stride = (round(seconds * 1000) for seconds in (start, end, step))
        if stride < 1 or last < first:
            raise InputError("A range query needs a step of 1ms or more, and an end that is not before its start.")
        check_points((last - first) // stride + 1)
        length = POINTS_A_QUERY * stride
        spans = ((begin, min(begin + length - stride, last)) for begin in range(first, last + 1, length))
        return _joined(
            self._ask("query_range", query, start=begin / 1000, end=until / 1000, step=stride / 1000)
            for begin, until in spans
        )

    def samples(self, selector: str, start: float, end: float) -> list[Series]:
        """What was stored for `selector` from `start` to `end`, each value at the time of its scrape."""
        first, last, length = math.floor(start) - 1, math.ceil(end), SECONDS_OF_SAMPLES_A_QUERY
        spans = ((begin, min(begin + length, last)) for begin in range(first, last, length))
        return _joined(self._ask("query", f"{selector}[{until - begin}s]", time=until) for begin, until in spans)

    def _ask(self, endpoint: str, query: str, **times: float) -> list[Series]:
        status, body = self._get(endpoint, {"query": query} | {key: f"{time:.3f}" for key, time in times.items()})
        if status in (401, 403):
            fix = (
                "Check that the token is current and may query."
                if self._token
                else "Give a bearer token in CAPSIM_PROMETHEUS_TOKEN or with --token-file."
            )
            raise CapsimError(f"Prometheus at {self.url} refused access (HTTP {status}). {fix}")
        try:
            answer = json.loads(body)
            if answer["status"] != "success":
                failure = InputError if status in (400, 422) else CapsimError
                raise failure(f"Prometheus refused the query: {self._quoted(answer['error'])}. Correct or narrow it.")
            if cause := why_partial(answer):
                raise CapsimError(
                    f"Prometheus at {self.url} gave a partial answer: {self._quoted(cause)}. Try again when all its "
                    "stores answer, or ask only for a cluster and a period whose stores do."
                )
            return [_series(entry) for entry in answer["data"]["result"]]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            fix = "Try again later." if status == 429 or status >= 500 else "Give the address that /api/v1 is under."
            raise CapsimError(f"{self.url} did not answer as Prometheus does (HTTP {status}). {fix}") from None

    def _get(self, endpoint: str, parameters: dict[str, str]) -> tuple[int, bytearray]:
        body = bytearray()
        try:
            with requests.get(
                f"{self._base}/api/v1/{endpoint}",
                parameters,
                auth=self._authorise if self._token else None,  # a plain header would lose to ~/.netrc
                timeout=(CONNECT_TIMEOUT, READ_TIMEOUT),
                allow_redirects=False,
                stream=True,
            ) as response:
                if response.is_redirect:
                    raise CapsimError(
                        f"{self.url} redirects to {self._quoted(response.headers['location'].partition('?')[0])}. "
                        "Give the address of Prometheus itself, with a bearer token if it is behind a login."
                    )
                for block in response.iter_content(1 << 20):
                    body += block
                    if len(body) > MOST_ANSWER_BYTES:
                        raise InputError(
                            f"An answer is over {MOST_ANSWER_BYTES >> 20} MB, the limit. Sum the series in the query."
                        )
                return response.status_code, body
        except requests.RequestException as error:
            raise CapsimError(f"Prometheus at {self.url} {_explanation(error)}") from None

    def _authorise(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def _quoted(self, said: object) -> str:
        """A server's words, which may echo the request."""
        text = str(said).replace(self._token, "<token>") if self._token else str(said)
        return repr(text[:300])


def _base_url(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_usable = False
    if not is_usable:
        raise InputError("The address of Prometheus is not a URL. Write it like http://localhost:9090.")
    path = re.sub(r"/(?:api/v1(?:/\w*)?|graph|query)$", "", parts.path.rstrip("/"))  # as pasted from a browser
    return f"{parts.scheme}://{parts.netloc}{path}"


def _joined(chunks: Iterable[list[Series]]) -> list[Series]:
    found: dict[frozenset[tuple[str, str]], Series] = {}
    for chunk in chunks:
        for part in chunk:
            whole = found.setdefault(frozenset(part.labels.items()), Series(part.labels))
            # Before version 3, Prometheus gives a sample on the border of two chunks in both.
            new = bisect_right(part.times, whole.times[-1]) if whole.times else 0
            whole.times.extend(part.times[new:])
            whole.values.extend(part.values[new:])
        check_points(sum(len(series.times) for series in found.values()))
    return list(found.values())


def _series(entry: Any) -> Series:
    if "histograms" in entry:
        raise InputError("The query gives native histograms, not numbers. Wrap it in histogram_count(...).")
    points = entry["values"]
    labels = {name: str(value) for name, value in entry["metric"].items()}
    return Series(labels, [float(time) for time, _ in points], [float(value) for _, value in points])


def check_points(points: float) -> None:
    if points > MOST_POINTS:
        raise InputError(
            f"The query gives over {MOST_POINTS:,} points, the limit. "
            "Ask for less time or a longer step, or sum the series in the query, as in sum(rate(...))."
        )


def _explanation(error: requests.RequestException) -> str:
    if isinstance(error, requests.exceptions.SSLError):
        return "failed the TLS handshake. Check that it serves https, and name a private CA in REQUESTS_CA_BUNDLE."
    if isinstance(error, requests.ReadTimeout):
        return f"did not answer in {READ_TIMEOUT}s. Ask for less time, or use a cheaper query."
    return "did not answer. Check the address, and that any port-forward is running."
