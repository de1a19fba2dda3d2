import pytest

from capsim.errors import CapsimError
from capsim.scheduling import Extender, FilterResult, GenericScheduler
from tests.scheduling.stories import ABC, by_name, hosts, lives, never, node, pod, told, why_pending


def keeping(names, **settings):
    def keep(arguments):
        kept = [one for one in arguments.nodes if one.name in names]
        return FilterResult(kept, failed_nodes={one.name: "not kept" for one in arguments.nodes if one not in kept})

    return Extender("keeper", keep, **settings)


def test_extenders_filter_in_order_until_no_node_is_left():
    assert hosts(told(ABC, (0, pod()), scheduler=GenericScheduler(extenders=[keeping("bc"), keeping("ac")]))) == ["c"]
    scheduler = GenericScheduler(extenders=[keeping("a"), keeping("b"), Extender("last", never)])
    assert why_pending(told(ABC, (0, pod()), scheduler=scheduler)) == "0/3 nodes are available: 3 not kept."


@pytest.mark.parametrize("capable", [False, True])
def test_an_extender_deals_in_names_or_in_nodes_and_never_both(capable):
    seen = []

    def last(arguments):
        seen.append((arguments.nodes and [one.name for one in arguments.nodes], arguments.node_names))
        return FilterResult(nodes=[ABC[1]], node_names=["c"])

    scheduler = GenericScheduler(extenders=[Extender("e", last, node_cache_capable=capable)])
    assert hosts(told(ABC, (0, pod()), scheduler=scheduler)) == ["c" if capable else "b"]
    assert seen == [(None, ["a", "b", "c"]) if capable else (["a", "b", "c"], None)]


def test_an_unknown_name_from_an_extender_is_an_error():
    extender = Extender("e", lambda _: FilterResult(node_names=["ghost"]), node_cache_capable=True)
    with pytest.raises(CapsimError, match="Extender e returned 'ghost'"):
        told(ABC, (0, pod()), scheduler=GenericScheduler(extenders=[extender]))


def test_an_ignorable_extender_s_error_leaves_the_candidates_as_they_were(caplog):
    extender = Extender("e", lambda _: FilterResult([ABC[0]], error="timed out"), ignorable=True)
    assert hosts(told(ABC, (0, pod()), scheduler=GenericScheduler([], [by_name(c=1)], [extender]))) == ["c"]
    assert "extender e failed: timed out" in caplog.text


def test_a_fatal_error_fails_one_attempt_and_loses_no_earlier_binding():
    errors = iter(["", "timed out", ""])
    extender = Extender("e", lambda arguments: FilterResult(arguments.nodes, error=next(errors)))
    simulation = told([node()], (0, pod("a")), (0, pod("b")), scheduler=GenericScheduler(extenders=[extender]))
    assert lives(simulation) == {"a": ("n", 0, 100), "b": ("n", 10, 110)}
