import pytest

from capsim.clients.prometheus_history import History
from capsim.experiment.production.promql import selectors, with_selectors
from tests.experiment.production.service import START


@pytest.mark.parametrize(
    "narrowed",
    [
        "sum(rate(hits_total{@}[1m]))",
        'sum by (pod, job) (rate(hits_total{@,path=~"/{id}[12]",a=\'b"\'}[1m] offset 1h)) * 1e3',
        "SUM WITHOUT(pod)(job:hits:rate5m{@}) OR on() vector(0)",
        'sum(rate({@,__name__="hits"}[5m])) by (code) > bool 0.5',
        'rate(a{@} [1m]) * on (pod) group_left (team) label_replace(info{@}, "pod", "$1", "name", "(.*)")',
        "max_over_time(rate(order_total{@}[1m])[5m:30s]) unless offset_hits{@} # and hits\n",
    ],
)
def test_every_selector_is_narrowed_and_nothing_else(prometheus, narrowed):
    query = narrowed.replace("{@}", "").replace("@,", "")
    changed = with_selectors(query, lambda selector: selector.narrowed({"site": 'e"u\\'}))
    assert changed == narrowed.replace("@", r'site="e\"u\\"')
    History(prometheus).range(changed, START, START, 1)  # Prometheus parses it


def test_a_join_for_labels_gives_no_numbers():
    [counter] = selectors('sum(rate(hits{site="eu"}[1m]) * on (pod) kube_pod_labels)')
    assert (counter.equal_to("site"), counter.equal_to("te")) == ("eu", None)
