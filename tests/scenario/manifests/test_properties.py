"""One random service, written in any of the ways that Kubernetes accepts, reads back as that service."""

import json
from decimal import Decimal

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from kubernetes.utils import parse_quantity as reference_quantity

from capsim.scenario.loading import load_scenario
from tests.scenario.manifests.builders import container, deployment, hpa

MILLICORES = st.integers(1, 64_000)
SERVICE = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}}
WRITERS = [
    yaml.safe_dump_all,
    lambda objects: yaml.safe_dump_all([None, *objects, None], default_flow_style=True),
    lambda objects: yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": objects}),
    lambda objects: json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}, indent="\t"),
]


def spellings(milli):
    cores = Decimal(milli) / 1000
    texts = [f"{milli}m", f"+{milli}.0m", f"{milli}000u", f"{milli}e-3", f"{milli}E-3", f"{cores / 1000:f}k"]
    return st.sampled_from([*texts, f"{milli * 10**6}n", f"{cores:f}", f"{cores / 1024:f}Ki", float(cores)])


def cpu_target(version, percent):
    if version == "v1":
        return {"targetCPUUtilizationPercentage": percent}
    target = {"target": {"type": "Utilization", "averageUtilization": percent}}
    resource = {"targetAverageUtilization": percent} if version == "v2beta1" else target
    return {"metrics": [{"type": "Resource", "resource": {"name": "cpu", **resource}}]}


@settings(derandomize=True, deadline=None)
@given(
    data=st.data(),
    amounts=st.tuples(MILLICORES, MILLICORES).map(sorted),
    sidecars=st.lists(MILLICORES, max_size=3),
    bounds=st.tuples(st.integers(1, 10_000), st.integers(1, 10_000)).map(sorted),
    percent=st.integers(1, 500),
    version=st.sampled_from(["v1", "v2beta1", "v2beta2", "v2"]),
    write=st.sampled_from(WRITERS),
)
def test_a_service_reads_back(tmp_path_factory, data, amounts, sidecars, bounds, percent, version, write):
    request, limit, *others = (data.draw(spellings(milli)) for milli in (*amounts, *sidecars))
    containers = [container("web", request, limit), *(container(f"c{n}", cpu, None) for n, cpu in enumerate(others))]
    objects = [
        deployment(*data.draw(st.permutations(containers))),
        hpa(version=version, minReplicas=bounds[0], maxReplicas=bounds[1], **cpu_target(version, percent)),
        SERVICE,
    ]
    path = tmp_path_factory.getbasetemp() / "service.yaml"
    encoding = data.draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
    newline = data.draw(st.sampled_from(["\n", "\r\n"]))
    path.write_text(write(data.draw(st.permutations(objects))), encoding, newline=newline)

    scenario = load_scenario("spike", manifests=[str(path)])
    workload = scenario.workload
    assert [scenario.hpa.min_replicas, scenario.hpa.max_replicas] == bounds
    assert [metric.target.average_utilization for metric in scenario.hpa.metrics] == [percent]
    assert [workload.cpu_request, workload.cpu_limit] == [float(reference_quantity(cpu)) for cpu in (request, limit)]
    assert round(workload.cpu_requested() * 1000) == amounts[0] + sum(sidecars)
