import pytest

from capsim.control.registry import REACTIVE
from capsim.experiment.axes import search_space
from capsim.experiment.collapse import DOWN_WINDOW, may_collapse, without_short_windows
from tests.experiment.arms import arm_of


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("workload.readiness={}", True),
        ("workload.liveness={}", True),
        ("client.retries=1", True),
        ("client.retries=0", False),
    ],
)
def test_probes_and_retries_can_keep_a_service_down(setting, expected):
    assert may_collapse(arm_of("spike", setting).scenario) is expected


@pytest.mark.parametrize("setting", ["workload.readiness={}", "workload.liveness={}", "client.retries=1"])
def test_so_can_those_of_a_service_that_it_calls(setting):
    calls = ("workload.calls=[{service: db}]", "services.db.workload.service_time=10ms")
    assert not may_collapse(arm_of("spike", *calls).scenario)
    assert may_collapse(arm_of("spike", *calls, f"services.db.{setting}").scenario)


@pytest.mark.parametrize(("own", "shortest"), [(300, [120, 180]), (30, [30, 120])])
def test_the_window_is_not_shortened_below_two_minutes_but_the_users_own_stays(own, shortest):
    scenario = arm_of("spike", f"hpa.behavior.{DOWN_WINDOW}={own}").scenario
    space = without_short_windows(search_space(scenario, REACTIVE, 120))
    (axis,) = (axis for axis in space.axes if axis.key.endswith(DOWN_WINDOW))
    assert (axis.values[:2], axis.values[axis.own]) == (shortest, own)
