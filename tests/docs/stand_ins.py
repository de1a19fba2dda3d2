"""The files and the Prometheus that the docs take the reader to have."""

import re
import shutil
import time

import numpy as np
import pandas as pd

from tests.docs.pages import ROOT, blocks


def provide(text, folder):
    """Writes each file that `text` names and `folder` lacks, and those that it names in turn."""
    modules = [f"{module}.py" for module in re.findall(r"(\w+):[A-Z]", text)]  # module:Class
    for name in re.findall(r"[\w./*-]+", text) + modules:
        if name in FILES and not any(folder.glob(name)):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            FILES[name](folder / name)
            if name.endswith(".yaml"):
                provide((folder / name).read_text(), folder)


def _copy(source):
    return lambda path: shutil.copy(ROOT / source, path)


def _text(text):
    return lambda path: path.write_text(text)


def _live_runs(pattern):
    def copy(path):
        for file in (ROOT / "reports/examples").glob(pattern):
            if file.suffix in (".csv", ".json"):
                shutil.copy(file, path.parent)

    return copy


def _traffic(path):
    """The morning that the docs replay: 5 req/s, and four times that for five minutes of each half hour."""
    minutes = pd.date_range("2024-03-05T08:00Z", "2024-03-05T12:00Z", freq="min")
    pd.DataFrame({"time": minutes, "rps": np.where(minutes.minute % 30 >= 25, 20, 5)}).to_csv(path, index=False)


def _chart(path):
    (path / "templates").mkdir(parents=True)
    (path / "Chart.yaml").write_text("{apiVersion: v2, name: checkout, version: 1.0.0}")
    (path / "templates/app.yaml").write_text(_APP.replace("checkout", "{{ .Chart.Name }}"))


_APP = (ROOT / "examples/tutorial/app.yaml").read_text().replace("assistant", "checkout")
_DEPLOYMENT, _HPA = _APP.split("---\n")

FILES = {
    "traffic.csv": _traffic,
    "grafana-export.csv": _copy("examples/tutorial/grafana-export.csv"),
    "app.yaml": _text(_APP),
    "deployment.yaml": _text(_DEPLOYMENT),
    "hpa.yaml": _text(_HPA),
    "./chart": _chart,
    "nodes.yaml": _copy("examples/scheduling/cluster.yaml"),
    "pods.yaml": _copy("examples/scheduling/pods.yaml"),
    # What the live run before would have left.
    "calibration/*.csv": _live_runs("fidelity/ramp-predictive-*"),
    "reports/spike-*.csv": _live_runs("spike-*"),
    # Excerpts of public data sets. The World Cup's may not be passed on.
    "nyc_taxi.csv": _copy("examples/peak-days/taxi.csv"),
    "Twitter_volume_AAPL.csv": _copy("examples/peak-days/aapl.csv"),
    "elb_request_count_8c0756.csv": _copy("examples/peak-days/load-balancer.csv"),
    "worldcup98_per_minute.csv": _traffic,
    "openb_node_list_all_node.csv": _copy("examples/scheduling/openb/nodes.csv"),
    "openb_pod_list_default.csv": _copy("examples/scheduling/openb/pods.csv"),
}
# A block that begins with `# NAME.yaml` or `# NAME.py` is that file.
FILES |= {
    named[1]: _text(block.text)
    for block in blocks("yaml", "python")
    if (named := re.match(r"# (\S+\.(?:yaml|py))\n", block.text))
}


def record_history(prometheus):
    """The last three hours of shop/web, which takes 20 ms of CPU a request, on two pods."""
    elapsed = np.arange(0, 3 * 3600, 15)
    times = time.time() - elapsed[-1] + elapsed
    requests = np.cumsum(15 * (20 - 10 * np.cos(elapsed / 1000)))

    def store(metric, values, **labels):
        series = np.broadcast_to(values, times.shape)
        prometheus.backfill({"__name__": metric, "namespace": "shop", **labels}, times, series)

    store("http_requests_total", requests, app="web", job="checkout")
    store("kube_deployment_status_replicas_ready", 2, deployment="web")
    told = {"slo_latency": "0.25", "slo_quantile": "0.95", "concurrency": "1", "interval": "15", "down_delay": "0"}
    store("capsim_policy_info", 1, capsim_target="shop/web", policy="adaptive", delivery="floor", direct="true", **told)
    for metric, value in (("capsim_predicted_replicas", 2), ("capsim_prediction_age_seconds", 1)):
        store(metric, value, capsim_target="shop/web")
    for pod in ("web-7d9f8b6c5d-bcdfg", "web-7d9f8b6c5d-bcdfh"):
        store("container_cpu_usage_seconds_total", requests / 2 * 0.02 + elapsed * 0.03, pod=pod, container="app")
