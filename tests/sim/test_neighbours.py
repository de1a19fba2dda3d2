"""Services with loads of their own. A request takes 50 ms, and a pod one core."""

import pytest

from capsim.control.registry import REACTIVE
from capsim.errors import InputError, Unanswered
from capsim.inputs.layers import Layers, parse_override
from capsim.records.stored import StoredCurve
from tests.sim.runs import pinned, prepare, simulate, steady, steps

SCALING = {"minReplicas": 1, "maxReplicas": 8}


def beside(load, **own):
    return {"batch": {"load": load, "hpa": SCALING} | own}


def test_a_neighbour_with_room_changes_no_number():
    load, nodes = steps((10, 60), (60, 200)), [{"name": "a", "cpu": 100}]
    alone = simulate(prepare(load, nodes=nodes))
    shared = simulate(prepare(load, nodes=nodes, services=beside(steps((5, 30), (80, 230)))))
    assert shared.rows == alone.rows
    assert shared.outcome.called["batch"].requests == 5 * 30 + 80 * 230


def test_a_neighbours_peak_takes_the_room_that_the_load_needs_later():
    def ready(neighbours_rate):
        services = beside(steps((5, 10), (neighbours_rate, 690)))
        plan = prepare(steps((5, 400), (60, 300)), hpa=SCALING, nodes=[{"name": "a", "cpu": 8}], services=services)
        run = simulate(plan)
        return run.rows[-1].ready_replicas, run.outcome.called["batch"].peak_replicas

    # At 60 %, a pod takes 12 req/s: the load needs 5, and a busy neighbour 6 of the node's 8.
    assert ready(5)[0] >= 5
    own, neighbours = ready(70)
    assert own <= 2 < 6 <= neighbours


def test_a_higher_priority_takes_a_neighbours_pods_which_then_misses_its_own_slo():
    services = beside(steady(50, 400), hpa=pinned(4), slo={"p99": "1s"})
    sections = {"hpa": SCALING, "nodes": [{"name": "a", "cpu": 5}], "services": services}

    def neighbour(priority):
        plan = prepare(steps((5, 60), (45, 340)), workload={"scheduling": {"priority": priority}}, **sections)
        return simulate(plan).outcome.called["batch"]

    assert (neighbour(0).evictions, neighbour(0).slo_miss_ratio) == (0, 0)
    preempted = neighbour(1)
    assert preempted.evictions >= 3
    assert preempted.slo_miss_ratio > 0.5
    assert preempted.unscheduled_seconds > 0


def test_called_services_take_room_and_are_paid_for():
    sections = {"workload": {"calls": [{"service": "db"}]}, "services": {"db": {"hpa": pinned(3)}}}
    plan = prepare(steady(5, 20), hpa=pinned(2), node_pools=[{"name": "n", "cpu": 1, "price": 1}], **sections)
    assert simulate(plan).rows[-1].ready_nodes == 5


@pytest.mark.parametrize(("seconds", "requests"), [(40, 10 * 20 + 30 * 80), (500, 10 * 20 + 30 * 80)])
def test_a_neighbours_load_is_held_or_cut_to_the_length_of_the_run(seconds, requests):
    plan = prepare(steady(1, 100), services=beside(steps((10, 20), (30, seconds))))
    assert plan.curve.neighbours["batch"].total_requests == pytest.approx(requests)
    assert any("keeps its last rate" in note for note in plan.curve.notes) == (seconds == 40)


def test_a_stored_run_has_its_neighbours_load():
    curve = prepare(steady(1, 100), services=beside(steps((10, 20), (30, 80)))).curve
    stored = StoredCurve.model_validate_json(StoredCurve.of(curve).model_dump_json())
    assert stored.as_curve().identity == curve.identity
    other = prepare(steady(1, 100), services=beside(steady(7, 100))).curve
    assert not stored.is_same_load(StoredCurve.of(other))


def test_a_neighbours_trace_is_found_beside_the_scenario(tmp_path):
    (tmp_path / "batch.csv").write_text("time,rps\n2026-01-01 00:00:00,4\n2026-01-01 00:01:00,4\n")
    (tmp_path / "two.yaml").write_text(
        "load: {stages: [{duration: 2m, rps: 1}]}\nservices: {batch: {load: {trace: batch.csv, unit: rate}}}\n"
    )
    (arm,) = Layers().load(tmp_path / "two.yaml", REACTIVE.name).arms
    assert arm.curve.neighbours["batch"].total_requests == pytest.approx(480)


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"workload": {"calls": [{"service": "batch"}]}, "services": beside(steady(1, 9))}, "a load of its own"),
        ({"services": beside(steady(1, 9), workload={"calls": [{"service": "x"}]}) | {"x": {}}}, "cannot make calls"),
        ({"services": {"db": {"slo": {"p95": "1s"}}}}, "only a service with a load"),
        ({"services": beside(steady(1, 9, warmup="5s"))}, "warm up together"),
        ({"services": beside(steady(0, 9))}, r"In services\.batch: The load sends no requests"),
    ],
)
def test_what_a_neighbour_cannot_be_is_refused(sections, message):
    with pytest.raises(InputError, match=message):
        prepare(steady(1, 9), **sections)


def test_the_answers_to_a_neighbours_trace_can_be_pasted(tmp_path):
    (tmp_path / "batch.csv").write_text("time,Requests\n2026-01-01 00:00:00,4\n2026-01-01 00:01:00,4\n")
    overrides = [f"services.batch.load.trace={tmp_path / 'batch.csv'}"]
    with pytest.raises(Unanswered) as asked:
        Layers(overrides=overrides).load("spike", "reactive")
    as_rate = next(one for one in asked.value.questions[0].answers if one.flags.endswith("=rate"))
    (arm,) = Layers(overrides=[*overrides, *as_rate.words[1::2]]).load("spike", "reactive").arms
    assert arm.curve.neighbours["batch"].peak_rps == 4


@pytest.mark.parametrize("key", ["load.peak_rps: 9", "slo.p95: 9s"])
def test_an_arm_cannot_change_what_a_neighbour_is_asked(key):
    overrides = [f"arms.easy={{set: {{services.batch.{key}}}}}"]
    settings = {"services": beside(steady(1, 9), slo={"p95": "1s"})}
    with pytest.raises(InputError, match="arms share their loads and SLOs"):
        Layers(settings=settings, overrides=overrides).load("spike", "reactive,easy")


def test_a_neighbours_column_is_text_as_the_loads_is():
    assert parse_override("services.batch.load.column=*: 2") == ("services.batch.load.column", "*: 2")
