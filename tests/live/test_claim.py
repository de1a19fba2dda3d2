"""What a command leaves of a user's HPA when it ends, against the real API server."""

import errno
import secrets
from contextlib import suppress
from dataclasses import replace

import pytest

from capsim.cli import output
from capsim.errors import CapsimError
from capsim.live.claim import Claim, WorkloadUndo, lease_of
from capsim.scenario.live import Live

pytestmark = pytest.mark.live


@pytest.fixture
def said(monkeypatch):
    """What the command line would print of the progress."""
    monkeypatch.setattr(output, "say", (lines := []).append)
    with output.showing_progress():
        yield lines


@pytest.fixture
def target(cluster):
    """Of a user's HPA with 4 to 6 pods."""
    name = f"web-{secrets.token_hex(4)}"
    live = Live(deployment=name, url="http://web", queries={"rate": "1", "service_time": "1"})
    target = replace(cluster, namespace="default", is_own=False, live=live)
    scaled = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
    spec = {"scaleTargetRef": scaled, "minReplicas": 4, "maxReplicas": 6}
    kind = {"apiVersion": target.hpa.api_version, "kind": target.hpa.kind}
    target.kube.create(kind | {"metadata": {"name": name, "namespace": "default"}, "spec": spec})
    yield target
    target.kube.delete(target.hpa)
    target.kube.delete(lease_of(target))


def start_a_run(claim):
    target = claim.target
    undo = WorkloadUndo.of(target.kube.get(target.hpa), ["minReplicas", "maxReplicas"])
    target.kube.patch(target.hpa, {"spec": {"minReplicas": 2, "maxReplicas": 12}})
    claim.promise(undo.model_copy(update={"left": target.kube.get(target.hpa)["spec"]}))


def bounds(target):
    spec = target.kube.get(target.hpa)["spec"]
    return spec["minReplicas"], spec["maxReplicas"]


@pytest.mark.parametrize(
    ("edit", "left"),
    [({}, (4, 6)), ({"minReplicas": 5}, (5, 6)), ({"minReplicas": 9}, (9, 9)), ({"maxReplicas": 3}, (3, 3))],
)
def test_what_another_changed_meanwhile_stays(target, said, edit, left):
    with Claim(target).held() as claim:
        start_a_run(claim)
        target.kube.patch(target.hpa, {"spec": edit}, "on-call")
    assert (bounds(target), claim.is_restored) == (left, True)
    assert all(f"Something else changed {field}" in said[-1] for field in edit)


@pytest.mark.parametrize("failure", [OSError(errno.EIO, "the terminal is closed"), SystemExit(1)])
def test_it_restores_with_nobody_to_tell(target, said, monkeypatch, failure):
    def say(_):
        raise failure

    monkeypatch.setattr(output, "say", say)
    with Claim(target).held() as claim:
        start_a_run(claim)
    assert bounds(target) == (4, 6)


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), CapsimError("No.")])
def test_a_restore_that_does_not_finish_says_what_finishes_it(target, said, monkeypatch, failure):
    def fail(*_):
        raise failure

    monkeypatch.setattr(WorkloadUndo, "carry_out", fail)
    with suppress(KeyboardInterrupt), Claim(target).held() as claim:
        start_a_run(claim)
    assert not claim.is_restored
    assert said[-1].endswith(f"capsim mode observe --hpa {target.hpa.name} --context {target.context} -n default")
    assert "capsim/undo" in target.kube.get(lease_of(target))["metadata"]["annotations"]


def test_the_next_command_restores_what_a_killed_one_left(target, said, monkeypatch):
    """test_interruptions.py kills a real one, and waits until its Lease has run out."""
    with monkeypatch.context() as killed:
        killed.setattr(Claim, "_release", lambda *_: None)
        with Claim(target).held() as claim:
            start_a_run(claim)
    target.kube.patch(lease_of(target), {"spec": {"renewTime": "2000-01-01T00:00:00.000000Z"}})
    assert bounds(target) == (2, 12)
    with Claim(target).held():
        assert bounds(target) == (4, 6)
    assert "Restoring the cluster first" in said[-1]
    assert target.kube.get(lease_of(target)) is None


def test_a_run_in_another_namespace_holds_up_a_run_but_not_the_switch(target):
    with Claim(replace(target, namespace="kube-public")).held():
        with Claim(target, everywhere=False).held():
            assert target.kube.get(lease_of(target))
        with pytest.raises(CapsimError, match="in the namespace kube-public"), Claim(target).held():
            pass
