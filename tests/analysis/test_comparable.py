import pytest

from capsim.analysis.verdict import judge
from capsim.errors import InputError
from tests.report.records import COST, FEW, LESS, MANY, MORE, runs, words


def test_a_mode_run_with_other_settings_is_another_arm():
    records = runs("reactive", MANY, COST) + runs("reactive", FEW, MORE, overrides=["hpa.minReplicas=8"])
    assert "reactive #2 differs from reactive #1 in hpa.minReplicas=8." in words(records)


LIVE = "live={deployment: shop, url: 'http://shop/', queries: {rate: r, service_time: s}}"


@pytest.mark.parametrize(
    ("source", "shared", "setting"),
    [
        ("spike", [], "hpa.behavior={}"),
        ("azure-code", ["load.start=30m"], "load.history=20m"),
        ("spike", [LIVE], "live.url=http://shop/cart"),
    ],
)
def test_other_scaling_rules_history_or_requests_are_never_pooled_as_repeats(source, shared, setting):
    plain = runs("mine", MANY, COST, source=source, overrides=shared)
    changed = runs("mine", FEW, LESS, source=source, overrides=[*shared, setting], first_seed=4)
    assert f"mine #2 differs from mine #1 in {setting}." in words(plain + changed)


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
