import pytest

from capsim.errors import InputError
from capsim.inputs.layers import load_scenario
from capsim.inputs.loads import load_curve
from capsim.live.support import refuse_unsupported


def test_every_setting_that_cannot_be_honoured_live_is_named_at_once():
    settings = ["load.arrivals=poisson", "workload.routing=round-robin", "cluster.hpa_period=5s", "hpa.maxReplicas=500"]
    settings.append("workload.ordered_start=true")
    scenario = load_scenario("spike", settings)
    with pytest.raises(InputError) as refusal:
        refuse_unsupported(scenario, load_curve(scenario))
    assert all(setting.partition("=")[0] in str(refusal.value) for setting in settings)


CALLS = "workload.calls=[{service: db}]"
OWN = "live={deployment: web, namespace: shop, url: 'http://web/', queries: {rate: a, service_time: b}}"


def refusal_of(*settings):
    scenario = load_scenario("spike", list(settings))
    try:
        refuse_unsupported(scenario, load_curve(scenario))
    except InputError as error:
        return str(error)
    return None


@pytest.mark.parametrize(
    ("key", "settings"),
    [
        ("queue", ["queue={}", "workload.timeout=5s"]),
        ("client.budget", ["client={retries: 1, budget: 0.2}"]),
        ("load.peak_rps", ["client.retries=20"]),
        ("workload.connections", ["workload.routing=sticky", "workload.connections=5000"]),
        ("workload.connection_age", ["workload.routing=sticky", "workload.connection_age=10ms"]),
        ("workload.readiness.successThreshold", ["workload.readiness={successThreshold: 2}"]),
        ("workload.routing", [OWN, "workload.routing=sticky"]),
        ("services.db.workload.routing", [CALLS, "services={db: {workload: {routing: sticky}}}"]),
        ("services.db.client.budget", [CALLS, "services={db: {client: {retries: 1, budget: 1}}}"]),
        ("hpa.maxReplicas", [CALLS, "services={db: {hpa: {maxReplicas: 85}}}"]),
    ],
)
def test_an_effect_that_cannot_run_live_is_named(key, settings):
    assert f"\n  {key}: " in refusal_of(*settings)


def test_a_workload_of_the_users_may_have_probes_calls_and_retries():
    described = [CALLS, "services={db: {workload: {routing: sticky}}}", "workload.readiness={successThreshold: 2}"]
    assert refusal_of(OWN, "client.retries=2", "workload.liveness={}", *described) is None
