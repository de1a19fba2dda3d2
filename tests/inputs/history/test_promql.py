import pytest

from capsim.clients.prometheus import Prometheus
from capsim.inputs.history.promql import selectors, with_selectors
from tests.prometheus_server import running_prometheus

NARROWED = [
    "sum(rate(hits_total{@}[1m]))",
    'sum by (pod, job) (rate(hits_total{@,path=~"/{id}[12]",a=\'b"\'}[1m] offset 1h)) * 1e3',
    "SUM WITHOUT(pod)(job:hits:rate5m{@}) OR on() vector(0)",
    'sum(rate({@,__name__="hits"}[5m])) by (code) > bool 0.5',
    'rate(a{@} [1m]) * on (pod) group_left (team) label_replace(info{@}, "pod", "$1", "name", "(.*)")',
    "max_over_time(rate(order_total{@}[1m])[5m:30s]) unless offset_hits{@} # and hits\n",
]
"""With @ wherever the matcher goes."""
MATCHER = r'site="e\"u\\"'


@pytest.mark.parametrize("narrowed", NARROWED)
def test_every_selector_is_narrowed_and_nothing_else(narrowed):
    query = narrowed.replace("{@}", "").replace("@,", "")
    changed = with_selectors(query, lambda selector: selector.narrowed({"site": 'e"u\\'}))
    assert changed == narrowed.replace("@", MATCHER)


@pytest.mark.slow
def test_prometheus_parses_the_narrowed_queries(tmp_path):
    with running_prometheus(tmp_path) as server:
        for narrowed in NARROWED:
            Prometheus(server.url).series(narrowed.replace("@", MATCHER))


def test_a_join_for_labels_gives_no_numbers():
    [counter] = selectors('sum(rate(hits{site="eu"}[1m]) * on (pod) kube_pod_labels)')
    assert (counter.equal_to("site"), counter.equal_to("te")) == ("eu", None)
