"""An HPA follows the predictor through Prometheus and the adapter, on real kind."""

import json

import pandas as pd
import pytest

from capsim.live.adapter import API_SERVICE
from tests.live.commands import constant_load, own_problems

pytestmark = pytest.mark.live


def test_the_hpa_follows_the_count_from_time_zero_and_all_is_put_back(capsim, cluster, tmp_path):
    settings = ("scaler.delivery=metric", "policies.rate={rate_window: 12s, max_utilization: 0.15}")
    capsim(*constant_load(10, "20s", *settings), "--mode=rate", "--backend=cluster", "--no-plot", "--out", tmp_path)
    (path,) = tmp_path.glob("*.csv")
    rows, record = pd.read_csv(path), json.loads(path.with_suffix(".json").read_text())
    assert own_problems(record) == []
    assert rows.desired_replicas.max() > 2  # half a pod is busy, and the rule runs two
    assert set(rows.floor_replicas.dropna()) == {2}
    assert sum(pod["created"] < 0 for pod in record["pods"]) == 2
    assert rows.reason.str.endswith("(s1-prometheus)").any()

    hpa = cluster.kube.get(cluster.hpa)["spec"]
    assert ([metric["type"] for metric in hpa["metrics"]], hpa.get("behavior")) == (["Resource"], None)
    assert (cluster.kube.get(API_SERVICE), cluster.kube.get(cluster.deployment("adapter"))) == (None, None)
    assert cluster.kube.get(cluster.deployment("scaler"))
