from dataclasses import replace
from pathlib import Path

import pytest

from capsim.control.registry import REACTIVE, mode_named
from capsim.errors import InputError
from capsim.experiment.fidelity.validation import simulate_ensemble
from capsim.inputs.layers import load_scenario
from capsim.inputs.loads import load_curve
from capsim.live.fitting import fit
from capsim.live.machine import Machine
from capsim.live.support import refuse_unsupported
from capsim.scenario.arms import Arm
from capsim.sim.backend import prepare_arm

TWO_CORES = Machine(host_cores=2, free_cores=1.1)
OVERHEAD = 0.0005


def fitted(machine, *overrides, overhead=OVERHEAD):
    return fit(load_scenario("spike", overrides), 120, machine, overhead)


def test_a_large_machine_only_takes_the_overhead_out_of_the_work():
    scenario, note = fitted(Machine(32, 31))
    assert (scenario.workload.cpu_request, scenario.workload.service_time) == (1, 0.0495)
    assert "Fitted" not in note


@pytest.mark.parametrize(("machine", "cause"), [(TWO_CORES, "node's free"), (Machine(2, 12), "host's 2 cores")])
def test_fitting_keeps_the_pods_worth_of_work_and_the_slo(machine, cause):
    scenario, note = fitted(machine)
    workload = scenario.workload
    assert 120 * workload.cpu_per_request / workload.cpu_request == pytest.approx(6)
    assert workload.cpu_limit == workload.cpu_request <= machine.free_cores / 12
    assert scenario.slo == load_scenario("spike").slo
    assert cause in note


def test_the_fitted_scenario_opens_with_new_pods_and_can_run_live_again():
    scenario, _ = fitted(TWO_CORES)
    assert scenario.cluster.opens_with_new_pods
    refuse_unsupported(scenario, load_curve(scenario))


def test_a_target_in_cores_shrinks_with_the_pod():
    metric = "{type: Resource, resource: {name: cpu, target: {type: AverageValue, averageValue: 500m}}}"
    scenario, _ = fitted(Machine(2, 1.2), f"hpa.metrics=[{metric}]")
    assert (scenario.workload.cpu_request, scenario.hpa.metrics[0].target.average_value) == (0.1, 0.05)


@pytest.mark.slow
@pytest.mark.parametrize(
    "workload", [{}, {"wait_time": "50ms"}, {"wait_time": "100ms", "concurrency": 8}, {"cpu_request": 0.5}]
)
def test_the_fitted_scenario_needs_the_same_replicas_as_the_original(workload):
    original = load_scenario("ramp", [f"workload.{key}={value}" for key, value in workload.items()])

    def costs(scenario):
        arm = prepare_arm(Arm(REACTIVE, scenario, load_curve(scenario)))
        return [
            simulate_ensemble(replace(arm, mode=mode), seeds=10).replica_seconds.mean
            for mode in map(mode_named, ("reactive", "predictive"))
        ]

    assert costs(fit(original, 120, TWO_CORES, overhead=0)[0]) == pytest.approx(costs(original), rel=0.05)


@pytest.mark.parametrize("limit", ["2", "null"])
def test_it_refuses_to_shrink_a_pod_of_several_cores(limit):
    with pytest.raises(InputError, match="more than one core"):
        fitted(TWO_CORES, f"workload.cpu_limit={limit}", "workload.concurrency=2")


def test_it_refuses_when_overhead_would_dominate():
    with pytest.raises(InputError, match=r"would dominate\. Lower hpa.maxReplicas"):
        fitted(TWO_CORES, overhead=0.003)


def test_a_pod_without_a_limit_is_held_to_the_cpu_that_the_simulator_gives_it():
    pod = ("cpu_limit=null", "cpu_request=0.5", "cpu_available=1", "concurrency=8")
    for machine, limit in ((Machine(32, 31), 1), (Machine(32, 3), 0.5)):
        assert fitted(machine, *(f"workload.{setting}" for setting in pod))[0].workload.cpu_limit == limit


CALLS = ("workload.calls=[{service: db}]", "services={db: {workload: {service_time: 20ms}, hpa: {maxReplicas: 6}}}")


def test_called_services_share_the_node_and_keep_their_pods_worth_of_work():
    scenario, note = fitted(Machine(32, 4.5), *CALLS)
    front, db = scenario.workload, scenario.services["db"].workload
    assert (front.cpu_request, db.cpu_request) == (0.25, 0.25)  # 12 and 6 pods
    assert (front.cpu_per_request, db.cpu_per_request) == pytest.approx((0.050 / 4, 0.020 / 4))
    assert "12 pods of 1 CPU and 6 pods of 1 CPU" in note


def test_a_caller_that_its_threads_bound_holds_them_as_long_as_before():
    scenario, _ = fitted(Machine(32, 4.5), *CALLS, "workload.concurrency=1")
    assert scenario.service.alone.unqueued_time == pytest.approx(0.050 + 0.020)


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[1].glob("effects/*.yaml")), ids=lambda path: path.stem)
def test_the_scenarios_of_the_effects_run_on_two_cores_as_they_are(path):
    scenario = load_scenario(path)
    refuse_unsupported(scenario, curve := load_curve(scenario))
    assert "Fitted" not in fit(scenario, curve.peak_rps, TWO_CORES, OVERHEAD)[1]
