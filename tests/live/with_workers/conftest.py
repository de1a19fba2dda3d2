"""capsim's own cluster with two workers. These tests come last, since a cluster without them is made anew."""

import pytest

from capsim.live.kind import KindCluster
from capsim.live.machine import own_workers


@pytest.fixture(scope="package")
def workers(capsim, connect, cluster, cluster_is_borrowed):
    if not KindCluster(cluster.environment).exists() or len(own_workers(connect())) != 2:
        if cluster_is_borrowed:
            pytest.skip("the cluster that is up has not two workers, and is not the tests' to delete")
        capsim("cluster", "down")
        capsim("cluster", "up", "--workers=2")
    return connect()
