"""An HPA as a scaler of capsim 0.1 left it."""

import pytest

from capsim.autoscalers.hpa.spec import cpu_metric
from capsim.services import hpa_marks
from tests.services.hpas import hpa, patched

LEFT = "capsim/own-cpu-targets"
MEMORY = {
    "type": "Resource",
    "resource": {"name": "memory", "target": {"type": "Utilization", "averageUtilization": 70}},
}


def left(*metrics, saved='{"own":{"*":55},"written":200}'):
    changes = {"metadata": {"annotations": {LEFT: saved, "capsim/floor": "8"}}, "spec": {"metrics": list(metrics)}}
    return patched(hpa(floor=8), changes)


def of_container(percent):
    target = {"type": "Utilization", "averageUtilization": percent}
    return {"type": "ContainerResource", "containerResource": {"name": "cpu", "container": "app", "target": target}}


@pytest.mark.parametrize("mode", ["predictive", "reactive", "observe"])
def test_every_switch_of_the_mode_gives_the_target_back_once(mode):
    before = left(MEMORY, cpu_metric(200))
    after = patched(before, hpa_marks.switching(before, mode))
    assert after["spec"]["metrics"] == hpa_marks.own_spec(before)["metrics"] == [MEMORY, cpu_metric(55)]
    assert LEFT not in after["metadata"]["annotations"]
    assert hpa_marks.own_target_back(after) == {}


def test_each_container_gets_its_own():
    before = left(of_container(90), cpu_metric(90), saved='{"own":{"app":75,"*":60},"written":90}')
    assert hpa_marks.own_target_back(before)["spec"] == {"metrics": [of_container(75), cpu_metric(60)]}


@pytest.mark.parametrize("before", [left(cpu_metric(40)), left(of_container(200)), left(cpu_metric(200), saved="x")])
def test_a_target_that_was_edited_or_is_not_on_record_stays(before):
    assert hpa_marks.own_target_back(before) == {"metadata": {"annotations": {LEFT: None}}, "spec": {}}
