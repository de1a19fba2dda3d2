"""An hour of changing load and faults, with both deliveries beside a real KEDA and a twin that has only its HPA.

It needs KEDA on capsim's own cluster, with two workers. With `-s` it prints what docs/how-to/deploy.md reports.
"""

import json
import math
import subprocess
import threading
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from capsim.clients.kubernetes import KubeError, Ref
from capsim.live.target import echo_queries
from capsim.live.waiting import sleep_until, wait_for_rollout, wait_until
from capsim.services.echo.work import measure_iterations_per_ms
from tests.certificates import PASSWORD, USERNAME
from tests.live.chart.company import HOME, LOGIN, ON_THE_CONTROL_PLANE, SHOP, URL, deployment_ref, hpa, hpa_ref, policy
from tests.live.chart.faults import SCHEDULE, SERVICES

pytestmark = [pytest.mark.live, pytest.mark.full]

SECONDS, CYCLE = 61 * 60, 360
PEAKS = (48, 64, 68, 54, 68, 70, 48, 68, 58, 68, 48)
TARGET = 0.06
"""Cores of a pod: 60 % of 100m."""
REACTION = 90
"""Seconds that an HPA may take to follow the load: its metrics' age, and a tick for each doubling."""


def load():
    """Times and rates: 10 req/s, with a burst of two and a half minutes in every six."""
    turns = ((0, 10), (120, 10), (150, None), (270, None), (300, 10))
    return np.array([(CYCLE * cycle + at, rate or peak) for cycle, peak in enumerate(PEAKS) for at, rate in turns]).T


def k6(company):
    times, rates = load()
    stages = [{"duration": f"{gap}s", "target": int(rate)} for gap, rate in zip(np.diff(times), rates[1:], strict=True)]
    stages = [one for one, end in zip(stages, times[1:], strict=True) if end <= SECONDS]
    files = {"load.js": (Path(__file__).parent / "soak.js").read_text()}
    files["load.json"] = json.dumps({"names": SERVICES, "stages": stages})
    container = {
        "name": "k6",
        "image": "docker.io/grafana/k6:1.8.1",
        "volumeMounts": [{"name": "load", "mountPath": "/load"}],
    }
    container["args"] = ["run", "--quiet", "--no-usage-report", "--log-output=none", "/load/load.js"]
    spec = {"containers": [container], "restartPolicy": "Never", "enableServiceLinks": False, **ON_THE_CONTROL_PLANE}
    company.kube.create(Ref("v1", "ConfigMap", SHOP, "load").manifest(data=files))
    pod = Ref("v1", "Pod", SHOP, "load")
    company.kube.create(pod.manifest(spec=spec | {"volumes": [{"name": "load", "configMap": {"name": "load"}}]}))
    wait_until(lambda: company.kube.get(pod)["status"]["phase"] == "Running", 120, "k6 did not start", interval=0.2)
    return pod


def scenario(name):
    queries = echo_queries(name).model_dump(include={"rate", "service_time", "backlog"})
    return {
        "load": {"start_rps": 10, "stages": [{"duration": "60s", "rps": 10}], "peak_rps": max(PEAKS)},
        "slo": {"p95": "250ms"},
        "workload": {"service_time": "4.5ms", "startup": "8s"},
        "cluster": {"scrape_interval": "5s"},
        "scaler": {"delivery": "metric" if name == "metric" else "floor"},
        "live": {
            "deployment": name,
            "namespace": SHOP,
            "prometheus": URL,
            "prometheus_login": LOGIN,
            "queries": queries,
        },
    }


def deploy(capsim, company, switch, folder):
    """As docs/how-to/deploy.md says. `alone` is only observed. `broken` has a query that never works."""
    speed, values = measure_iterations_per_ms(), []
    company.commit(hpa("broken", policy("floor(1)")))
    for name in SERVICES:
        company.commit(*(written := [*company.echo(name, iterations_per_ms=speed), hpa(name, most=8)]))
        (folder / f"{name}-app.yaml").write_text(yaml.safe_dump_all(written))
    given = {name: (f"--scenario={name}.yaml", f"--manifest={name}-app.yaml", "--policy=adaptive") for name in SERVICES}
    for name, flags in given.items():
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(scenario(name)))
        values.append(folder / f"{name}-values.yaml")
        values[-1].write_text(capsim("deploy", "--values", *flags, cwd=folder).stdout)
    company.install(*values)
    for name in SERVICES:
        wait_until(lambda name=name: len(company.pods(name, SHOP)) >= 2, 120, "the HPA made no second pod")
        wait_for_rollout(company.kube, deployment_ref(name))
    company.kubectl("apply", "-f", "-", input=capsim("deploy", "--scaled-object", *given["metric"], cwd=folder).stdout)
    wait_until(lambda: company.kube.get(hpa_ref("metric"))["metadata"].get("ownerReferences"), 60, "KEDA took no HPA")
    for mode, is_published in (("observe", False), ("predictive", True)):
        switch("metric", mode)

        def has_switched(is_published=is_published):
            return company.prometheus.value('count(capsim_policy_info{delivery="metric",acts="true"})') == (
                2 if is_published else None
            )

        wait_until(has_switched, 60, f"the predictors did not take the mode {mode}")
    for name in ("floor", "broken"):
        assert "capsim-system/capsim looks after it" in switch(name, "predictive").stdout


def sample(company, zero, rows):
    while (now := time.time() - zero) < SECONDS:
        with suppress(KubeError):
            row = {"time": now}
            for one in company.kube.items(deployment_ref(None)):
                row[one["metadata"]["name"]] = one["spec"]["replicas"]
            for one in company.kube.items(hpa_ref(None)):
                row[f"{one['metadata']['name']}_min"] = one["spec"]["minReplicas"]
            rows.append(row)
        time.sleep(1)


def suffer(company, zero):
    for minute, fault, seconds in SCHEDULE:
        sleep_until(zero + 60 * minute)
        began = time.time() - zero
        with fault(company):
            time.sleep(seconds)
        yield fault.__name__, began, time.time() - zero


def needed(times, per_request):
    """The least that the HPA's rule, with its tolerance, has asked for in the last `REACTION` seconds."""
    least = np.min([np.interp(times - back, *load()) for back in range(0, REACTION + 1, 5)], axis=0)
    return np.clip(np.ceil(least * per_request / (1.1 * TARGET)), 2, 8)


def memory(company, end):
    """Of the pods that ran for the last half hour, in MiB: at its start, and at its end."""
    found = company.prometheus.range("capsim_process_resident_memory_bytes / 2^20", end - 1800, end, 60)
    return {one.labels["pod"]: (round(one.values[0], 1), round(one.values[-1], 1)) for one in found}


def test_no_service_falls_below_its_own_autoscaler_and_memory_stays_flat(capsim, company, switch, tmp_path):
    if not company.kube.get(deployment_ref("keda-operator", "keda")):
        pytest.skip("needs KEDA on capsim's own cluster")
    deploy(capsim, company, switch, tmp_path)
    pod, zero, rows = k6(company), time.time(), []
    (sampler := threading.Thread(target=sample, args=(company, zero, rows), daemon=True)).start()
    faults = list(suffer(company, zero))
    sampler.join()
    (seen := pd.DataFrame(rows)).to_csv(tmp_path / "soak.csv", index=False)

    times, prometheus = seen["time"].to_numpy(), company.prometheus
    busy = f"({echo_queries('alone').service_time}) and ({echo_queries('alone').rate}) > 28".replace("$window", "30s")
    per_request = prometheus.value(f"quantile_over_time(0.5, ({busy})[1h:15s])")
    twin = seen["alone"].set_axis(pd.to_timedelta(times, "s")).rolling(f"{REACTION}s").min().to_numpy()
    report = {
        "cpu_per_request": per_request,
        "seconds_below_the_rule": {name: int((seen[name] < needed(times, per_request)).sum()) for name in SERVICES},
        "seconds_below_the_twin": {name: int((seen[name] < twin).sum()) for name in SERVICES},
        "mean_replicas": {name: round(seen[name].mean(), 2) for name in SERVICES},
        "slo_miss_ratio": json.loads(company.kube.text(f"{pod.path}/log")),
        "memory": memory(company, math.floor(zero + SECONDS)),
        "restarts": company.kubectl("-n", HOME, "get", "pods", "--no-headers").splitlines(),
    }
    print(yaml.safe_dump(json.loads(json.dumps(report | {"zero": zero, "faults": faults})), sort_keys=False))
    assert report["seconds_below_the_rule"]["floor"] == 0
    # A known limit, in docs/reference/scaler.md: without KEDA's operator the HPA decides only once a minute.
    began, ended = next(span for name, *span in faults if name == "no_keda")
    assert all(began < at < ended + 60 for at in times[seen["metric"] < needed(times, per_request)])
    assert seen["floor_min"].min() == seen["metric_min"].max() == 2
    assert len(report["memory"]) == 4
    assert all(end < 1.03 * start for start, end in report["memory"].values())


def test_observing_the_twin_ends_in_an_answer(capsim, company, tmp_path):
    """Of the soak's first 24 minutes, before Prometheus is cut off."""
    if not (pod := company.kube.get(Ref("v1", "Pod", SHOP, "load"))):
        pytest.skip("needs the soak before it")
    began = int(datetime.fromisoformat(pod["status"]["startTime"]).timestamp())
    (app := tmp_path / "app.yaml").write_text(yaml.safe_dump_all([*company.echo("alone"), hpa("alone", most=8)]))
    (password := tmp_path / "password").write_text(PASSWORD)
    files = {"password": password} | {
        part: company.folder / name for part, name in (("ca", "ca.crt"), ("cert", "client.crt"), ("key", "client.key"))
    }
    flags = [f"--username={USERNAME}", *(f"--{part}-file={path}" for part, path in files.items())]
    flags += [f"--since={began + 60}", f"--until={began + 1440}", f"--manifest={app}", f"--out={tmp_path}", "--json"]
    forward = ["kubectl", f"--kubeconfig={company.target.kubeconfig}", "-n=monitoring", "port-forward"]
    with subprocess.Popen([*forward, "service/prometheus", ":443"], stdout=subprocess.PIPE, text=True) as tunnel:
        try:
            url = f"https://{tunnel.stdout.readline().split()[2]}/metrics-store"
            query = echo_queries("alone").rate.replace("$window", "1m")
            answer = capsim("observed", f"--prometheus={url}", "--deployment=shop/alone", f"--query={query}", *flags)
        finally:
            tunnel.terminate()
    print(yaml.safe_dump(found := json.loads(answer.stdout)["observed"]))
    assert found["trusted"]
    assert found["simulated_with_policy"]["ready_replicas"] >= found["simulated_alone"]["ready_replicas"]
