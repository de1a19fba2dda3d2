import pytest

from capsim.analysis.gates import breaches, check_windows, parse_gates
from capsim.errors import InputError
from tests.report.records import runs, with_hpa, with_rival

MODES = ["reactive", "my.mod:Class"]


@pytest.mark.parametrize(
    ("rule", "failing"),
    [
        ("slo_miss_ratio>0.01", ["reactive"]),
        (" slo_miss_ratio >= 0.7 % ", MODES),
        ("slo_miss_ratio>.7%", ["reactive"]),
        ("slo_miss_ratio>0.3", []),
        ("my.mod:Class:replica_seconds<=20", MODES[1:]),
        ("reactive:replica_seconds>10", []),
        ("p95_ms>250", MODES),  # unknown
        ("p95_ms<250", MODES),
        ("my.mod:Class:miss_factor<4", []),
        ("miss_factor<4", []),  # it is about the policies
        ("miss_factor<20", MODES[1:]),
        ("reactive:miss_factor<4", ["reactive"]),  # outside the frontier
        ("saving<-2%", []),
        ("saving<0", MODES[1:]),
        ("my.mod:Class:worst_window_miss_ratio>5%", MODES[1:]),
        ("my.mod:Class:pod_starts>7", []),
        ("time_to_capacity_s>60", ["reactive"]),  # one jump was never met
    ],
)
def test_a_mode_fails_if_any_of_its_runs_meets_the_rule_or_cannot_tell(rule, failing):
    jumps = {"jumps": 2, "time_to_capacity_s": 5}
    records = runs(MODES[0], [0, 0.3], [10, 10], summary=jumps | {"jumps_reached": 1})
    summary = jumps | {"jumps_reached": 2, "worst_window_miss_ratio": 0.06, "pod_starts": 7}
    records += with_rival(runs(MODES[1], [0.007, 0], [20, 20], summary=summary), [0.1, 0.1], [0.03, -0.01])
    failures = breaches(parse_gates([rule], MODES, True), records)
    assert [failure.split()[0] for failure in failures] == failing


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ("slo_miss_ratio", "in quotes so that the shell"),
        ("p95_ms>nan", "is not a rule"),
        ("p95_ms>1 or True", "is not a rule"),
        ("model_dump>1", "there is no measure"),
        ("p95_ms>5%", "is not a share"),
        ("slo_miss_ratio>1", "tests nothing"),
        ("miss_factor<4", "--equal-cost"),
        ("saving<2%", "--equal-cost"),
        ("saving<5", "tests nothing"),
        ("reactiv:p95_ms>1", "Did you mean 'reactive'"),
    ],
)
def test_a_rule_that_could_not_work_is_refused(rule, said):
    with pytest.raises(InputError, match=said):
        parse_gates([rule], MODES, False)


def test_a_rule_on_the_worst_window_needs_a_window():
    with pytest.raises(InputError, match=r"slo\.window"):
        check_windows(parse_gates(["worst_window_miss_ratio>5%"], MODES, False), [runs("a", [0], [1])[0].scenario.slo])


def test_the_cpu_hpa_of_an_old_run_passes_no_rule_on_the_miss_factor():
    (failure,) = breaches(parse_gates(["miss_factor<2"], ["a"], True), with_hpa(runs("a", [0.1], [9]), [0.9]))
    assert "miss_factor is unknown" in failure
