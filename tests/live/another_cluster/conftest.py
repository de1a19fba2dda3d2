"""A three-node kind cluster that capsim did not create, in a kubeconfig whose current context is a decoy."""

import json
import os
import socket
import subprocess
from pathlib import Path

import pytest
import yaml

from capsim.clients.kubernetes import Ref
from capsim.live import manifests
from capsim.live.environment import NODE_IMAGE
from capsim.live.target import Target
from capsim.live.waiting import wait_for_rollout

HERE = Path(__file__).parent
NAME = "capsim-test-other"
REGISTRY = "localhost:30500/team"


def apply(kube, text):
    for manifest in yaml.safe_load_all(text):
        kube.create(manifest)


def add_contexts(path, kube, decoy_port):
    """`admin` may do anything, `team` is confined to the namespace shop, and `production` is never to be used."""
    request = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {"expirationSeconds": 7200}}
    reply = kube._request("post", f"{Ref('v1', 'ServiceAccount', 'platform', 'team').path}/token", {}, request)
    config, own = yaml.safe_load(path.read_text()), f"kind-{NAME}"
    config["users"].append({"name": "team", "user": {"token": json.loads(reply.data)["status"]["token"]}})
    config["clusters"].append({"name": "decoy", "cluster": {"server": f"https://127.0.0.1:{decoy_port}"}})
    config["contexts"] = [
        {"name": name, "context": {"cluster": cluster, "user": user}}
        for name, cluster, user in (("admin", own, own), ("team", own, "team"), ("production", "decoy", own))
    ]
    path.write_text("# mine, and not to be rewritten\n" + yaml.safe_dump(config | {"current-context": "production"}))


@pytest.fixture(scope="package")
def other(capsim, tmp_path_factory):
    """The cluster, as its administrator's target."""
    path = tmp_path_factory.mktemp("other") / "kubeconfig"
    with pytest.MonkeyPatch.context() as patch, socket.create_server(("127.0.0.1", 0)) as decoy:
        patch.setenv("KUBECONFIG", str(path))
        patch.setenv("CAPSIM_REGISTRY", REGISTRY)
        image = os.environ.get("CAPSIM_NODE_IMAGE", NODE_IMAGE)
        try:
            create = ["create", "cluster", "--name", NAME, "--image", image, "--config", HERE / "kind.yaml"]
            subprocess.run(["kind", *create, "--wait=300s"], check=True)
            setup = Target(path, f"kind-{NAME}")
            for manifest in manifests.render(setup, "metrics-server"):
                setup.kube.create(manifest)
            apply(setup.kube, (HERE / "platform.yaml").read_text())
            for namespace, name in (("platform", "tools"), ("kube-system", "metrics-server")):
                wait_for_rollout(setup.kube, Ref("apps/v1", "Deployment", namespace, name))
            add_contexts(path, setup.kube, decoy.getsockname()[1])
            before = path.read_bytes()
            yield Target(path, "admin", "shop", is_own=False)
            assert path.read_bytes() == before
            decoy.setblocking(False)
            with pytest.raises(BlockingIOError):
                decoy.accept()
        finally:
            subprocess.run(["kind", "delete", "cluster", "--name", NAME], check=True)


@pytest.fixture(scope="package")
def image(capsim, other):
    return capsim("image").stdout.strip()


@pytest.fixture(scope="package")
def shop(other, image):
    """The user's own service, running."""
    apply(other.kube, (HERE / "shop.yaml").read_text().replace("IMAGE", image))
    wait_for_rollout(other.kube, Ref("apps/v1", "Deployment", "shop", "checkout"), timeout=600)
    return other
