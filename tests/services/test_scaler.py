"""The scaler's retries against a server that fails on cue. tests/live has it on the real API server."""

import pytest

from capsim.autoscalers.hpa.spec import cpu_metric
from capsim.clients.kubernetes import KubeClient
from capsim.control.floor import ScalerSettings
from capsim.errors import CapsimError
from capsim.services.daemon import Prediction
from capsim.services.hpa_marks import mode_of, switching
from capsim.services.scaler import FloorKeeper, Scaler, ScalerConfig
from tests.services.hpas import REF, hpa, patched
from tests.services.stub_server import client, serving


@pytest.mark.parametrize("status", [409, 429, 500, 503])
def test_it_backs_off_to_half_a_minute_and_then_recovers(status):
    refusals = [status] * 10

    def answer(method):
        if method == "PATCH" and refusals:
            return refusals.pop(), {"message": "not now"}, {}
        return 200, hpa(floor=7, mode="reactive"), {}

    with serving(answer) as url:
        scaler = Scaler(ScalerConfig(hpa=REF, predictor=url, settings=ScalerSettings()), client(url))
        pauses = [scaler.step() for _ in range(10)]
        assert (scaler.status.state, "not now" in scaler.status.detail) == ("failing", True)
        assert (scaler.step(), scaler.status.state) == (1, "reactive")
    longest = [0.25, 0.5, 1, 2, 4, 8, 16, 30, 30, 30]
    assert all(0.75 * most <= pause <= most for pause, most in zip(pauses, longest, strict=True))


@pytest.mark.parametrize("mode", ["predictive", "reactive", "observe"])
def test_it_gives_back_a_target_that_was_left_and_takes_none_from_an_older_predictor(mode):
    left = {"metadata": {"annotations": {"capsim/own-cpu-targets": '{"own":{"*":60},"written":200}'}}}
    kube = InMemory(patched(hpa(mode=mode), left | {"spec": {"metrics": [cpu_metric(200)]}}))
    with serving(lambda _: (200, {"time": 0, "replicas": 5, "reason": "", "cpu_target": 200}, {})) as url:
        scaler = Scaler(ScalerConfig(hpa=REF, predictor=url, settings=ScalerSettings()), kube, lambda: 0)
        for _ in range(2):
            scaler.step()
            assert kube.hpa["spec"]["metrics"] == [cpu_metric(60)]
    assert kube.hpa["spec"]["minReplicas"] == (5 if mode == "predictive" else 2)


def test_a_sync_that_restores_the_mode_does_not_switch_it_back_on():
    off = patched(hpa(), switching(hpa(), "observe"))
    synced = patched(off, {"metadata": hpa(mode="predictive")["metadata"]})
    assert mode_of(synced) == "observe"
    assert mode_of(patched(synced, switching(synced, "predictive"))) == "predictive"


def raised_by_its_owner():
    """With the base that `deploy --render` advised, before capsim has ever written to it."""
    return patched(hpa(floor=10, mode="observe"), {"metadata": {"annotations": {"capsim/floor": None}}})


@pytest.mark.parametrize("mode", ["predictive", "reactive"])
def test_it_never_goes_below_a_floor_that_it_did_not_write(mode):
    kube = InMemory(patched(raised_by_its_owner(), {"metadata": {"annotations": {"capsim/mode": mode}}}))
    clock = iter(range(0, 10**6, 60)).__next__
    with serving(lambda _: (200, {"time": 0, "replicas": 1, "reason": ""}, {})) as url:
        scaler = Scaler(ScalerConfig(hpa=REF, predictor=url, settings=ScalerSettings()), kube, clock)
        for _ in range(20):
            scaler.step()
    assert (scaler.status.floor, kube.hpa["spec"]["minReplicas"]) == (10, 10)


def test_it_is_not_switched_on_while_git_holds_a_base_below_the_floor():
    fields = {"f:metadata": {"f:annotations": {"f:capsim/base-replicas": {}}}}
    synced = patched(raised_by_its_owner(), {"metadata": {"managedFields": [{"manager": "flux", "fieldsV1": fields}]}})
    with pytest.raises(CapsimError, match=r"minReplicas is 10, .* is 2\."):
        switching(synced, "predictive")
    assert switching(synced, "observe")["spec"] == {}


class InMemory(KubeClient):
    def __init__(self, hpa):
        self.hpa = hpa

    def data(self, path, **query):
        return self.hpa

    def patch(self, ref, changes, manager):
        self.hpa = patched(self.hpa, changes)


def floors(predictions, keeper=None, **state):
    keeper = keeper or FloorKeeper(ScalerSettings())
    return [
        keeper.floor(hpa(**state), Prediction(time=1e9 + time, replicas=replicas, reason=""), 1e9 + time)
        for time, replicas in predictions
    ]


def test_up_at_once_down_after_the_delay_and_always_between_base_and_maximum():
    assert floors([(0, 0), (5, 8), (10, 30), (15, 1), (70, 1), (75, 1)]) == [2, 8, 12, 12, 12, 2]


def test_reactive_mode_pins_the_floor_at_base():
    assert floors([(0, 9)], mode="reactive", floor=7, base="3") == [3]


def test_a_restarted_scaler_holds_the_floor_it_finds_then_returns_to_base():
    assert floors([(0, None), (5, 1), (60, 1), (65, 1)], floor=8, base="3") == [8, 8, 8, 3]
    assert floors([(0, None), (295, None), (300, None)], floor=8, base="3") == [8, 8, 3]


def test_a_true_zero_lets_the_floor_fall_long_before_an_unknown_does():
    assert floors([(0, 8), (5, 0), (65, 0)]) == [8, 8, 2]
    assert floors([(0, 8), (5, None), (65, None), (300, None)]) == [8, 8, 8, 2]


def test_a_new_hpa_inherits_nothing():
    keeper = FloorKeeper(ScalerSettings())
    assert floors([(0, 9)], keeper) + floors([(5, 3)], keeper, uid="second") == [9, 3]
