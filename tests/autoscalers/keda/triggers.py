"""ScaledObjects for tests, and a monitoring that shows what a test tells it to."""

from dataclasses import dataclass

from capsim.scenario.changes import change_scenario, parse_scenario
from tests.sim.runs import steady

AT_INGRESS = "sum(rate(nginx_ingress_controller_requests[1m]))"
OF_THE_PODS = 'sum(rate(http_requests_total{container="web"}[1m]))'
RATE = {"s0-prometheus": "rate"}


def prometheus(query=AT_INGRESS, threshold=10, **metadata):
    given = {"serverAddress": "http://prometheus.example:9090", "query": query, "threshold": threshold}
    return {"type": "prometheus", "metadata": given | metadata}


def cron(start="0 8 * * *", end="0 18 * * *", replicas=5, timezone="UTC"):
    return {"type": "cron", "metadata": {"timezone": timezone, "start": start, "end": end, "desiredReplicas": replicas}}


def usage(kind="cpu", value=60):
    return {"type": kind, "metricType": "Utilization", "metadata": {"value": value}}


def broker(kind, **metadata):
    return {"type": kind, "metadata": metadata}


def consumer(trigger, workload=None, cluster=None, **spec):
    """Of 12 partitions, with a minute for each message."""
    signals = {"s0-prometheus": "backlog"} if trigger["type"] == "prometheus" else {}
    scenario = scenario_on(trigger, signals=signals, workload=workload, **spec)
    return change_scenario(scenario, {"queue.partitions": 12, "slo.p95": "1m", "cluster": cluster or {}})


def scenario_on(*triggers, signals=RATE, workload=None, **spec):
    data = {"name": "test", "load": steady(10, 60), "keda": {"triggers": list(triggers), **spec}, "signals": signals}
    return parse_scenario(data | {"workload": workload or {}}, "The test")


@dataclass
class Showing:
    value: float | None
    ready: int = 1

    def at_ingress(self, window):
        return self.value

    def total(self, signal, window=0):
        return self.value

    def counted(self, signal):
        return self.value

    def ready_pods(self):
        return self.ready
