"""The flags that log in to a user's Prometheus. None takes a secret itself, which the process list would show."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from capsim.cli.options.common import FlagGroup
from capsim.errors import InputError

if TYPE_CHECKING:
    from capsim.clients.login import Login
    from capsim.clients.prometheus import Prometheus

_PANEL, _TOKEN = "Logging in to Prometheus", "CAPSIM_PROMETHEUS_TOKEN"
_HOW_TO_GIVE = f"Give --token-file or {_TOKEN}, --username and --password-file, or the --header that it wants."


def _option(flag: str, metavar: str, what: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(flag, metavar=metavar, help=what, rich_help_panel=_PANEL)
    return option


@dataclass(frozen=True)
class LoginFlags(FlagGroup):
    token_file: Annotated[
        Path | None, _option("--token-file", "FILE", f"A file with a bearer token. Or set {_TOKEN}.")
    ] = None
    username: Annotated[str | None, _option("--username", "NAME", "The user name for basic auth.")] = None
    password_file: Annotated[
        Path | None, _option("--password-file", "FILE", "A file with the password for basic auth.")
    ] = None
    ca_file: Annotated[Path | None, _option("--ca-file", "FILE", "The certificate of a private CA, as PEM.")] = None
    cert_file: Annotated[Path | None, _option("--cert-file", "FILE", "A client certificate, as PEM.")] = None
    key_file: Annotated[
        Path | None, _option("--key-file", "FILE", "The client's private key, if --cert-file lacks it.")
    ] = None
    headers: Annotated[
        list[str] | None, _option("--header", "NAME=VALUE", "Send an HTTP header, such as X-Scope-OrgID=shop.")
    ] = None
    header_files: Annotated[
        list[str] | None, _option("--header-file", "NAME=FILE", "Send an HTTP header whose secret value is in a file.")
    ] = None

    def open(self, url: str) -> "Prometheus":
        from capsim.clients.prometheus import Prometheus

        return Prometheus.remote(url, self.login(url))

    def login(self, url: str) -> "Login":
        from capsim.clients.login import Credential, Login

        plain = Login(named="--{}-file", how_to_give=_HOW_TO_GIVE)

        def lasting(part: str, path: Path) -> Credential:
            """A pipe can be read only once."""
            return path if os.path.isfile(path) else plain.read(part, path)  # noqa: PTH113 - this never raises

        secret = {name: lasting("header", Path(file)) for name, file in _pairs("--header-file", self.header_files)}
        headers = {**dict(_pairs("--header", self.headers)), **secret}
        has_own = self.username or "authorization" in map(str.lower, headers) or re.match(r"[^/]*//[^/]*@", url)
        inherited = None if has_own else os.environ.get(_TOKEN, "").strip() or None  # it may be another store's
        login = replace(
            plain,
            token=lasting("token", self.token_file) if self.token_file else inherited,
            username=self.username,
            password=self.password_file and lasting("password", self.password_file),
            ca=self.ca_file,
            cert=self.cert_file,
            key=self.key_file,
            headers=headers,
        )
        login.check()
        return login


def _pairs(flag: str, given: list[str] | None) -> list[tuple[str, str]]:
    """Also as curl takes them, with a colon."""
    matches = [re.fullmatch(r"\s*([-\w]+)\s*[=:]\s*(\S.*?)\s*", one, re.ASCII) for one in given or ()]
    if not all(matches):  # not quoted, since it may be a secret
        raise InputError(f"A {flag} lacks its name or its value. Write it like --header X-Scope-OrgID=shop.")
    return [(match[1], match[2]) for match in matches if match]
