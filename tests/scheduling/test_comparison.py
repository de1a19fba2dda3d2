import pytest

from capsim.report.scheduling import comparison_figure
from capsim.scheduling import AddNode, Config, Drain, FailNode, FifoQueue, PriorityQueue, Submit, create_scheduler
from capsim.scheduling.comparison import SchedulerComparison, Stranding
from capsim.scheduling.workloads import Timed
from tests.scheduling.stories import GPU, START, Reckless, node, pod, table, workload


def run(nodes, *timed, scheduler=None, queue=PriorityQueue, **more):
    config = Config(nodes, start_clock=START, event_driven=True)
    comparison = SchedulerComparison({"kube": scheduler or create_scheduler("kube")}, config, workload(timed))
    return comparison.replay("kube", queue(), **more)


def figures(made, *keys):
    return [made.summary()[key] for key in keys]


def test_one_node_is_a_single_server_queue():
    arrivals, services = [0, 3, 4, 30, 31, 32, 70], [10, 5, 2, 8, 8, 8, 1]
    waits = [0]
    for index in range(1, len(arrivals)):  # Lindley's recursion
        waits.append(max(0, waits[-1] + services[index - 1] - (arrivals[index] - arrivals[index - 1])))
    pods = [(at, pod(f"p{at}", 4, seconds)) for at, seconds in zip(arrivals, services, strict=True)]
    made = run([node()], *pods, queue=FifoQueue)
    assert figures(made, "mean_wait_s", "max_wait_s", "waited") == pytest.approx([sum(waits) / 7, max(waits), 4])
    assert made.summary()["utilization"] == pytest.approx({"cpu": sum(services) / 71, "memory": 0})
    assert made.summary()["mean_nodes_in_use"] == pytest.approx(sum(services) / 71)


def test_pods_that_never_start_have_no_wait():
    keys = ("pods", "placed", "never_placed", "mean_wait_s", "ending", "duration_s")
    assert figures(run([node()], (0, pod("huge", 9)), (0, pod())), *keys) == [2, 1, 1, 0, "stalled", 100]
    assert figures(run([node()], (0, pod(cpu=9)), scheduler=Reckless()), *keys) == [1, 0, 1, None, "finished", 0]
    assert figures(run([node()], (0, pod("a", 4)), (0, pod("b", 4)), until=50), *keys) == [2, 1, 1, 0, "until", 50]


def test_a_run_on_ticks_ends_with_its_last_pod():
    workload = [Timed(0, Submit(pod(cpu=4, seconds=25)))]
    comparison = SchedulerComparison({"kube": create_scheduler("kube")}, Config([node()], tick=60), workload)
    made = comparison.replay("kube", PriorityQueue())
    assert figures(made, "duration_s", "utilization") == [25, {"cpu": 1, "memory": 0}]


def test_preemptions_and_evictions_are_told_apart():
    made = run([node()], (0, pod("low", 4)), (10, pod("high", 4, priority=1)), (50, Drain("n")))
    assert figures(made, "preemptions", "evictions", "mean_wait_s") == [1, 1, 15]


def test_a_node_counts_only_while_it_is_up():
    made = run([node()], (0, pod(cpu=2)), (25, AddNode(node("more"))), (50, FailNode("more")))
    assert made.summary()["utilization"]["cpu"] == pytest.approx(200 / (400 + 100))


def test_fragmentation_is_what_is_free_where_the_pods_do_not_fit():
    # For 100 s one core is free, which one of the two pods could use. Then three are, which both could.
    made = run([node()], (0, pod("big", 3)), (100, pod("small", 1)))
    assert made.summary()["fragmentation"]["cpu"] == pytest.approx(0.5 * 100 / (100 + 300))


def test_slivers_of_gpus_are_stranded_and_a_node_too_small_anyway_is_not():
    stranding = Stranding([pod(gpu=0.3), pod(gpu=1), pod(gpu=8), pod(gpu=None)], ["cpu", GPU])
    assert stranding.of(table(node(gpu=2), n=[pod(gpu=0.6)])["n"]).tolist() == pytest.approx([0, 400 / 3])
    assert stranding.of(table(node(gpu=2), n=[pod(cpu=4)])["n"]).tolist() == pytest.approx([0, 2000 * 2 / 3])


def test_the_figure_draws_the_queue_and_says_that_it_is_simulated():
    figure = comparison_figure([run([node()], (0, pod("a", 4, 50)), (10, pod("b", 4, 50)))], "Two pods")
    assert figure.get_suptitle() == "Two pods (simulated)"
    assert figure.axes[0].lines[0].get_xydata().tolist() == [[0, 0], [10, 1], [50, 0], [100, 0]]
    assert [bar.get_height() for bar in figure.axes[3].patches] == [20, 40]
