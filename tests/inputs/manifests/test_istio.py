"""Expected values follow Istio's retry.go and Envoy's retry_state_impl.cc."""

import pytest
import yaml

from capsim.errors import InputError
from capsim.inputs.layers import Layers
from tests.inputs.manifests.builders import deployment, hpa

POD = deployment(namespace="shop")
POD["spec"]["template"]["metadata"]["labels"] = {"app": "web", "version": "v1"}
ALL = ("timeout", "error", "connect")


def istio(kind, spec, namespace="shop", version="v1"):
    metadata = {"name": "mesh", "namespace": namespace}
    return {"apiVersion": f"networking.istio.io/{version}", "kind": kind, "metadata": metadata, "spec": spec}


def route(host="web", subset=None, **fields):
    return {"route": [{"destination": {"host": host, "subset": subset, "port": {"number": 80}}}], **fields}


def virtual(*routes, **place):
    return istio("VirtualService", {"hosts": ["shop.example"], "gateways": ["in"], "http": list(routes)}, **place)


def retrying(on="5xx", per_try="1s", timeout=None, attempts=3, **more):
    retries = {"attempts": attempts, "perTryTimeout": per_try, "retryOn": on, **more}
    return virtual(route(retries=retries, timeout=timeout))


def rule(host="web", subsets=None, **policy):
    return istio("DestinationRule", {"host": host, "trafficPolicy": policy, "subsets": subsets})


def service(name, port="http", app="web"):
    spec = {"selector": {"app": app}, "ports": [{"name": port, "port": 80}]}
    return {"kind": "Service", "metadata": {"name": name}, "spec": spec}


def timeouts(scenario):
    return scenario.workload.timeout, scenario.client.timeout


@pytest.mark.parametrize("version", ["v1", "v1beta1", "v1alpha3"])
def test_a_bare_route_retries_only_connections_within_the_clients_own_time(load, version):
    scenario, notes = load(POD, virtual(route(), version=version))
    assert (scenario.client.retries, scenario.client.retry_on) == (2, ("connect",))
    assert (scenario.service.longest_wait, scenario.service.serves_abandoned) == (5, False)
    assert "Istio's default" in notes
    assert "assumed to wait 5s" in notes


@pytest.mark.parametrize(
    ("on", "per_try", "retried"),
    [
        ("5xx", "1s", ALL),
        ("gateway-error", "1s", ALL),
        ("5xx", None, ("error", "connect")),
        ("reset", "1s", ("timeout", "connect")),
        ("connect-failure, 503", "1s", ("error", "connect")),
        (None, "1s", ("connect",)),
        ("504,deadline-exceeded,retriable-4xx", "1s", ()),
    ],
)
def test_retry_on_is_read_as_envoy_does(load, on, per_try, retried):
    front = load(POD, retrying(on, per_try))[0].service
    assert (front.client.retry_on if front.client.retries else ()) == retried
    assert front.serves_abandoned == ("timeout" in retried)


def test_a_grpc_servers_refusal_is_retried_by_default(load):
    assert load(POD, service("web", "grpc-api"), virtual(route()))[0].client.retry_on == ("error", "connect")


@pytest.mark.parametrize(
    ("mesh", "overrides", "expected"),
    [
        (retrying(timeout="2.5s"), [], (1, 2.5)),
        (retrying(timeout="0s"), [], (1, None)),
        (retrying(per_try="9s", timeout="8s"), [], (8, 8)),
        (retrying(attempts=0, timeout="8s"), [], (8, None)),
        (retrying(attempts=None), [], (5, None)),
        (virtual(route(timeout="24h")), [], (3600, 3600)),
        (virtual(route()), ["workload.timeout=30s"], (30, 30)),
        (virtual(route()), ["client.timeout=30s"], (30, 30)),
        (retrying(timeout="4s"), ["workload.timeout=2s"], (2, 4)),
    ],
)
def test_the_time_of_a_try_and_of_all(load, mesh, overrides, expected):
    assert timeouts(load(POD, mesh, overrides=overrides)[0]) == expected


def test_all_that_was_taken_is_said(load):
    assert (
        "From VirtualService mesh: client.retries=3, client.retry_on=[timeout, error, connect], client.backoff=100ms, "
        "workload.timeout=1s, client.timeout=4s."
    ) in load(POD, retrying(timeout="4s", backoff="0.1s"))[1]


@pytest.mark.parametrize(
    ("host", "namespace", "others", "leads_here"),
    [
        ("web", None, [], True),
        ("web", "ingress", [], False),
        ("web.shop.svc.cluster.local", "ingress", [], True),
        ("web.shop", "ingress", [], True),
        ("web.other.svc.cluster.local", "shop", [], False),
        ("web.shop.example.com", "shop", [], False),
        ("front", "shop", [], False),
        ("front", "shop", [service("front")], True),
        ("web", "shop", [service("web", app="db")], False),
    ],
)
def test_a_host_is_resolved_in_its_objects_namespace(load, host, namespace, others, leads_here):
    scenario, notes = load(POD, virtual(route(host), namespace=namespace), *others)
    assert (scenario.client.retries == 2, "no HTTP route to" in notes) == (leads_here, not leads_here)
    assert ("write it in full" in notes) == (host == "web.shop")


def test_of_several_routes_the_catch_all_of_these_pods_is_taken(load):
    upload = route(name="upload", match=[{"uri": {"prefix": "/up"}}], timeout="60s")
    subsets = [{"name": name, "labels": {"version": name}} for name in ("v1", "v2")]
    routes = virtual(upload, route(subset="v2", timeout="9s"), route(subset="v1", timeout="3s"))
    scenario, notes = load(POD, routes, rule(subsets=subsets))
    assert timeouts(scenario) == (3, 3)
    assert "timeouts: route upload of VirtualService mesh. All requests are taken to follow route 3 of" in notes


@pytest.mark.parametrize("host", ["web", "*.shop.svc.cluster.local"])
def test_a_rule_gives_the_budget_and_the_balancer(load, host):
    policy = rule(host, retryBudget={}, loadBalancer={"simple": "LEAST_REQUEST"}, outlierDetection={"interval": "1s"})
    scenario, notes = load(POD, retrying(), policy)
    assert (scenario.client.budget, scenario.workload.routing) == (20 / 80, "least-request")
    assert "Not simulated, of DestinationRule mesh: outlierDetection." in notes
    assert load(POD, policy)[0].client.budget is None


def test_the_pods_own_subset_replaces_the_rules_balancer(load):
    subset = {"name": "a", "labels": {"version": "v1"}, "trafficPolicy": {"loadBalancer": {"simple": "ROUND_ROBIN"}}}
    assert load(POD, rule(subsets=[subset], loadBalancer={"simple": "RANDOM"}))[0].workload.routing == "round-robin"


def test_a_queue_and_another_projects_virtual_service_take_nothing(load):
    assert load(POD, retrying(), overrides=["queue={}"])[0].client.retries == 0
    assert load(POD, retrying() | {"apiVersion": "gateway.solo.io/v1"})[0].client.retries == 0


@pytest.mark.parametrize(
    ("mesh", "message"),
    [
        (retrying(attempts=-1), "spec.http.0.retries.attempts: should be greater"),
        (retrying(per_try=2), "perTryTimeout: .* is not a duration"),
        (retrying("gateway-eror"), "Did you mean 'gateway-error'"),
        (retrying(perTryTimout="1s"), "Did you mean 'perTryTimeout'"),
        (virtual(route(retries=3)), "retries: expected keys and values"),
        (virtual(route(attempts=3)), "attempts: this key does not belong here"),
        (retrying(per_try=None, timeout="100ms"), "client.timeout .100ms. is below the SLO"),
        (rule(loadBalancer={"simple": "random"}), "loadBalancer.simple: should be"),
        (rule(retryBudget={"percent": 120}), "percent: should be less"),
    ],
)
def test_a_bad_value_is_named(load, mesh, message):
    with pytest.raises(InputError, match=message):
        load(POD, mesh)


@pytest.fixture
def arms(tmp_path):
    def arms(*objects, overrides=()):
        (base := tmp_path / "base.yaml").write_text(yaml.safe_dump_all([POD, hpa(), retrying(backoff="1s")]))
        (tmp_path / "own.yaml").write_text(yaml.safe_dump_all(objects))
        scenario = {"load": {"stages": [{"duration": "1m", "rps": 10}]}, "arms": {"own": {"manifest": "own.yaml"}}}
        (path := tmp_path / "s.yaml").write_text(yaml.safe_dump(scenario))
        return [arm.scenario for arm in Layers([str(base)], overrides=overrides).load(path, "reactive,own").arms]

    return arms


@pytest.mark.parametrize("beside", [POD, hpa()])
def test_an_arm_may_bring_other_retries(arms, beside):
    clients = [scenario.client for scenario in arms(beside, retrying("reset", attempts=1))]
    assert [(one.retries, one.backoff, len(one.retry_on)) for one in clients] == [(3, 1, 3), (1, 0.025, 2)]


def test_an_arm_with_another_timeout_is_refused_until_all_have_one(arms):
    with pytest.raises(InputError, match="at 1s for 'reactive' and 2s for 'own'"):
        arms(POD, retrying(per_try="2s"))
    base, own = arms(POD, overrides=["workload.timeout=2s"])
    assert (base.client.retries, own.client.retries, own.workload.timeout) == (3, 0, 2)
