"""Under metric delivery, pods that a policy did not ask for are not passed off as its own."""

from pathlib import Path

import pytest

from capsim.analysis.overrides import distinct_caveats

SAID = "ran more pods than it asked for"
FLAGS = ("--set=scaler.delivery=metric", "--no-plot", "--jobs=1")
FIXED = """
load: {start_rps: 120, stages: [{duration: 3m, rps: 120}]}
workload: {service_time: 50ms, cpu_request: 1, cpu_limit: 1}
hpa: {minReplicas: 2, maxReplicas: 20}
"""


@pytest.mark.slow
def test_run_compare_and_sweep_say_it_once_for_all_seeds(cli):
    Path("fixed.yaml").write_text(FIXED)
    flags = ("fixed.yaml", "--mode=static", "--set=policies.static.replicas=3", "--repeats=2", *FLAGS)
    ran = cli("run", *flags, "--backend=sim")
    for answer in (ran, cli("compare", *Path("reports").glob("*.csv")), cli("sweep", *flags)):
        text = " ".join(answer.stdout.split())
        assert text.count(SAID) == 1
        assert "100 % of a run. Those pods came from the CPU trigger (scaler.max_utilization)" in text


@pytest.mark.slow
def test_a_policy_that_is_followed_has_no_such_caveat(cli):
    answer = cli("run", "timer-bursts", "--mode=adaptive", "--backend=sim", "--repeats=2", *FLAGS)
    assert SAID not in " ".join(answer.stdout.split())


def test_seeds_share_a_sentence_with_the_longest_share():
    shares = [f"It ran more for {share} % of the run. Those pods" for share in (20, 100, 30)]
    assert distinct_caveats(["A.", *shares, "A."]) == ["A.", "It ran more for up to 100 % of a run. Those pods"]
