import pytest

from capsim.errors import InputError
from capsim.inputs.layers import load_scenario


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["nodes=[]"], "maintenance: there are no nodes to maintain"),
        (["nodes=[]", "maintenance=[]", "scheduler=maint"], "scheduler: there are no nodes to choose among"),
        (["nodes.0.cpu=900m"], "a pod requests 1000m of CPU, and no node has that much"),
        (["nodes.0.memory=1Gi", "workload.memory_request=2Gi"], "a pod requests 2Gi of memory, and no node has that"),
        (["nodes=[{name: a, count: 2, cpu: 1}, {name: a-2, cpu: 1}]"], "more than one is named 'a-2'"),
        (["nodes=[{name: a, count: 5000, cpu: 1}, {name: b, cpu: 1}]"], "there are 5,001, and the limit is 5,000"),
        (["maintenance.1.node=worker"], "maintenance.1.node: there is no node 'worker'. Did you mean 'worker-"),
        (["maintenance.0.start=15"], "maintenance.0.start: 15 is not a duration"),
        (["maintenance.1.node=worker-1", "maintenance.1.start=19m"], "worker-1 is still away at 19m"),
        (["maintenance.1.node=worker-1", "maintenance.0.duration=null"], "give the one at 15m a duration"),
    ],
)
def test_a_fault_is_named(overrides, message):
    with pytest.raises(InputError, match=message):
        load_scenario("maintenance", overrides)
