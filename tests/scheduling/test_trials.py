"""A layout counts pod by pod, and must say what the scheduler's filters say of a table that is built afresh."""

import random

import numpy as np
import pytest

from capsim.kube.placement import ZONE
from capsim.scheduling import State, make_node, make_pod
from capsim.scheduling.node_info import NodeInfo
from capsim.scheduling.node_table import NodeTable
from capsim.scheduling.topology import PodAffinityFilter, SpreadFilter
from capsim.scheduling.trials import Layout
from tests.scheduling.rules import any_labels, any_rules


def any_node(rng, name):
    labels = {ZONE: rng.choice("xyz")} | ({"rack": rng.choice("12")} if rng.random() < 0.8 else {})
    return make_node(name, {"cpu": 4}, labels=labels, unschedulable=rng.random() < 0.2)


def any_pod(rng, has_affinity):
    rules = any_rules(rng, ["default"]) | ({} if has_affinity else {"affinity": {}})
    selector = {"rack": "1"} if rng.random() < 0.3 else {}
    return make_pod("model", metadata={"labels": any_labels(rng)}, nodeSelector=selector, **rules)


def replica(rng, models):
    pod = rng.choice(models)
    pod = pod.admitted("", 0, type(pod.status)())
    pod.status.enter(State.TERMINATING if rng.random() < 0.15 else State.RUNNING)
    return pod


def refused(pod, infos):
    table, everywhere = NodeTable(infos.values()), np.ones(len(infos), np.bool_)
    refusals = [one for rule in (SpreadFilter(), PodAffinityFilter()) for one in rule.refusals(pod, table, everywhere)]
    return {name for row, name in enumerate(table) if any(one.nodes[row] for one in refusals)}


@pytest.mark.parametrize("has_affinity", [False, True])
def test_a_layout_and_its_copies_agree_with_the_filters(has_affinity):
    rng, partly_refused = random.Random(1), 0
    for _ in range(25):
        models = [any_pod(rng, has_affinity) for _ in range(6)]
        nodes = [NodeInfo.empty(any_node(rng, f"n{number}")) for number in range(rng.randrange(5))]
        infos = {info.name: info.with_pods(replica(rng, models) for _ in range(3)) for info in nodes}
        first = Layout(NodeTable(infos.values()))
        first.add(booting := any_node(rng, "booting"))
        trials = [(first.copy(), infos | {booting.name: NodeInfo.empty(booting)})]
        for step in range(40):
            layout, infos = rng.choice(trials)
            name, draw = rng.choice(list(infos)), rng.random()
            if draw < 0.1:
                trials.append((layout.copy(), infos.copy()))
            elif draw < 0.2:
                layout.add(node := any_node(rng, f"new{step}"))
                infos[node.name] = NodeInfo.empty(node)
            elif draw < 0.3:
                layout.vacate(name)
                infos[name] = NodeInfo.empty(infos[name].node)
            else:
                layout.put(pod := replica(rng, models), name)
                infos[name] = infos[name].with_pod(pod)
            allowed, expected = layout.allowed(pod := rng.choice(models), False), refused(pod, infos)
            assert {name for name in infos if not allowed(name)} == expected
            partly_refused += 0 < len(expected) < len(infos)
    assert partly_refused > 100
