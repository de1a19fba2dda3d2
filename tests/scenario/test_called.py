import pytest

from capsim.errors import InputError, Unanswered
from tests.sim.runs import prepare, steady


def calling(*names, **workload):
    return {"workload": {"calls": [{"service": name, "count": 2} for name in names], **workload}}


def test_visits_and_waits_add_up_over_every_path():
    services = {"db": calling(service_time="1ms"), "api": calling("db", service_time="10ms"), "idle": {}}
    front, db, api = prepare(steady(1, 10), **calling("api", "db"), services=services).scenario.all_services
    assert (front.visits, api.visits, db.visits) == (1, 2, 2 * 2 + 2)
    assert front.alone.wait_time == pytest.approx(2 * (0.010 + 2 * 0.001) + 2 * 0.001)


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        (calling("db"), "workload.calls names 'db', which is not under services. Add it"),
        (calling("bd") | {"services": {"db": {}}}, "names 'bd'.*db"),
        (calling("a") | {"services": {"a": calling("b"), "b": calling("a")}}, r"in a circle \(. → . → .\)"),
        (calling("a") | {"services": {"a": calling("a")}}, r"in a circle \(a → a\)"),
        ({"queue": {}, "client": {"retries": 1}}, "client is for requests"),
        ({"client": {"budget": 20}}, "write 20 % as 0.2"),
        ({"client": {"budget": "20%"}}, "write 20 % as 0.2"),
        ({"keda": {"triggers": [{"type": "kafka", "metadata": {"lagTreshold": 5}}]}}, "did you mean lagThreshold"),
        ({"queue": {}, "knative": {}}, "knative scales on requests"),
        ({"client": {"timeout": "100ms"}}, r"client.timeout \(100ms\) is below the SLO"),
        ({"workload": {"liveness": {"successThreshold": 2}}}, "successThreshold must be 1"),
        (
            calling("db") | {"services": {"db": calling(timeout="1ms")}, "cluster": {"network_latency": "2ms"}},
            "at least services.db.workload.timeout",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_is_refused_by_name(sections, message):
    with pytest.raises(InputError, match=message):
        prepare(steady(1, 10), **sections)


def test_an_attempt_may_be_shorter_than_the_slo_if_the_retries_are_not():
    service = prepare(steady(1, 10), workload={"timeout": "100ms"}, client={"retries": 2}).scenario.service
    assert service.longest_wait == pytest.approx(3 * 0.1 + 0.025 + 0.05)


def test_a_question_on_a_called_services_metric_is_answered_under_its_name():
    metric = {"type": "Pods", "pods": {"metric": {"name": "m"}, "target": {"type": "AverageValue", "averageValue": 5}}}
    with pytest.raises(Unanswered, match=r"(?s)In services.db: .*--set services.db.signals.m=rate"):
        prepare(steady(1, 10), **calling("db"), services={"db": {"hpa": {"maxReplicas": 3, "metrics": [metric]}}})
