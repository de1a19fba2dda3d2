"""The commands that the docs give for the reader's cluster, on one that is arranged as they describe it."""

import os
from pathlib import Path

import pytest
import yaml

from capsim.clients.kubernetes import Ref
from capsim.live.waiting import wait_for_rollout, wait_until
from tests.docs.examples import examples_for
from tests.docs.shell import Shell
from tests.live.commands import was_only_disturbed

pytestmark = [pytest.mark.live, pytest.mark.full]

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def as_documented(shop):
    """The shop's HPA is named checkout meanwhile, and the namespace monitoring has a Prometheus."""
    usual = next(one for one in _objects("shop.yaml") if one["kind"] == "HorizontalPodAutoscaler")
    added = [*_objects("monitoring.yaml"), usual | {"metadata": {"name": "checkout", "namespace": "shop"}}]
    shop.kube.delete(Ref.of(usual))
    try:
        for manifest in added:
            shop.kube.create(manifest)
        wait_for_rollout(shop.kube, Ref("apps/v1", "Deployment", "monitoring", "prometheus"), timeout=600)
        metrics = "/apis/metrics.k8s.io/v1beta1/namespaces/shop/pods"
        wait_until(lambda: shop.kube.data(metrics)["items"], 120, "the shop's pods have no metrics")
        yield
    finally:
        for manifest in reversed(added):
            shop.kube.delete(Ref.of(manifest))
        shop.kube.create(usual)


@pytest.fixture
def kubeconfig(other, tmp_path):
    """Its one context is staging, in the namespace shop."""
    config = yaml.safe_load(Path(other.kubeconfig).read_text())
    admin = next(entry["context"] for entry in config["contexts"] if entry["name"] == "admin")
    staging = {
        "contexts": [{"name": "staging", "context": admin | {"namespace": "shop"}}],
        "current-context": "staging",
    }
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config | staging))
    return str(tmp_path / "kubeconfig")


@pytest.mark.parametrize("example", examples_for("another"), ids=str)
def test_an_example_does_as_it_says(capsim, as_documented, kubeconfig, example, tmp_path):
    replacements = {r"(?<=--registry[ =])\S+": os.environ["CAPSIM_REGISTRY"], r"(?<=--context[ =])\S+": "staging"}
    try:
        with Shell(tmp_path, replacements, KUBECONFIG=kubeconfig, KUBECACHEDIR=tmp_path / "cache") as shell:
            shell.follow(example, excused=was_only_disturbed)
    finally:
        if example.has("capsim deploy (?!--render)"):
            capsim("undeploy", "--context=admin", "--namespace=shop", "--yes")


def _objects(name):
    return list(yaml.safe_load_all((HERE / name).read_text()))
