import pytest

from capsim.errors import InputError
from capsim.kube.pod import PodManifest, PodTemplate
from tests.scheduling.stories import pod


def test_requests_are_the_most_that_containers_need_at_once():
    def container(cpu, **more):
        return {"resources": {"requests": {"cpu": cpu}, "limits": {"cpu": 9}}, **more}

    sidecar = container(1, restartPolicy="Always")
    assert pod(containers=[container(1), container("500m")]).requests == {"cpu": 1500}
    assert pod(cpu=1, initContainers=[container(3), container(2)]).requests == {"cpu": 3000}
    assert pod(cpu=2, initContainers=[sidecar, container(3)], overhead={"cpu": "100m"}).requests == {"cpu": 4100}


@pytest.mark.parametrize(
    ("refusing", "container", "spec", "words"),
    [
        (PodManifest, {"ports": [{"hostPort": "${PORT}"}]}, {}, "spec.containers.0.ports.0.hostPort"),
        (PodManifest, {}, {"tolerations": [{"operator": "Near"}]}, "spec.tolerations.0.operator"),
        (PodManifest, {"resources": {"limits": {"example.com/fpga": "some"}}}, {}, "not a Kubernetes quantity"),
        (PodTemplate, {"readinessProbe": {"periodSeconds": "5s"}}, {}, "readinessProbe.periodSeconds"),
        (PodTemplate, {"resources": {"requests": {"cpu": "512Mi"}}}, {}, "requests.cpu: this is 536,870,912 cores"),
        (PodTemplate, {"name": None}, {}, "spec.containers.0.name: this key is required"),
        (PodTemplate, {}, {"initContainers": [{"name": "app", "restartPolicy": "Always"}]}, "two containers are named"),
    ],
)
def test_a_fault_stops_only_the_reader_that_needs_the_key(refusing, container, spec, words):
    data = {"metadata": {"name": "p", "namespace": "n"}, "spec": {"containers": [{"name": "app"} | container]} | spec}
    with pytest.raises(InputError, match=words):
        refusing.parse(data, "The pod")
    (PodTemplate if refusing is PodManifest else PodManifest).parse(data, "The pod")
