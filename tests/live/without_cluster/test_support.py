import pytest

from capsim.errors import InputError
from capsim.inputs.layers import load_curve, load_scenario
from capsim.live.support import refuse_unsupported


def test_every_setting_that_cannot_be_honoured_live_is_named_at_once():
    settings = ["load.arrivals=poisson", "workload.routing=sticky", "cluster.hpa_period=5s", "hpa.maxReplicas=500"]
    settings.append("workload.ordered_start=true")
    scenario = load_scenario("spike", settings)
    with pytest.raises(InputError) as refusal:
        refuse_unsupported(scenario, load_curve(scenario))
    assert all(setting.partition("=")[0] in str(refusal.value) for setting in settings)
