"""capsim's own cluster with two workers. These tests come last, since a cluster without them is made anew."""

from contextlib import ExitStack

import pytest

from capsim.live.kind import KindCluster
from capsim.live.machine import own_workers
from tests.live.with_workers.twins import Twins


@pytest.fixture(scope="package")
def workers(capsim, connect, cluster, cluster_is_borrowed):
    if not KindCluster(cluster.environment).exists() or len(own_workers(connect())) != 2:
        if cluster_is_borrowed:
            pytest.skip("the cluster that is up has not two workers, and is not the tests' to delete")
        capsim("cluster", "down")
        capsim("cluster", "up", "--workers=2")
    return connect()


@pytest.fixture
def twins(workers):
    if not (version := workers.kube.data("/version")["gitVersion"]).startswith("v1.34."):
        pytest.skip(f"the profile has the scores of Kubernetes 1.34, and this is {version}")
    with ExitStack() as cleanup:
        yield Twins(workers.kube, cleanup)
