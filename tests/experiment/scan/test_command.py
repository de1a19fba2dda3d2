"""`capsim scan` as a user runs it: its files, its cache, failures and bad input."""

import json
import shlex
import shutil
import subprocess
from html import escape
from pathlib import Path

import pytest
import yaml

from capsim.clients import sparing
from capsim.clients.prometheus import Prometheus
from tests.experiment.scan.fleet import manifests, record
from tests.experiment.scan.truth import BY_KEY, END
from tests.prometheus_server import running_prometheus

CART = BY_KEY["shop", "cart"]


@pytest.fixture
def sent(monkeypatch):
    """The queries that reach the server. It is busy for those that hold a word of `refused`."""
    send, queries = Prometheus._send, type("Sent", (list,), {"refused": ()})()

    def noting(self, path, parameters):
        queries.append(parameters)
        is_refused = any(word in parameters["query"] for word in queries.refused)
        return (503, bytearray(b"busy")) if is_refused else send(self, path, parameters)

    monkeypatch.setattr(Prometheus, "_send", noting)
    monkeypatch.setattr(sparing, "_PAUSES", (0,))
    return queries


@pytest.mark.slow
@pytest.mark.full
def test_the_example_needs_no_cluster_and_its_commands_work(cli):
    answer = cli("scan", "--example", "-n", "shop", "--json").json
    statuses = {one["name"]: one["status"] for one in answer["services"]}
    assert statuses == {"cart": "advice", "web": "advice", "promotions": "fine", "orders": "mismatch"}
    assert "made-up shop" in answer["sentences"][2]
    assert all(Path(file).is_file() for one in answer["services"] for file in one["files"])

    found = next(one for one in answer["services"] if one["name"] == "cart")
    simulate, patch = map(shlex.split, found["advice"]["commands"])
    runs = cli(*simulate[1:], "--json", "--no-plot", "--set=load.duration=6h").json["runs"]
    assert 1 - runs[1]["replica_seconds"] / runs[0]["replica_seconds"] == pytest.approx(found["saving"], abs=0.02)
    if not shutil.which("patch"):
        pytest.skip("needs patch")
    before = Path(patch[1]).read_text()
    subprocess.run(patch, check=True)
    assert Path(patch[1]).read_text() == before.replace("minReplicas: 8", "minReplicas: 3")


@pytest.mark.slow
def test_a_failure_stops_no_other_service_and_only_it_is_tried_again(scan, sent):
    sent.refused = ["payments"]
    answer = scan("shop/cart payments/api", "--json", "--fail-if=mismatch>0", expect=3)
    assert [(one["status"], one["was_read"]) for one in answer.json["services"]] == [
        ("advice", True),
        ("skipped", False),
    ]
    assert "not known for payments/api" in answer.stderr

    sent.refused = ()
    again = scan("", "--json")
    assert "shop/cart: advice, as before" in again.stderr
    assert [one["status"] for one in again.json["services"]] == ["advice", "advice"]
    assert not list(Path("reports").glob("*.journal"))
    points = [(float(one["end"]) - float(one["start"])) / float(one["step"]) for one in sent if "step" in one]
    assert max(points) <= 86_400 / 15

    sent.clear()
    assert scan("", "--json", "--price=1").json["services"][0]["cost_a_month"] == pytest.approx(8 * 730, rel=0.02)
    assert len(sent) == 1 + 2  # whether it answers, and whether each service has the same pods


@pytest.mark.slow
@pytest.mark.full
def test_a_shared_store_needs_a_label_and_the_cache_tells_clusters_apart(scan, tmp_path, monkeypatch):
    dearer = type(CART)(**vars(CART) | {"service_time": 0.02})

    def cpu(*flags):
        (found,) = scan("shop/cart", "--json", *flags, url=server.url).json["services"]
        return found["measured"]["cpu_per_request_s"] if found["measured"] else found["reason"]

    with running_prometheus(tmp_path) as server:
        record(server, [CART], END, 1, {"cluster": "eu"})
        assert cpu() == pytest.approx(0.01, rel=0.03)
        record(server, [dearer], END, 1, {"cluster": "us"}, seed=1)
        assert "--label cluster=eu" in cpu()
        assert cpu("--label", "cluster=us") == pytest.approx(0.02, rel=0.03)


@pytest.mark.slow
def test_a_query_is_for_every_service_or_for_one(scan):
    halved = 'shop/wishlist=sum(rate(http_requests_total{namespace="shop",pod=~"$pods"}[$window])) / 2'
    template = 'sum(rate(http_requests_total{namespace="$namespace",job="$name"}[$window]))'
    services = scan("shop/cart shop/wishlist", "--json", "--query", template, "--query", halved).json["services"]
    cpu = {one["name"]: one["measured"]["cpu_per_request_s"] for one in services}
    assert cpu == pytest.approx({"cart": 0.01, "wishlist": 2 * 0.012}, rel=0.03)
    assert [bool(one["measured"]["histogram"]) for one in services] == [True, False]


@pytest.mark.slow
def test_no_file_holds_a_password_and_text_stays_text(scan, server):
    hostile = "<img src=x onerror=alert(1)>"
    objects = list(yaml.safe_load_all(manifests([BY_KEY["accounts", "profile"]])))
    objects[-1]["spec"]["triggers"][0]["metadata"]["serverAddress"] = "http://keda:hunter2@prometheus:9090"
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"key": "hunter2"}}
    odd = yaml.safe_load(manifests([BY_KEY["shop", "legacy"]]))
    odd["spec"]["scaleTargetRef"]["name"] = f"../{hostile}"
    Path("fleet.yaml").write_text(yaml.safe_dump_all([*objects, secret, odd], sort_keys=False))
    answer = scan("", "--json", url=server.url.replace("//", "//me:hunter2@"))
    assert [one["status"] for one in answer.json["services"]] == ["advice", "skipped"]
    written = [file.read_text() for file in Path("reports").rglob("*.*")]
    assert not any("hunter2" in text for text in (answer.stdout, answer.stderr, *written))
    page = Path(answer.json["html"]).read_text()
    assert escape(hostile) in page
    assert hostile not in page


@pytest.mark.slow
def test_a_kustomization_gives_the_namespace_and_a_broken_hpa_stops_only_itself(cli, server):
    (folder := Path("deploy")).mkdir()
    (folder / "cart.yaml").write_text(manifests([CART]).replace("  namespace: shop\n", ""))
    (folder / "web.yaml").write_text(manifests([BY_KEY["shop", "web"]]).replace("maxReplicas", "maxReplica"))
    (folder / "kustomization.yaml").write_text("namespace: shop\nresources: [cart.yaml, web.yaml]\n")
    period = ("--since", END - 86_400, "--until", END)
    text = cli("scan", "--prometheus", server.url, "--manifest", folder, *period).stdout
    cart, web = json.loads(next(Path("reports").glob("*/scan.json")).read_text())["services"]
    assert (cart["namespace"], cart["status"], web["status"]) == ("shop", "advice", "skipped")
    assert "maxReplica" in web["reason"]
    assert text.startswith("Change shop/cart: it could save ")
    assert "Keep your floor if it is there for a failover" in text
    assert text.split("\n  ")[-2:] == [cart["advice"]["commands"][0], cart["advice"]["commands"][1] + "\n"]


@pytest.mark.slow
def test_calibrate_with_a_query_does_without_what_prometheus_refuses(cli, server, sent):
    sent.refused = ["_bucket", "kube_pod_created"]
    query = 'sum(rate(http_requests_total{namespace="shop",job="cart"}[3m]))'
    flags = ("--prometheus", server.url, "--deployment=shop/cart", "--since", END - 86_400, "--until", END, "--json")
    answer = cli("calibrate", *flags, "--query", query)
    assert answer.json["cpu_per_request_s"] == pytest.approx(0.01, rel=0.03)
    assert "Its latency could not be read" in answer.stderr


@pytest.mark.slow
def test_calibrate_measures_the_same_with_no_query(cli, server):
    period = ("--since", END - 86_400, "--until", END)
    flags = ("--prometheus", server.url, "--deployment=shop/reviews", *period, "--json")
    answer = cli("calibrate", *flags).json
    assert answer["cpu_per_request_s"] == pytest.approx(0.02, rel=0.03)  # two jobs scrape it
    workload = yaml.safe_load(Path(answer["scenario_yaml"]).read_text())["workload"]
    assert float(workload["wait_time"].removesuffix("ms")) == pytest.approx(40, rel=0.1)
    assert workload["wait_variation"] == pytest.approx(0.7, abs=0.25)
    assert float(workload["startup"].removesuffix("s")) == pytest.approx(20, rel=0.1)
    assert answer["measured"]["workload.memory"] == workload["memory"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--context=prod"], "either --context NAME or --manifest PATH"),
        (["--example"], "--example has its own"),
        (["-n", "Shop!"], "--namespace"),
        (["-n", "nothing"], "no HorizontalPodAutoscaler or ScaledObject in the namespace nothing"),
        (["--label", "cluster"], "NAME=VALUE"),
        (["--query", "sum(rate(hits[1m]))"], "every service the same requests"),
        (["--query", "shop/carts=sum(rate(hits[1m]))"], "Did you mean 'shop/cart'"),
        (["--query", "shop/cart=sum(hits)"], "has no range"),
        (["--set", "hpa.minReplicas=1"], "own traffic and autoscaler"),
        (["--set", "shop/cart:slo.p95=fast"], "not a duration"),
        (["--fail-if", "savings>1%"], "Did you mean 'saving'"),
        (["--fail-if", "shop/none:risks>0"], "not among the services"),
    ],
)
def test_bad_input_is_refused_before_prometheus_is_asked(cli, sent, flags, words):
    Path("fleet.yaml").write_text(manifests([CART, BY_KEY["shop", "web"]]))
    answer = cli("scan", "--prometheus=http://127.0.0.1:1", "--manifest=fleet.yaml", *flags, expect=2)
    assert words in answer.stderr
    assert not sent


def test_the_role_only_lists(cli):
    role, cluster_wide = (yaml.safe_load(cli("scan", "--rbac", *flags).stdout) for flags in (["-n", "shop"], []))
    assert (role["kind"], role["metadata"]["namespace"], cluster_wide["kind"]) == ("Role", "shop", "ClusterRole")
    assert {verb for rule in role["rules"] for verb in rule["verbs"]} == {"list"}
    assert "secrets" not in json.dumps(role)
