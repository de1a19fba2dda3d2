"""Maint's six checks on a simulated cluster. tests/live/with_workers has them on a real one."""

import pytest

from capsim.control.maintenance import ANNOTATION
from capsim.live.maint import run_checks, upstream_image
from capsim.scheduling import Annotate, Config, PriorityQueue, Simulation, Submit, create_scheduler, make_node, make_pod


class SimulatedBench:
    nodes = ("a", "b")

    def __init__(self, scheduler):
        nodes = [make_node(name, {"cpu": 1}, labels={"kubernetes.io/hostname": name}) for name in self.nodes]
        self.simulation = Simulation(Config(nodes, tick=1), PriorityQueue(), create_scheduler(scheduler))

    def now(self):
        return self.simulation.now

    def sleep(self, seconds):
        self.simulation.advance(seconds)

    def announce(self, node, start):
        self.simulation.apply(Annotate(node, {ANNOTATION: start}))

    def create(self, name, spec):
        self.simulation.apply(Submit(make_pod(name, {"cpu": "1m"}, **spec)))

    def pod(self, name):
        return self.simulation.pods[f"default/{name}"].as_manifest()


def test_maint_passes_all_six():
    assert [result.passed for result in run_checks(SimulatedBench("maint"))] == [True] * 6


@pytest.mark.parametrize("scheduler", ["kube", "bin-pack"])
def test_a_scheduler_that_ignores_maintenance_fails(scheduler):
    *_, last = run_checks(SimulatedBench(scheduler))
    assert (last.passed, "and should have" in last.detail) == (False, True)


@pytest.mark.parametrize("version", ["v1.33.5", "v1.33.5-eks-3025e55", "v1.33.5+k3s1"])
def test_a_vendor_s_cluster_gets_the_upstream_scheduler_of_its_version(version):
    assert upstream_image(version) == "registry.k8s.io/kube-scheduler:v1.33.5"
