"""A day of services whose truth is known. `make bench-scan` does the same for a week of them all."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import pytest

from capsim.errors import InputError
from capsim.experiment.workers.processes import Pool
from capsim.inputs.layers import load_scenario
from tests.experiment.scan.fleet import manifests, record
from tests.experiment.scan.truth import BY_KEY, END, applied, service_of, service_time_error
from tests.prometheus_server import running_prometheus

pytestmark = pytest.mark.slow

CART = BY_KEY["shop", "cart"]


def found_in(answer):
    return {f"{one['namespace']}/{one['name']}": one for one in answer.json["services"]}


@pytest.mark.parametrize(
    "labels",
    [
        "shop/web payments/checkout accounts/profile",
        pytest.param("shop/reviews payments/api search/api accounts/sessions", marks=pytest.mark.full),
        pytest.param("search/suggest media/thumbnails shop/catalog", marks=pytest.mark.full),
    ],
)
def test_a_wasteful_service_is_measured_and_its_advice_does_what_it_says(scan, labels):
    services = scan(labels, "--json").json["services"]
    assert [one["status"] for one in services] == ["advice"] * len(labels.split())
    assert services == sorted(services, key=lambda one: -one["saving_a_month"])
    for found in services:
        true, measured, really = service_of(found), found["measured"], applied(found, 1)
        assert abs(service_time_error(found)) < 0.03, true.story
        assert measured["startup_s"] == pytest.approx(true.startup, rel=0.12), true.story
        assert measured["scrape_interval_s"] == true.scrape
        assert measured["warmup_factor"] == (true.warmup and pytest.approx(true.warmup[0], rel=0.35)), true.story
        assert measured["wait_time_s"] == (pytest.approx(true.wait_time, abs=0.004) if true.has_histogram else None)
        assert found["saving"] == pytest.approx(really.saving, abs=0.04), true.story
        assert really.misses <= really.misses_today + 0.0005, true.story


@pytest.mark.parametrize(
    "causes",
    [
        {
            "accounts/exports": "other work",
            "payments/ledger": "other work",
            "shop/orders": "after a release",
            "search/similar": "CPU",
            "shop/newsletter": "minReplicas",
        },
        {
            "shop/shipping": "CPU target of 35",
            "media/uploads": "Pending",
            "payments/cards": "something that it calls",
            "accounts/consents": "A pool",
        },
    ],
)
def test_a_service_that_cannot_be_reproduced_gets_its_cause_and_no_advice(scan, causes):
    for label, found in found_in(scan(" ".join(causes), "--json", "--set=slo.p95=1s")).items():
        assert (found["status"], found["saving"], found["advice"]) == ("mismatch", None, None), label
        assert causes[label] in found["reason"]
        assert not any(file.endswith((".diff", ".json")) for file in found["files"])


@pytest.mark.full
def test_each_risk_is_found_and_fails_its_rule(scan):
    labels = "payments/refunds media/captions shop/promotions search/spelling media/playlists shop/wishlist"
    answer = scan(labels, "--json", "--fail-if=cannot_scale>1", "--fail-if=shop/wishlist:risks>0", expect=3)
    found = found_in(answer)
    for one in found.values():
        assert {risk["kind"] for risk in one["risks"]} == service_of(one).risks
    (failure,) = answer.json["failures"]
    assert "it is 2, from " in failure
    (window,) = [one["new"] for one in found["search/spelling"]["advice"]["changes"] if "Window" in one["key"]]
    (target,) = [one["new"] for one in found["media/captions"]["advice"]["changes"] if one["old"] == 120]
    assert window >= 300
    assert target <= 75


def test_what_cannot_be_judged_says_what_is_known(scan):
    found = found_in(scan("media/transcoder shop/order-events shop/legacy", "--json"))
    assert {one["status"] for one in found.values()} == {"skipped"}
    assert "No setting could save more than" in found["media/transcoder"]["reason"]
    assert found["media/transcoder"]["cost_a_month"] > 0
    assert "queue" in found["shop/order-events"]["reason"]
    assert "no replica count" in found["shop/legacy"]["reason"]


@pytest.mark.full
def test_an_slo_is_spent_where_there_is_room_and_paid_for_where_there_is_none(scan):
    slos = ("--set=slo.p95=500ms", "--set=shop/promotions:slo.p99=120ms")
    found = found_in(scan("accounts/loyalty shop/promotions", "--json", *slos))
    roomy, short = found["accounts/loyalty"], found["shop/promotions"]
    assert applied(roomy, 1).saving > 0.04
    assert applied(roomy, 1).misses < roomy["advice"]["slo_miss_ratio_if_slower"] < 0.05
    assert short["saving"] < 0
    assert applied(short, 1).misses_today > 0.01 > applied(short, 1).misses


def test_an_event_loop_is_not_given_the_load_of_two_cores(scan):
    for found in scan("media/feed media/comments", "--json", "--set=slo.p95=500ms").json["services"]:
        assert found["status"] == "advice"
        (target,) = [one["new"] for one in found["advice"]["changes"] if one["old"] == 25]
        assert target <= 0.75 * (1 + service_of(found).idle_cpu) / 2 * 100
        assert applied(found, 1).misses < 0.01


@pytest.mark.parametrize(
    ("since", "until", "status", "words"),
    [(-7, -0.5, "skipped", "only 12"), (-1, 1, "skipped", "before the period does"), (-1.5, 0, "advice", "only 2")],
)
def test_a_part_of_the_period_does_not_pass_for_all_of_it(scan, since, until, status, words):
    period = ("--since", END + since * 86_400, "--until", END + until * 86_400)
    (found,) = scan("shop/cart", "--json", *period).json["services"]
    assert found["status"] == status
    assert words in found["reason"]


def test_an_hpa_that_gets_no_metrics_keeps_its_floor(scan):
    failing = "status: {conditions: [{type: ScalingActive, status: 'False', reason: FailedGetResourceMetric}]}\n"
    Path("fleet.yaml").write_text(manifests([CART]) + failing)
    answer = scan("", "--json", "--fail-if=saving>90%", expect=3)
    (found,) = answer.json["services"]
    assert (found["status"], found["advice"], found["risks"][0]["kind"]) == ("skipped", None, "cannot_scale")
    assert "not known for shop/cart" in answer.stderr


def found_with(scan, text, *flags, **how):
    Path("fleet.yaml").write_text(text)
    (found,) = scan("", "--json", *flags, **how).json["services"]
    return found


def test_a_service_at_its_floor_is_not_tuned_for_another_pod(scan):
    found = found_with(scan, manifests([replace(CART, request=2)]))
    assert found["status"] == "mismatch"
    assert "--set shop/cart:workload.cpu_request=1." in found["reason"]


@pytest.mark.full
def test_a_trigger_that_never_acted_is_not_counted_on_and_hides_no_cpu_target(scan, tmp_path):
    service = replace(CART, autoscaler="keda", backstop=40)
    with running_prometheus(tmp_path) as server:
        record(server, [service], END, 1)
        found = found_with(scan, manifests([service]), url=server.url)
        other = found_with(scan, manifests([replace(service, target=70)]), url=server.url)
    assert found["status"] == "fine"  # with CPU alone, its floor goes from 8 to 3
    assert "CPU target of 50" in other["reason"]


def test_a_guessed_start_up_is_no_shorter_than_the_probe(scan, monkeypatch):
    monkeypatch.setattr("capsim.inputs.history.read_pods", lambda *_: [])
    found = found_with(scan, manifests([CART]).replace("periodSeconds: 5", "initialDelaySeconds: 180"))
    assert load_scenario(Path(found["files"][0])).workload.startup >= 180


def test_an_error_after_the_replay_does_not_put_a_service_at_risk(scan, monkeypatch):
    monkeypatch.setattr("capsim.experiment.scan.examining.tune", Mock(side_effect=InputError("Refused.")))
    monkeypatch.setattr(Pool, "submit", lambda _, *call: ThreadPoolExecutor(1).submit(*call))  # where the patch holds
    found = found_with(scan, manifests([CART]))
    assert (found["status"], found["reason"], found["slo_miss_ratio_today"]) == ("skipped", "Refused.", None)


def test_a_risk_that_could_not_be_looked_for_does_not_pass(scan):
    containers = "      containers:\n        - {name: worker, resources: {requests: {cpu: 1}}}\n"
    text = manifests([CART]).replace("      containers:\n", containers).replace("name: app", "name: api")
    found = found_with(scan, text, "--fail-if=risks>0", expect=3)
    assert (found["risks"], found["are_risks_known"]) == ([], False)
    assert "--set shop/cart:workload.container=" in found["reason"]


def test_a_query_that_cannot_be_simulated_names_only_a_setting_that_a_scan_takes(scan):
    text = manifests([BY_KEY["accounts", "profile"]]).replace("query: sum(", "query: histogram_quantile(0.9, ")
    found = found_with(scan, text)
    assert found["reason"].count("--set") == found["reason"].count("--set accounts/profile:signals.") == 1
