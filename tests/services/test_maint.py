"""The extender's side of kube-scheduler's protocol."""

import io
import json

from capsim.control.maintenance import ANNOTATION, format_time
from capsim.services.maint import MaintExtender

NOW = 1_900_000_000


def node(name, start=None):
    annotations = {"annotations": {ANNOTATION: start}} if start else {}
    return {"metadata": {"name": name, **annotations}, "status": {"allocatable": {"cpu": "2"}}}


def post(extender, path, body):
    text, statuses = json.dumps(body).encode(), []
    environ = {"PATH_INFO": path, "REQUEST_METHOD": "POST", "CONTENT_LENGTH": len(text), "wsgi.input": io.BytesIO(text)}
    (answer,) = extender(environ, lambda status, _: statuses.append(int(status[:3])))
    return statuses[0], json.loads(answer)


def attempt(*nodes):
    return {"Pod": {"metadata": {"name": "p", "uid": "1"}}, "Nodes": {"items": list(nodes)}, "NodeNames": None}


def test_the_filter_returns_whole_nodes_and_refuses_beyond_preemption():
    nodes = node("free"), node("soon", format_time(NOW + 1800)), node("typo", "tomorrow")
    _, answer = post(MaintExtender(lambda: NOW), "/filter", attempt(*nodes))
    assert answer["Nodes"]["items"] == [nodes[0]]
    assert "node will start maintenance" in answer["FailedAndUnresolvableNodes"]["soon"]
    assert "'tomorrow'" in answer["FailedAndUnresolvableNodes"]["typo"]


def test_filter_and_score_of_one_attempt_share_one_now():
    times = iter([NOW, NOW + 3600])
    extender, asked = MaintExtender(lambda: next(times)), attempt(node("a", format_time(NOW + 195 * 60)), node("b"))
    post(extender, "/filter", asked)
    assert post(extender, "/prioritize", asked) == (200, [{"Host": "a", "Score": 50}, {"Host": "b", "Score": 100}])


def test_a_scheduler_that_sends_only_names_is_told_what_to_change():
    status, answer = post(MaintExtender(), "/filter", attempt() | {"Nodes": None, "NodeNames": ["a"]})
    assert (status, "nodeCacheCapable" in answer["Error"]) == (400, True)
