from pathlib import Path

import pytest

from capsim.experiment.running import reviewed
from capsim.inputs.layers import Layers
from tests.experiment.tuning.test_candidates import KNATIVE, METRIC, WHOLE

WINDOW = 'policies.scheduled.windows=[{start: "2 0 * * *", end: "3 0 * * *", replicas: 9}]'


def said(*overrides, mode="adaptive", source="spike"):
    (arm,) = reviewed(Layers(overrides=overrides).load(source, mode).arms)
    return "\n".join([*arm.remarks.notes, *arm.remarks.warnings])


@pytest.mark.parametrize(
    ("overrides", "mode", "remark"),
    [
        ([METRIC], "adaptive", "needs KEDA and capsim's predictor, scraped every 5s"),
        ([METRIC, "scaler.unknown_hold=1m"], "adaptive", "metric nothing follows from scaler.unknown_hold."),
        (["scaler.max_utilization=0.7"], "adaptive", "floor nothing follows from scaler.max_utilization."),
        ([METRIC, WHOLE], "adaptive", "the policy only adds pods"),
        ([METRIC, WINDOW], "scheduled", "only once they pass"),
    ],
)
def test_a_remark_on_delivery_is_for_a_policy_that_acts(overrides, mode, remark):
    assert remark in said(*overrides, mode=mode)
    assert remark not in said(*overrides, mode="reactive")


def test_what_is_refused_later_is_not_called_whole():
    assert "only adds pods" not in said(METRIC, KNATIVE)


def test_a_fallbacks_target_does_not_hold_the_pods_at_the_maximum():
    low = "hpa.targetCPUUtilizationPercentage=20"
    assert "runs at its maximum" in said(low)
    assert "runs at its maximum" not in said(low, METRIC)


def test_adaptive_is_pointed_to_the_days_before_its_start(tmp_path):
    rows = (f"2024-03-{5 + hour // 24:02}T{hour % 24:02}:00:00Z,5\n" for hour in range(72))
    Path(trace := tmp_path / "days.csv").write_text("time,rps\n" + "".join(rows))
    hint = "--set load.history="
    assert f"{hint}2d" in said("load.start=2d", source=trace)
    assert hint in said("load.start=2024-03-07T00:00:00Z", source=trace)
    for overrides in ([], ["load.start=2h"], ["load.start=2d", "load.history=1d"]):
        assert hint not in said(*overrides, source=trace)
    assert hint not in said("load.start=2d", source=trace, mode="reactive")
