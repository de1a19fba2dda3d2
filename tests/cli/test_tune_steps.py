"""The answers of `capsim tune`, each run again from its own files."""

import json
import re
from pathlib import Path
from statistics import fmean

import pandas as pd
import pytest
import yaml

from tests.autoscalers.keda.triggers import broker
from tests.cli.test_tune import WORK, assert_reproduces, chosen, header, opening, write_trace
from tests.sim.runs import steps as plateaus

pytestmark = pytest.mark.slow

FLAGS = ("--budget", 30, "--repeats", 4, "--jobs", 1, "--no-plot", "--json")
WAVE = {"start_rps": 30, "arrivals": "poisson", "stages": [{"duration": "8m", "rps": rate} for rate in (150, 30)]}
SCALED_OBJECT = """
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: web, namespace: shop}
spec:
  scaleTargetRef: {name: web}
  minReplicaCount: 2
  maxReplicaCount: 60
  triggers:
    - type: prometheus
      authenticationRef: {name: reader}
      metadata: {serverAddress: "http://prometheus.example:9090", query: "sum(rate(hits[1m]))", threshold: "8"}
"""


def scenario(load=WAVE, **more):
    Path("own.yaml").write_text(yaml.safe_dump({"load": load, "hpa": {"minReplicas": 2, "maxReplicas": 40}} | more))
    return "own.yaml"


def steps(answer):
    return {step["step"]: step for step in answer["steps"]}


def runs(cli, answer, step, *more):
    seeds = ("--seed", answer["report_seeds"][0], "--repeats", len(answer["report_seeds"]))
    flags = ("--settings", step["settings_yaml"], "--mode", step["policy"] or "reactive", *seeds, *more)
    return cli("run", "own.yaml", *flags, "--no-plot", "--json").json["runs"]


def mean(rows, key):
    return fmean(row[key] for row in rows)


def test_each_step_has_its_saving_its_needs_and_files_that_give_its_numbers(cli, without_json):
    answer = cli("tune", scenario(), *FLAGS).json
    found, own = steps(answer), answer["as_it_is"]["fresh_seeds"]["replica_seconds"]
    assert list(found)[:3] == ["numbers", "other_metric", "policy"]
    for step in found.values():
        again = runs(cli, answer, step)
        for key in ("replica_seconds", "slo_miss_ratio", "pod_starts"):
            assert mean(again, key) == pytest.approx(step["fresh_seeds"][key])
        assert step["saving"] == pytest.approx(1 - mean(again, "replica_seconds") / own)
        if step["step"] != "policy_as_metric":
            assert yaml.safe_load(Path(step["manifest_yaml"]).read_text())["kind"] == "HorizontalPodAutoscaler"
    assert found["numbers"]["needs"] == []
    assert "prometheus-adapter" in header(found["other_metric"]["manifest_yaml"])
    assert "predictor and scaler" in found["policy"]["needs"][0]

    short, whole = without_json(), without_json(details=True)
    advice, gain, certainty = opening(short)
    assert opening(whole) == opening(short)
    assert advice.startswith("Run the policy adaptive, with the settings below. It needs capsim's predictor")
    assert f"It costs {found['policy']['fresh_seeds']['cost_a_month']:.2f} a month" in gain
    assert certainty.startswith("This is simulated, on 4 fresh seeds, with no traffic held out")
    assert ("With another metric" in short, "With another metric" in whole) == (False, True)
    assert "If capsim stops, the HPA alone" in short
    assert short.endswith(f"  {answer['commands']['deploy']}\n")


def test_the_choice_holds_on_a_worse_day_unless_the_margin_is_zero(cli, without_json):
    roomy, bare = (cli("tune", scenario(), "--mode=reactive", *FLAGS, *more).json for more in ([], ["--margin=0"]))
    slower = ("--set=workload.service_time=62.5ms", "--set=workload.startup=12.5s")
    for day, flags in (("slower", slower), ("busier", ["--set=load.peak_rps=225"])):
        misses = mean(runs(cli, roomy, steps(roomy)["numbers"], *flags), "slo_miss_ratio")
        assert chosen(roomy)["other_days"][day]["slo_miss_ratio"] == pytest.approx(misses)
        assert misses <= 0.05
    assert roomy["limits"]["slowness"]["holds"] >= 1.25
    assert mean(runs(cli, bare, steps(bare)["numbers"], *slower), "slo_miss_ratio") > 0.05
    assert bare["limits"]["slowness"]["fails"] <= 1.25
    assert "It misses the SLO at" in header(bare["hpa_yaml"])
    assert re.search(r"25 % slower .* fails *\n", without_json(1))
    advice, _, certainty = opening(short := without_json(0))
    assert advice == "Apply the HPA settings below: it needs nothing installed."
    assert f"it holds at {roomy['limits']['traffic']['holds']:g}× traffic" in certainty
    assert short.endswith(f"  {roomy['commands']['diff']}\n  {roomy['commands']['apply']}\n")
    assert 1 < chosen(roomy)["fresh_seeds"]["replica_seconds"] / chosen(bare)["fresh_seeds"]["replica_seconds"] < 1.5


def test_an_oversized_floor_is_kept_and_what_a_lower_one_saves_is_told_apart(cli, without_json):
    answer = cli("tune", scenario(), "--set=hpa.minReplicas=30", "--mode=reactive", *FLAGS).json
    lower = steps(answer)["lower_floor"]
    assert yaml.safe_load(Path(answer["hpa_yaml"]).read_text())["spec"]["minReplicas"] == 30
    assert (lower["chosen"], lower["saving"] > 0.6, lower["fresh_seeds"]["slo"]) == (False, True, "meets")
    less = 1 - lower["fresh_seeds"]["replica_seconds"] / chosen(answer)["fresh_seeds"]["replica_seconds"]
    assert f"it costs {less * 100:.1f} % less. Keep yours if it is there for availability" in header(
        lower["manifest_yaml"]
    )
    assert f"would cost {less * 100:.1f} % less than this. Keep yours" in without_json()


def test_with_a_window_the_quiet_time_does_not_pay_for_the_burst(cli):
    stages = [("18m", 40), ("1m", 110), ("1m", 110)]
    own = scenario({"start_rps": 40, "stages": [{"duration": time, "rps": rate} for time, rate in stages]})
    whole, each = (
        cli("tune", own, "--mode=reactive", "--margin=0", *FLAGS, *more).json for more in ([], ["--set=slo.window=2m"])
    )
    worst = [
        mean(runs(cli, answer, steps(answer)["numbers"], "--set=slo.window=2m"), "worst_window_miss_ratio")
        for answer in (whole, each)
    ]
    assert worst[0] > 0.05 >= worst[1] == pytest.approx(chosen(each)["fresh_seeds"]["worst_window_miss_ratio"])


def test_a_later_stretch_that_asks_for_a_safer_target_gets_it_and_the_report_says_so(cli, without_json):
    trace = write_trace([40] * 20 + [40, 40, 40, 90, 90, 90, 40, 40, 40, 40])
    bare, answer = (cli("tune", trace, WORK, "--mode=reactive", f"--margin={most}", *FLAGS).json for most in (0, 2))
    assert chosen(answer)["later_stretch"]["slo_miss_ratio"] <= 0.05 < chosen(bare)["later_stretch"]["slo_miss_ratio"]
    assert "no independent check" in header(answer["hpa_yaml"])
    assert "no independent check" in opening(without_json())[2]


@pytest.mark.parametrize("kind", ["HorizontalPodAutoscaler", "ScaledObject"])
def test_a_sale_is_planned_by_the_clock(cli, kind, without_json):
    Path("keda.yaml").write_text(SCALED_OBJECT)
    own = ["--set=hpa.maxReplicas=60"]
    if kind == "ScaledObject":
        own = ["--manifest=keda.yaml", "--set=signals.s0-prometheus=rate", "--set=workload.cpu_request=1"]
    sale = "--set=load.events=[{at: '10:30', duration: 10m, factor: 5}]"
    flags = (write_trace([60] * 50), WORK, "--set=workload.startup=1m", sale, *own, "--mode=reactive", *FLAGS)
    answer = cli("tune", *flags).json
    timetable = steps(answer)["timetable"]
    assert timetable["chosen"]
    assert (
        timetable["fresh_seeds"]["replica_seconds"] < 0.7 * steps(answer)["numbers"]["fresh_seeds"]["replica_seconds"]
    )
    assert answer["stretches"]["later"] is None
    assert_reproduces(cli, answer["commands"]["run"], timetable["fresh_seeds"])
    manifest = yaml.safe_load(Path(answer["hpa_yaml"]).read_text())
    assert manifest["kind"] == kind
    if kind == "ScaledObject":
        query, cron = manifest["spec"]["triggers"]
        assert manifest["metadata"] == {"name": "web", "namespace": "shop"}
        assert (query["authenticationRef"], cron["metadata"]["end"]) == ({"name": "reader"}, "40 10 5 3 *")
        assert all(isinstance(value, str) for one in (query, cron) for value in one["metadata"].values())
        assert answer["hpa_yaml"].endswith("-scaledobject.yaml")
    assert (answer["choice"] == "scheduled", "apply" in answer["commands"]) == (kind != "ScaledObject", False)
    assert "Put in those of the real events" in header(answer["hpa_yaml"])
    assert "Put in those of the real events" in without_json()


def tune_keda(cli, text, rates, *more):
    Path("keda.yaml").write_text(text)
    own = ("--manifest=keda.yaml", "--set=signals.s0-prometheus=rate", "--set=workload.cpu_request=1", *more)
    return cli("tune", write_trace(rates), WORK, *own, "--mode=reactive", *FLAGS, "--budget=12").json


def test_a_cron_trigger_of_the_users_is_not_lowered_and_the_threshold_gets_the_room(cli):
    cron = "    - {type: cron, metadata: {timezone: UTC, start: 0 10 * * *, end: 5 10 * * *, desiredReplicas: '15'}}"
    answer = tune_keda(cli, SCALED_OBJECT + cron, [100] * 9 + [150] * 5, "--hold-out=0")
    assert (
        yaml.safe_load(Path(answer["hpa_yaml"]).read_text())["spec"]["triggers"][1]["metadata"]["desiredReplicas"]
        == "15"
    )
    assert chosen(answer)["other_days"]["slower"]["slo_miss_ratio"] <= 0.05


def test_a_new_trigger_keeps_to_the_namespace_and_takes_no_data_for_no_load(cli):
    on_cpu = (
        SCALED_OBJECT.partition("    - type")[0] + "    - {type: cpu, metricType: Utilization, metadata: {value: '50'}}"
    )
    Path("keda.yaml").write_text(on_cpu)
    own = ("--manifest=keda.yaml", "--set=workload.cpu_request=1", "--mode=reactive", *FLAGS, "--budget=4")
    file = steps(cli("tune", write_trace([40] * 5), WORK, *own).json)["other_metric"]["manifest_yaml"]
    (trigger,) = yaml.safe_load(Path(file).read_text())["spec"]["triggers"]
    assert (trigger["metadata"]["ignoreNullValues"], 'namespace="shop"' in trigger["metadata"]["query"]) == (
        "false",
        True,
    )
    assert "is a guess, and so is its serverAddress" in header(file)


def test_a_scaled_object_that_never_wakes_has_no_cost_to_save(cli):
    asleep = SCALED_OBJECT.replace("minReplicaCount: 2", "minReplicaCount: 0").replace("hits", "hits{pod=~'web.*'}")
    answer = tune_keda(cli, asleep, [0, 0, 40, 40, 40])
    assert (answer["as_it_is"]["fresh_seeds"]["replica_seconds"], steps(answer)["numbers"]["saving"]) == (0, None)


def test_a_change_that_saves_nothing_is_not_advised(cli):
    flat = scenario({"start_rps": 40, "stages": [{"duration": "3m", "rps": 40}]})
    answer = cli("tune", flat, "--set=hpa.minReplicas=30", "--mode=reactive", *FLAGS).json
    assert chosen(answer)["changes"] == {}


def test_knative_is_tuned_into_a_settings_file(cli):
    Path("own.yaml").write_text(json.dumps({"load": WAVE, "knative": {"target": 1, "min-scale": 1, "max-scale": 40}}))
    answer = cli("tune", "own.yaml", "--mode=reactive", *FLAGS, "--budget=8").json
    assert (answer["hpa_yaml"], list(answer["commands"])) == (None, ["run"])
    assert_reproduces(cli, answer["commands"]["run"], chosen(answer)["fresh_seeds"])


def test_a_knative_service_that_idles_is_told_what_zero_would_save(cli):
    knative = {"metric": "rps", "target": 10, "min-scale": 1, "max-scale": 5}
    idle = plateaus((0, 600), (5, 300), (0, 600))
    own = {"load": idle, "knative": knative, "workload": {"startup": "1s"}}
    Path("own.yaml").write_text(json.dumps(own))
    lower = steps(cli("tune", "own.yaml", "--mode=reactive", *FLAGS, "--budget=8").json)["lower_floor"]
    assert lower["changes"]["knative.min-scale"] == 0
    assert 1 - 300 / 1500 > lower["saving"] > 1 - (300 + 60 + 10) / 1500


def test_a_consumer_is_tuned_on_its_lag_into_files_that_carry_its_queue_and_a_report_with_no_password(
    cli, without_json
):
    lag = broker("kafka", consumerGroup="billing", lagThreshold="2", password="hunter2")
    kept = broker("redis", password="hunter2")
    own = {"load": WAVE, "keda": {"triggers": [lag, kept]}, "signals": {"s1-redis": "ignore"}, "slo": {"p95": "1m"}}
    Path("own.yaml").write_text(json.dumps(own))
    result = cli("tune", "own.yaml", "--set=queue.partitions=16", "--mode=reactive", *FLAGS, "--budget=8")
    answer = result.json
    assert steps(answer).keys() >= {"numbers", "other_metric"}
    assert "hunter2" not in result.stdout + result.stderr + without_json() + without_json(details=True)
    assert "KEDA needs bootstrapServers in" in without_json()
    threshold = chosen(answer)["changes"]["keda.triggers.0.metadata.lagThreshold"]
    assert 2 < threshold <= 20 * 60
    written = yaml.safe_load(Path(answer["hpa_yaml"]).read_text())["spec"]["triggers"]
    assert written == [broker("kafka", **lag["metadata"] | {"lagThreshold": str(threshold)}), kept]
    assert "KEDA needs bootstrapServers in" in header(answer["hpa_yaml"])
    assert_reproduces(cli, answer["commands"]["run"], chosen(answer)["fresh_seeds"])


def test_too_few_partitions_are_named_as_why_nothing_meets_the_slo(cli):
    own = scenario(queue={"partitions": 4}, slo={"p95": "10s"})
    answer = cli("tune", own, "--mode=reactive", *FLAGS, "--budget=4").json
    assert "they process 80 messages a second, against a peak of 150" in " ".join(answer["sentences"])


@pytest.mark.parametrize(("peak", "is_screened"), [(1500, False), (400_000, True)])
def test_a_number_is_the_simulators_or_says_that_it_is_not(cli, without_json, peak, is_screened):
    own = (scenario(), f"--set=load.peak_rps={peak}", "--set=hpa.maxReplicas=9000", "--mode=reactive")
    own += ("--set=workload.service_time=5ms", "--set=slo.p95=25ms", "--budget=8", "--jobs=1", "--no-plot")
    answer = cli("tune", *own, "--json").json
    result = chosen(answer)["fresh_seeds"]
    assert (result["screened"], chosen(answer)["when_chosen"]["screened"]) == (is_screened, True)
    assert "screening model" in header(answer["hpa_yaml"])
    if is_screened:
        assert "too large to simulate every request" in header(answer["hpa_yaml"])
    else:
        assert "on one seed of the screening model it holds" in opening(short := without_json())[2]
        assert "× traffic (screening model)" in short
        assert_reproduces(cli, answer["commands"]["run"], result)


def test_an_arms_settings_are_not_shown_as_todays(cli):
    own = scenario(arms={"high": {"set": {"hpa.minReplicas": 6, "hpa.targetCPUUtilizationPercentage": 11}}})
    short = cli("tune", own, "--mode=high", *FLAGS[:-1]).stdout
    assert re.search(r"settings of the arm +high *\n", short)
    assert not re.search(r"minReplicas +6 +\d", short)
    assert re.search(r"(?m)^ *\S*Utilization\S* +\d+ *$", short)


def test_a_charts_hpa_with_probes_keeps_a_window_and_is_not_to_be_applied_by_hand(cli, without_json):
    deployment, hpa = yaml.safe_load_all((Path(__file__).parents[2] / "examples/tutorial/app.yaml").read_text())
    deployment["spec"]["template"]["spec"]["containers"][0]["readinessProbe"]["httpGet"]["port"] = "http"
    hpa["metadata"]["labels"] = {"app.kubernetes.io/managed-by": "Helm"}
    Path("app.yaml").write_text(yaml.safe_dump_all([deployment, hpa]))
    Path("waves.csv").write_text(
        "time_s,rps\n" + "".join(f"{60 * at},{(40, 60, 80, 60)[at % 4]}\n" for at in range(18))
    )
    flags = ("--manifest", "app.yaml", "--set", "workload.service_time=20ms", "--mode", "reactive")
    answer = cli("tune", "waves.csv", *flags, *FLAGS, "--budget", 6, "--repeats", 2).json
    windows = pd.read_csv(answer["csv"])["hpa.behavior.scaleDown.stabilizationWindowSeconds"].dropna()
    assert windows.min() >= 120
    assert "apply" not in answer["commands"]
    assert "Helm manages this HPA" in without_json()
