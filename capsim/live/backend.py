"""The cluster backend: capsim's own kind cluster, with k6 on this host."""

import json
from collections.abc import Callable
from typing import Literal

from capsim.backend import Plan, Run
from capsim.control.registry import Mode
from capsim.live.deploying import Deployer
from capsim.live.k6 import HostK6
from capsim.live.kind import KindCluster, kubernetes_version
from capsim.live.run import LiveRun
from capsim.live.tools import require_tools
from capsim.scenario.curve import LoadCurve
from capsim.scenario.model import Scenario


class ClusterBackend:
    name: Literal["cluster"] = "cluster"

    def __init__(self, cluster: KindCluster, say: Callable[[str], None]) -> None:
        self._cluster = cluster
        self._say = say

    def prepare(self, scenario: Scenario, curve: LoadCurve) -> Plan:
        """Provision and deploy whatever is missing. The predictor is deployed anew for each arm."""
        deployer = Deployer(self._cluster, scenario, curve, self._say)
        versions = require_tools("docker", "kind", "k6")
        deployer.monitoring()
        deployer.echo()
        deployer.scaler()
        fitted, note = deployer.fitted
        versions |= {
            "kubernetes": kubernetes_version(deployer.target),
            "prometheus": json.loads(deployer.target.ask("prometheus", "/api/v1/status/buildinfo"))["data"]["version"],
            "node_image": self._cluster.environment.node_image,
            "pod_image": deployer.image,
        }
        return Plan(fitted, curve, (note,), versions)

    def start(self, plan: Plan, mode: Mode, seed: int) -> Run:
        return LiveRun(self._cluster.connect(), HostK6(), plan.versions["pod_image"], plan, mode, seed, self._say)
