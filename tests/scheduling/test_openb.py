import pytest

from capsim.errors import InputError
from capsim.scheduling.files import read_cluster, read_workload
from tests.scheduling.stories import GPU, NODES, pods_of

HEADER = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,pod_phase,creation_time,deletion_time,scheduled_time"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (NODES, "utf-8"),
        (NODES.replace(",", ";").replace("\n", "\r\n"), "utf-8-sig"),
        (NODES.replace(",", "\t"), "utf-16"),
        (f"Our nodes\n\n{NODES.replace('cpu_milli', 'CPU Milli').replace(',', ', ')},,,,\n", "utf-8"),
    ],
    ids=["plain", "spreadsheet", "unicode text", "typed"],
)
def test_a_csv_of_nodes(file, text, encoding):
    a, b = read_cluster(file(text, "nodes.csv", encoding)).config.nodes
    assert (a.name, a.allocatable, a.labels) == ("a", {"cpu": 32_000, "memory": 2**30}, {})
    assert (b.allocatable[GPU], b.labels) == (2000, {"alibabacloud.com/gpu-card-model": "T4"})


def test_a_near_miss_of_an_absent_column_is_refused(file):
    with pytest.raises(InputError, match="has a column gpus, and no gpu"):
        read_cluster(file(NODES.replace("gpu", "gpus"), "nodes.csv"))
    with pytest.raises(InputError, match="has a column gpu, and no num_gpu"):
        read_workload(file(f"{HEADER}\na,1,1,1,,,,,0,9,5\n".replace("num_gpu", "gpu"), "pods.csv"))


def test_any_other_column_is_left_out_with_a_note(file):
    pods = file(f"{HEADER},gpus\na,1,1,1,,,,,0,9,x,1\n".replace("scheduled_time", "team"), "pods.csv")
    assert "left out: team, gpus." in read_workload(pods).notes[0]


def test_a_row_of_totals_is_no_node(file):
    with pytest.raises(InputError, match="line 4 looks like a row of totals"):
        read_cluster(file(f"{NODES}Total,96000,3072,2,\n", "nodes.csv"))


def test_a_trace_s_pods_run_as_long_as_they_did(file):
    rows = [
        "a,6000,12,1,460,,LS,Running,100,400,150",
        "b,1000,1,8,1000,T4|P100,BE,Failed,160,200,",
        "c,1,1,0,0,,BE,,170,170,170",
    ]
    path = file("\n".join([HEADER, *rows]), "pods.csv")
    assert [at for at, _ in read_workload(path).events] == [0, 60, 70]
    a, b, c = pods_of(path, priorities={"LS": 5})
    assert (a.requests, a.run_time, a.priority) == ({"cpu": 6000, "memory": 12 * 2**20, GPU: 460}, 250, 5)
    assert (b.requests[GPU], b.run_time, b.priority, b.exit_code) == (8000, 40, 0, 1)
    assert b.spec.affinity.node_affinity.required.node_selector_terms[0].match_expressions[0].values == ("T4", "P100")
    assert GPU not in c.requests


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("", "lists no pods"),
        ("a,six,12,0,0,,LS,,0,9,0", "line 2: cpu_milli is 'six'"),
        ("a,32.000,12,0,0,,LS,,0,9,0", "no unit or thousands separator"),
        ("a,1,12,0,0,,LS,,9,0,", "line 2: the times are out of order"),
        ("a,1,12,2,500,,LS,,0,9,0", "gpu_milli is 500"),
        ("a,1,12,,500,,LS,,0,9,0", "there is no num_gpu"),
        ("a,1,12", "line 2 has 3 fields, and the header 11"),
    ],
)
def test_a_faulty_trace_is_refused_with_its_line(file, row, words):
    with pytest.raises(InputError, match=words):
        read_workload(file(f"{HEADER}\n{row}\n", "pods.csv"))
