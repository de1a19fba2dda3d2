from capsim.report.scheduling import comparison_figure
from tests.scheduling.comparison.replays import run
from tests.scheduling.stories import node, pod


def test_the_figure_draws_the_queue_and_says_that_it_is_simulated():
    figure = comparison_figure([run([node()], (0, pod("a", 4, 50)), (10, pod("b", 4, 50)))], "Two pods")
    assert figure.get_suptitle() == "Two pods (simulated)"
    assert figure.axes[0].lines[0].get_xydata().tolist() == [[0, 0], [10, 1], [50, 0], [100, 0]]
    assert [bar.get_height() for bar in figure.axes[3].patches] == [20, 40]
