"""How to log in to Prometheus. A credential is read from its file for each request, so that it may rotate."""

import os
import re
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, Field, model_validator

from capsim.clients.names import OBJECT_NAME
from capsim.errors import InputError
from capsim.settings import Settings, Text

Credential = str | Path
"""The text itself, or the file that holds it."""
FILES = ("token", "username", "password", "ca", "cert", "key")
_LONGEST = 1 << 16
_SHORTEST_SECRET = 12
"""A shorter value of a plain header is a name such as a tenant's, which an error does well to show."""


def check_header_name(name: str) -> str:
    if not re.fullmatch(r"[-A-Za-z0-9_]+", name):  # not quoted, since it may be a whole header
        raise ValueError("a header's name has only letters, digits and hyphens")
    return name


def _check_secret_key(text: str) -> str:
    if not re.fullmatch(rf"{OBJECT_NAME}/(?!\.\.|\.$)[-._A-Za-z0-9]+", text):
        raise ValueError("name a Secret in the namespace and its key as SECRET/KEY, such as load-test/token")
    return text


SecretKey = Annotated[str, AfterValidator(_check_secret_key)]
_HeaderName = Annotated[str, AfterValidator(check_header_name)]


class Credentials(NamedTuple):
    headers: dict[str, str]
    secrets: list[str]
    """What no message may show."""


@dataclass(frozen=True, repr=False)
class Login:
    token: Credential | None = None
    username: Credential | None = None
    password: Credential | None = None
    ca: Path | None = None
    cert: Path | None = None
    key: Path | None = None
    headers: Mapping[str, Credential] = field(default_factory=dict)
    named: str = "the login's {}"
    """What the user calls the file of each part."""
    how_to_give: str = "Give a login in live.prometheus_login, or in the chart's prometheus.login."

    def __post_init__(self) -> None:
        if self.token and self.username:
            raise InputError("The login has both a bearer token and a username. Keep one.")
        for part, needed in (("password", "username"), ("username", "password"), ("key", "cert")):
            if getattr(self, part) is not None and getattr(self, needed) is None:
                raise InputError(f"The login has a {part} and no {needed}. Give both.")

    def credentials(self) -> Credentials:
        """As the files are now."""
        headers = {name: self.read("header", value) for name, value in self.headers.items()}
        secrets = [
            value
            for name, value in headers.items()
            if isinstance(self.headers[name], Path) or len(value) >= _SHORTEST_SECRET
        ]
        secrets += [value.split()[-1] for value in secrets if " " in value.strip()]  # as in "Bearer TOKEN"
        if self.token:
            secrets.append(token := self.read("token", self.token))
            if not re.fullmatch(r"[!-~]+", token):
                raise InputError("The bearer token holds spaces or characters outside ASCII. Give the token alone.")
            headers["Authorization"] = f"Bearer {token}"
        elif self.username and self.password is not None:
            password = self.read("password", self.password)
            pair = b64encode(
                f"{self.read('username', self.username)}:{password}".encode(errors="surrogateescape")
            ).decode()
            secrets += [pair, password]
            headers["Authorization"] = f"Basic {pair}"
        for name, value in headers.items():
            if not re.fullmatch(r"[!-~][ -~]*", value):
                raise InputError(f"The header {name} is empty, or not one line of ASCII. Give its value alone.")
        return Credentials(headers, [secret for secret in secrets if secret])

    def check(self) -> None:
        """Whether every file can be read."""
        self.credentials()
        for part in ("ca", "cert", "key"):
            if (path := getattr(self, part)) and os.path.exists(path) and not os.path.isfile(path):  # noqa: PTH110, PTH113
                raise InputError(f"TLS reads {self.named.format(part)} for each connection. Name a file, not a pipe.")
            if path and "-----BEGIN" not in self.read(part, path, 1 << 20):
                raise InputError(f"There is no PEM in {self.named.format(part)}. Name a file with -----BEGIN in it.")

    def read(self, part: str, credential: Credential, most: int = _LONGEST) -> str:
        if isinstance(credential, str):
            return credential
        name = self.named.format(part)
        try:
            with credential.open(encoding="utf-8-sig", errors="replace") as opened:
                text = opened.read(most).strip()
        except OSError as error:  # the path is not shown, since it may be the secret given by mistake
            raise InputError(f"Cannot read {name}: {error.strerror}. Name a file that holds the {part}.") from None
        if not text:
            raise InputError(f"There is nothing in {name}. Put the {part} in it.")
        return text


class SecretLogin(Settings):
    """A login as it may stand in Git: each part is the SECRET/KEY that holds it."""

    token: SecretKey | None = None
    """A bearer token."""
    username: SecretKey | None = None
    """For basic auth."""
    password: SecretKey | None = None
    """For basic auth."""
    ca: SecretKey | None = None
    """A private CA."""
    cert: SecretKey | None = None
    """A client certificate."""
    key: SecretKey | None = None
    """The certificate's key."""
    headers: dict[_HeaderName, Text] = Field(default_factory=dict)
    """Plain headers, such as `X-Scope-OrgID`."""
    secret_headers: dict[_HeaderName, SecretKey] = Field(default_factory=dict)
    """Headers read from Secrets."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        try:
            self.under(Path())
        except InputError as error:
            raise ValueError(str(error).rstrip(".")) from None
        return self

    @property
    def keys(self) -> list[str]:
        return sorted({*filter(None, (getattr(self, part) for part in FILES)), *self.secret_headers.values()})

    def under(self, folder: Path) -> Login:
        """With each key in the file `folder`/SECRET/KEY."""
        files = {part: folder / key for part in FILES if (key := getattr(self, part))}
        secret = {name: folder / key for name, key in self.secret_headers.items()}
        return Login(**files, headers={**self.headers, **secret})
