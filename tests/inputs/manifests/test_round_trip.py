"""A known service, written in every version, form and spelling, reads back as itself or is refused."""

import json
import random
from contextlib import suppress
from decimal import Decimal

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from kubernetes.utils import parse_quantity as reference_quantity

from capsim.errors import InputError
from capsim.inputs.layers import load_scenario
from tests.inputs.manifests.builders import APP_SERVES, container, deployment, hpa
from tests.scenario.seeded import SEEDED

VERSIONS = ["v1", "v2beta1", "v2beta2", "v2"]
ALPHA = "autoscaling.alpha.kubernetes.io/"
DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
WRITERS = [
    lambda objects: yaml.dump_all(objects, Dumper=DUMPER),
    lambda objects: yaml.dump_all([None, *objects, None], Dumper=DUMPER, default_flow_style=True),
    lambda objects: yaml.dump({"apiVersion": "v1", "kind": "List", "items": objects}, Dumper=DUMPER, indent=4),
    lambda objects: json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}, indent="\t"),
    json.dumps,
]
MISSPELLINGS = [str.lower, str.upper, str.capitalize, lambda key: key[:-1], lambda key: key + "s"]


def cpu_spelled(rng, milli):
    cores = Decimal(milli) / 1000
    texts = [f"{milli}m", f"+{milli}.0m", f"{milli}000u", f"{milli}e-3", f"{milli}E-3", f"{cores / 1000:f}k"]
    spelling = rng.choice([*texts, f"{milli * 10**6}n", f"{cores:f}", f"{cores / 1024:f}Ki", float(cores)])
    assert float(reference_quantity(spelling)) == milli / 1000
    return spelling


def service(rng, version):
    """Its objects, and the figures that they state."""

    def count(number):
        return rng.choice([number, str(number), float(number)])

    request, limit, beside = sorted(rng.randint(1, 64_000) for _ in range(3))
    least, most = sorted(rng.sample(range(2, 10_000), 2))
    percent, rate, window, delay, grace, mebibytes = (rng.randint(31, 79) for _ in range(6))

    app = container("app", cpu_spelled(rng, request), cpu_spelled(rng, limit))
    memory = rng.choice([f"{mebibytes}Mi", f"{mebibytes * 1024}Ki", mebibytes * 2**20])
    app["resources"][rng.choice(["requests", "limits"])]["memory"] = memory
    app[rng.choice(["readinessProbe", "startupProbe"])] = {"initialDelaySeconds": count(delay), "periodSeconds": 4}
    sidecar = container("logs", *rng.sample([cpu_spelled(rng, beside), None], 2))
    native = {"initContainers": [sidecar | {"restartPolicy": "Always"}]} if rng.random() < 0.5 else {}
    kind = rng.choice(["Deployment", "StatefulSet", "Rollout"])
    containers = [app] if native else rng.sample([app, sidecar], 2)
    pod = deployment(*containers, kind=kind, terminationGracePeriodSeconds=count(grace), **native)

    behavior, annotations = {"scaleDown": {"stabilizationWindowSeconds": count(window)}}, None
    if version in ("v1", "v2beta1"):
        cpu = {"name": "cpu", "targetAverageUtilization": count(percent)}
        pods = {"metricName": "hits", "targetAverageValue": f"{rate}000m"}
        annotations = {f"{ALPHA}behavior": json.dumps({"ScaleDown": {"StabilizationWindowSeconds": window}})}
    else:
        cpu = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": count(percent)}}
        pods = {"metric": {"name": "hits"}, "target": {"type": "AverageValue", "averageValue": count(rate)}}
    spec = {"metrics": [{"type": "Pods", "pods": pods}, {"type": "Resource", "resource": cpu}]}
    if version == "v1":
        annotations[f"{ALPHA}metrics"] = json.dumps(spec["metrics"][:1])
        spec = {"targetCPUUtilizationPercentage": count(percent)}
    spec |= {"minReplicas": count(least), "maxReplicas": count(most)} | ({} if annotations else {"behavior": behavior})

    objects = rng.sample([pod, hpa(version=version, kind=kind, annotations=annotations, **spec)], 2)
    of_hpa = (least, most, [f"hits at {rate} a pod", f"cpu at {percent} %"], window)
    return objects, (*of_hpa, [request / 1000, beside / 1000], limit / 1000, mebibytes * 2**20, delay + 3, grace)


def read(rng, objects, path):
    encoding, newline = rng.choice(["utf-8", "utf-8-sig", "utf-16"]), rng.choice(["\n", "\r\n"])
    path.write_text(rng.choice(WRITERS)(objects), encoding, newline=newline)
    scenario = load_scenario("spike", APP_SERVES, [str(path)])
    spec, pod = scenario.hpa, scenario.workload
    window = spec.behavior and spec.behavior.scale_down and spec.behavior.scale_down.stabilization_window_seconds
    of_hpa = (spec.min_replicas, spec.max_replicas, [metric.description for metric in spec.metrics], window)
    requests = [one.cpu_request for one in pod.containers()]
    return (*of_hpa, requests, pod.cpu_limit, pod.memory_request, pod.startup, pod.grace_period)


def keys_in(node, parent=None):
    """Each key, with its mapping and the one around that. The names of annotations are anyone's to choose."""
    if isinstance(node, list):
        for item in node:
            yield from keys_in(item, parent)
    for key, value in node.items() if isinstance(node, dict) else ():
        if value is not None:
            yield node, key, parent
            yield from keys_in(value, node) if key != "annotations" else ()


def mistype(rng, objects):
    node, key, parent = rng.choice(list(keys_in(objects)))
    homes = [value for name, value in node.items() if isinstance(value, dict) and name not in (key, "annotations")]
    # A pod has a `restartPolicy` and `resources` too, so moved out there they make another valid manifest.
    homes += [parent] if parent and key not in ("restartPolicy", "resources") else []
    if (homes := [home for home in homes if key not in home]) and rng.random() < 0.5:
        rng.choice(homes)[key] = node.pop(key)
    else:
        value = node.pop(key)
        node[rng.choice(MISSPELLINGS)(key)] = value


def check(seed, version, path):
    rng = random.Random(seed)
    objects, stated = service(rng, version)
    assert read(rng, objects, path) == stated
    mistype(rng, objects)
    with suppress(InputError):
        assert read(rng, objects, path) == stated


@pytest.mark.parametrize("version", VERSIONS)
def test_a_service_reads_as_it_was_written_or_is_refused(tmp_path, version):
    for seed in range(12):
        check(f"{version} {seed}", version, tmp_path / "app.yaml")


@pytest.mark.slow
@settings(SEEDED, max_examples=600)
@given(seed=st.integers(), version=st.sampled_from(VERSIONS))
def test_and_so_do_many_more(tmp_path_factory, seed, version):
    check(seed, version, tmp_path_factory.getbasetemp() / "app.yaml")
