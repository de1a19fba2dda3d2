"""Nodes and maintenance through the commands."""

import base64
import gzip
import json
import shlex
from pathlib import Path

import pandas as pd
import pytest

from capsim.analysis.timelines import name_arms
from capsim.control.registry import POLICIES
from capsim.errors import InputError
from capsim.experiment.tuning.handover import settings_data
from capsim.experiment.tuning.planning import split
from capsim.inputs.layers import Layers, load_scenario
from capsim.inputs.loads import load_curve
from capsim.live.environment import Environment
from capsim.live.support import refuse_unsupported
from capsim.records.reading import read_run
from capsim.report.comparison import comparison_figure
from capsim.report.html.chart_data import chart_data

ONCE = ("--repeats", 1, "--no-plot")
DRAIN = """
load: {start_rps: 40, stages: [{duration: 2m, rps: 40}]}
hpa: {minReplicas: 4, maxReplicas: 4}
nodes: [{name: a, cpu: 2}, {name: b, cpu: 2}]
maintenance: [{node: a, start: 30s, duration: 40s, notice: 30s}]
policies: {scheduled: {windows: [{start: "0 0 * * *", end: "0 1 * * *", replicas: 4}]}}
arms: {packed: {set: {scheduler: bin-pack}}}
"""


@pytest.fixture
def drain(cli):
    """Two of four pods are evicted, and their replacements wait 40 s for the node to return."""
    Path("drain.yaml").write_text(DRAIN)
    return "drain.yaml"


def test_maint_loses_only_the_pods_that_were_there_before_the_announcement(cli):
    kube, maint = cli("run", "maintenance", "--mode", "kube,maint", *ONCE, "--json").json["runs"]
    # Four opening pods, one a node, and two nodes drained. kube has spread ten or more by then: two a node or more.
    assert (maint["evictions"], kube["evictions"] >= 4) == (2, True)
    assert maint["slo_misses"] < kube["slo_misses"]


def test_rows_record_and_table_agree_on_evictions_and_pending_pods(cli, drain):
    lines = [line.split() for line in cli("run", drain, *ONCE, "--details").stdout.splitlines()]
    assert ["Evictions", "2", "2"] in lines
    assert ["Pending", "with", "no", "node", "80", "80"] in lines
    csv = next(Path("reports").glob("*reactive*.csv"))
    rows, record = pd.read_csv(csv), json.loads(csv.with_suffix(".json").read_text())
    assert rows.evictions.sum() == record["summary"]["evictions"] == 2
    assert rows.elapsed_s[rows.pending_replicas == 2].tolist() == list(range(30, 75, 5))
    assert [record["pod_nodes"][pod["name"]] for pod in record["pods"] if pod["evicted"] == 30] == ["a", "a"]


def test_a_plain_run_offers_the_arms_and_their_difference_is_stated(cli, drain):
    _, command = cli("run", drain, *ONCE).stdout.strip().split("To compare this scenario's own arms:\n  capsim ")
    assert "packed differs from reactive in scheduler=bin-pack." in cli(*shlex.split(command), "--no-plot").stdout


@pytest.mark.slow
def test_figure_and_page_show_evictions_and_pending_pods_only_where_there_are_any(cli, drain):
    for overrides, shown in (((), True), (("--set", "maintenance=[]"), False)):
        answer = cli("run", drain, "--mode", "reactive", *ONCE, *overrides, "--json")
        report = read_run(Path(answer.json["runs"][0]["csv"]))
        figure = comparison_figure([report])
        keys = {text.get_text() for text in figure.legends[0].get_texts()}
        assert keys - {"reactive"} == ({"pods evicted", "pods Pending"} if shown else set())
        marks = [line.get_xydata().tolist() for line in figure.axes[2].lines if line.get_marker() == "x"]
        assert marks == [[[30, 2]]] * shown
        packed = chart_data(name_arms([report]))["views"][0]["runs"][0]["packed"]
        lines = json.loads(gzip.decompress(base64.b64decode(packed)))["lines"]
        assert ("pending" in lines, "evicted" in lines) == (shown, shown)


def test_every_policy_runs_through_a_time_with_no_pod_at_all(cli, drain):
    modes = ",".join(POLICIES.names())
    runs = cli("run", drain, "--mode", modes, "--set", "nodes=[{name: a, cpu: 4}]", *ONCE, "--json").json["runs"]
    assert [(run["evictions"], run["valid"]) for run in runs] == [(4, True)] * len(POLICIES.names())
    assert [run["error_ratio"] for run in runs] == pytest.approx([(40 + 10) / 120] * len(runs), abs=1e-3)


def test_the_plain_hpa_at_equal_cost_suffers_the_same_drain(cli, drain):
    (run,) = cli("run", drain, "--mode", "static", "--equal-cost", "--jobs", 1, *ONCE, "--json").json["runs"]
    assert run["equal_cost_hpa"]["slo_miss_ratio"] == pytest.approx(run["slo_miss_ratio"])
    assert run["slo_miss_ratio"] > 0


def test_a_sweep_varies_the_nodes(cli, drain):
    flags = ("--mode", "reactive", "--vary", "nodes.1.cpu=2,4", "--set", "nodes.0.pods=2", "--jobs", 1, *ONCE)
    runs = cli("sweep", drain, *flags, "--json").json["runs"]
    assert [run["unscheduled_seconds"] for run in runs] == [80, 0]
    assert "Evictions" in cli("sweep", drain, *flags).stdout


def test_tune_hands_over_the_arms_scheduler_and_the_changed_nodes(drain):
    request = Layers(overrides=["nodes.1.cpu=4"])
    loaded = load_scenario(drain, request.overrides)
    ((mode, tuned),) = request.by_mode(drain, "packed")[1]
    handed = load_scenario(drain, settings=settings_data(request, loaded, mode, tuned))
    assert (handed.scheduler, handed.nodes[1].cpu) == ("bin-pack", 4)


def test_tune_holds_out_no_part_of_a_trace_with_maintenance():
    scenario = load_scenario("azure-conv", ["nodes=[{name: a, cpu: 99}]", "maintenance=[{node: a, start: 50m}]"])
    curve = load_curve(scenario)
    assert split(scenario.changed(maintenance=()), curve, 1 / 3).later
    assert "maintenance" in split(scenario, curve, 1 / 3).why_no_later


def test_a_saved_run_never_has_its_scheduler_imported(cli, drain):
    (run,) = cli("run", drain, "--mode", "reactive", *ONCE, "--json").json["runs"]
    record = Path(run["json"])
    record.write_text(record.read_text().replace('"scheduler": "kube"', '"scheduler": "theirs:Scheduler"'))
    assert "Evictions" in cli("compare", run["csv"]).stdout
    assert "imports no module that a saved run names" in cli("compare", run["csv"], "--equal-cost", expect=2).stderr


def test_an_unknown_scheduler_is_refused_before_any_file_is_written(cli, drain):
    assert "Did you mean 'maint'?" in cli("run", drain, "--set", "scheduler=mant", expect=2).stderr
    assert not list(Path().rglob("*.csv"))


def test_the_cluster_backend_refuses_nodes_by_name():
    scenario = load_scenario("maintenance")
    with pytest.raises(InputError, match=r"(?s)nodes: .* only simulated.*--backend sim"):
        refuse_unsupported(scenario, load_curve(scenario))


def test_auto_simulates_nodes_even_with_a_cluster_set_up(cli, drain, monkeypatch):
    monkeypatch.setattr(Environment, "cluster_was_set_up", True)
    monkeypatch.setattr("capsim.live.backend.open_backend", lambda *_: pytest.fail("it went for the cluster"))
    answer = cli("run", drain, *ONCE, "--json")
    assert {run["backend"] for run in answer.json["runs"]} == {"sim"}
    assert "cannot run live, so this simulates" in answer.stderr
