import pytest

from capsim.control.predictive import Predictive
from capsim.control.registry import REACTIVE, mode_named
from capsim.errors import InputError
from capsim.experiment.axes import search_space
from capsim.experiment.search import moved
from capsim.inputs.layers import load_scenario
from capsim.inputs.loads import load_curve
from capsim.scenario.arms import Arm, Run
from capsim.scenario.changes import change_scenario
from capsim.sim.backend import SimBackend, prepare_arm

FLOOR, CEILING = "hpa.minReplicas", "hpa.maxReplicas"
TARGET = "hpa.metrics.0.resource.target.averageUtilization"
MEMORY = "{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 80}}}"
OWN_RULES = (
    "hpa.behavior={scaleUp: {selectPolicy: Disabled}, "
    "scaleDown: {stabilizationWindowSeconds: 45, policies: [{type: Pods, value: 3, periodSeconds: 20}]}}"
)


def axes(*overrides, mode=REACTIVE):
    return {axis.key: axis for axis in search_space(load_scenario("spike", overrides), mode, peak_rps=120).axes}


def test_bounds_stay_within_the_scenarios_and_a_ceiling_keeps_up_with_twice_the_peak():
    found = axes("hpa.minReplicas=3", "hpa.maxReplicas=200")
    assert (found[FLOOR].values[0], found[FLOOR].values[-1]) == (3, 200)
    assert (found[CEILING].values[0], found[CEILING].values[-1]) == (2 * 120 * 0.05 / 0.75, 200)
    assert CEILING not in axes("hpa.maxReplicas=16")


@pytest.mark.parametrize(
    ("override", "ends"),
    [
        ("workload.cpu_request=1", (10, 85)),
        ("workload.cpu_request=250m", (40, 340)),
        ("workload.sidecars=[{name: proxy, cpu_request: 1, idle_cpu: 0.4}]", (25, 62)),
    ],
)
def test_targets_span_what_a_pod_can_use_of_its_request(override, ends):
    values = axes(override)[TARGET].values
    assert (values[0], values[-1]) == pytest.approx(ends, rel=0.04)


def test_a_request_rate_is_searched_up_to_a_pods_capacity_and_memory_is_not():
    rate = "{type: Pods, pods: {metric: {name: requests_per_second}, target: {type: AverageValue, averageValue: 9}}}"
    (axis,) = (axis for key, axis in axes(f"hpa.metrics=[{MEMORY}, {rate}]").items() if "metrics" in key)
    assert axis.key == "hpa.metrics.1.pods.target.averageValue"
    assert (axis.values[0], axis.values[-1]) == pytest.approx((2, 17), rel=0.01)


def test_own_rules_are_candidates_and_a_disabled_direction_is_left_alone():
    behavior = {key: axis.values[axis.own] for key, axis in axes(OWN_RULES).items() if "behavior" in key}
    assert behavior == {
        "hpa.behavior.scaleDown.stabilizationWindowSeconds": 45,
        "hpa.behavior.scaleDown.policies": [{"type": "Pods", "value": 3, "periodSeconds": 20}],
    }


@pytest.mark.parametrize("policy", ["adaptive", "predictive", "oracle"])
def test_every_value_makes_a_valid_scenario_without_a_tolerance(policy):
    scenario = load_scenario("spike", ["hpa.maxReplicas=30"])
    space = search_space(scenario, mode_named(policy), 120)
    assert space.changes(space.origin) == {}
    for index, axis in enumerate(space.axes):
        for place in range(len(axis.values)):
            changed = change_scenario(scenario, space.changes(moved(space.origin, index, place)))
            assert (changed == scenario) == (place == axis.own)
            assert "tolerance" not in str(changed.hpa.as_manifest())


@pytest.mark.parametrize(("own", "values"), [("1m", ["0s", "60s"]), ("45s", ["0s", "45s", "60s"])])
def test_a_policys_own_value_takes_its_place_among_the_candidates(monkeypatch, own, values):
    monkeypatch.setattr(Predictive, "search_space", {"horizon": ("0s", "60s")})
    axis = axes(f"policies.predictive.horizon={own}", mode=mode_named("predictive"))["policies.predictive.horizon"]
    assert (axis.values, axis.own) == (values, 1)


def test_a_search_space_with_an_unknown_setting_is_named(monkeypatch):
    monkeypatch.setattr(Predictive, "search_space", {"horizn": ("0s", "60s")})
    with pytest.raises(InputError, match=r"(?s)search_space of predictive.*Did you mean 'horizon'"):
        axes(mode=mode_named("predictive"))


@pytest.mark.parametrize(
    "pod",
    [
        "{cpu_request: 1}",
        "{cpu_request: 250m}",
        "{cpu_request: 2, cpu_limit: 2, concurrency: 1}",
        "{concurrency: 2, wait_time: 100ms}",
        "{sidecars: [{name: proxy, cpu_request: 500m}]}",
        "{idle_cpu: 0.3, sidecars: [{name: proxy, cpu_request: 1, idle_cpu: 0.8}]}",
    ],
)
def test_an_overloaded_service_scales_up_on_the_laxest_target(pod):
    load = "load={start_rps: 100, stages: [{duration: 1m, rps: 100}]}"
    scenario = load_scenario("spike", [load, f"workload={pod}", "cluster.initial_replicas=2"])
    space = search_space(scenario, mode_named("adaptive"), 100)
    lax = change_scenario(scenario, space.changes(space.relaxed(space.origin)))
    assert lax.hpa.cpu_target == max(space.axes[0].values)
    rows = list(SimBackend().start(Run(prepare_arm(Arm(REACTIVE, lax, load_curve(lax))), 1)).rows())
    assert rows[-1].ready_replicas > 2


def test_an_own_target_out_of_reach_is_never_a_candidate():
    """A saturated pod reads 1000m of 1500m, which is 66 %, and no more than 60 % and the tolerance."""
    scenario = load_scenario("spike", ["workload.sidecars=[{name: proxy, cpu_request: 500m}]"])
    space = search_space(scenario, REACTIVE, 120)
    assert (space.given[TARGET], max(space.axes[0].values)) == (60, 57)
    assert space.changes(space.origin) == {TARGET: 57}


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("workload.sidecars=[{name: proxy}]", "no CPU request"),
        (f"hpa.metrics=[{MEMORY}]", "Add a CPU target"),
        ("workload.sidecars=[{name: proxy, cpu_request: 20, idle_cpu: 19}]", "within the tolerance of an idle one"),
    ],
)
def test_an_hpa_that_no_target_lets_scale_up_is_refused(override, cause):
    with pytest.raises(InputError, match=cause):
        axes("hpa.targetCPUUtilizationPercentage=95", override)


def test_a_schedules_lead_and_each_windows_replicas_are_searched():
    windows = "[{start: 0 8 * * *, end: 0 9 * * *, replicas: 8}, {start: 0 18 * * *, end: 0 19 * * *, replicas: 30}]"
    scenario = load_scenario("spike", [f"policies.scheduled.windows={windows}", "workload.startup=90s"])
    space = search_space(scenario, mode_named("scheduled"), 120)
    lead, morning, evening = space.axes[-3:]
    assert (lead.values, lead.own) == ([None, "5m", "10m", "15m", "30m"], 0)
    assert (morning.values, evening.values) == (list(range(2, 13)), [*range(2, 13), 30])
    settings = change_scenario(scenario, space.changes((*space.origin[:-3], 1, 2, 3))).policy("scheduled").settings
    assert (settings.lead, [window.replicas for window in settings.windows]) == (300, [4, 5])
