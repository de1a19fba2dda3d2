import pytest

from capsim.analysis.verdict import judge
from capsim.errors import InputError
from tests.report.records import COST, FEW, LESS, MANY, MORE, PAR, runs, with_service, words


def test_a_mode_run_with_other_settings_is_another_arm():
    records = runs("reactive", MANY, COST) + runs("reactive", FEW, MORE, overrides=["hpa.minReplicas=8"])
    assert "reactive #2 differs from reactive #1 in hpa.minReplicas=8." in words(records)


LIVE = "live={deployment: shop, url: 'http://shop/', queries: {rate: r, service_time: s}}"
CALLS = ["workload.calls=[{service: db}]", "services.db={hpa: {minReplicas: 1, maxReplicas: 2}}"]


@pytest.mark.parametrize(
    ("source", "shared", "setting"),
    [
        ("spike", [], "hpa.behavior={}"),
        ("spike", [], "client.retries=2"),
        ("spike", ["queue={}"], "queue.partitions=8"),
        ("spike", CALLS, "services.db.hpa.maxReplicas=3"),
        ("spike", CALLS, "services.db.client.retries=1"),
        ("azure-code", ["load.start=30m"], "load.history=20m"),
        ("spike", [LIVE], "live.url=http://shop/cart"),
    ],
)
def test_other_scaling_rules_history_or_requests_are_never_pooled_as_repeats(source, shared, setting):
    plain = runs("mine", MANY, COST, source=source, overrides=shared)
    changed = runs("mine", FEW, LESS, source=source, overrides=[*shared, setting], first_seed=4)
    assert f"mine #2 differs from mine #1 in {setting}." in words(plain + changed)


@pytest.mark.parametrize(
    ("shared", "setting"), [(["workload.timeout=5s"], "queue={}"), (CALLS, "services.db.workload.service_time=1ms")]
)
def test_messages_or_a_call_of_other_work_win_nothing(shared, setting):
    said = words(runs("a", MANY, COST, overrides=shared) + runs("b", FEW, LESS, overrides=[*shared, setting]))
    assert "No winner: their requests differ in work" in said
    assert f"b differs from a in {setting}" in said


@pytest.mark.parametrize(
    ("called", "expected"),
    [
        (505, "b wins: fewer misses at no more cost."),
        (550, "b wins: fewer misses at no more cost. Cost leaves out the called services."),
        (900, "are counted. Cost leaves out the called services. Against a, b costs +400 a month there, and +298 a"),
    ],
)
def test_cost_that_moves_to_a_called_service_is_said_and_saves_nothing(called, expected):
    before = with_service(runs("a", MANY, COST, overrides=(*CALLS, *PAR)), "db", 500)
    said = words(before + with_service(runs("b", FEW, LESS, overrides=(*CALLS, *PAR)), "db", called))
    assert expected in said
    assert ("leaves out" in said) == (called > 505)


def test_live_experiments_that_measured_other_overheads_are_one_arm():
    splits = [("3.75ms", "0.75ms"), ("3.8ms", "0.7ms")]
    records = [
        record
        for seed, (work, overhead) in enumerate(splits)
        for record in runs(
            "reactive",
            [0.1],
            [9],
            first_seed=seed,
            backend="cluster",
            overrides=[f"workload.service_time={work}", f"workload.overhead={overhead}"],
        )
    ]
    assert [arm.seeds for arm in judge(records).arms] == [[0, 1]]


@pytest.mark.parametrize(
    ("mode", "fields", "said"),
    [
        ("mine", {"backend": "cluster"}, "one is simulated and the other live"),
        ("mine", {"overrides": ["slo={p99: 1s}"]}, "their SLOs differ"),
        ("mine", {"overrides": ["load.peak_rps=60"]}, "their loads differ"),
        ("mine", {"overrides": ["load.arrivals=poisson"]}, "their loads differ"),
        ("reactive", {}, "would count twice"),
    ],
)
def test_runs_that_cannot_be_compared_are_refused(mode, fields, said):
    with pytest.raises(InputError, match=said):
        judge(runs("reactive", MANY, COST) + runs(mode, FEW, LESS, **fields))


def test_delivery_tells_the_runs_of_a_policy_apart_and_not_those_of_the_autoscaler_alone():
    def both(mode, *overrides):
        return runs(mode, MANY, COST) + runs(mode, FEW, LESS, overrides=overrides, first_seed=4)

    assert "#2" not in words(both("reactive", "scaler.delivery=metric", "scaler.max_utilization=0.7"))
    assert "#2" not in words(both("adaptive", "scaler.max_utilization=0.7"))
    said = words(both("adaptive", "scaler.delivery=metric"))
    assert "adaptive #2 differs from adaptive #1 in scaler.delivery=metric." in said
