import pytest

from capsim.errors import CapsimError
from capsim.services.prediction import Prediction
from capsim.services.scaler import FloorKeeper


def hpa(floor=2, mode="predictive", base="2", uid="first"):
    annotations = {"capsim/mode": mode, "capsim/base-replicas": base}
    return {"metadata": {"uid": uid, "annotations": annotations}, "spec": {"minReplicas": floor, "maxReplicas": 12}}


def floors(predictions, keeper=None, **state):
    keeper = keeper or FloorKeeper(down_delay=60)
    return [
        keeper.floor(hpa(**state), Prediction(time=1e9 + time, replicas=replicas, reason=""))
        for time, replicas in predictions
    ]


def test_up_at_once_down_after_the_delay_and_always_between_base_and_maximum():
    assert floors([(0, 0), (5, 8), (10, 30), (15, 1), (70, 1), (75, 1)]) == [2, 8, 12, 12, 12, 2]


@pytest.mark.parametrize("mode", ["reactive", "Predictive", ""])
def test_any_mode_but_predictive_pins_the_floor_at_base(mode):
    assert floors([(0, 9)], mode=mode, floor=7, base="3") == [3]


def test_a_restarted_scaler_holds_the_floor_it_finds_then_returns_to_base():
    assert floors([(0, None), (5, 1), (60, 1), (65, 1)], floor=8, base="3") == [8, 8, 8, 3]


def test_a_new_hpa_inherits_nothing():
    keeper = FloorKeeper(down_delay=60)
    assert floors([(0, 9)], keeper) + floors([(5, 3)], keeper, uid="second") == [9, 3]


def test_a_broken_base_is_named():
    with pytest.raises(CapsimError, match="capsim/base-replicas is 'two'"):
        floors([(0, 1)], base="two")
