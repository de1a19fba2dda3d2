"""Logging in, to a real Prometheus where it checks the login itself, and otherwise to a server that shows what came."""

import json
import os
import socket
from base64 import b64encode
from dataclasses import replace
from pathlib import Path

import pytest

from capsim.clients.login import Login, SecretLogin
from capsim.clients.prometheus import Prometheus
from capsim.errors import CapsimError, InputError
from tests.certificates import PASSWORD, USERNAME, make_certificates, web_config
from tests.prometheus_server import running_prometheus
from tests.services.stub_server import serving

SEVEN = {"status": "success", "data": {"result": [0, "7"]}}
FETCH = ("trace", "fetch", "--query=vector(7)", "--since=10m", "--unit=rate")


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    make_certificates(folder, "IP:127.0.0.1")
    (folder / "web.yml").write_text(json.dumps(web_config(folder)))
    (folder / "password").write_text(f"{PASSWORD}\n")
    files = {"password": "password", "ca": "ca.crt", "cert": "client.crt", "key": "client.key"}
    with running_prometheus(folder, "--web.config.file=web.yml", "--web.route-prefix=/store") as server:
        login = Login(username=USERNAME, **{part: folder / name for part, name in files.items()})
        yield server.url.replace("http", "https") + "/store", login


@pytest.mark.slow
def test_a_private_ca_a_client_certificate_a_password_and_a_path_in_a_pod_and_in_a_command(guarded, cli):
    url, login = guarded
    assert Prometheus(url, login).value("vector(7)") == 7
    flags = [f"--{part}-file={getattr(login, part)}" for part in ("password", "ca", "cert", "key")]
    assert "7 req/s" in cli(*FETCH, "--prometheus", url, "--username", USERNAME, *flags).stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"ca": None}, "certificate verify failed.*Give its CA"),
        ({"cert": None, "key": None}, "(?i)certificate|reset|broken pipe"),
        ({"password": "a wrong guess"}, "HTTP 401: 'Unauthorized'.*login is current"),
        ({"username": None, "password": None, "cert": Path("/absent")}, "Cannot read the login's cert"),
    ],
    ids=str,
)
def test_a_failure_has_its_real_cause(guarded, change, cause):
    url, login = guarded
    with pytest.raises(CapsimError, match=cause):
        Prometheus(url, replace(login, **change)).value("vector(7)")


@pytest.mark.slow
def test_a_wrong_scheme_path_name_or_key_is_told_from_the_others(guarded):
    url, login = guarded
    for address, given, cause in (
        (url.replace("https", "http"), login, "HTTP request to an HTTPS server"),
        (url.removesuffix("/store"), login, "HTTP 404"),
        (url.replace("127.0.0.1", "localhost"), login, "(?i)hostname mismatch"),
        (url, replace(login, key=login.ca.with_name("server.key")), "KEY_VALUES_MISMATCH"),
    ):
        with pytest.raises(CapsimError, match=cause):
            Prometheus(address, given).value("vector(7)")


def test_a_refused_connection_is_called_that():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(CapsimError, match="Connection refused"):
            Prometheus(f"http://127.0.0.1:{closed.getsockname()[1]}").value("1")


def test_a_token_and_a_header_that_rotate_are_sent_as_they_are_now(tmp_path):
    (tmp_path / "login").mkdir()
    stated = {"token": "login/token", "headers": {"X-Scope-OrgID": "shop"}, "secret_headers": {"X-Key": "login/key"}}
    login, sent = SecretLogin.model_validate(stated).under(tmp_path), []
    with serving(lambda _: (200, SEVEN, {}), sent.append) as url:
        prometheus = Prometheus(url, login)
        for turn in "ab":
            (tmp_path / "login/token").write_text(f"token-{turn}\n")
            (tmp_path / "login/key").write_text(f"key-{turn}")
            prometheus.value("7")
    seen = [[one.headers[name] for name in ("Authorization", "X-Key", "X-Scope-OrgID")] for one in sent]
    assert seen == [["Bearer token-a", "key-a", "shop"], ["Bearer token-b", "key-b", "shop"]]


@pytest.mark.parametrize("status", [400, 401, 403, 404, 429, 503])
@pytest.mark.parametrize("form", ["{}", "<html><b>{}</b></html>", '{{"status": "error", "error": "{}"}}'])
def test_the_stores_own_words_are_shown_without_the_credentials_that_they_echo(status, form, tmp_path):
    (key := tmp_path / "key").write_text("Bearer k3y")
    pair = b64encode(b"me:p4ss").decode()
    said = form.format(f"no org id for p4ss, Basic {pair}, k3y and a-long-plain-header").encode()
    login = Login(username="me", password="p4ss", headers={"X-Key": key, "X-Other": "a-long-plain-header"})
    with serving(lambda _: (status, said, {})) as url, pytest.raises(CapsimError, match="no org id") as refused:
        Prometheus(url, login).value("7")
    assert not any(secret in str(refused.value) for secret in ("p4ss", pair, "k3y", "a-long-plain", "<b>"))


def test_a_password_in_the_address_is_sent_and_never_shown():
    sent = []
    with serving(lambda _: (401, b"bad: p@ss", {}), sent.append) as url, pytest.raises(CapsimError) as refused:
        Prometheus.remote(url.replace("//", "//me:p%40ss@")).value("7")
    assert sent[0].headers["Authorization"] == f"Basic {b64encode(b'me:p@ss').decode()}"
    assert "ss" not in str(refused.value).replace("access", "")


def test_a_login_does_not_follow_a_redirect():
    elsewhere = []
    with (
        serving(lambda _: (200, SEVEN, {}), elsewhere.append) as other,
        serving(lambda _: (302, b"", {"Location": other})) as url,
        pytest.raises(CapsimError, match="redirects"),
    ):
        Prometheus(url, Login(headers={"X-Key": "secret"})).value("7")
    assert elsewhere == []


def test_a_command_sends_its_headers_and_a_token_from_a_pipe_with_every_request(cli):
    sent, (read, write) = [], os.pipe()
    os.write(write, b"piped\n")
    os.close(write)
    with serving(lambda _: (200, {"status": "success", "data": {"result": []}}, {}), sent.append) as url:
        flags = (f"--token-file=/dev/fd/{read}", "--header=X-Scope-OrgID: a|b", "--step=1s", "--since=4h")
        cli(*FETCH, "--prometheus", url, *flags, expect=2)
    os.close(read)
    assert [(one.headers["Authorization"], one.headers["X-Scope-OrgID"]) for one in sent] == [
        ("Bearer piped", "a|b")
    ] * 2


@pytest.mark.parametrize(("flags", "user"), [(["--header=authorization=Basic bWU6cA=="], ""), ([], "me:p@")])
def test_a_login_that_is_given_wins_over_the_environments(cli, monkeypatch, flags, user):
    Path("netrc").write_text("machine 127.0.0.1 login other password other")
    monkeypatch.setenv("NETRC", "netrc")
    monkeypatch.setenv("CAPSIM_PROMETHEUS_TOKEN", "of-another-store")
    sent = []
    with serving(lambda _: (401, b"", {}), sent.append) as url:
        cli(*FETCH, "--prometheus", url.replace("//", f"//{user}"), *flags, expect=1)
    assert [one.headers["Authorization"] for one in sent] == ["Basic bWU6cA=="]


@pytest.mark.parametrize("host", ["prometheus..svc", ".svc", "a" * 64])
def test_a_host_that_is_no_name_is_refused(host):
    with pytest.raises(InputError, match="not a URL"):
        Prometheus.remote(f"http://{host}:9090")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--username=me"], "a username and no password"),
        (["--username=me", "--password-file=text", "--token-file=text"], "Keep one"),
        (["--key-file=text"], "a key and no cert"),
        (["--ca-file=text"], "no PEM in --ca-file"),
        (["--header=s3cret"], "lacks its name or its value"),
        (["--header-file=X-Key=s3cret"], "Cannot read --header-file"),
        (["--username=me", "--password-file=s3cret"], "Cannot read --password-file"),
    ],
)
def test_a_login_that_cannot_work_is_refused_before_anything_is_sent(cli, flags, message):
    Path("text").write_text("s3cret")
    said = cli(*FETCH, "--prometheus=http://127.0.0.1:9", *flags, expect=2).stderr
    assert (message in " ".join(said.split()), "s3cret" in said) == (True, False)


@pytest.mark.parametrize(
    "key", ["token", "../etc/passwd", "login/..", "login/a/b", "/etc/passwd", "a-/key", "a..b/key"]
)
def test_a_secrets_key_names_no_other_file(key):
    with pytest.raises(InputError, match="SECRET/KEY"):
        SecretLogin.parse({"token": key}, "The login")
