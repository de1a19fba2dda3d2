import csv
import json
import shutil
import sys
from pathlib import Path

import pytest

from capsim.control.maintenance import ANNOTATION
from capsim.scheduling import make_node
from tests.scheduling.stories import EXAMPLES


@pytest.fixture
def schedule(cli, monkeypatch):
    shutil.copytree(EXAMPLES, ".", dirs_exist_ok=True)
    monkeypatch.setattr(sys, "path", [*sys.path])

    def run(flags="", cluster="cluster.yaml", pods="pods.yaml", expect=0):
        return cli("schedule", cluster, "--pods", pods, "--no-plot", *flags.split(), expect=expect)

    return run


def rows(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def test_spreading_makes_the_big_pod_wait_and_packing_does_not(schedule):
    answer = schedule("--json").json
    keys = ("scheduler", "pods", "placed", "mean_wait_s")
    assert [[run[key] for key in keys] for run in answer["runs"]] == [["kube", 4, 4, 540 / 4], ["bin-pack", 4, 4, 0]]
    core_seconds = 3 * 2 * 600 + 8 * 540
    assert [float(row["utilization_cpu"]) for row in rows(answer["csv"])] == pytest.approx(
        [core_seconds / (16 * 1140), core_seconds / (16 * 600)], abs=1e-6
    )
    big = [(row["node"], row["submitted_s"], row["wait_s"]) for row in rows(answer["pods_csv"]) if row["pod"] == "big"]
    assert big == [("spot", "60", "540"), ("spot", "60", "0")]


@pytest.mark.slow
def test_the_table_and_the_figure(schedule, cli):
    printed = cli("schedule", "cluster.yaml", "--pods", "pods.yaml").stdout
    assert printed.startswith("pods.yaml on 3 nodes of cluster.yaml, simulated")
    assert "Longest wait 9.0 min 0 s" in " ".join(printed.split())
    assert next(Path("reports").glob("*.png")).read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_alibaba_s_trace_queues_on_a_cut_down_cluster(schedule):
    answer = schedule("--json --keep-nodes 4 --scheduler kube", "openb/nodes.csv", "openb/pods.csv").json
    kept, trace = rows("openb/nodes.csv")[::3], rows("openb/pods.csv")

    def fits(pod, node):
        sizes = (("cpu_milli", "cpu_milli"), ("memory_mib", "memory_mib"), ("num_gpu", "gpu"))
        return all(int(pod[asked]) <= int(node[offered]) for asked, offered in sizes)

    placeable = [pod for pod in trace if any(fits(pod, node) for node in kept)]
    (run,) = answer["runs"]
    assert (run["pods"], run["placed"]) == (400, len(placeable))
    assert run["mean_wait_s"] > 0
    work = sum(
        int(pod["num_gpu"])
        * int(pod["gpu_milli"])
        * (int(pod["deletion_time"]) - int(pod["scheduled_time"] or pod["creation_time"]))
        for pod in placeable
    )
    capacity = 1000 * sum(int(node["gpu"]) for node in kept) * run["duration_s"]
    assert run["utilization"]["nvidia.com/gpu"] == pytest.approx(work / capacity)
    (left,) = (row for row in rows(answer["pods_csv"]) if row["state"] == "queued")
    assert (left["wait_s"], left["reason"], left["message"][:3]) == ("", "Unschedulable", "0/4")


@pytest.mark.slow
def test_priorities_by_class_bring_preemptions(schedule):
    flags = "--json --keep-nodes 3 --scheduler kube --priority LS=9"
    assert schedule(flags, "openb/nodes.csv", "openb/pods.csv").json["runs"][0]["preemptions"] > 0


def test_a_scheduler_of_one_s_own(schedule):
    (run,) = schedule("--json --scheduler spot_nodes:Thrifty").json["runs"]
    assert (run["scheduler"], run["placed"], run["mean_wait_s"]) == ("spot_nodes:Thrifty", 4, 0)


def test_a_fault_in_it_is_told_with_its_line(schedule):
    Path("faulty_scheduler.py").write_text(
        "from capsim.scheduling import Scheduler\n"
        "class Mine(Scheduler):\n"
        "    def schedule(self, clock, queue, nodes, node_infos): print('mine'); 1 / 0\n"
    )
    answer = schedule("--json --scheduler faulty_scheduler:Mine", expect=1)
    assert answer.stdout == ""
    assert "ZeroDivisionError" in answer.stderr
    assert "faulty_scheduler.py, line 3" in answer.stderr


def test_a_config_s_loggers_keep_off_the_json_and_each_scheduler_has_its_file(schedule):
    loggers = (
        "metricsLogger: [{dest: stdout, formatter: table}, {dest: run.jsonl, formatter: JSON}]\nmetricsTick: 600\n"
    )
    Path("logged.yaml").write_text(Path("cluster.yaml").read_text() + loggers)
    answer = schedule("--json", "logged.yaml")
    assert len(answer.json["runs"]) == 2
    assert "PendingPods" in answer.stderr
    ends = [
        json.loads(Path(f"run.{name}.jsonl").read_text().splitlines()[-1])["Clock"] for name in ("kube", "bin-pack")
    ]
    assert ends == ["2030-03-01T08:19:00Z", "2030-03-01T08:10:00Z"]


def test_names_that_look_like_formulas_are_guarded(schedule):
    Path("n.csv").write_text("sn,cpu_milli,memory_mib\n=1+1,1000,64\n")
    Path("p.csv").write_text("name,cpu_milli,memory_mib,creation_time,deletion_time\n@sum,1,1,0,5\n")
    row = rows(schedule("--json", "n.csv", "p.csv").json["pods_csv"])[0]
    assert (row["pod"], row["node"]) == ("'@sum", "'=1+1")


def test_the_clock_by_which_maint_judges_is_noted(schedule):
    announcing = make_node("a", {"cpu": 16, "memory": "64Gi"}, annotations={ANNOTATION: "2030-03-02T00:00:00Z"})
    Path("nodes.json").write_text(json.dumps(announcing.as_manifest()))
    (note,) = schedule("--json --scheduler maint", "nodes.json").json["notes"]
    assert note.endswith("starts at 2030-03-01T08:00:00Z, which is when the first pod was created.")


def test_until_is_noted(schedule):
    printed = schedule("--duration 2m --scheduler kube").stdout
    assert "Never placed 1" in " ".join(printed.split())
    assert "--duration cut the run short" in printed


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--scheduler binpack"], "Did you mean 'bin-pack'"),
        (["--scheduler kube,kube"], "repeated name"),
        (["--priority LS"], "such as LS=100"),
        (["--duration 5"], "--duration: '5' is not a duration"),
        (["--run-time 0"], "--run-time must be above zero"),
        (["--keep-nodes 4"], "the cluster has 3"),
        (["", "missing.yaml"], "missing.yaml"),
        (["", "pods.yaml"], "pods.yaml lists no nodes"),
        (["", "cluster.yaml", "openb/nodes.csv"], "lacks name, creation_time, deletion_time"),
    ],
)
def test_bad_input_is_explained_before_anything_is_written(schedule, arguments, words):
    assert words in schedule(*arguments, expect=2).stderr
    assert not Path("reports").exists()
