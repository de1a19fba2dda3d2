"""The mode under the writes that GitOps tools make, by real kubectl and Helm on the real API server.

kustomize-controller applies server-side with force. Argo CD does so too, or applies client-side. helm-controller
upgrades the release. Their ignore rules are played here: the live value takes the place of Git's.
"""

import shutil
import subprocess
from copy import deepcopy

import pytest
import yaml

from capsim.services import hpa_marks
from tests.live.scaler_bench import ScalerBench
from tests.services.stub_server import serving

pytestmark = [pytest.mark.live, pytest.mark.full]

APPLIES = {
    "kustomize-controller": ("--server-side", "--force-conflicts"),
    "argocd-controller": (),
}
TOOLS = (*APPLIES, "helm-client-side", "helm-server-side")


class Git:
    """The HPA with the annotations that the rendered file asks for, and a tool that syncs it."""

    def __init__(self, bench, target, tool, folder, rendered):
        self._bench, self._tool, self._folder, self._kubeconfig = (
            bench,
            tool,
            folder,
            f"--kubeconfig={target.kubeconfig}",
        )
        paragraphs = rendered.partition("---")[0].split("#\n")[1:]
        marks, argo = (yaml.safe_load("\n".join(line[1:] for line in one.splitlines()[1:])) for one in paragraphs[:2])
        self._ignored = argo["spec"]["ignoreDifferences"][0]["jsonPointers"]
        self._kept_floor = paragraphs[4].splitlines()[-1].partition("minReplicas: ")[2]
        self.hpa = deepcopy(bench.manifest)
        self.hpa["metadata"] |= marks["metadata"]

    def sync(self, follows_advice):
        hpa, folder = deepcopy(self.hpa), self._folder
        if self._tool in APPLIES:
            for pointer in self._ignored if follows_advice else ():
                _copy(self._bench.hpa, hpa, [key.replace("~1", "/") for key in pointer.split("/")[1:]])
            (folder / "hpa.yaml").write_text(yaml.safe_dump(hpa))
            flags = (*APPLIES[self._tool], f"--field-manager={self._tool}", f"--cache-dir={folder}")
            command = ["kubectl", "apply", "-f", folder / "hpa.yaml", *flags]
        else:
            text = yaml.safe_dump(hpa)
            (folder / "templates").mkdir(exist_ok=True)
            (folder / "Chart.yaml").write_text("{apiVersion: v2, name: web, version: 1.0.0}")
            floor = f"minReplicas: {self._kept_floor if follows_advice else 3}"
            (folder / "templates/hpa.yaml").write_text(text.replace("minReplicas: 3", floor))
            command = ["helm", "upgrade", "--install", hpa["metadata"]["name"], folder, "--namespace=default"]
            is_server_side = self._tool == "helm-server-side"
            command += ["--server-side=true", "--force-conflicts"] if is_server_side else ["--server-side=false"]
        subprocess.run([*command, self._kubeconfig], check=True, timeout=120)


def _copy(live, desired, path):
    for key in path[:-1]:
        live, desired = live[key], desired[key]
    if path[-1] in live:
        desired[path[-1]] = live[path[-1]]


@pytest.fixture(scope="module")
def target(cluster):
    if missing := [tool for tool in ("kubectl", "helm") if not shutil.which(tool)]:
        pytest.skip(f"not on the PATH: {', '.join(missing)}")
    return cluster


@pytest.fixture
def bench(target):
    bench = ScalerBench(target.kube)
    with serving(lambda _: (200, bench.prediction, {})) as bench.predictor:
        bench.start()
        yield bench
    target.kube.delete(bench.ref)


@pytest.fixture(params=TOOLS)
def git(request, capsim, bench, target, tmp_path):
    live = f"live={{deployment: web, hpa: {bench.ref.name}, namespace: default, queries: {{rate: a, service_time: b}}}}"
    settings = (live, "hpa={minReplicas: 3, maxReplicas: 12}", "workload={cpu_request: 1, cpu_limit: 1}")
    rendered = capsim("deploy", "--render", *(f"--set={one}" for one in settings), "--image=capsim=capsim:1")
    return Git(bench, target, request.param, tmp_path, rendered.stdout)


@pytest.fixture
def switch(capsim, bench, target, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(target.kubeconfig))
    place = (f"--context={target.context}", "--namespace=default", f"--hpa={bench.ref.name}", "--yes")
    return lambda mode: capsim("mode", mode, *place)


def test_with_the_rendered_advice_a_sync_switches_it_neither_off_nor_on(git, bench, switch):
    git.sync(follows_advice=False)  # nothing is live yet
    assert bench.step(8) == 3
    for mode, maximum, floor, state in (("predictive", 13, 8, "following"), ("observe", 14, 3, "observing")):
        switch(mode)
        assert bench.step(8) == floor
        assert git.hpa["metadata"]["annotations"].items() <= bench.hpa["metadata"]["annotations"].items()
        git.hpa["spec"]["maxReplicas"] = maximum
        git.sync(follows_advice=True)
        assert (bench.step(8), bench.scaler.status.state, bench.hpa["spec"]["maxReplicas"]) == (floor, state, maximum)


def test_it_stays_off_even_with_the_mode_in_git_and_no_ignore_rule(git, bench, switch):
    git.hpa["metadata"]["annotations"][hpa_marks.MODE] = "predictive"
    git.sync(follows_advice=False)
    assert bench.step(8) == 8
    switch("observe")
    git.sync(follows_advice=False)
    assert hpa_marks.mark(bench.hpa, hpa_marks.MODE) == "predictive"
    assert (bench.step(8), bench.scaler.status.state) == (3, "observing")
    switch("predictive")
    assert bench.step(8) == 8
