"""The `kube` profile against the real kube-scheduler, pod by pod."""

import random
import re
import subprocess
from collections import Counter, defaultdict

import pytest

from capsim.clients.kubernetes import KubeError, Ref
from tests.live.with_workers.twins import MARK, PODS, ZONE, wait_for
from tests.scheduling.rules import any_labels, any_rules

pytestmark = pytest.mark.live


def preferring(key, value, weight):
    return {"weight": weight, "preference": {"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}}


@pytest.fixture
def logged_scores(workers):
    """Restarts the scheduler so that it logs the total of each node that it scores. Gives them by pod and node."""
    kube, ref = workers.kube, Ref("v1", "Pod", "kube-system")
    (scheduler,) = kube.items(ref, labelSelector="component=kube-scheduler,tier=control-plane")
    lease, flag = Ref("coordination.k8s.io/v1", "Lease", "kube-system", "kube-scheduler"), "--vmodule=schedule_one=10"
    log = f"{ref._replace(name=scheduler['metadata']['name']).path}/log"

    def restart(edit):
        leader = kube.get(lease)["spec"].get("holderIdentity")
        sed = ["sed", "-i", edit, "/etc/kubernetes/manifests/kube-scheduler.yaml"]
        subprocess.run(["docker", "exec", scheduler["spec"]["nodeName"], *sed], check=True)
        wait_for(lambda: kube.get(lease)["spec"].get("holderIdentity") not in (leader, "", None), "a new leader", 180)

    def text():
        try:
            return kube.text(log)
        except KubeError:  # its mirror pod is made anew
            return ""

    def read():
        scores = defaultdict(dict)
        line = r'final score for pod" pod="([^"]+)" node="([^"]+)" score=(\d+)'
        for pod, node, score in re.findall(line, wait_for(text, "the scheduler's log", 120)):
            scores[pod][node] = int(score)
        return scores

    restart(f"/^    - kube-scheduler$/a\\    - {flag}")
    yield read
    restart(f"/{flag}/d")


def test_pods_of_many_sizes_and_wishes_land_where_the_profile_puts_them(twins):
    rng = random.Random(1)
    preferred = [preferring("disk", "ssd", 30), preferring(ZONE, "zone-1", 10)]
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}
    wishes = [{}, {}, {"tolerating": ["reserved", "slow"]}, {"selecting": {"disk": "hdd"}}, {"affinity": affinity}]
    for number in range(70):
        requests = {"cpu": f"{rng.randrange(100, 2200, 50)}m", "memory": f"{rng.randrange(128, 5000, 64)}Mi"}
        left_out = rng.choice([(), (), (), (), ("cpu",), ("memory",), ("cpu", "memory")])
        spec = twins.spec({key: requests[key] for key in requests if key not in left_out}, **rng.choice(wishes))
        twins.compare(twins.submit(number, spec))
    assert twins.clear_choices >= 30
    assert twins.refusals >= 1


def test_a_replica_set_spreads_as_the_profile_has_it(twins):
    labels, seen = {MARK: twins.mark}, set()
    template = {"metadata": {"labels": labels}, "spec": twins.spec({"cpu": "300m", "memory": "700Mi"}, ["slow"])}
    spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": template}
    metadata = {"name": twins.mark, "namespace": PODS.namespace}
    twins.create(replicas := {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": spec})

    def newcomers():
        return {pod["metadata"]["name"] for pod in twins.kube.items(PODS, labelSelector=f"{MARK}={twins.mark}")} - seen

    for count in range(1, 16):
        twins.kube.patch(Ref.of(replicas), {"spec": {"replicas": count}})
        (name,) = wait_for(newcomers, f"replica {count}")
        seen.add(name)
        twins.compare(PODS._replace(name=name))
    assert twins.clear_choices >= 8


@pytest.mark.full
def test_spread_and_affinity_give_the_same_nodes_scores_and_refusals(logged_scores, twins):
    rng, ranks, reasons = random.Random(1), {}, Counter()
    namespaces = [twins.namespace(team) for team in "xy"]
    for group in range(20):  # each begins with empty nodes, where the rule for the first pod applies
        refs = []
        for number in range(20):
            requests = {"cpu": f"{rng.randrange(50, 300, 50)}m", "memory": f"{rng.randrange(64, 500, 64)}Mi"}
            wishes = rng.choice([{}, {}, {"tolerating": ["reserved", "slow"]}, {"selecting": {"disk": "hdd"}}])
            spec = twins.spec(requests, **wishes, **any_rules(rng, namespaces))
            namespace = rng.choices(namespaces, [3, 1])[0]
            refs.append(ref := twins.submit(f"{group}-{number}", spec, any_labels(rng), namespace))
            ranks[f"{namespace}/{ref.name}"], refused = twins.compare(ref)
            reasons.update(refused.keys())
        twins.remove(refs)

    scored = {pod: scores for pod, scores in ranks.items() if len(scores) > 1}  # a single node is not scored
    assert {pod: scores for pod, scores in logged_scores().items() if pod in ranks} == scored
    print(
        f"{len(ranks)} pods: {len(scored)} scored on {sum(map(len, scored.values()))} nodes, {twins.refusals} refused"
    )
    assert len(scored) >= 200
    assert sum(bool(re.search("topology spread|affinity rules", reason)) for reason in reasons) == 5
