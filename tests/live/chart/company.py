"""What a company has around the chart: its Prometheus, a namespace of services, Helm and kubectl."""

import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import yaml

from capsim.assets import asset
from capsim.autoscalers.hpa.spec import cpu_metric
from capsim.clients.kubernetes import Ref
from capsim.clients.login import SecretLogin
from capsim.clients.port_forward import behind, forwarding
from capsim.live import manifests
from capsim.live.environment import BASE_IMAGE
from capsim.live.kind import KindCluster
from capsim.live.prometheus_access import AsPodsSeeIt
from capsim.live.waiting import wait_for_rollout, wait_until
from tests.certificates import PASSWORD, USERNAME, make_certificates, web_config

HOME, SHOP = "capsim-system", "shop"
URL = "https://prometheus.monitoring.svc/metrics-store"
LOGIN = {part: f"login/{part}" for part in ("username", "password", "ca", "cert", "key")}
LOGIN["headers"] = {"X-Scope-OrgID": "shop"}
LEASE = Ref("coordination.k8s.io/v1", "Lease", HOME, "capsim-scaler")
ON_THE_CONTROL_PLANE = {
    "nodeSelector": {"node-role.kubernetes.io/control-plane": ""},
    "tolerations": [{"operator": "Exists", "effect": "NoSchedule"}],
}


def hpa_ref(name):
    return Ref("autoscaling/v2", "HorizontalPodAutoscaler", SHOP, name)


def deployment_ref(name, namespace=SHOP):
    return Ref("apps/v1", "Deployment", namespace, name)


def hpa(name, policy=None, least=2, most=12):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
    spec = {"scaleTargetRef": target, "minReplicas": least, "maxReplicas": most, "metrics": [cpu_metric(60)]}
    annotations = {"team": "shop"} | ({"capsim/policy": yaml.safe_dump(policy)} if policy else {})
    return hpa_ref(name).manifest({"annotations": annotations}, spec=spec)


def policy(rate="vector(100)", **more):
    """By `rate`'s rule, 100 requests a second need 7 pods."""
    known = {"queries": {"rate": rate, "service_time": "vector(0.05)"}, "slo_latency": "1s", "startup": "10s"}
    return {"policy": "rate", "cpu_limit": 1, "scrape_interval": "5s", "scaler": {"down_delay": "0s"}} | known | more


class Company:
    def __init__(self, target, folder):
        self.target, self.kube, self.folder = target, target.kube, folder
        base = os.environ.get("CAPSIM_BASE_IMAGE", BASE_IMAGE)
        self.image = KindCluster(replace(target.environment, base_image=base)).pod_image(target)
        self.prometheus = AsPodsSeeIt(self.kube, HOME, URL, SecretLogin.model_validate(LOGIN), 30)

    def open(self):
        kube, folder = self.kube, self.folder
        make_certificates(folder, "DNS:prometheus.monitoring.svc,IP:127.0.0.1")
        restricted = {f"pod-security.kubernetes.io/{action}": "restricted" for action in ("enforce", "warn")}
        for name, labels in (("monitoring", {}), (SHOP, {}), (HOME, restricted)):
            kube.create(Ref("v1", "Namespace", name=name).manifest({"labels": labels}))
        files = {path.name: path.read_text() for path in folder.iterdir()}
        served = files | {"web.yml": json.dumps(web_config("/tls"))}
        kube.create(Ref("v1", "Secret", "monitoring", "tls").manifest(stringData=served))
        login = {"ca": files["ca.crt"], "cert": files["client.crt"], "key": files["client.key"]}
        login |= {"username": USERNAME, "password": PASSWORD}
        for namespace in (HOME, SHOP):
            kube.create(Ref("v1", "Secret", namespace, "login").manifest(stringData=login))
        shop = replace(self.target, namespace=SHOP)
        state = manifests.render(shop, "kube-state-metrics", namespaces_flag=f"--namespaces={SHOP}")
        next(one for one in state if one["kind"] == "Deployment")["spec"]["template"]["spec"] |= ON_THE_CONTROL_PLANE
        for manifest in (*yaml.safe_load_all((Path(__file__).parent / "monitoring.yaml").read_text()), *state):
            kube.apply(manifest)
        wait_for_rollout(kube, deployment_ref("prometheus", "monitoring"))

    def close(self):
        self.helm("uninstall", "capsim", "--no-hooks", "--ignore-not-found")
        self.kubectl("delete", "clusterrole,clusterrolebinding", "company-prometheus", "--ignore-not-found")
        self.kubectl("delete", "namespace", "monitoring", SHOP, HOME, "--ignore-not-found")

    def run(self, program, *arguments, **more):
        command = [program, f"--kubeconfig={self.target.kubeconfig}", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, **more)
        assert done.returncode == 0, done.stderr
        return done

    def kubectl(self, *arguments, **more):
        return self.run("kubectl", f"--cache-dir={self.folder}/cache", *arguments, **more).stdout

    def helm(self, *arguments):
        return self.run("helm", f"--namespace={HOME}", *arguments)

    def commit(self, *objects):
        """As a GitOps tool applies them."""
        self.kubectl("apply", "--server-side", "--field-manager=git", "-f", "-", input=yaml.safe_dump_all(objects))

    def install(self, *files, **values):
        own = {"image": self.image, "prometheus": {"url": URL, "login": LOGIN}}
        (path := self.folder / "values.yaml").write_text(yaml.safe_dump(own | values))
        given = (f"--values={one}" for one in (path, *files))
        done = self.helm("upgrade", "--install", "capsim", asset("deploy", "chart"), *given)
        for part in ("predictor", "scaler"):
            wait_for_rollout(self.kube, deployment_ref(f"capsim-{part}", HOME))
        return done

    def switch(self, name, mode):
        self.kubectl(
            "-n", SHOP, "annotate", "hpa", name, f"capsim/mode={mode}", "--overwrite", "--field-manager=capsim"
        )

    def floor(self, name):
        return self.kube.get(hpa_ref(name))["spec"]["minReplicas"]

    def wait_for_floor(self, name, floor):
        wait_until(lambda: self.floor(name) == floor, 120, f"the floor of {name} never came to {floor}")

    def events(self, name):
        found = self.kube.items(
            Ref("v1", "Event", SHOP), fieldSelector=f"involvedObject.name={name},source=capsim-scaler"
        )
        return {one["reason"]: one["message"] for one in found}

    def leader(self):
        return (self.kube.get(LEASE).get("spec", {}).get("holderIdentity") or "").partition("_")[0]

    def pods(self, app, namespace=HOME):
        return self.kube.items(Ref("v1", "Pod", namespace), labelSelector=f"app={app}")

    def ask(self, path, pod=None):
        """Of a scaler's pod, or else of a predictor."""

        def find():
            service = Ref("v1", "Service", HOME, "capsim-predictor")
            return (Ref("v1", "Pod", HOME, pod), 8080) if pod else behind(self.kube, service, "http")

        with forwarding(self.kube, find) as session:
            return session.get(f"http://capsim{path}", timeout=30).json()

    def signal(self, name, pod, namespace=HOME):
        """From its node, since a container's first process takes no KILL or STOP from inside."""
        found = self.kube.get(Ref("v1", "Pod", namespace, pod))
        container = found["status"]["containerStatuses"][0]["containerID"].partition("//")[2]
        kill = ["ctr", "-n", "k8s.io", "task", "kill", "--signal", f"SIG{name}", container]
        subprocess.run(["docker", "exec", found["spec"]["nodeName"], *kill], check=True)

    def echo(self, name, cpu="100m", iterations_per_ms=10_000):
        """A Deployment and its Service."""
        container = {"name": "app", "image": self.image, "command": ["python", "-m", "capsim.services.echo"]}
        container |= {
            "env": [{"name": "CAPSIM_CONFIG", "value": json.dumps({"iterations_per_ms": iterations_per_ms})}],
            "ports": [{"name": "metrics", "containerPort": 8080}],
            "resources": {"requests": {"cpu": cpu}, "limits": {"cpu": cpu}},
            "readinessProbe": {"httpGet": {"path": "/readyz", "port": 8080}, "periodSeconds": 2, "timeoutSeconds": 5},
        }
        template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}}
        service = {"selector": {"app": name}, "ports": [{"port": 80, "targetPort": 8080}]}
        return [
            deployment_ref(name).manifest(spec={"selector": {"matchLabels": {"app": name}}, "template": template}),
            Ref("v1", "Service", SHOP, name).manifest(spec=service),
        ]
