import math
import re

import pytest

SIZE = ("size", "--rps", 120, "--service-time", "50ms", "--slo", "250ms")


def test_the_textbook_and_the_routing_stand_side_by_side(cli):
    shown = cli(*SIZE, "--distribution", "exponential").stdout
    assert re.search(r"textbook shared queue +random routing", shown)
    # M/M/1 has a p95 of 50 ms × ln 20 / (1 − ρ): 249.6 ms on 15 pods and 599.1 ms on 8.
    assert re.search(r"pods +8 +15\s+CPU target +75 % +38 %\s+p95 +99.14 ms +249.6 ms", shown)
    assert "the textbook's count gives a p95 of 599.1 ms" in shown


def test_json_defaults_to_random_routing_and_poisson_arrivals(cli):
    answer = cli(*SIZE, "--json").json
    assert (answer["routing"], answer["arrivals"], answer["distribution"]) == ("random", "poisson", "fixed")
    assert answer["p95_ms"] <= 250 < answer["textbook"]["routed_p95_ms"]
    assert (answer["replicas"], answer["textbook"]["replicas"]) == (9, 8)
    waiting = 0.35698  # Erlang C for 6 erlangs on 8 servers
    assert answer["textbook"]["p95_ms"] == pytest.approx(50 + 1000 * math.log(waiting / 0.05) / 40, abs=0.01)


@pytest.mark.parametrize(
    ("flags", "notes"),
    [
        (("--routing", "Round-Robin"), ["held to 75 % busy"]),
        (("--routing", "least-request"), ["with a standard error of"]),
        (("--routing", "sticky", "--connections", 20), ["over 1 % of requests on pods that cannot", "no finite p95"]),
        (("--distribution", "exponential", "--slo", "155ms"), ["close to the best possible p95, 149.8 ms"]),
    ],
)
@pytest.mark.slow
def test_what_qualifies_the_answer_is_said(cli, flags, notes):
    shown = cli(*SIZE, *flags).stdout
    assert all(note in shown for note in notes)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--slo", "40ms"), "the best possible is 50 ms"),
        (("--rps", 0), "--rps is '0'"),
        (("--rps", "nan"), "--rps is 'nan'"),
        (("--service-time", 50), "--service-time: '50' is not a duration"),
        (("--service-time", "0ms"), "--service-time: should be greater"),
        (("--routing", "[/bold]"), "'shared-queue' or 'sticky' (got '[/bold]')"),
        (("--max-utilization", 75), "Give a share from 0.01 to 0.9"),
        (("--variation", 2), "Add --distribution lognormal"),
        (("--connections", 2), "Add --routing sticky"),
    ],
)
def test_bad_flags_are_refused_by_name(cli, flags, message):
    answer = cli(*SIZE, *flags, "--json", expect=2)
    assert message in answer.stderr
    assert answer.stdout == ""


@pytest.mark.parametrize("rps", [30, 120, 400, 2000])
def test_the_hpa_cannot_rest_on_fewer_pods_at_the_advised_target(cli, rps):
    answer = cli("size", "--rps", rps, "--service-time", "50ms", "--slo", "250ms", "--json").json
    one_fewer = min(100, 100 * rps * 0.05 // (answer["replicas"] - 1))
    assert one_fewer / answer["cpu_target_percent"] > 1.1
