import pytest

from capsim.inputs.layers import load_scenario


@pytest.mark.parametrize(
    ("overrides", "rps", "replicas"),
    [
        ([], 10, 2),
        ([], 120, 10),  # 6 cores at 0.6 a pod
        ([], 121, 11),
        ([], 500, 12),
        (["workload.idle_cpu=100m"], 100, 10),
        (["workload.sidecars=[{name: logs, cpu_request: 250m}]"], 120, 8),
        (["workload.cpu_request=null"], 120, 2),
        (["cluster.initial_replicas=3"], 120, 3),
    ],
)
def test_arms_start_where_the_hpa_settles(overrides, rps, replicas):
    assert load_scenario("spike", overrides).service.initial_replicas(rps) == replicas
