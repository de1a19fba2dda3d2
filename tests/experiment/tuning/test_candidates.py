"""What is searched under each delivery."""

import pytest

from capsim.autoscalers.contract import Identity
from capsim.errors import InputError
from capsim.experiment.tuning.candidates import Step, candidates
from capsim.experiment.tuning.planning import Effort, plan_tuning
from capsim.inputs.layers import Layers

METRIC, KNATIVE = "scaler.delivery=metric", "knative={}"
WHOLE = (
    "keda={minReplicaCount: 0, triggers: [{type: prometheus, metadata: {query: 'sum(rate(x[1m]))', threshold: '8'}}]}"
)
OF_THE_POLICY = ["hpa.minReplicas", "policies.adaptive.miss_penalty", "policies.adaptive.hold"]


def searched(*overrides, mode="adaptive"):
    (arm,) = Layers(overrides=overrides).load("spike", mode).arms
    found = candidates(arm, Identity({}, {}), arm.curve.peak_rps, [mode])
    return {one.step: {axis.key: axis for axis in one.space.axes} for one in found}


def test_the_rule_is_searched_beside_a_floor_and_kept_as_a_fallback():
    unstated = searched()
    assert any("behavior" in key for key in unstated[Step.POLICY])
    assert list(unstated[Step.AS_METRIC]) == OF_THE_POLICY
    assert {step: list(axes) for step, axes in searched(METRIC).items()} == {Step.POLICY: OF_THE_POLICY}
    assert searched(METRIC, mode="reactive") == searched(mode="reactive")


def test_a_fallback_that_could_never_scale_up_is_mended_and_no_more():
    (target,) = (
        axis for axis in searched(METRIC, "hpa.targetCPUUtilizationPercentage=99")[Step.POLICY].values() if axis.barred
    )
    assert list(target.values) == [85]


def test_an_autoscaler_that_stays_whole_is_searched():
    axes = searched(METRIC, WHOLE)[Step.POLICY]
    assert any("behavior" in key for key in axes)
    assert axes == searched(WHOLE)[Step.POLICY]


@pytest.mark.parametrize(
    ("overrides", "mode"),
    [
        (["scaler.delivery=floor"], "adaptive"),
        ([KNATIVE], "adaptive"),
        ([WHOLE], "adaptive"),
        ([], "static"),
        ([], "oracle"),
    ],
)
def test_no_metric_is_tried_where_it_is_unwanted_or_of_no_use(overrides, mode):
    assert list(searched(*overrides, mode=mode)) == [Step.POLICY]


def test_a_policy_that_cannot_be_followed_is_left_out_unless_it_is_needed():
    def planned(modes, *rules):
        return plan_tuning(Layers(overrides=[METRIC, KNATIVE]).load("spike", modes), Effort(), rules)

    (arm,) = planned("reactive,adaptive").arms
    assert arm.remarks.warnings[-1].startswith("adaptive is left out. Only an HPA or a ScaledObject")
    for arguments in (["adaptive"], ["reactive,adaptive", "adaptive:p95_ms>1"]):
        with pytest.raises(InputError, match=r"scaler\.delivery=floor"):
            planned(*arguments)


@pytest.mark.parametrize(("percentile", "default"), [("p95", 80), ("p99", 400), ("p99.9", 4000)])
def test_the_penalty_is_searched_from_the_default_of_the_slo_with_room_above(percentile, default):
    axis = searched(METRIC, f"slo={{{percentile}: 250ms}}")[Step.POLICY]["policies.adaptive.miss_penalty"]
    assert (axis.values[axis.own], axis.values[-1]) == (default, 50 * default)
    assert list(axis.values) == sorted(set(axis.values))
