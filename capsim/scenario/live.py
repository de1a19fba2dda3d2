"""The `live` section: the user's own Deployment, HPA and URL, which a live run then uses in place of echo."""

import re
from hashlib import sha256
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from capsim.clients.login import SecretKey, SecretLogin
from capsim.clients.names import DNS_LABEL, check_namespace, check_object_name
from capsim.control.queries import Queries
from capsim.settings import Settings, Text

HIDDEN = "(hidden)"
_HARMLESS = ("accept", "accept-encoding", "content-type", "host", "user-agent")
_ADDRESS = re.compile(rf"(?:({DNS_LABEL})/)?({DNS_LABEL}):([0-9]{{1,5}})((?:/[A-Za-z0-9_-]+)*)")
_URL = re.compile(r"https?://[A-Za-z0-9][-.A-Za-z0-9]*(?::[0-9]{1,4}|:[1-5][0-9]{4})?(?:/[-.~\w]*)*", re.ASCII)


def _check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or not url.isprintable() or " " in url:
        raise ValueError("write the URL as a pod in the cluster would call it, such as http://checkout.shop.svc/price")
    if parts.username is not None:
        raise ValueError("a login in the URL would be saved with the reports; send it by live.secret_headers")
    if parts.port == 0:  # reading it refuses what is no number
        raise ValueError("0 is no port; use the Service's")
    return url


def _check_address(text: str) -> str:
    if not (_ADDRESS.fullmatch(text) or _URL.fullmatch(text)):
        raise ValueError(
            "name its Service as NAMESPACE/NAME:PORT, such as monitoring/prometheus-operated:9090, or give a URL with "
            "no login in it, such as https://mimir.monitoring.svc:8443/prometheus"
        )
    return text


def digest(text: str) -> str:
    """Enough to tell the runs of two different requests apart, and too little to find the text by."""
    return text if text.startswith(HIDDEN) else HIDDEN + sha256(text.encode()).hexdigest()[:4]


ObjectName = Annotated[Text, AfterValidator(check_object_name)]


class Live(Settings):
    deployment: ObjectName
    """The Deployment's name."""
    hpa: ObjectName | None = None
    """Its HPA's name. By default the Deployment's."""
    namespace: Annotated[Text, AfterValidator(check_namespace)] | None = None
    """Required, unless you give `--namespace`."""
    url: Annotated[str, AfterValidator(_check_url)] | None = None
    """Where a run sends load, as a pod would address it. Only a 2xx succeeds, and redirects are not followed."""
    method: Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"] = "GET"
    """The HTTP method."""
    headers: dict[str, Text] = Field(default_factory=dict)
    """Request headers. k6's Job holds them in plain text, like `url` and `body`."""
    secret_headers: dict[str, SecretKey] = Field(default_factory=dict)
    """Headers for credentials, each read from a Secret as `SECRET/KEY`."""
    body: Text | None = None
    """The request body."""
    prometheus: Annotated[str, AfterValidator(_check_address)] | None = None
    """Its Service, as `NAMESPACE/NAME:PORT` with an optional path, or a URL, which this machine must reach too unless
    its host ends in `.svc`. By default capsim's own, which scrapes the namespace's ports named `metrics`."""
    prometheus_login: SecretLogin | None = None
    """How to log in to it. Credentials are given as `SECRET/KEY`."""
    queries: Queries
    """PromQL that gives one number, unless said otherwise. `$window` stands for a range."""

    def as_reported(self) -> Self:
        """Reports are sent around, so they hold no value that may be a credential."""
        headers = {name: value if name.lower() in _HARMLESS else HIDDEN for name, value in self.headers.items()}
        address, mark, query = (self.url or "").partition("?")
        url = self.url and address + mark + (query and digest(query))
        login = self.prometheus_login
        login = login and login.changed(headers=dict.fromkeys(login.headers, HIDDEN))
        return self.changed(prometheus_login=login, headers=headers, url=url, body=self.body and digest(self.body))

    @property
    def hpa_name(self) -> str:
        return self.hpa or self.deployment

    def prometheus_url(self, namespace: str) -> str | None:
        """As a pod calls it. `namespace` is for a Service that names none."""
        if match := _ADDRESS.fullmatch(self.prometheus or ""):
            return f"http://{match[2]}.{match[1] or namespace}.svc:{match[3]}{match[4]}"
        return self.prometheus and self.prometheus.rstrip("/")

    @model_validator(mode="after")
    def _logs_in_to_its_own(self) -> Self:
        if self.prometheus_login and not self.prometheus:
            raise ValueError("prometheus_login is for a Prometheus of yours; name that in prometheus")
        return self
