"""What a user without the tools, or with a port taken, is told."""

import socket

import pytest

from capsim.errors import CapsimError
from capsim.live import kind


@pytest.fixture
def tools(monkeypatch, tmp_path):
    """An empty PATH, and a way to put a script on it."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))

    def install(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return install


def test_a_live_run_lists_every_missing_tool(cli, tools):
    message = cli("run", "spike", "--backend", "cluster", expect=1).stderr
    assert all(f"{tool} is not on the PATH. Install it: https://" in message for tool in ("docker", "kind", "k6"))


def test_doctor_tells_stopped_from_old_from_working(cli, tools):
    tools("docker", "echo 'Cannot connect to the Docker daemon' >&2; exit 1")
    tools("kind", "echo 'kind v0.11.1 go1.16 linux/amd64'")
    tools("k6", "echo 'k6 v1.3.0 (go1.25.1, linux/amd64)'")
    checks = {check["name"]: check for check in cli("doctor", "--json", expect=1).json["checks"]}
    assert "Start Docker" in checks["docker"]["detail"]
    assert "0.11.1 is too old" in checks["kind"]["detail"]
    assert [checks[tool]["ok"] for tool in ("docker", "kind", "k6")] == [False, False, True]


def test_a_taken_port_is_named(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        monkeypatch.setattr(kind, "PORTS", {"echo": port})
        with pytest.raises(CapsimError, match=f"Port {port} on 127.0.0.1 is taken, and capsim needs it for echo"):
            kind.check_ports_are_free()


def test_a_cluster_that_does_not_answer_is_an_error_and_never_a_simulation(cli, tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "home/kubeconfig").write_text("damaged")
    assert "was set up but does not answer" in cli("run", "spike", expect=1).stderr
    assert not list(tmp_path.glob("reports/*"))


def test_commands_that_need_a_cluster_say_how_to_get_one(cli):
    assert "capsim cluster up" in cli("mode", "reactive", expect=1).stderr
    assert "capsim cluster up" in cli("cluster", "status").stdout
