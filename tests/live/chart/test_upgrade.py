"""From the scaler that capsim 0.1 deploys, by its own code and image, to the chart, as docs/how-to/deploy.md says."""

import io
import os
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import pytest
import yaml

from capsim.live.kind import NAME
from capsim.live.waiting import wait_until
from capsim.services import hpa_marks
from tests.live.chart.company import SHOP, hpa, hpa_ref

pytestmark = [pytest.mark.live, pytest.mark.full]

RELEASE = "f782e51"
SCENARIO = {
    "load": {"start_rps": 10, "stages": [{"duration": "60s", "rps": 10}]},
    "slo": {"p95": "1s"},
    "workload": {"service_time": "5ms"},
    "cluster": {"scrape_interval": "5s"},
    "live": {
        "deployment": "checkout",
        "namespace": SHOP,
        "url": "http://checkout.shop.svc",
        "prometheus": "capsim/prometheus:9090",
        "queries": {"rate": "vector(50)", "service_time": "vector(0.005)"},
    },
}


@pytest.fixture
def released(tmp_path):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=Path(__file__).parent.parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs a clone that has the commit {RELEASE}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path / "release", filter="data")

    uv, home = [sys.executable, "-m", "uv", "--quiet"], tmp_path / "environment"
    subprocess.run([*uv, "venv", "--python", sys.executable, home], check=True)
    subprocess.run([*uv, "pip", "install", "--python", home, tmp_path / "release"], check=True)

    def run(*arguments):
        command = [home / "bin/capsim", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": ""}, text=True)

    return run


def test_the_floor_never_falls_and_never_has_two_writers_and_all_is_given_back(capsim, company, released, tmp_path):
    capsim("deploy", "monitoring")
    written = [*company.echo("checkout"), hpa("checkout")]
    (tmp_path / "app.yaml").write_text(yaml.safe_dump_all(written))
    (tmp_path / "checkout.yaml").write_text(yaml.safe_dump(SCENARIO))
    company.commit(*written)
    image = released("image").strip()
    subprocess.run(["kind", "load", "docker-image", image, "--name", NAME], check=True)
    given = ("--scenario=checkout.yaml", "--manifest=app.yaml", "--policy=adaptive")
    old = released("deploy", "--render", *given, f"--image=capsim={image}")
    company.kubectl("apply", "-f", "-", input=old)
    company.switch("checkout", "predictive")

    def seen():
        return company.kube.get(hpa_ref("checkout"))

    wait_until(lambda: company.floor("checkout") > 2 and hpa_marks.cpu_target_of(seen()) != 60, 180, "0.1 did not act")
    (tmp_path / "values.yaml").write_text(capsim("deploy", "--values", *given, cwd=tmp_path).stdout)
    company.install(tmp_path / "values.yaml")

    def status():
        return company.ask("/status", leader).get("shop/checkout", {}) if (leader := company.leader()) else {}

    wait_until(lambda: "capsim-checkout-scaler" in status().get("detail", ""), 120, "it did not see the old scaler")
    assert (hpa_marks.mark(seen(), hpa_marks.CLAIM), hpa_marks.cpu_target_of(seen()) != 60) == ("", True)

    company.kubectl("delete", "-f", "-", input=old)
    floors, until = [], time.monotonic() + 45
    while time.monotonic() < until:
        floors.append(company.floor("checkout"))
        time.sleep(0.5)
    assert (status()["state"], hpa_marks.cpu_target_of(seen()), min(floors) > 2) == ("following", 60, True)

    company.helm("uninstall", "capsim")
    assert (seen()["spec"], seen()["metadata"]["annotations"]) == (written[-1]["spec"], {"team": "shop"})
